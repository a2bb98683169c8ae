//! Errors as HTTP answers, and bodies and queries whose errors take that form.

use axum::{
    Json,
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Query, Request},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use pullwright_github::{SignedOut, is_lasting};
use pullwright_protocol::api::Problem;
use pullwright_run::Fault;
use pullwright_store::StoreError;
use serde::de::DeserializeOwned;
use tracing::error;

/// The size of the largest JSON message that a client may send.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// What a route answers with.
pub type Answer<T> = Result<T, ApiError>;

/// An answer that is an error.
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
}

impl ApiError {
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

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        let status = status_of(&error);
        if status.is_server_error() {
            error!(error = message, "a request failed");
        }
        // What the database itself said is for the operator's log alone.
        match error.downcast_ref::<StoreError>() {
            Some(failure) if status.is_server_error() => Self::new(status, format!("{failure}.")),
            _ => Self { status, message },
        }
    }
}

/// The HTTP status that says whose fault an error is.
fn status_of(error: &anyhow::Error) -> StatusCode {
    if error.is::<SignedOut>() {
        return StatusCode::UNAUTHORIZED;
    }
    match Fault::of(error) {
        Fault::Misuse => StatusCode::BAD_REQUEST,
        Fault::Forbidden => StatusCode::FORBIDDEN,
        Fault::NoSuchRun => StatusCode::NOT_FOUND,
        Fault::OutOfTurn => StatusCode::CONFLICT,
        _ if is_lasting(error) => StatusCode::BAD_REQUEST,
        Fault::DatabaseAway | Fault::DiskFull => StatusCode::SERVICE_UNAVAILABLE,
        Fault::Lost | Fault::Network | Fault::Other => StatusCode::BAD_GATEWAY,
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let problem = Problem {
            message: self.message,
        };
        (self.status, Json(problem)).into_response()
    }
}

/// Reads a client's JSON message.
pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Answer<T> {
    if json.len() > MAX_MESSAGE_BYTES {
        return Err(ApiError::too_large());
    }
    serde_json::from_slice(json).map_err(|error| {
        ApiError::new(
            StatusCode::BAD_REQUEST,
            format!("Malformed message: {error}."),
        )
    })
}

/// A request's JSON body. An empty body stands for `{}`.
pub struct JsonBody<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let body = Bytes::from_request(request, state)
            .await
            .map_err(|_| ApiError::too_large())?;
        let json: &[u8] = if body.is_empty() { b"{}" } else { &body };
        Ok(Self(parse(json)?))
    }
}

/// A request's query string.
pub struct Parameters<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        match Query::try_from_uri(&parts.uri) {
            Ok(Query(parameters)) => Ok(Self(parameters)),
            Err(refusal) => Err(ApiError::new(refusal.status(), refusal.body_text())),
        }
    }
}
