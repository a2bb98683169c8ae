//! The page's files. They hold no data, so they are open to all.

use axum::{
    http::{Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use rust_embed::EmbeddedFile;

use super::problem::{Answer, ApiError};

/// The built page. A release binary holds it, and a debug build reads its folder.
#[derive(rust_embed::Embed)]
#[folder = "$PAGE_FOLDER"]
#[allow_missing = true]
struct Files;

/// The folders in which an unknown path is an error. Any other path is a route of the page.
const SERVER_FOLDERS: [&str; 4] = ["api/", "auth/", "ws/", "assets/"];

/// Answers a request that no other route takes, with a file or with the page itself.
pub async fn serve(method: Method, uri: Uri) -> Answer<Response> {
    if !matches!(method, Method::GET | Method::HEAD) {
        return Err(no_such_route());
    }
    let path = uri.path().trim_start_matches('/');
    let file = find_file(path)?;
    // An asset's name holds the hash of its content.
    let cache = if path.starts_with("assets/") {
        "max-age=31536000, immutable"
    } else {
        "no-cache"
    };
    let headers = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        (header::CACHE_CONTROL, cache),
    ];
    Ok((headers, file.data).into_response())
}

fn find_file(path: &str) -> Answer<EmbeddedFile> {
    if let Some(file) = Files::get(path) {
        return Ok(file);
    }
    if SERVER_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
        return Err(no_such_route());
    }
    Files::get("index.html").ok_or_else(not_built)
}

fn no_such_route() -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, "There is no such route.")
}

fn not_built() -> ApiError {
    let remedy = "This binary was built without the page. \
        Install Node.js 20 or later with npm, and build it again.";
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, remedy)
}
