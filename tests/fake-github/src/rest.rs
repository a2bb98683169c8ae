//! The REST routes, after GitHub's OpenAPI description.

use axum::{
    Json, Router,
    extract::{FromRequestParts, Path, Query, State},
    http::{Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::get,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    LOGIN, git,
    server::not_found,
    state::{self, PullState, Shared},
};

pub fn router() -> Router<Shared> {
    Router::new()
        .route("/user", get(async || Json(json!({ "login": LOGIN, "type": "User" }))))
        .route("/repos/{owner}/{name}", get(get_repo))
        .route("/repos/{owner}/{name}/pulls", get(list_pulls).post(create_pull))
}

/// The repository in a request's path. A former name redirects to the present one.
struct RepoId(usize);

impl FromRequestParts<Shared> for RepoId {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self, Response> {
        let Path(segments) = Path::<Vec<String>>::from_request_parts(parts, shared).await.unwrap();
        let name = segments[..2].join("/");
        let state = shared.lock();
        let id = state.find_repo(&name).ok_or_else(not_found)?;
        if state.repos[id].name.eq_ignore_ascii_case(&name) {
            return Ok(Self(id));
        }
        let path = parts.uri.to_string().replacen(&name, &state.repos[id].name, 1);
        let status = if parts.method == Method::GET {
            StatusCode::MOVED_PERMANENTLY
        } else {
            StatusCode::TEMPORARY_REDIRECT
        };
        Err((status, [(header::LOCATION, format!("{}/api/v3{path}", state.url))]).into_response())
    }
}

async fn get_repo(State(state): State<Shared>, RepoId(id): RepoId) -> Json<Value> {
    let repo = &state.lock().repos[id];
    Json(json!({ "full_name": repo.name, "default_branch": repo.default_branch }))
}

#[derive(Deserialize)]
struct Filter {
    state: Option<String>,
    head: Option<String>,
}

async fn list_pulls(
    State(state): State<Shared>,
    RepoId(id): RepoId,
    Query(filter): Query<Filter>,
) -> Json<Value> {
    let state = state.lock();
    let wanted = filter.state.as_deref().unwrap_or("open");
    // GitHub ignores a `head` without an owner.
    let head = filter.head.as_deref().and_then(|head| head.split_once(':'));
    let pulls = state.repos[id].pulls().filter(|(_, _, pull)| {
        head.is_none_or(|(owner, branch)| {
            state.repos[pull.head_repo].owner().eq_ignore_ascii_case(owner) && pull.head == branch
        })
    });
    let pulls = pulls.map(|(number, ..)| pull_json(&state, id, number));
    Json(pulls.filter(|pull| wanted == "all" || pull["state"] == wanted).collect())
}

#[derive(Deserialize)]
struct NewPull {
    title: String,
    body: Option<String>,
    head: String,
    base: String,
    #[serde(default)]
    draft: bool,
}

async fn create_pull(
    State(state): State<Shared>,
    RepoId(id): RepoId,
    Json(mut new): Json<NewPull>,
) -> Response {
    let mut state = state.lock();
    if let Some(branch) = new.head.strip_prefix(&format!("{}:", state.repos[id].owner())) {
        new.head = branch.into();
    }
    if let Some(objection) = objection(&state, id, &new) {
        let body = json!({ "message": "Validation Failed", "errors": [objection] });
        return (StatusCode::UNPROCESSABLE_ENTITY, Json(body)).into_response();
    }
    let NewPull { title, body, head, base, draft } = new;
    let number = state.repos[id].issues.keys().max().unwrap_or(&0) + 1;
    let opening = state.post(LOGIN, body.as_deref());
    state.open(
        id,
        number,
        &title,
        opening,
        Some(PullState { head_repo: id, head, base, draft, ..Default::default() }),
    );
    (StatusCode::CREATED, Json(pull_json(&state, id, number))).into_response()
}

fn objection(state: &state::State, id: usize, new: &NewPull) -> Option<Value> {
    let NewPull { title, body, head, base, draft } = new;
    let repo = &state.repos[id];
    let field = |field, code| Some(json!({ "resource": "PullRequest", "field": field, "code": code }));
    let Some(base_tip) = repo.tip(base) else { return field("base", "invalid") };
    let Some(head_tip) = repo.tip(head) else { return field("head", "invalid") };
    let is_duplicate = repo.pulls().any(|(_, issue, pull)| {
        !issue.closed && (pull.head_repo, &pull.head, &pull.base) == (id, head, base)
    });
    let message = if title.trim().is_empty() {
        return field("title", "missing_field");
    } else if title.chars().count() > 256 {
        "title is too long (maximum is 256 characters)".into()
    } else if body.as_ref().is_some_and(|body| body.chars().count() > 65_536) {
        "body is too long (maximum is 65536 characters)".into()
    } else if *draft && repo.refuses_drafts {
        "Draft pull requests are not supported in this repository.".into()
    } else if is_duplicate {
        format!("A pull request already exists for {}:{head}.", repo.owner())
    } else if git::run(&repo.path, &["rev-list", &format!("{base_tip}..{head_tip}")]).is_empty() {
        format!("No commits between {base} and {head}")
    } else {
        return None;
    };
    Some(json!({ "resource": "PullRequest", "code": "custom", "message": message }))
}

fn pull_json(state: &state::State, id: usize, number: u32) -> Value {
    let issue = &state.repos[id].issues[&number];
    let pull = issue.pull.as_ref().unwrap();
    json!({
        "number": number,
        "html_url": state.issue_url(id, number),
        "state": if issue.closed { "closed" } else { "open" },
        "title": issue.title,
        "body": state.posts[issue.opening].body,
        "draft": pull.draft,
        "head": { "ref": pull.head },
        "base": { "ref": pull.base },
    })
}
