//! What keeps other sites out: a check of where a request comes from, and headers for the browser.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use url::Url;

use super::{Shared, problem::ApiError};

/// Middleware that refuses to act for another site, and adds the security headers to each answer.
pub async fn protect(State(server): Shared, request: Request, next: Next) -> Response {
    let is_refused = can_act(&request) && is_cross_site(request.headers(), &server.public_url);
    let mut response = if is_refused {
        let message = "This request comes from another site.";
        ApiError::new(StatusCode::FORBIDDEN, message).into_response()
    } else {
        next.run(request).await
    };
    add_security_headers(response.headers_mut(), server.settings.endpoints.server());
    response
}

/// Whether a request can change something. One that opens a WebSocket can.
fn can_act(request: &Request) -> bool {
    let only_reads = matches!(*request.method(), Method::GET | Method::HEAD);
    !only_reads || request.headers().contains_key(header::UPGRADE)
}

/// Whether a request's origin is neither our public URL nor the host that it was sent to.
fn is_cross_site(headers: &HeaderMap, public_url: &Url) -> bool {
    // Browsers always say where a request that can act comes from. Other programs hold no one
    // else's cookie.
    let Some(origin) = headers.get(header::ORIGIN) else {
        return false;
    };
    let Ok(origin) = origin.to_str() else {
        return true;
    };
    let Ok(origin) = Url::parse(origin) else {
        return true;
    };
    let host = headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok());
    let is_ours = origin.origin() == public_url.origin() || Some(origin.authority()) == host;
    !is_ours
}

/// Adds the headers that keep a browser to our own content. Only a form may go to `github`, which
/// is how the App is made.
fn add_security_headers(headers: &mut HeaderMap, github: &Url) {
    let github = github.origin().ascii_serialization();
    let policy = format!(
        "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; \
         frame-ancestors 'none'; form-action 'self' {github}"
    );
    if let Ok(policy) = HeaderValue::try_from(policy) {
        headers.insert(header::CONTENT_SECURITY_POLICY, policy);
    }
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
}
