//! Comments and reactions. Below `pulls`, a comment is a review comment.

use axum::{Json, extract::State, http::StatusCode};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{InRepo, Parameters, page, shapes};
use crate::{
    server::{Created, NOT_FOUND, Refusal, Reply, created},
    state::{self, Kind, Post, Shared},
};

impl InRepo {
    pub(super) fn number(&self, state: &state::State) -> Result<u32, Refusal> {
        let number = self.segment("number")?;
        let issue = state.repos[self.id].issues.get(&number);
        issue
            .filter(|issue| !self.in_pulls || issue.pull.is_some())
            .map(|_| number)
            .ok_or(NOT_FOUND)
    }

    fn holds(&self, post: &Post) -> bool {
        let is_here = match post.kind {
            Kind::Comment => !self.in_pulls,
            Kind::ReviewComment(_) => self.in_pulls,
            Kind::Opening | Kind::Review => false,
        };
        is_here && post.repo == self.id && !post.deleted
    }

    fn comment(&self, state: &state::State) -> Result<usize, Refusal> {
        let id = self.segment::<usize>("id")?.wrapping_sub(shapes::FIRST_ID);
        state
            .posts
            .get(id)
            .filter(|post| self.holds(post))
            .map(|_| id)
            .ok_or(NOT_FOUND)
    }
}

pub fn body(request: &Value) -> Result<&str, Refusal> {
    match request["body"].as_str().unwrap_or_default() {
        body if body.trim().is_empty() => Err(Refusal(422, "Body cannot be blank")),
        body if body.chars().count() > 65_536 => Err(Refusal(
            422,
            "Body is too long (maximum is 65536 characters)",
        )),
        body => Ok(body),
    }
}

pub async fn list(State(state): State<Shared>, repo: InRepo, query: Parameters) -> Reply {
    let state = state.lock();
    let number = repo.number(&state)?;
    let since = query
        .get("since")
        .map(|since| since.parse::<DateTime<Utc>>())
        .transpose();
    let since =
        since.map_err(|_| Refusal(422, "The since parameter needs to be in ISO 8601 format"))?;
    let posts = state.posts.iter().enumerate();
    let posts = posts
        .filter(|(_, it)| repo.holds(it) && it.number == number && Some(it.updated_at()) > since);
    Ok(Json(page(
        &query,
        posts.map(|(id, _)| shapes::comment(&state, id)),
    )))
}

pub async fn create(
    State(state): State<Shared>,
    repo: InRepo,
    Json(request): Json<Value>,
) -> Created {
    let mut state = state.lock();
    let number = repo.number(&state)?;
    if state.repos[repo.id].issues[&number].locked {
        return Err(Refusal(
            403,
            "Unable to create comment because issue is locked.",
        ));
    }
    let top = repo
        .in_pulls
        .then(|| repo.comment(&state))
        .transpose()?
        .map(|top| &state.posts[top]);
    if top.is_some_and(|top| top.number != number) {
        return Err(NOT_FOUND);
    }
    let kind = top.map_or(Kind::Comment, |top| top.kind);
    let id = state.post(
        repo.id,
        number,
        kind,
        repo.caller.login(),
        Some(body(&request)?),
    );
    created(shapes::comment(&state, id))
}

pub async fn edit(State(state): State<Shared>, repo: InRepo, Json(request): Json<Value>) -> Reply {
    let mut state = state.lock();
    let id = repo.comment(&state)?;
    state.posts[id].edit(body(&request)?);
    Ok(Json(shapes::comment(&state, id)))
}

pub async fn delete(State(state): State<Shared>, repo: InRepo) -> Result<StatusCode, Refusal> {
    let mut state = state.lock();
    let id = repo.comment(&state)?;
    if state.posts[id].author != repo.caller.login() {
        repo.caller.check(&state, repo.id, "contents", "write")?;
    }
    state.delete(id);
    Ok(StatusCode::NO_CONTENT)
}

pub async fn react(
    State(state): State<Shared>,
    repo: InRepo,
    Json(request): Json<Value>,
) -> Created {
    let mut state = state.lock();
    let id = repo.comment(&state)?;
    add_reaction(&mut state.posts[id], &repo, &request)
}

pub async fn react_to_issue(
    State(state): State<Shared>,
    repo: InRepo,
    Json(request): Json<Value>,
) -> Created {
    let mut state = state.lock();
    let id = state.repos[repo.id].issues[&repo.number(&state)?].opening;
    add_reaction(&mut state.posts[id], &repo, &request)
}

fn add_reaction(post: &mut Post, repo: &InRepo, request: &Value) -> Created {
    let content = request["content"]
        .as_str()
        .ok_or(Refusal(422, "Validation Failed"))?;
    post.reactions
        .insert((repo.caller.login().into(), content.into()));
    created(json!({ "content": content }))
}
