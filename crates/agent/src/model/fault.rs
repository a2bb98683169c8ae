//! What went wrong with a request, whether trying again can help, and what the user can do.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::{Response, header::HeaderMap};
use serde_json::Value;

use super::wire::text;
use super::{Endpoint, ModelError};

pub enum Fault {
    Passing {
        cause: String,
        remedy: String,
        retries: u32,
        wait: Option<Duration>,
    },
    Lasting(ModelError),
}

/// Whether a request holds images, which a refusal may then be about.
#[derive(Clone, Copy, PartialEq)]
pub enum Images {
    None,
    /// The model has yet to reply.
    Untried,
    Seen,
}

/// With the client's backoff, about two minutes.
const RETRIES: u32 = 8;
const ERROR_BYTES: usize = 64 << 10;
const TRY_LATER: &str = "Try again later, or choose another model with PULLWRIGHT_MODEL.";

const OVERFLOW_SIGNS: &[&str] = &[
    "prompt is too long",
    "context_length_exceeded",
    "exceed_context_size",
    "context length",
    "context limit",
    "context window",
    "maximum model length",
];
const IMAGE_SIGNS: &[&str] = &["image", "multimodal", "multi-modal"];
const SPENDING_SIGNS: &[&str] = &[
    "enforced_spend_limit_reached",
    "insufficient_quota",
    "api usage limits",
    "credit balance",
];

impl Fault {
    pub fn passing(cause: &str) -> Self {
        Self::Passing {
            cause: cause.into(),
            remedy: TRY_LATER.into(),
            retries: RETRIES,
            wait: None,
        }
    }

    /// A passing fault that takes minutes, or a whole paid reply, to show itself.
    pub fn costly(cause: &str) -> Self {
        Self::Passing {
            cause: cause.into(),
            remedy: TRY_LATER.into(),
            retries: 2,
            wait: None,
        }
    }

    pub fn fatal(message: String) -> Self {
        Self::Lasting(ModelError::Fatal(message))
    }

    /// The error to stop with, when no further try is made.
    pub fn into_error(self) -> ModelError {
        match self {
            Self::Passing { cause, remedy, .. } => ModelError::Fatal(format!("{cause} {remedy}")),
            Self::Lasting(error) => error,
        }
    }

    pub fn transport(endpoint: &Endpoint, error: reqwest::Error) -> Self {
        let (is_connect, is_timeout) = (error.is_connect(), error.is_timeout());
        let reason = quote(
            endpoint,
            &anyhow::Error::new(error.without_url())
                .root_cause()
                .to_string(),
        );
        if is_connect {
            Self::Passing {
                cause: format!(
                    "Could not connect to the model server at {} ({reason}).",
                    endpoint.address()
                ),
                remedy: format!(
                    "Check that it is running, and that {} is right.",
                    endpoint.provider.url_variable()
                ),
                // A wrong URL is the usual cause, and nobody should wait minutes to hear of it.
                retries: 3,
                wait: None,
            }
        } else if is_timeout {
            Self::costly("The model server fell silent.")
        } else {
            Self::passing(&format!(
                "The connection to the model server broke ({reason})."
            ))
        }
    }

    /// The server answered with `what`, which no model's API would send.
    pub fn wrong_server(endpoint: &Endpoint, what: &str) -> Self {
        Self::fatal(format!(
            "{} answered with {what}. {}",
            endpoint.address(),
            url_remedy(endpoint)
        ))
    }

    /// The fault that an event reports after HTTP 200, if it does.
    pub fn in_event(endpoint: &Endpoint, event: &Value, images: Images) -> Option<Self> {
        let error = match text(&event["type"]) {
            "response.failed" => &event["response"]["error"],
            _ if !event["error"].is_null() => &event["error"],
            "error" => event,
            _ => return None,
        };
        let status = [&error["code"], &error["type"]]
            .into_iter()
            .find_map(|kind| match text(kind) {
                "rate_limit_error" | "rate_limit_exceeded" => Some(429),
                "authentication_error" | "invalid_api_key" => Some(401),
                "billing_error" => Some(402),
                "permission_error" => Some(403),
                "not_found_error" | "model_not_found" => Some(404),
                "invalid_request_error" | "invalid_prompt" => Some(400),
                "overloaded_error" => Some(529),
                _ => kind
                    .as_u64()
                    .and_then(|code| u16::try_from(code).ok())
                    .filter(|code| (400..600).contains(code)),
            });
        Some(Self::refusal(
            endpoint,
            status.unwrap_or(500),
            &HeaderMap::new(),
            &error.to_string(),
            images,
        ))
    }

    pub fn refusal(
        endpoint: &Endpoint,
        status: u16,
        headers: &HeaderMap,
        body: &str,
        images: Images,
    ) -> Self {
        let lowered = body.to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| lowered.contains(sign));
        let said = format!("{status}: {}", quote(endpoint, &explanation(body)));
        let blind = || Self::Lasting(ModelError::Blind(said.clone()));
        let key = endpoint.provider.key_variable();
        let mut may_pass = match header(headers, "x-should-retry") {
            Some(advice) => advice == "true",
            None => matches!(status, 408 | 409 | 429 | 500..),
        };
        let (cause, remedy) = match status {
            300..=399 => {
                return Self::wrong_server(
                    endpoint,
                    "a redirect, which could lead the key elsewhere",
                );
            }
            _ if status == 402 || is_about_spending(body) => {
                may_pass = false;
                let remedy =
                    format!("Raise the cap or add credit with the provider, or set another {key}.");
                (
                    "The model account has reached its spending cap or has no credit",
                    remedy,
                )
            }
            // llama.cpp and Ollama say it with 500, and gateways with 404.
            400 | 404 | 415 | 422 | 500
                if images != Images::None && mentions(IMAGE_SIGNS) && !mentions(OVERFLOW_SIGNS) =>
            {
                return blind();
            }
            // A server that knows only text may just say that the request is malformed, or too large.
            400 | 413 | 415 | 422 if images == Images::Untried => return blind(),
            401 if endpoint.key.is_none() => {
                ("The model server needs a key", format!("Set {key}."))
            }
            401 => (
                "The model server rejected the key",
                format!("Set {key} to a valid key."),
            ),
            403 => (
                "The model server denied access",
                format!("Check that {key} may use PULLWRIGHT_MODEL."),
            ),
            404 | 405 => {
                let remedy = format!("{} Check PULLWRIGHT_MODEL too.", url_remedy(endpoint));
                ("The model server has no such route or model", remedy)
            }
            429 => ("The model's rate limit was reached", TRY_LATER.into()),
            _ if status == 413 || mentions(OVERFLOW_SIGNS) => {
                return Self::Lasting(ModelError::ContextOverflow);
            }
            503 | 529 => ("The model server is overloaded", TRY_LATER.into()),
            408 | 409 | 500.. => ("The model server failed", TRY_LATER.into()),
            _ if mentions(&["/v1/responses"]) => (
                "This model needs another protocol",
                "Set PROVIDER=openai.".into(),
            ),
            _ => (
                "The model server refused the request",
                "Check PROVIDER and PULLWRIGHT_MODEL.".into(),
            ),
        };
        let cause = format!("{cause} ({said}).");
        if may_pass && !matches!(status, 401..=404) {
            Self::Passing {
                cause,
                remedy,
                retries: RETRIES,
                wait: asked_wait(headers),
            }
        } else {
            Self::fatal(format!("{cause} {remedy}"))
        }
    }
}

/// The start of a refusal's body, which may have no end.
pub async fn error_body(response: &mut Response) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    body
}

pub fn is_about_spending(body: &str) -> bool {
    let lowered = body.to_lowercase();
    SPENDING_SIGNS.iter().any(|sign| lowered.contains(sign))
}

pub fn url_remedy(endpoint: &Endpoint) -> String {
    let variable = endpoint.provider.url_variable();
    match endpoint.corrected() {
        Some(meant) => format!(
            "Mind the /v1: {variable} should probably be {}.",
            meant.address()
        ),
        None => format!("Check that {variable} is the address of the provider's API."),
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let seconds = |name, unit: f64| {
        Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? * unit).ok()
    };
    seconds("retry-after-ms", 0.001)
        .or_else(|| seconds("retry-after", 1.0))
        .or_else(|| {
            let date = DateTime::parse_from_rfc2822(header(headers, "retry-after")?).ok()?;
            (date.to_utc() - Utc::now()).to_std().ok()
        })
}

/// The server's own words, from whichever shape of error it uses.
fn explanation(body: &str) -> String {
    let error: Value = serde_json::from_str(body).unwrap_or_default();
    let places = [
        &error["error"]["message"],
        &error["error"],
        &error["message"],
        &error["detail"],
        &error,
    ];
    let rest = match body.trim() {
        "" | "null" => "no reason given",
        page if page.starts_with('<') => "an HTML page",
        words => words,
    };
    places
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or(rest)
        .to_owned()
}

/// Makes a server's words fit for a terminal and a public comment: one short line, without the key.
fn quote(endpoint: &Endpoint, words: &str) -> String {
    let words = endpoint.without_key(words.as_bytes());
    let words = String::from_utf8_lossy(&words);
    words
        .trim_end_matches('.')
        .chars()
        .take(400)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}
