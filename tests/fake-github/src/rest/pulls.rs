//! Pull requests.

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{InRepo, Parameters, page, shapes};
use crate::{
    auth::Caller,
    git,
    server::{Refusal, Reply},
    state::{self, Kind, PullState, Shared},
};

const TITLE_CHARS: usize = 256;
const BODY_CHARS: usize = 65_536;

pub async fn get(State(state): State<Shared>, repo: InRepo) -> Reply {
    let state = state.lock();
    let number = repo.number(&state)?;
    let mut pull = shapes::pull(&state, repo.id, number);
    let [base, head] = [&pull["base"]["ref"], &pull["head"]["sha"]].map(|it| it.as_str().unwrap());
    pull["mergeable_state"] = state.repos[repo.id].mergeable_state(base, head).into();
    Ok(Json(pull))
}

/// Lists the newest first, filtered by `state` and `head`.
pub async fn list(State(state): State<Shared>, repo: InRepo, query: Parameters) -> Json<Value> {
    let state = state.lock();
    let wanted = query.get("state").map_or("open", String::as_str);
    // GitHub ignores a `head` without an owner.
    let head = query.get("head").and_then(|head| head.split_once(':'));
    let mut pulls = Vec::new();
    for (number, issue, pull) in state.repos[repo.id].pulls() {
        let pull_state = if issue.closed { "closed" } else { "open" };
        let head_owner = state.repos[pull.head_repo].owner();
        let is_from_head = head.is_none_or(|(owner, branch)| {
            head_owner.eq_ignore_ascii_case(owner) && pull.head == branch
        });
        if is_from_head && (wanted == "all" || wanted == pull_state) {
            pulls.push(shapes::pull(&state, repo.id, number));
        }
    }
    pulls.reverse();
    Json(page(&query, pulls))
}

#[derive(Deserialize)]
pub struct Update {
    title: Option<String>,
    body: Option<String>,
}

/// Changes the title or the body. Its author may, and so may whoever can write to the repository.
pub async fn update(
    State(state): State<Shared>,
    repo: InRepo,
    Json(update): Json<Update>,
) -> Reply {
    let mut state = state.lock();
    let number = repo.number(&state)?;
    let opening = state.repos[repo.id].issues[&number].opening;
    if state.posts[opening].author != repo.caller.login() {
        repo.caller.check(&state, repo.id, "contents", "write")?;
    }
    let is_bad_title = |title: &str| title.trim().is_empty() || title.chars().count() > TITLE_CHARS;
    let is_bad_body = |body: &str| body.chars().count() > BODY_CHARS;
    if update.title.as_deref().is_some_and(is_bad_title)
        || update.body.as_deref().is_some_and(is_bad_body)
    {
        return Err(Refusal(422, "Validation Failed"));
    }
    let issue = state.repos[repo.id].issues.get_mut(&number).unwrap();
    if let Some(title) = update.title
        && title != issue.title
    {
        issue.title = title;
        issue.renamed_at.push(Utc::now());
    }
    if let Some(body) = update.body {
        state.posts[opening].edit(&body);
    }
    Ok(Json(shapes::pull(&state, repo.id, number)))
}

#[derive(Deserialize)]
pub struct NewPull {
    title: String,
    body: Option<String>,
    head: String,
    head_repo: Option<String>,
    base: String,
    #[serde(default)]
    draft: bool,
}

pub async fn create(
    State(state): State<Shared>,
    InRepo { id, caller, .. }: InRepo,
    Json(mut new): Json<NewPull>,
) -> Response {
    let mut state = state.lock();
    let head_repo = head_repo(&state, id, &new);
    new.head = new.head.rsplit(':').next().unwrap().into();
    // A person needs write access to the branch, and not to the base.
    if let (Some(head_repo), Caller::Person(_)) = (head_repo, &caller)
        && let Err(refusal) = caller.check(&state, head_repo, "contents", "write")
    {
        return refusal.into();
    }
    if let Some(objection) = objection(&state, id, head_repo, &new) {
        let body = json!({ "message": "Validation Failed", "errors": [objection] });
        return (StatusCode::UNPROCESSABLE_ENTITY, Json(body)).into_response();
    }
    let NewPull {
        title,
        body,
        head,
        base,
        draft,
        ..
    } = new;
    let head_repo = head_repo.unwrap();
    let number = state.repos[id].issues.keys().max().unwrap_or(&0) + 1;
    let opening = state.post(id, number, Kind::Opening, caller.login(), body.as_deref());
    state.open(
        id,
        number,
        &title,
        opening,
        Some(PullState {
            head_repo,
            head,
            base,
            draft,
            maintainer_can_modify: head_repo != id,
            ..Default::default()
        }),
    );
    (StatusCode::CREATED, Json(shapes::pull(&state, id, number))).into_response()
}

fn head_repo(state: &state::State, id: usize, new: &NewPull) -> Option<usize> {
    match (&new.head_repo, new.head.split_once(':')) {
        (Some(name), _) => state.find_repo(name),
        (_, Some((owner, _))) if !owner.eq_ignore_ascii_case(state.repos[id].owner()) => {
            state.repos.iter().position(|it| {
                !it.deleted && it.parent == Some(id) && it.owner().eq_ignore_ascii_case(owner)
            })
        }
        _ => Some(id),
    }
}

fn objection(
    state: &state::State,
    id: usize,
    head_repo: Option<usize>,
    new: &NewPull,
) -> Option<Value> {
    let NewPull {
        title,
        body,
        head,
        base,
        draft,
        ..
    } = new;
    let repo = &state.repos[id];
    let field =
        |field, code| Some(json!({ "resource": "PullRequest", "field": field, "code": code }));
    let Some(base_tip) = repo.tip(base) else {
        return field("base", "invalid");
    };
    let Some(head_repo) = head_repo else {
        return field("head", "invalid");
    };
    let Some(head_tip) = state.repos[head_repo].tip(head) else {
        return field("head", "invalid");
    };
    let is_duplicate = repo.pulls().any(|(_, issue, pull)| {
        !issue.closed && (pull.head_repo, &pull.head, &pull.base) == (head_repo, head, base)
    });
    let message = if title.trim().is_empty() {
        return field("title", "missing_field");
    } else if title.chars().count() > TITLE_CHARS {
        "title is too long (maximum is 256 characters)".into()
    } else if body
        .as_ref()
        .is_some_and(|body| body.chars().count() > BODY_CHARS)
    {
        "body is too long (maximum is 65536 characters)".into()
    } else if *draft && repo.refuses_drafts {
        "Draft pull requests are not supported in this repository.".into()
    } else if is_duplicate {
        format!(
            "A pull request already exists for {}:{head}.",
            state.repos[head_repo].owner()
        )
    } else if git::try_run(
        &repo.path,
        &["merge-base", "--is-ancestor", &head_tip, &base_tip],
        b"",
    )
    .is_ok()
    {
        format!("No commits between {base} and {head}")
    } else {
        return None;
    };
    Some(json!({ "resource": "PullRequest", "code": "custom", "message": message }))
}
