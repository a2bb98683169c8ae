//! Check runs, and the logs of those that are jobs.

use std::collections::HashSet;

use axum::{
    Json,
    body::Bytes,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::Response,
};
use chrono::Utc;
use serde_json::{Value, json};

use super::{
    InRepo, Parameters, page,
    shapes::{self, FIRST_ID, FIRST_JOB},
};
use crate::{
    BOT,
    auth::Caller,
    check::CheckState,
    git,
    server::{NOT_FOUND, Refusal, Reply, found_at, refuse_tokens},
    state::{self, Shared},
};

/// As for `filter=latest`, which drops an older run only within its suite.
pub async fn list(State(state): State<Shared>, request: InRepo, query: Parameters) -> Json<Value> {
    let state = state.lock();
    let mut seen = HashSet::new();
    let checks = state.repos[request.id]
        .checks
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, it)| {
            it.commit == request.segments["commit"]
                && query.get("check_name").is_none_or(|name| *name == it.name)
                && seen.insert((&it.app, it.suite, &it.name))
        });
    let checks: Vec<_> = checks
        .map(|(index, _)| shapes::check(&state, request.id, index))
        .collect();
    Json(json!({ "total_count": checks.len(), "check_runs": page(&query, checks) }))
}

pub async fn workflow_runs(
    State(state): State<Shared>,
    request: InRepo,
    query: Parameters,
) -> Json<Value> {
    let state = state.lock();
    let checks = state.repos[request.id].checks.iter();
    let on_commit = checks.filter(|it| Some(&it.commit) == query.get("head_sha"));
    let runs =
        on_commit.map(|it| json!({ "check_suite_id": it.suite, "workflow_id": it.workflow }));
    Json(json!({ "workflow_runs": page(&query, runs) }))
}

impl InRepo {
    fn check<'a>(
        &self,
        state: &'a state::State,
        first_id: usize,
    ) -> Result<(usize, &'a CheckState), Refusal> {
        let index = self.segment::<usize>("id")?.wrapping_sub(first_id);
        Ok((
            index,
            state.repos[self.id].checks.get(index).ok_or(NOT_FOUND)?,
        ))
    }
}

pub async fn get(State(state): State<Shared>, request: InRepo) -> Reply {
    let state = state.lock();
    Ok(Json(shapes::check(
        &state,
        request.id,
        request.check(&state, FIRST_ID)?.0,
    )))
}

pub async fn annotations(State(state): State<Shared>, request: InRepo, query: Parameters) -> Reply {
    Ok(Json(page(
        &query,
        request
            .check(&state.lock(), FIRST_ID)?
            .1
            .annotations
            .clone(),
    )))
}

pub async fn log(State(state): State<Shared>, request: InRepo) -> Result<Response, Refusal> {
    let state = state.lock();
    match request.check(&state, FIRST_JOB)? {
        (_, check) if check.log_expired => Err(Refusal(410, "Gone")),
        (_, check) if check.log.is_none() || check.app != "github-actions" => Err(NOT_FOUND),
        (index, _) => Ok(found_at(format!(
            "{}/storage/logs/{}/{index}",
            state.url, request.id
        ))),
    }
}

pub async fn serve_log(
    State(state): State<Shared>,
    Path((repo, index)): Path<(usize, usize)>,
    headers: HeaderMap,
) -> Result<Bytes, Refusal> {
    refuse_tokens(&headers)?;
    state
        .lock()
        .repos
        .get(repo)
        .and_then(|repo| repo.checks.get(index)?.log.clone())
        .ok_or(NOT_FOUND)
}

pub async fn create(
    State(state): State<Shared>,
    request: InRepo,
    Json(check): Json<Value>,
) -> (StatusCode, Json<Value>) {
    let refuse = |status, message| (status, Json(json!({ "message": message })));
    if matches!(request.caller, Caller::Person(_)) {
        return refuse(
            StatusCode::FORBIDDEN,
            "You must authenticate via a GitHub App.",
        );
    }
    let repo = &mut state.lock().repos[request.id];
    let has_commit = git::try_run(
        &repo.path,
        &[
            "cat-file",
            "commit",
            check["head_sha"].as_str().unwrap_or(""),
        ],
        b"",
    )
    .is_ok();
    let annotations = check["output"]["annotations"]
        .as_array()
        .map_or(0, Vec::len);
    if !has_commit
        || annotations > 50
        || check["output"]["summary"]
            .as_str()
            .is_none_or(|summary| summary.len() > 65_535)
    {
        return refuse(StatusCode::UNPROCESSABLE_ENTITY, "Validation Failed");
    }
    let text = |name: &str| check[name].as_str().map(str::to_owned);
    repo.checks.push(CheckState {
        name: text("name").unwrap_or_default(),
        commit: text("head_sha").unwrap_or_default(),
        app: BOT.trim_end_matches("[bot]").into(),
        conclusion: text("conclusion"),
        completed_at: Some(Utc::now()),
        output: check["output"].clone(),
        posted: Some(check.clone()),
        ..Default::default()
    });
    (StatusCode::CREATED, Json(check))
}
