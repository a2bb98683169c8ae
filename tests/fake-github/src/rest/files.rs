//! A file's content at a commit.

use axum::{Json, extract::State};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{InRepo, Parameters};
use crate::{
    git,
    server::{NOT_FOUND, Reply},
    state::Shared,
};

pub async fn get(State(state): State<Shared>, repo: InRepo, query: Parameters) -> Reply {
    let folder = state.lock().repos[repo.id].path.clone();
    let name = format!(
        "{}:{}",
        query.get("ref").map_or("HEAD", |it| it),
        repo.segments["path"]
    );
    if git::try_run(&folder, &["cat-file", "-t", &name], b"").map_err(|_| NOT_FOUND)? == "tree" {
        return Ok(Json(json!([])));
    }
    let bytes = git::blob(&folder, &name);
    let lines = bytes
        .chunks(45)
        .map(|line| BASE64_STANDARD.encode(line) + "\n");
    let (encoding, content) = if bytes.len() > 1 << 20 {
        ("none", String::new())
    } else {
        ("base64", lines.collect())
    };
    Ok(Json(
        json!({ "type": "file", "encoding": encoding, "content": content }),
    ))
}
