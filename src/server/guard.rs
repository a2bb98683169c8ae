//! What keeps other sites out: a check of where a request comes from, and headers for the browser.

use axum::{
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use url::Url;

use super::{Shared, problem::ApiError};

pub async fn protect(State(server): Shared, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let acts = !matches!(*request.method(), Method::GET | Method::HEAD)
        || header(header::UPGRADE).is_some();
    // Browsers always say where such a request comes from. Other programs hold no one else's cookie.
    let is_ours = header(header::ORIGIN).is_none_or(|origin| {
        Url::parse(origin).is_ok_and(|origin| {
            origin.origin() == server.public_url.origin()
                || Some(origin.authority()) == header(header::HOST)
        })
    });
    let mut response = match acts && !is_ours {
        true => ApiError::new(
            StatusCode::FORBIDDEN,
            "This request comes from another site.",
        )
        .into_response(),
        false => next.run(request).await,
    };

    let github = server
        .settings
        .endpoints
        .server()
        .origin()
        .ascii_serialization();
    let policy = format!(
        "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'; \
         form-action 'self' {github}"
    );
    let headers = response.headers_mut();
    headers.extend(
        HeaderValue::try_from(policy).map(|policy| (header::CONTENT_SECURITY_POLICY, policy)),
    );
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    headers.insert(
        header::REFERRER_POLICY,
        HeaderValue::from_static("same-origin"),
    );
    headers
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("no-store"));
    response
}
