//! Check runs.

use axum::{Json, extract::State, http::StatusCode};
use serde_json::{Value, json};

use super::InRepo;
use crate::{auth::Caller, git, state::Shared};

pub async fn list(State(state): State<Shared>, request: InRepo) -> Json<Value> {
    let checks = state.lock().repos[request.id].checks.clone();
    let checks =
        Vec::from_iter(checks.into_iter().filter(|check| check["head_sha"] == request.segments["commit"]));
    Json(json!({ "total_count": checks.len(), "check_runs": checks }))
}

pub async fn create(
    State(state): State<Shared>,
    request: InRepo,
    Json(check): Json<Value>,
) -> (StatusCode, Json<Value>) {
    let refuse = |status, message| (status, Json(json!({ "message": message })));
    if matches!(request.caller, Caller::Person(_)) {
        return refuse(StatusCode::FORBIDDEN, "You must authenticate via a GitHub App.");
    }
    let repo = &mut state.lock().repos[request.id];
    let has_commit =
        git::try_run(&repo.path, &["cat-file", "commit", check["head_sha"].as_str().unwrap_or("")], b"")
            .is_ok();
    if !has_commit || check["output"]["summary"].as_str().is_none_or(|summary| summary.len() > 65_535) {
        return refuse(StatusCode::UNPROCESSABLE_ENTITY, "Validation Failed");
    }
    repo.checks.push(check.clone());
    (StatusCode::CREATED, Json(check))
}
