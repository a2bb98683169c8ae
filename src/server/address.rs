//! Sends a browser from `localhost` to `127.0.0.1`, or back, whichever is the server's address.
//!
//! A browser keeps cookies for each of them apart, and GitHub sends it back to only one.

use axum::{
    extract::{Request, State},
    http::{Method, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use url::Url;

use super::Shared;

const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// Middleware that redirects a page which is opened under another name of this machine. Programs are left alone.
pub async fn redirect(State(server): Shared, request: Request, next: Next) -> Response {
    // With a callback URL of their own, the operator has chosen two addresses.
    let has_one_address = server.options.redirect_uri.is_none();
    if !has_one_address || !opens_a_page(&request) || !uses_alias(&request, &server.public_url) {
        return next.run(request).await;
    }
    let origin = server.public_url.origin().ascii_serialization();
    let path = request.uri().path_and_query().map_or("/", |it| it.as_str());
    Redirect::temporary(&format!("{origin}{path}")).into_response()
}

fn opens_a_page(request: &Request) -> bool {
    let mode = request.headers().get("sec-fetch-mode");
    request.method() == Method::GET && mode.is_some_and(|mode| mode == "navigate")
}

fn uses_alias(request: &Request, public_url: &Url) -> bool {
    let host = request.headers().get(header::HOST);
    let host = host.and_then(|host| host.to_str().ok()).unwrap_or_default();
    let Ok(asked) = Url::parse(&format!("http://{host}")) else {
        return false;
    };
    let is_loopback = |url: &Url| {
        url.host_str()
            .is_some_and(|host| LOOPBACK_HOSTS.contains(&host))
    };
    is_loopback(&asked)
        && is_loopback(public_url)
        && asked.port() == public_url.port()
        && asked.host() != public_url.host()
}
