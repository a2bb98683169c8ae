//! A repository's rulesets.

use axum::{Json, extract::State, http::StatusCode};
use serde_json::{Value, json};

use super::{InRepo, Parameters, page};
use crate::{
    server::{Created, NOT_FOUND, Refusal, Reply, created},
    state::Shared,
};

pub async fn for_branch(
    State(state): State<Shared>,
    repo: InRepo,
    query: Parameters,
) -> Json<Value> {
    Json(page(
        &query,
        state.lock().repos[repo.id].rules(&repo.segments["branch"]),
    ))
}

pub async fn create(
    State(state): State<Shared>,
    repo: InRepo,
    Json(ruleset): Json<Value>,
) -> Created {
    let rulesets = &mut state.lock().repos[repo.id].rulesets;
    rulesets.push(ruleset);
    created(json!({ "id": rulesets.len() - 1 }))
}

pub async fn get(State(state): State<Shared>, repo: InRepo) -> Reply {
    state.lock().repos[repo.id]
        .rulesets
        .get(repo.segment::<usize>("id")?)
        .ok_or(NOT_FOUND)?;
    Ok(Json(json!({ "current_user_can_bypass": "never" })))
}

pub async fn delete(State(state): State<Shared>, repo: InRepo) -> Result<StatusCode, Refusal> {
    state.lock().repos[repo.id]
        .rulesets
        .get_mut(repo.segment::<usize>("id")?)
        .ok_or(NOT_FOUND)?
        .take();
    Ok(StatusCode::NO_CONTENT)
}
