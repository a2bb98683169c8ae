//! Pull requests.

use axum::{
    Json,
    extract::{Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{InRepo, shapes};
use crate::{
    auth::Caller,
    git,
    server::{NOT_FOUND, Reply},
    state::{self, Kind, PullState, Shared},
};

pub async fn get(State(state): State<Shared>, repo: InRepo) -> Reply {
    let (state, number) = (state.lock(), repo.segment("number")?);
    state.repos[repo.id]
        .pulls()
        .find(|(it, ..)| *it == number)
        .ok_or(NOT_FOUND)?;
    Ok(Json(shapes::pull(&state, repo.id, number)))
}

#[derive(Deserialize)]
pub struct Filter {
    state: Option<String>,
    head: Option<String>,
}

pub async fn list(
    State(state): State<Shared>,
    InRepo { id, .. }: InRepo,
    Query(filter): Query<Filter>,
) -> Json<Value> {
    let state = state.lock();
    let wanted = filter.state.as_deref().unwrap_or("open");
    // GitHub ignores a `head` without an owner.
    let head = filter.head.as_deref().and_then(|head| head.split_once(':'));
    let pulls = state.repos[id].pulls().filter(|(_, _, pull)| {
        head.is_none_or(|(owner, branch)| {
            state.repos[pull.head_repo]
                .owner()
                .eq_ignore_ascii_case(owner)
                && pull.head == branch
        })
    });
    let pulls = pulls.map(|(number, ..)| shapes::pull(&state, id, number));
    Json(
        pulls
            .filter(|pull| wanted == "all" || pull["state"] == wanted)
            .collect(),
    )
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
    let (
        NewPull {
            title,
            body,
            head,
            base,
            draft,
            ..
        },
        head_repo,
    ) = (new, head_repo.unwrap());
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
    } else if title.chars().count() > 256 {
        "title is too long (maximum is 256 characters)".into()
    } else if body
        .as_ref()
        .is_some_and(|body| body.chars().count() > 65_536)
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
