//! Why a request failed, what to do about it, and whether to try again.

use std::time::Duration;

use chrono::Utc;
use pullwright_protocol::RepoName;
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use crate::Untrusted;

/// How a client authenticates, which decides the remedy that an error names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Auth {
    /// With `GITHUB_TOKEN`.
    Token,
    /// The same, where that is a fine-grained personal token.
    FineGrained,
    /// The same, where it is an installation's, as a workflow has.
    Workflow,
    /// As the GitHub App.
    App,
    /// As a person who signed in.
    Person,
}

/// The words of a 403 that is about the repository or the thread, and not about the token.
const REFUSALS: [&str; 3] = ["is locked", "archived", "Upgrade to GitHub"];

/// GitHub's words for each thing that bars a request, with its remedy.
const BARS: [(&str, &str); 4] = [
    (
        "SAML enforcement",
        "authorise the token for the organisation's single sign-on, or sign in through that first",
    ),
    (
        "IP allow list",
        "ask the organisation's owner to allow this machine's address",
    ),
    (
        "not permitted to create or approve pull requests",
        "allow it under Settings, Actions, General, or give another token",
    ),
    (
        "one pending review",
        "submit or discard your own pending review, then approve again",
    ),
];

/// A failed request, sorted by what can be done about it.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("cannot reach GitHub at {server} ({cause}): check the network and GITHUB_SERVER_URL")]
    Unreachable { server: String, cause: String },
    #[error("GitHub is failing ({0}): try again later")]
    Unavailable(String),
    #[error("GitHub's rate limit is used up: try again in {} min", .0.as_secs().div_ceil(60).max(1))]
    RateLimited(Duration),
    #[error("GitHub rejected {}", match .0 {
        Auth::Token | Auth::FineGrained | Auth::Workflow => "the token: set GITHUB_TOKEN to one that is valid and has not expired",
        Auth::App => "the App's credentials: check GITHUB_APP_ID, GITHUB_PRIVATE_KEY and this machine's clock",
        Auth::Person => "your sign-in: sign in again",
    })]
    BadToken(Auth),
    #[error("{}", match .0 {
        Auth::Workflow => format!(
            "the workflow's token lacks a permission ({_1}): under `permissions`, let it write contents, \
             issues and pull-requests"
        ),
        Auth::Token | Auth::FineGrained => format!(
            "the GitHub token lacks a permission ({_1}): let GITHUB_TOKEN read the repository's issues, \
             and write its contents and pull requests"
        ),
        Auth::App => format!(
            "the GitHub App lacks a permission ({_1}): let it write contents, issues and pull requests, \
             and accept the change where it is installed"
        ),
        Auth::Person => format!(
            "your account lacks a permission ({_1}): you need write access to the repository, \
             and the GitHub App must be installed on it"
        ),
    })]
    Forbidden(Auth, String),
    #[error("GitHub has no such repository, or {}", match .0 {
        Auth::Token | Auth::FineGrained | Auth::Workflow => "the token cannot see it: check the name and GITHUB_TOKEN",
        Auth::App => "the App cannot see it: check the name, and that the App is installed on it",
        Auth::Person => "you cannot see it: check the name, and that the GitHub App is installed on it",
    })]
    NotFound(Auth),
    #[error(
        "the GitHub App is not installed on {0}, or is suspended there: install it from its page on GitHub"
    )]
    NotInstalled(RepoName),
    #[error("the repository has no such issue or pull request: check the number")]
    NoIssue,
    /// A rule of the organisation's or of GitHub's own, which no permission lifts.
    #[error("GitHub does not allow that ({why}): {remedy}")]
    Barred { why: String, remedy: &'static str },
    #[error("GitHub refused the request: {0}")]
    Refused(String),
    #[error(
        "the answer is not from GitHub's API ({0}): \
         check GITHUB_SERVER_URL, GITHUB_API_URL and GITHUB_GRAPHQL_URL"
    )]
    Unexpected(String),
}

/// The error for a sign-in that can no longer be renewed.
#[derive(Debug, thiserror::Error)]
#[error("your GitHub sign-in has ended: sign in again")]
pub struct SignedOut;

/// Whether a person's token is no longer good. The App's own credentials are nobody's sign-in.
pub fn is_signed_out(error: &anyhow::Error) -> bool {
    error.is::<SignedOut>()
        || matches!(
            Failure::of(error),
            Some(Failure::BadToken(auth)) if *auth != Auth::App
        )
}

/// Whether trying again later cannot help. The App's credentials can be mended while its work waits.
pub fn is_lasting(error: &anyhow::Error) -> bool {
    use Failure::*;
    is_signed_out(error)
        || matches!(
            Failure::of(error),
            Some(
                Forbidden(..)
                    | NotFound(_)
                    | NotInstalled(_)
                    | NoIssue
                    | Refused(_)
                    | Barred { .. }
            )
        )
}

/// Whether the token lacks a permission. For a workflow's file, GitHub says so with a 404 too.
pub fn is_denied(error: &anyhow::Error) -> bool {
    matches!(
        Failure::of(error),
        Some(Failure::Forbidden(..) | Failure::NotFound(_))
    )
}

/// Whether GitHub refused the request itself, with these words among its reasons.
pub fn is_refusal(error: &anyhow::Error, words: &str) -> bool {
    matches!(Failure::of(error), Some(Failure::Refused(why)) if why.contains(words))
}

impl Failure {
    /// The failure that caused `error`, if a request did.
    pub fn of(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref()
    }

    /// The failure in a reply, if there is one. GraphQL reports its own under HTTP 200. The body has no
    /// fixed shape, since a proxy may have written it.
    pub fn in_reply(
        auth: Auth,
        status: StatusCode,
        headers: &HeaderMap,
        body: &Value,
    ) -> Option<Self> {
        let message = messages(body).unwrap_or_else(|| status.to_string());
        let error = &body["errors"][0];
        let is_limited =
            headers.contains_key("retry-after") || message.to_lowercase().contains("rate limit");
        let mut errors = body["errors"].as_array().into_iter().flatten();
        if status.is_success() && body["data"].is_object() && errors.all(hides_a_fork) {
            return None;
        }
        let bar = BARS.iter().find(|(words, _)| message.contains(words));
        if let Some((_, remedy)) = bar.filter(|_| !status.is_success() || !error.is_null()) {
            return Some(Self::Barred {
                why: message,
                remedy,
            });
        }
        let failure = match (status.as_u16(), error["type"].as_str()) {
            (202 | 204, _) => return None,
            (200..300, _) if body.is_null() => Self::Unexpected("it is not JSON".into()),
            (200..300, _) if error.is_null() => return None,
            (429, _) | (_, Some("RATE_LIMITED" | "RATE_LIMIT")) => Self::RateLimited(wait(headers)),
            (403, _) if is_limited => Self::RateLimited(wait(headers)),
            (401, _) => Self::BadToken(auth),
            (403, _) if REFUSALS.iter().any(|words| message.contains(words)) => {
                Self::Refused(message)
            }
            (422, _) if message.contains("submitted too quickly") => {
                Self::RateLimited(wait(headers))
            }
            (403, _) | (_, Some("FORBIDDEN" | "INSUFFICIENT_SCOPES")) => {
                Self::Forbidden(auth, message)
            }
            (_, Some("NOT_FOUND")) if error["path"][1] == "issueOrPullRequest" => Self::NoIssue,
            (_, Some("NOT_FOUND")) if error["path"][0] == "repository" => Self::NotFound(auth),
            (408 | 500.., _) | (_, Some("INTERNAL" | "SERVICE_UNAVAILABLE")) => {
                Self::Unavailable(message)
            }
            (200, None) if message.starts_with("Something went wrong") => {
                Self::Unavailable(message)
            }
            (300..=399, _) => Self::Unexpected(status.to_string()),
            _ if body.is_null() => Self::Unexpected(status.to_string()),
            (404, _) => Self::NotFound(auth),
            _ => Self::Refused(message),
        };
        Some(failure)
    }
}

/// Whether a GraphQL error only hides the fork of another organisation. That then reads as a deleted one.
fn hides_a_fork(error: &Value) -> bool {
    let mut path = error["path"].as_array().into_iter().flatten();
    error["type"] == "FORBIDDEN" && path.any(|field| field == "headRepository")
}

/// What a reply says went wrong, sanitised: its first three errors, or else its own message.
fn messages(body: &Value) -> Option<String> {
    let errors = body["errors"].as_array().into_iter().flatten();
    let messages: Vec<_> = errors.take(3).filter_map(message).collect();
    let text = if messages.is_empty() {
        message(body)?
    } else {
        messages.join("; ")
    };
    Some(Untrusted::from(text).sanitise_line())
}

/// The words of one error, which is a string, or has a message, or names a field and a code.
fn message(error: &Value) -> Option<String> {
    if let Some(message) = error["message"].as_str().or(error.as_str()) {
        return Some(message.to_owned());
    }
    let field = error["field"].as_str()?;
    let code = error["code"].as_str()?;
    Some(format!("{field} is {code}"))
}

/// How long to wait after a rate limit, as GitHub's documentation asks.
fn wait(headers: &HeaderMap) -> Duration {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    if let Some(seconds) = number("retry-after") {
        return Duration::from_secs(seconds);
    }
    if number("x-ratelimit-remaining") == Some(0)
        && let Some(reset) = number("x-ratelimit-reset")
    {
        let now = Utc::now().timestamp().unsigned_abs();
        return Duration::from_secs(reset.saturating_sub(now));
    }
    Duration::from_secs(60)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn failure(status: u16, headers: &[(&str, &str)], body: Value) -> Failure {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        Failure::in_reply(
            Auth::Token,
            status.try_into().unwrap(),
            &headers.collect(),
            &body,
        )
        .unwrap()
    }

    #[test]
    fn a_rate_limit_lasts_as_long_as_its_headers_say() {
        let seconds = |seconds| Failure::RateLimited(Duration::from_secs(seconds));
        let limit = |headers| {
            failure(
                403,
                headers,
                json!({ "message": "API rate limit exceeded" }),
            )
        };
        let reset = |at| [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", at)];
        let past = reset("1");
        let far = reset("99999999999");
        assert_eq!(limit(&[("retry-after", "7")]), seconds(7));
        assert_eq!(limit(&[]), seconds(60));
        assert_eq!(limit(&past), seconds(0));
        assert!(matches!(limit(&far), Failure::RateLimited(wait) if wait.as_secs() > 86_400));
    }

    #[test]
    fn a_bar_has_its_own_remedy_and_a_hidden_fork_fails_nothing() {
        for (status, words, remedy) in [
            (
                403,
                "Resource protected by organization SAML enforcement.",
                "single sign-on",
            ),
            (
                403,
                "The `acme` organization has an IP allow list enabled",
                "this machine's address",
            ),
            (
                422,
                "User can only have one pending review per pull request",
                "discard",
            ),
        ] {
            let said = failure(status, &[], json!({ "message": words })).to_string();
            assert!(said.contains(remedy) && said.contains(words), "{said}");
        }
        let hidden = json!({ "type": "FORBIDDEN", "message": "SAML enforcement", "path": ["repository", "headRepository"] });
        let reply = json!({ "data": {}, "errors": [hidden] });
        assert_eq!(
            Failure::in_reply(Auth::App, StatusCode::OK, &HeaderMap::new(), &reply),
            None
        );
    }

    #[test]
    fn errors_under_http_200_are_failures() {
        let graphql = |kind: Option<&str>, message: &str| {
            failure(
                200,
                &[],
                json!({ "data": {}, "errors": [{ "type": kind, "message": message }] }),
            )
        };
        assert_eq!(
            graphql(Some("RATE_LIMITED"), ""),
            Failure::RateLimited(Duration::from_secs(60))
        );
        assert_eq!(
            graphql(Some("FORBIDDEN"), "SAML"),
            Failure::Forbidden(Auth::Token, "SAML".into())
        );
        assert!(matches!(
            graphql(None, "Something went wrong"),
            Failure::Unavailable(_)
        ));
        assert_eq!(
            graphql(None, "No such field"),
            Failure::Refused("No such field".into())
        );
        assert!(matches!(
            failure(200, &[], Value::Null),
            Failure::Unexpected(_)
        ));
    }
}
