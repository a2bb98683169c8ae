//! The REST routes, after GitHub's OpenAPI description.

mod accounts;
mod app;
mod checks;
mod comments;
mod deliveries;
mod files;
mod forks;
mod git_data;
mod pulls;
mod repos;
mod reviews;
mod rulesets;
pub mod shapes;
mod statuses;

use std::collections::HashMap;

use axum::{
    Router,
    extract::{FromRequestParts, Path, Query},
    http::{Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, patch, post},
};
use serde_json::Value;

pub use self::checks::serve_log;
use crate::{
    auth::Caller,
    server::{NOT_FOUND, Refusal},
    state::Shared,
};

pub fn router() -> Router<Shared> {
    let repo = Router::new()
        .route("/", get(repos::get))
        .route("/check-runs", post(checks::create))
        .route("/commits/{commit}/check-runs", get(checks::list))
        .route("/check-runs/{id}", get(checks::get))
        .route("/check-runs/{id}/annotations", get(checks::annotations))
        .route("/actions/jobs/{id}/logs", get(checks::log))
        .route("/actions/runs", get(checks::workflow_runs))
        .route("/commits/{commit}/status", get(statuses::combined))
        .route("/statuses/{commit}", post(statuses::create))
        .route("/git/blobs", post(git_data::blob))
        .route("/git/trees", post(git_data::tree))
        .route("/git/commits", post(git_data::commit))
        .route("/git/refs", post(git_data::create_ref))
        .route("/git/ref/heads/{*branch}", get(git_data::get_ref))
        .route(
            "/git/refs/heads/{*branch}",
            patch(git_data::update_ref).delete(git_data::delete_ref),
        )
        .route("/rules/branches/{*branch}", get(rulesets::for_branch))
        .route("/rulesets", post(rulesets::create))
        .route(
            "/rulesets/{id}",
            get(rulesets::get).delete(rulesets::delete),
        )
        .route("/commits", get(forks::commits))
        .route("/contents/{*path}", get(files::get))
        .route("/forks", post(forks::create))
        .route("/installation", get(app::installation))
        .route("/collaborators/{login}/permission", get(repos::permission))
        .route("/issues", get(repos::issues).post(repos::open_issue))
        .route(
            "/issues/{number}/comments",
            get(comments::list).post(comments::create),
        )
        .route("/issues/{number}/reactions", post(comments::react_to_issue))
        .route(
            "/issues/comments/{id}",
            patch(comments::edit).delete(comments::delete),
        )
        .route("/issues/comments/{id}/reactions", post(comments::react))
        .route("/pulls", get(pulls::list).post(pulls::create))
        .route("/pulls/{number}", get(pulls::get).patch(pulls::update))
        .route(
            "/pulls/{number}/reviews",
            get(reviews::list).post(reviews::create),
        )
        .route("/pulls/{number}/comments", get(comments::list))
        .route(
            "/pulls/{number}/comments/{id}/replies",
            post(comments::create),
        )
        .route(
            "/pulls/comments/{id}",
            patch(comments::edit).delete(comments::delete),
        )
        .route("/pulls/comments/{id}/reactions", post(comments::react));
    Router::new()
        .route("/app", get(app::get))
        .route("/app/hook/deliveries", get(deliveries::list))
        .route(
            "/app/hook/deliveries/{id}/attempts",
            post(deliveries::redeliver),
        )
        .route("/app/installations", get(app::installations))
        .route(
            "/app/installations/{id}/access_tokens",
            post(app::issue_token),
        )
        .route(
            "/app-manifests/{code}/conversions",
            post(crate::manifest::convert),
        )
        .route("/installation/repositories", get(repos::of_installation))
        .route("/user", get(accounts::own))
        .route(
            "/user/memberships/orgs/{organisation}",
            get(accounts::membership),
        )
        .route("/user/repos", get(repos::of_person))
        .route("/users/{login}", get(accounts::get))
        .nest("/repos/{owner}/{name}", repo)
}

/// A request that its caller may make of the repository in its path. A former name redirects.
struct InRepo {
    id: usize,
    caller: Caller,
    /// Whether the path is below `pulls`.
    in_pulls: bool,
    segments: HashMap<String, String>,
}

impl InRepo {
    fn segment<T: std::str::FromStr>(&self, name: &str) -> Result<T, Refusal> {
        self.segments
            .get(name)
            .and_then(|text| text.parse().ok())
            .ok_or(NOT_FOUND)
    }
}

impl FromRequestParts<Shared> for InRepo {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self, Response> {
        let caller = Caller::from_request_parts(parts, shared).await?;
        let Path(segments) = Path::<HashMap<String, String>>::from_request_parts(parts, shared)
            .await
            .unwrap();
        let name = format!("{}/{}", segments["owner"], segments["name"]);
        let state = shared.lock();
        let id = state.find_repo(&name).ok_or(NOT_FOUND)?;
        let reads = parts.method == Method::GET;
        // Nesting has taken the repository off the path.
        let permission = match parts.uri.path().split('/').nth(1) {
            Some("actions") => "actions",
            Some("commits") if parts.uri.path().ends_with("/status") => "statuses",
            Some("statuses") => "statuses",
            Some("commits") if segments.contains_key("commit") => "checks",
            Some("check-runs") => "checks",
            Some("commits" | "contents" | "forks" | "git") => "contents",
            Some("issues") => "issues",
            Some("pulls") => "pull_requests",
            _ => "metadata",
        };
        let is_fork = permission == "contents" && parts.uri.path() == "/forks";
        caller.check(
            &state,
            id,
            permission,
            if reads || is_fork { "read" } else { "write" },
        )?;
        if state.repos[id].name.eq_ignore_ascii_case(&name) {
            return Ok(Self {
                id,
                caller,
                in_pulls: permission == "pull_requests",
                segments,
            });
        }
        let to = format!(
            "{}/api/v3/repos/{}{}",
            state.url,
            state.repos[id].name,
            parts.uri.path_and_query().unwrap()
        );
        let status = if reads {
            StatusCode::MOVED_PERMANENTLY
        } else {
            StatusCode::TEMPORARY_REDIRECT
        };
        Err((status, [(header::LOCATION, to.trim_end_matches('/'))]).into_response())
    }
}

type Parameters = Query<HashMap<String, String>>;

/// The part of a list that `page` and `per_page` ask for.
fn page(query: &Parameters, items: impl IntoIterator<Item = Value>) -> Value {
    let number = |name| {
        query
            .get(name)
            .and_then(|text: &String| text.parse::<usize>().ok())
    };
    let size = number("per_page").unwrap_or(30).min(100);
    items
        .into_iter()
        .skip(number("page").unwrap_or(1).saturating_sub(1) * size)
        .take(size)
        .collect()
}
