//! Repositories, and who has access to them.

use axum::{Json, extract::State};
use serde_json::json;

use super::{InRepo, shapes};
use crate::{
    server::{NOT_FOUND, Reply},
    state::Shared,
};

pub async fn get(State(state): State<Shared>, repo: InRepo) -> Reply {
    Ok(Json(shapes::repo(&state.lock(), repo.id)))
}

pub async fn permission(State(state): State<Shared>, repo: InRepo) -> Reply {
    let login: String = repo.segment("login")?;
    if login == "ghost" {
        return Err(NOT_FOUND);
    }
    Ok(Json(
        json!({ "permission": state.lock().repos[repo.id].permission(&login), "user": shapes::user(&login) }),
    ))
}
