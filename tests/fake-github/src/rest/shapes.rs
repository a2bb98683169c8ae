//! The state as REST's objects, which webhooks carry too.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use chrono::SecondsFormat;
use serde_json::{Value, json};

use crate::state::{Kind, State};

/// Added to a post's place to make its id. GitHub's have outgrown 32 bits.
pub const FIRST_ID: usize = 5_000_000_000;

/// The same for a job. GitHub does not promise that it has its check's id.
pub const FIRST_JOB: usize = 7_000_000_000;

pub fn user(login: &str) -> Value {
    let id = BuildHasherDefault::<DefaultHasher>::new().hash_one(login) % 100_000_000;
    json!({ "id": id, "login": login, "type": if login.ends_with("[bot]") { "Bot" } else { "User" } })
}

pub fn repo(state: &State, id: usize) -> Value {
    let repo = &state.repos[id];
    json!({
        "id": id + 1,
        "full_name": repo.name,
        "default_branch": repo.default_branch,
        "archived": repo.archived,
        "pushed_at": repo.pushed_at.map(|at| at.to_rfc3339_opts(SecondsFormat::Micros, true)),
    })
}

pub fn issue(state: &State, id: usize, number: u32) -> Value {
    let issue = &state.repos[id].issues[&number];
    let opening = &state.posts[issue.opening];
    let url = state.issue_url(id, number);
    let mut object = json!({
        "number": number,
        "html_url": url,
        "state": if issue.closed { "closed" } else { "open" },
        "title": issue.title,
        "body": opening.body,
        "user": user(&opening.author),
        "created_at": opening.created_at,
        "updated_at": state.updated_at(issue),
    });
    if issue.pull.is_some() {
        object["pull_request"] = json!({ "html_url": url });
    }
    object
}

pub fn pull(state: &State, id: usize, number: u32) -> Value {
    let pull = state.repos[id].issues[&number].pull.as_ref().unwrap();
    let head_repo = (!state.repos[pull.head_repo].deleted).then(|| repo(state, pull.head_repo));
    let mut object = issue(state, id, number);
    object.as_object_mut().unwrap().remove("pull_request");
    object["draft"] = pull.draft.into();
    object["head"] = json!({ "ref": pull.head, "sha": pull.sha, "repo": head_repo });
    object["base"] = json!({ "ref": pull.base, "repo": repo(state, id) });
    object
}

pub fn comment(state: &State, id: usize) -> Value {
    let post = &state.posts[id];
    let mut object = json!({ "id": FIRST_ID + id, "node_id": node_id(id), "user": user(&post.author), "body": post.body });
    if post.kind == Kind::Review {
        let reviews = &state.repos[post.repo].issues[&post.number]
            .pull
            .as_ref()
            .unwrap()
            .reviews;
        let review = reviews.iter().find(|review| review.post == id).unwrap();
        object["submitted_at"] = json!(post.created_at);
        object["state"] = json!(review.state);
        object["commit_id"] = json!(review.commit);
        object["html_url"] = json!(format!(
            "{}#pullrequestreview-{}",
            state.issue_url(post.repo, post.number),
            FIRST_ID + id
        ));
        return object;
    }
    object["created_at"] = json!(post.created_at);
    object["updated_at"] = json!(post.updated_at());
    if let Kind::ReviewComment(thread) = post.kind {
        let thread = &state.repos[post.repo].issues[&post.number]
            .pull
            .as_ref()
            .unwrap()
            .threads[thread];
        object["path"] = json!(thread.path);
        object["line"] = json!(thread.line);
        object["diff_hunk"] = json!(thread.hunk);
        if let Some(top) = thread.comments.first().filter(|top| **top < id) {
            object["in_reply_to_id"] = json!(FIRST_ID + top);
        }
    }
    object
}

pub fn check(state: &State, id: usize, index: usize) -> Value {
    let check = &state.repos[id].checks[index];
    let repo = format!("{}/{}", state.url, state.repos[id].name);
    let (page, details) = match &*check.app {
        "github-actions" => (
            format!("{repo}/actions/runs/1/job/{}", FIRST_JOB + index),
            None,
        ),
        _ => (
            format!("{repo}/runs/{}", FIRST_ID + index),
            Some("https://ci.test/build"),
        ),
    };
    let mut output = check.output.clone();
    output["annotations_count"] = check.annotations.len().into();
    json!({
           "id": FIRST_ID + index,
           "name": check.name,
           "head_sha": check.commit,
           "external_id": check.posted.as_ref().and_then(|posted| posted["external_id"].as_str()).unwrap_or(""),
           "status": if check.conclusion.is_some() { "completed" } else { "in_progress" },
           "conclusion": check.conclusion,
           "completed_at": check.completed_at,
           "html_url": page,
           "details_url": details.unwrap_or(&page),
           "output": output,
           "app": { "slug": check.app },
    "check_suite": { "id": check.suite },
       })
}

pub fn node_id(post: usize) -> String {
    format!("POST_{post}")
}
