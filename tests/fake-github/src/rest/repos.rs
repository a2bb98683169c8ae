//! Repositories, their issues, and who has access to them.

use std::cmp::Reverse;

use axum::{Json, extract::State};
use serde_json::{Value, json};

use super::{InRepo, Parameters, page, shapes};
use crate::{
    auth::Caller,
    server::{Created, NOT_FOUND, Refusal, Reply, created},
    state::{self, Kind, Shared},
};

/// With the caller's `permissions`, all of which GitHub gives as false to an installation.
fn as_seen(state: &state::State, id: usize, caller: &Caller) -> Value {
    let role = if let Caller::Person(login) = caller {
        state.repos[id].permission(login)
    } else {
        "none"
    };
    let mut repo = shapes::repo(state, id);
    repo["permissions"] = json!({ "admin": role == "admin", "push": matches!(role, "admin" | "write"), "pull": role != "none" });
    repo
}

pub async fn get(State(state): State<Shared>, repo: InRepo) -> Reply {
    Ok(Json(as_seen(&state.lock(), repo.id, &repo.caller)))
}

pub async fn of_person(State(state): State<Shared>, caller: Caller, query: Parameters) -> Reply {
    let Caller::Person(login) = &caller else {
        return Err(Refusal(403, "Resource not accessible by integration"));
    };
    let state = state.lock();
    let mut ids = visible(&state, &caller);
    ids.retain(|id| {
        state.repos[*id].permission(login) == "admin"
            || state.repos[*id].collaborators.contains_key(login)
    });
    ids.sort_by_key(|id| Reverse(state.repos[*id].pushed_at));
    Ok(Json(page(
        &query,
        ids.into_iter().map(|id| as_seen(&state, id, &caller)),
    )))
}

pub async fn of_installation(
    State(state): State<Shared>,
    caller: Caller,
    query: Parameters,
) -> Reply {
    if let Caller::Person(_) = caller {
        return Err(Refusal(
            403,
            "You must authenticate with an installation access token",
        ));
    }
    let state = state.lock();
    let repos = visible(&state, &caller)
        .into_iter()
        .map(|id| as_seen(&state, id, &caller));
    Ok(Json(json!({ "repositories": page(&query, repos) })))
}

fn visible(state: &state::State, caller: &Caller) -> Vec<usize> {
    (0..state.repos.len())
        .filter(|id| !state.repos[*id].deleted && caller.sees(state, *id))
        .collect()
}

/// As for `state=open&sort=updated`.
pub async fn issues(State(state): State<Shared>, repo: InRepo, query: Parameters) -> Reply {
    let state = state.lock();
    let mut open: Vec<_> = state.repos[repo.id]
        .issues
        .iter()
        .filter(|(_, issue)| !issue.closed)
        .collect();
    open.sort_by_key(|(_, issue)| Reverse(state.updated_at(issue)));
    Ok(Json(page(
        &query,
        open.into_iter()
            .map(|(number, _)| shapes::issue(&state, repo.id, *number)),
    )))
}

pub async fn open_issue(
    State(state): State<Shared>,
    repo: InRepo,
    Json(new): Json<Value>,
) -> Created {
    let mut state = state.lock();
    let number = state.repos[repo.id].issues.keys().max().unwrap_or(&0) + 1;
    let opening = state.post(
        repo.id,
        number,
        Kind::Opening,
        repo.caller.login(),
        new["body"].as_str(),
    );
    state.open(
        repo.id,
        number,
        new["title"].as_str().unwrap_or_default(),
        opening,
        None,
    );
    created(shapes::issue(&state, repo.id, number))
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
