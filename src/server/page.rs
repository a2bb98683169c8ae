//! The page's files. They hold no data, so they are open to all.

use axum::{
    http::{Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};

use super::problem::{Answer, ApiError};

/// Inside a release binary. A debug build reads the folder.
#[derive(rust_embed::Embed)]
#[folder = "$PAGE_FOLDER"]
#[allow_missing = true]
struct Files;

pub async fn serve(method: Method, uri: Uri) -> Answer<Response> {
    let path = uri.path().trim_start_matches('/');
    let is_page = !["api/", "auth/", "ws/", "assets/"]
        .iter()
        .any(|folder| path.starts_with(folder));
    let file = match Files::get(path) {
        _ if !matches!(method, Method::GET | Method::HEAD) => None,
        None if is_page => Some(Files::get("index.html").ok_or_else(not_built)?),
        file => file,
    };
    let file =
        file.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "There is no such route."))?;
    // An asset's name holds the hash of its content.
    let cache = if path.starts_with("assets/") {
        "max-age=31536000, immutable"
    } else {
        "no-cache"
    };
    Ok((
        [
            (header::CONTENT_TYPE, file.metadata.mimetype()),
            (header::CACHE_CONTROL, cache),
        ],
        file.data,
    )
        .into_response())
}

fn not_built() -> ApiError {
    let remedy = "This binary was built without the page. Install Node.js 20 or later with npm, and build it again.";
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, remedy)
}
