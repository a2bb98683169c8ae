//! Errors as HTTP answers, and bodies whose errors take that form.

use axum::{
    Json,
    body::Bytes,
    extract::{FromRequest, Request},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use pullwright_github::{SignedOut, is_lasting};
use pullwright_protocol::api::Problem;
use pullwright_run::{Misuse, OutOfTurn, store::is_outage};
use serde::de::DeserializeOwned;
use tracing::error;

pub const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub type Answer<T> = Result<T, Refusal>;

pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }

    pub fn too_large() -> Self {
        Self::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "The message is over 1 MB. Shorten it.",
        )
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        let status = if error.is::<SignedOut>() {
            StatusCode::UNAUTHORIZED
        } else if error.is::<Misuse>() || is_lasting(&error) {
            StatusCode::BAD_REQUEST
        } else if error.is::<OutOfTurn>() {
            StatusCode::CONFLICT
        } else {
            error!(error = message, "a request failed");
            if is_outage(&error) {
                return Self::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "The database does not answer.",
                );
            }
            StatusCode::BAD_GATEWAY
        };
        Self { status, message }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (
            self.status,
            Json(Problem {
                message: self.message,
            }),
        )
            .into_response()
    }
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Answer<T> {
    if json.len() > MAX_MESSAGE_BYTES {
        return Err(Refusal::too_large());
    }
    serde_json::from_slice(json).map_err(|error| {
        Refusal::new(
            StatusCode::BAD_REQUEST,
            format!("Malformed message: {error}."),
        )
    })
}

/// A JSON body, where none stands for `{}`.
pub struct Sent<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Sent<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let body = Bytes::from_request(request, state)
            .await
            .map_err(|_| Refusal::too_large())?;
        parse(if body.is_empty() { b"{}" } else { &body }).map(Self)
    }
}
