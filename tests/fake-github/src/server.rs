//! Routes, and what happens before a request reaches one: the log, faults and authentication.

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{any, post},
};
use serde_json::json;

use crate::{TOKEN, git, graphql, rest, state::Shared};

#[derive(Clone, Debug)]
pub enum Fault {
    /// Answers with this status, and does nothing.
    Status(u16),
    /// A secondary rate limit that is over at once.
    RateLimit,
    /// Acts, then answers 502.
    LostReply,
    /// Answers 307, with this location.
    Redirect(String),
}

pub fn router(state: Shared) -> Router {
    Router::new()
        .nest("/api/v3", rest::router())
        .route("/api/graphql", post(graphql::answer))
        .route_layer(middleware::from_fn(authenticate))
        .route("/{owner}/{name}/{*rest}", any(git::serve))
        .fallback(async || not_found())
        .layer(middleware::from_fn_with_state(state.clone(), log_and_fail))
        .layer(DefaultBodyLimit::disable())
        .with_state(state)
}

pub fn error(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({ "message": message }))).into_response()
}

pub fn not_found() -> Response {
    error(404, "Not Found")
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

async fn log_and_fail(State(state): State<Shared>, request: Request, next: Next) -> Response {
    let fault = {
        let mut state = state.lock();
        let (method, path) = (request.method().as_str(), request.uri().path());
        state.requests.push(format!("{method} {path}"));
        let due = state.faults.iter().position(|(on, suffix, _)| on == method && path.ends_with(suffix));
        due.map(|index| state.faults.remove(index).2)
    };
    match fault {
        None => next.run(request).await,
        Some(Fault::Status(403)) => error(403, "Resource not accessible by personal access token"),
        Some(Fault::Status(status)) => {
            error(status, StatusCode::from_u16(status).unwrap().canonical_reason().unwrap_or_default())
        }
        Some(Fault::RateLimit) => {
            let refusal = error(403, "You have exceeded a secondary rate limit.");
            ([(header::RETRY_AFTER, "0")], refusal).into_response()
        }
        Some(Fault::LostReply) => {
            next.run(request).await;
            (StatusCode::BAD_GATEWAY, "<html>Bad Gateway</html>").into_response()
        }
        Some(Fault::Redirect(to)) => {
            (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, to)]).into_response()
        }
    }
}

async fn authenticate(request: Request, next: Next) -> Response {
    if header(request.headers(), "user-agent").is_empty() {
        return error(403, "Please make sure your request has a User-Agent header");
    }
    match header(request.headers(), "authorization").split_once(' ') {
        Some(("Bearer" | "bearer" | "token", TOKEN)) => next.run(request).await,
        _ => error(401, "Bad credentials"),
    }
}
