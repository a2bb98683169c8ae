//! The App, and its installations. Each owner has one, whose id is that of the owner's first repository.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::{Path, State},
};
use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Parameters, page};
use crate::{
    APP_ID, BOT,
    auth::{AsApp, Caller, IssuedToken, covers},
    server::{Created, NOT_FOUND, Refusal, Reply, created},
    state::{self, Shared},
};

pub async fn get(State(state): State<Shared>, _: AsApp) -> Json<Value> {
    let state = state.lock();
    let id = APP_ID.parse::<u64>().unwrap();
    let slug = BOT.trim_end_matches("[bot]");
    Json(
        json!({ "id": id, "slug": slug, "owner": { "login": state.app_owner }, "permissions": state.permissions, "events": state.events }),
    )
}

fn installation_of(state: &state::State, repo: usize) -> Option<Value> {
    let repo = Some(&state.repos[repo]).filter(|repo| repo.installed)?;
    let first = state
        .repos
        .iter()
        .position(|other| other.owner() == repo.owner())?;
    Some(json!({ "id": first + 1, "permissions": state.permissions, "suspended_at": null }))
}

pub async fn installation(
    State(state): State<Shared>,
    _: AsApp,
    Path((owner, name)): Path<(String, String)>,
) -> Reply {
    let state = state.lock();
    let repo = state.find_repo(&format!("{owner}/{name}"));
    repo.and_then(|repo| installation_of(&state, repo))
        .map(Json)
        .ok_or(NOT_FOUND)
}

pub async fn installations(
    State(state): State<Shared>,
    _: AsApp,
    query: Parameters,
) -> Json<Value> {
    let state = state.lock();
    let all = (0..state.repos.len()).filter_map(|repo| installation_of(&state, repo));
    let distinct: BTreeMap<_, _> = all.map(|it| (it["id"].as_u64(), it)).collect();
    Json(page(&query, distinct.into_values()))
}

#[derive(Deserialize)]
pub struct Narrowing {
    #[serde(default)]
    repositories: Vec<String>,
    permissions: Option<BTreeMap<String, String>>,
}

pub async fn issue_token(
    State(state): State<Shared>,
    _: AsApp,
    Path(id): Path<usize>,
    Json(Narrowing {
        repositories,
        permissions,
    }): Json<Narrowing>,
) -> Created {
    let mut state = state.lock();
    let owner = state
        .repos
        .get(id.wrapping_sub(1))
        .ok_or(NOT_FOUND)?
        .owner()
        .to_owned();
    let is_installed = |name: &String| {
        state
            .repos
            .iter()
            .any(|it| it.installed && it.owner() == owner && it.is_called(name))
    };
    if !repositories.iter().all(is_installed) {
        return Err(Refusal(
            422,
            "There is at least one repository that is not accessible to the installation.",
        ));
    }
    let permissions = permissions.unwrap_or(state.permissions.clone());
    if !permissions
        .iter()
        .all(|(name, level)| covers(&state.permissions, name, level))
    {
        return Err(Refusal(
            422,
            "The permissions requested are not granted to this installation.",
        ));
    }
    let caller = Caller::Installation {
        owner,
        scope: IssuedToken {
            repositories,
            permissions,
        },
    };
    let token = state.issue_token("ghs_", caller, TimeDelta::hours(1));
    created(json!({ "token": token.secret, "expires_at": token.expires_at }))
}
