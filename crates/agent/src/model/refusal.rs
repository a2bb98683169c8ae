//! Reads a server's error, and tells which fault it is.

use std::time::Duration;

use bstr::ByteSlice;
use chrono::{DateTime, Utc};
use reqwest::{Response, header::HeaderMap};
use serde_json::Value;

use super::fault::{Fault, RETRIES, TRY_LATER, Transient, quote, url_remedy};
use super::wire::text;
use super::{Endpoint, ModelError};

const MAX_BODY_BYTES: usize = 64 << 10;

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
/// The codes with which providers and gateways block a request by policy.
const POLICY_SIGNS: &[&str] = &[
    "_policy\"",
    "_policy_violation",
    "content_filter",
    "contentpolicyviolation",
    "data_residency_mismatch",
    "flagged_input",
];
const STALE_THINKING_SIGNS: &[&str] = &[
    "invalid `signature`",
    "invalid signature",
    "bound to a different conversation",
    "encrypted content",
];

/// Whether a request holds images, which a refusal may then be about.
#[derive(Clone, Copy, PartialEq)]
pub enum ImageState {
    None,
    /// The model has yet to reply.
    Untried,
    /// The model has replied to them before.
    Seen,
}

/// An error from a model server: an HTTP status, or an event in a stream that stands for one.
pub struct Refusal {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// What a refusal means to the user.
struct Advice {
    cause: &'static str,
    remedy: String,
}

impl Advice {
    fn new(cause: &'static str, remedy: impl Into<String>) -> Self {
        Self {
            cause,
            remedy: remedy.into(),
        }
    }
}

impl Refusal {
    /// Reads a response with an error status: only the start of its body, which may have no end.
    pub async fn read(mut response: Response) -> Self {
        let mut body = Vec::new();
        while body.len() < MAX_BODY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body,
        }
    }

    /// The error that an event reports after HTTP 200, if it does.
    pub fn in_event(event: &Value) -> Option<Self> {
        let error = match text(&event["type"]) {
            "response.failed" => &event["response"]["error"],
            _ if !event["error"].is_null() => &event["error"],
            "error" => event,
            _ => return None,
        };
        let status = status_of(&error["code"]).or_else(|| status_of(&error["type"]));
        Some(Self {
            status: status.unwrap_or(500),
            headers: HeaderMap::new(),
            body: error.to_string().into_bytes(),
        })
    }

    /// The fault that this is, for a request whose images are in the state `images`.
    pub fn fault(&self, endpoint: &Endpoint, images: ImageState) -> Fault {
        if matches!(self.status, 300..=399) {
            return Fault::wrong_server(endpoint, "a redirect, which could lead the key elsewhere");
        }
        let reason = format!("{}: {}", self.status, quote(endpoint, &self.explanation()));
        if self.is_about_spending() {
            let key = endpoint.key_variable();
            return Fault::fatal(format!(
                "The model account has reached its spending cap or has no credit ({reason}). \
                 Raise the cap or add credit with the provider, or set another {key}."
            ));
        }
        if self.is_policy_block() {
            return Fault::fatal(format!(
                "The provider blocked the request by its policy ({reason}). \
                 Reword the task, or choose another model."
            ));
        }
        if self.status == 400 && self.mentions(STALE_THINKING_SIGNS) {
            return Fault::Permanent(ModelError::StaleThinking);
        }
        if self.is_about_images(images) {
            return Fault::Permanent(ModelError::ImagesRefused(reason));
        }
        if self.is_overflow() {
            return Fault::Permanent(ModelError::ContextOverflow);
        }
        let Advice { cause, remedy } = self.advice(endpoint);
        let cause = format!("{cause} ({reason}).");
        if !self.is_transient() {
            return Fault::fatal(format!("{cause} {remedy}"));
        }
        Fault::Transient(Transient {
            cause,
            remedy,
            retries: RETRIES,
            retry_after: self.retry_after(),
        })
    }

    pub fn is_about_spending(&self) -> bool {
        self.status == 402 || self.mentions(SPENDING_SIGNS)
    }

    /// Whether the request is blocked for what it says. Sending it again can count against the account.
    pub fn is_policy_block(&self) -> bool {
        self.mentions(POLICY_SIGNS) && !self.mentions(&["image_content_policy"])
    }

    fn is_about_images(&self, images: ImageState) -> bool {
        if images == ImageState::None {
            return false;
        }
        // llama.cpp and Ollama say it with 500, and gateways with 404.
        let names_them = matches!(self.status, 400 | 404 | 415 | 422 | 500)
            && self.mentions(IMAGE_SIGNS)
            && !self.mentions(OVERFLOW_SIGNS);
        // A server that knows only text may just say that the request is malformed, or too large.
        let may_mean_them =
            images == ImageState::Untried && matches!(self.status, 400 | 413 | 415 | 422);
        names_them || may_mean_them
    }

    pub fn is_overflow(&self) -> bool {
        match self.status {
            413 => true,
            // These have a meaning of their own, whatever the words.
            401 | 403..=405 | 429 => false,
            _ => self.mentions(OVERFLOW_SIGNS),
        }
    }

    fn is_transient(&self) -> bool {
        if matches!(self.status, 401..=404) {
            return false;
        }
        match self.header("x-should-retry") {
            Some(advice) => advice == "true",
            None => matches!(self.status, 408 | 409 | 429 | 500..),
        }
    }

    fn advice(&self, endpoint: &Endpoint) -> Advice {
        let key = endpoint.key_variable();
        match self.status {
            401 if !endpoint.has_credential() => {
                Advice::new("The model server needs a key", format!("Set {key}."))
            }
            401 => Advice::new(
                "The model server rejected the key",
                format!("Set {key} to a valid key."),
            ),
            403 => Advice::new(
                "The model server denied access",
                format!("Check that {key} may use PULLWRIGHT_MODEL."),
            ),
            404 | 405 => Advice::new(
                "The model server has no such route or model",
                format!("{} Check PULLWRIGHT_MODEL too.", url_remedy(endpoint)),
            ),
            429 => Advice::new("The model's rate limit was reached", TRY_LATER),
            503 | 529 => Advice::new("The model server is overloaded", TRY_LATER),
            408 | 409 | 500.. => Advice::new("The model server failed", TRY_LATER),
            _ if self.mentions(&["anthropic-workspace-id"]) => Advice::new(
                "The key belongs to no single workspace",
                "Set ANTHROPIC_WORKSPACE_ID.",
            ),
            _ if self.mentions(&["/v1/responses"]) => {
                Advice::new("This model needs another protocol", "Set PROVIDER=openai.")
            }
            _ => Advice::new(
                "The model server refused the request",
                "Check PROVIDER and PULLWRIGHT_MODEL.",
            ),
        }
    }

    /// The wait that the server asks for: in milliseconds, in seconds, or as a date.
    fn retry_after(&self) -> Option<Duration> {
        if let Some(wait) = self.duration_header("retry-after-ms", 0.001) {
            return Some(wait);
        }
        if let Some(wait) = self.duration_header("retry-after", 1.0) {
            return Some(wait);
        }
        let date = DateTime::parse_from_rfc2822(self.header("retry-after")?).ok()?;
        (date.to_utc() - Utc::now()).to_std().ok()
    }

    fn duration_header(&self, name: &str, unit_seconds: f64) -> Option<Duration> {
        let number: f64 = self.header(name)?.parse().ok()?;
        Duration::try_from_secs_f64(number * unit_seconds).ok()
    }

    /// The server's own words.
    pub fn explanation(&self) -> String {
        explain(&self.body.to_str_lossy())
    }

    fn mentions(&self, signs: &[&str]) -> bool {
        let lowered = self.body.to_lowercase();
        signs.iter().any(|sign| lowered.contains_str(sign))
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// The words of an error in any of the usual shapes, then those of the server behind a gateway.
fn explain(body: &str) -> String {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    // Google wraps it in a list.
    let outer = parsed.get(0).unwrap_or(&parsed);
    let error = outer
        .get("error")
        .filter(|it| !it.is_null())
        .unwrap_or(outer);
    let places = [
        &error["message"],
        error,
        &outer["message"],
        &outer["detail"],
    ];
    let Some(message) = places.into_iter().find_map(Value::as_str) else {
        return match body.trim() {
            "" | "null" => "no reason given".into(),
            page if page.starts_with('<') => "an HTML page".into(),
            words => words.into(),
        };
    };
    match &error["metadata"]["raw"] {
        Value::Null => message.into(),
        Value::String(upstream) => format!("{message}: {}", explain(upstream)),
        upstream => format!("{message}: {}", explain(&upstream.to_string())),
    }
}

/// The HTTP status that the code or the type of an error event stands for.
fn status_of(kind: &Value) -> Option<u16> {
    // LiteLLM sends the number as text.
    if let Some(status @ 400..600) = kind.as_u64().or(text(kind).parse().ok()) {
        return u16::try_from(status).ok();
    }
    match text(kind) {
        "invalid_request_error" | "invalid_prompt" => Some(400),
        "authentication_error" | "invalid_api_key" => Some(401),
        "billing_error" => Some(402),
        "permission_error" => Some(403),
        "not_found_error" | "model_not_found" => Some(404),
        "rate_limit_error" | "rate_limit_exceeded" => Some(429),
        "overloaded_error" => Some(529),
        _ => None,
    }
}
