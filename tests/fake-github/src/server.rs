//! Routes, and what happens before a request reaches one: the log and faults.

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Redirect, Response},
    routing::{any, get, post},
};
use serde_json::{Value, json};

use crate::{attachment, git, graphql, manifest, rest, sign_in, state::Shared};

#[derive(Clone, Debug)]
pub enum Fault {
    /// Answers with this status, and does nothing.
    Status(u16),
    /// A secondary rate limit that is over at once.
    RateLimit,
    /// Acts, then answers 502.
    LostReply,
    /// Acts, then drops the connection halfway through the reply.
    BreakOff,
    /// Answers 307, with this location.
    Redirect(String),
}

pub fn router(state: Shared) -> Router {
    Router::new()
        .nest("/api/v3", rest::router())
        .route("/api/graphql", post(graphql::answer))
        .route_layer(middleware::from_fn(require_user_agent))
        .route("/login/oauth/authorize", get(sign_in::authorise))
        .route("/login/oauth/access_token", post(sign_in::access_token))
        .route("/settings/apps/new", post(manifest::submit))
        .route(
            "/organizations/{organisation}/settings/apps/new",
            post(manifest::submit),
        )
        .route("/user-attachments/assets/{uuid}", get(attachment::redirect))
        .route("/storage/user/1/files/{uuid}", get(attachment::serve))
        .route("/storage/logs/{repo}/{check}", get(rest::serve_log))
        .route("/{owner}/{name}/{*rest}", any(git::serve))
        .fallback(async || NOT_FOUND)
        .layer(middleware::from_fn_with_state(state.clone(), log_and_fail))
        .layer(DefaultBodyLimit::disable())
        .with_state(state)
}

/// An error's status and message.
pub struct Refusal(pub u16, pub &'static str);

pub const NOT_FOUND: Refusal = Refusal(404, "Not Found");

pub type Reply = Result<Json<Value>, Refusal>;
pub type Created = Result<(StatusCode, Json<Value>), Refusal>;

pub fn created(object: Value) -> Created {
    Ok((StatusCode::CREATED, Json(object)))
}

/// Sends the browser back to `url`.
pub fn redirect(url: &str, query: [(&str, &str); 2]) -> Result<Redirect, Refusal> {
    let url = reqwest::Url::parse_with_params(url, query)
        .map_err(|_| Refusal(400, "Invalid redirect URL"))?;
    Ok(Redirect::to(url.as_str()))
}

impl From<Refusal> for Response {
    fn from(Refusal(status, message): Refusal) -> Self {
        (
            StatusCode::from_u16(status).unwrap(),
            Json(json!({ "message": message })),
        )
            .into_response()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        self.into()
    }
}

/// A signed link is all that GitHub's storage takes. It refuses a request that also bears a token.
pub fn refuse_tokens(headers: &HeaderMap) -> Result<(), Refusal> {
    if headers.contains_key(header::AUTHORIZATION) {
        Err(Refusal(400, "Only one auth mechanism allowed"))
    } else {
        Ok(())
    }
}

pub fn found_at(url: String) -> Response {
    (StatusCode::FOUND, [(header::LOCATION, url)]).into_response()
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

async fn log_and_fail(State(state): State<Shared>, request: Request, next: Next) -> Response {
    let (fault, hold) = {
        let mut state = state.lock();
        let method = request.method().as_str();
        let path = request.uri().path();
        state.requests.push(format!("{method} {path}"));
        let due = state
            .faults
            .iter()
            .position(|(on, suffix, _)| on == method && path.ends_with(suffix));
        let held = state
            .holds
            .iter()
            .position(|(on, suffix, _)| on == method && path.ends_with(suffix));
        match due {
            Some(index) => (Some(state.faults.remove(index).2), None),
            None => (None, held.map(|index| state.holds.remove(index).2)),
        }
    };
    if let Some(hold) = hold {
        return hold.run(request, next).await;
    }
    match fault {
        None => next.run(request).await,
        Some(Fault::Status(403)) => {
            Refusal(403, "Resource not accessible by personal access token").into()
        }
        Some(Fault::Status(status)) => Refusal(
            status,
            StatusCode::from_u16(status)
                .unwrap()
                .canonical_reason()
                .unwrap_or_default(),
        )
        .into(),
        Some(Fault::RateLimit) => {
            let refusal = Refusal(403, "You have exceeded a secondary rate limit.");
            ([(header::RETRY_AFTER, "0")], refusal).into_response()
        }
        Some(Fault::LostReply) => {
            next.run(request).await;
            (StatusCode::BAD_GATEWAY, "<html>Bad Gateway</html>").into_response()
        }
        Some(Fault::BreakOff) => {
            let (head, body) = next.run(request).await.into_parts();
            let whole = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let half = futures::stream::iter([Ok(whole.slice(..whole.len() / 2))]);
            // After a pause, so that the first half is sent.
            let drop = futures::stream::once(async {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
                Err(std::io::Error::other("broken off"))
            });
            Response::from_parts(
                head,
                axum::body::Body::from_stream(futures::StreamExt::chain(half, drop)),
            )
        }
        Some(Fault::Redirect(to)) => {
            (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, to)]).into_response()
        }
    }
}

async fn require_user_agent(request: Request, next: Next) -> Response {
    if header(request.headers(), "user-agent").is_empty() {
        return Refusal(403, "Please make sure your request has a User-Agent header").into();
    }
    next.run(request).await
}
