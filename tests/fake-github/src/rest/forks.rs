//! Making a fork, and seeing whether it has its commits yet.

use axum::{Json, extract::State, http::StatusCode};
use serde_json::json;

use super::{InRepo, shapes};
use crate::{
    auth::Caller,
    server::{Created, Refusal, Reply},
    state::Shared,
};

pub async fn create(State(state): State<Shared>, InRepo { id, caller, .. }: InRepo) -> Created {
    let Caller::Person(login) = caller else {
        return Err(Refusal(403, "Resource not accessible by integration"));
    };
    let mut state = state.lock();
    if state.repos[id].forbids_forks {
        return Err(Refusal(
            403,
            "The repository exists, but forking is disabled.",
        ));
    }
    let existing = state
        .repos
        .iter()
        .position(|it| !it.deleted && it.parent == Some(id) && it.owner() == login);
    let fork = existing.unwrap_or_else(|| {
        let name = format!(
            "{login}/{}",
            state.repos[id].name.split_once('/').unwrap().1
        );
        let name = if state.find_repo(&name).is_some() {
            name + "-1"
        } else {
            name
        };
        let fork = state.add_fork(id, &name);
        state.repos[fork].unready_for = state.fork_delay;
        fork
    });
    Ok((StatusCode::ACCEPTED, Json(shapes::repo(&state, fork))))
}

/// As for `per_page=1`.
pub async fn commits(State(state): State<Shared>, repo: InRepo) -> Reply {
    let repo = &mut state.lock().repos[repo.id];
    let tip = repo
        .is_ready()
        .then(|| repo.tip(&repo.default_branch))
        .flatten();
    Ok(Json(
        json!([{ "sha": tip.ok_or(Refusal(409, "Git Repository is empty."))? }]),
    ))
}
