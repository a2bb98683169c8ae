//! Commit statuses.

use std::collections::HashSet;

use axum::{Json, extract::State};
use serde_json::{Value, json};

use super::{InRepo, Parameters, page, shapes};
use crate::{
    Delivery, Repo,
    server::{Created, created},
    state::{RepoState, Shared},
};

/// The latest of each context.
pub async fn combined(State(state): State<Shared>, repo: InRepo, query: Parameters) -> Json<Value> {
    let state = state.lock();
    let mut seen = HashSet::new();
    let all = state.repos[repo.id].statuses.iter().rev();
    let latest = all.filter(|it| {
        it["sha"] == repo.segments["commit"] && seen.insert(it["context"].to_string())
    });
    Json(json!({ "statuses": page(&query, latest.cloned()) }))
}

pub async fn create(
    State(state): State<Shared>,
    repo: InRepo,
    Json(status): Json<Value>,
) -> Created {
    created(add(
        &mut state.lock().repos[repo.id],
        &repo.segments["commit"],
        status,
    ))
}

fn add(repo: &mut RepoState, commit: &str, mut status: Value) -> Value {
    status["id"] = json!(repo.statuses.len() + 1);
    status["sha"] = json!(commit);
    status["updated_at"] = json!(chrono::Utc::now());
    repo.statuses.push_mut(status).clone()
}

impl Repo {
    /// Posts a commit status, and returns its event.
    pub fn status(&self, commit: &str, context: &str, state: &str, description: &str) -> Delivery {
        let status = json!({ "context": context, "state": state, "description": description, "target_url": "https://ci.test/1" });
        let mut payload = self.with(|repo| add(repo, commit, status));
        payload["repository"] = shapes::repo(&self.state.lock(), self.id);
        payload["sender"] = shapes::user("ci[bot]");
        Delivery {
            fake: Some(self.state.clone()),
            ..Delivery::new("status", payload.to_string())
        }
    }
}
