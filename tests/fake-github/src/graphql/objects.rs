//! The state as the objects of GitHub's schema.

use chrono::{SubsecRound, TimeDelta};
use serde_json::{Value, json};

use crate::{
    git,
    rest::shapes::{FIRST_ID, node_id},
    state::{PullState, ReviewState, State, ThreadState},
};

pub fn repository(state: &State, id: usize) -> Value {
    let repo = &state.repos[id];
    let default_branch = repo
        .tip(&repo.default_branch)
        .map(|_| json!({ "name": repo.default_branch }));
    json!({
        "nameWithOwner": repo.name,
        "defaultBranchRef": default_branch,
        "pushedAt": repo.pushed_at.map(|at| at.trunc_subsecs(0)),
    })
}

pub fn issue(state: &State, repository: &Value, number: &Value) -> Option<Value> {
    let id = state.find_repo(repository["nameWithOwner"].as_str()?)?;
    let number = number.as_u64()?.try_into().ok()?;
    let issue = state.repos[id].issues.get(&number)?;
    let renames = issue
        .renamed_at
        .iter()
        .map(|at| json!({ "__typename": "RenamedTitleEvent", "createdAt": at }));
    let fields = json!({
        "__typename": "Issue",
        "url": state.issue_url(id, number),
        "title": issue.title,
        "state": if issue.closed { "CLOSED" } else { "OPEN" },
        "timelineItems": Value::from_iter(renames),
        "comments": Value::from_iter(issue.comments.iter().map(|id| post(state, *id, json!({})))),
    });
    let object = post(state, issue.opening, fields);
    Some(match &issue.pull {
        Some(pull) => merge(object, pull_fields(state, id, number, pull)),
        None => object,
    })
}

/// Only review threads have ids so far.
pub fn node(state: &State, id: &str) -> Option<Value> {
    let pulls = state.repos.iter().flat_map(|repo| repo.pulls());
    let thread = pulls
        .flat_map(|(.., pull)| &pull.threads)
        .find(|thread| thread_id(thread) == id)?;
    Some(review_thread(state, thread))
}

fn pull_fields(state: &State, id: usize, number: u32, pull: &PullState) -> Value {
    let git = |args: &[&str]| git::run(&state.repos[id].path, args);
    let base = format!("refs/heads/{}", pull.base);
    let head = format!("refs/pull/{number}/head");
    let diff = |format| {
        git(&[
            "diff",
            "--no-renames",
            "-z",
            format,
            &format!("{base}...{head}"),
        ])
    };
    let counts = diff("--numstat");
    let statuses = diff("--name-status");
    let files = counts.split_terminator('\0').zip(statuses.split('\0').step_by(2)).map(|(counts, status)| {
        let parts: Vec<_> = counts.splitn(3, '\t').collect();
        let count = |index: usize| parts[index].parse().unwrap_or(0);
        let change = match status {
            "A" => "ADDED",
            "D" => "DELETED",
            _ => "MODIFIED",
        };
        json!({ "path": parts[2], "additions": count(0), "deletions": count(1), "changeType": change })
    });
    let files: Vec<_> = files.collect();
    let total = |name| {
        files
            .iter()
            .filter_map(|file| file[name].as_u64())
            .sum::<u64>()
    };
    let commits = git(&["rev-list", &format!("{base}..{head}")]);
    let reviews = pull.reviews.iter().map(
        |ReviewState {
             state: verdict,
             post: id,
             ..
         }| {
            let submitted_at = (verdict != "PENDING").then_some(state.posts[*id].created_at);
            post(
                state,
                *id,
                json!({ "state": verdict, "submittedAt": submitted_at }),
            )
        },
    );
    let head_repo = &state.repos[pull.head_repo];
    json!({
        "__typename": "PullRequest",
        "state": match (pull.merged, state.repos[id].issues[&number].closed) {
            (true, _) => "MERGED",
            (_, true) => "CLOSED",
            _ => "OPEN",
        },
        "baseRefName": pull.base,
        "baseRef": { "target": { "oid": git(&["rev-parse", &base]) } },
        "baseRefOid": git(&["merge-base", &base, &head]),
        "isDraft": pull.draft,
        "headRefName": pull.head,
        "headRefOid": pull.sha,
        "headRepository": (!head_repo.deleted).then(|| repository(state, pull.head_repo)),
        "isCrossRepository": pull.head_repo != id,
        "maintainerCanModify": pull.maintainer_can_modify,
        "additions": total("additions"),
        "deletions": total("deletions"),
        "changedFiles": files.len(),
        "files": files[..files.len().min(3000)],
        "commits": Value::from_iter(commits.lines().map(|oid| json!({ "commit": { "oid": oid } }))),
        "reviews": Value::from_iter(reviews),
        "reviewThreads": Value::from_iter(pull.threads.iter().filter(|it| !it.comments.is_empty()).map(|thread| review_thread(state, thread))),
    })
}

fn thread_id(thread: &ThreadState) -> String {
    format!("PRRT_{}", thread.comments.first().unwrap_or(&0))
}

fn review_thread(state: &State, thread: &ThreadState) -> Value {
    let comment = |id: &usize| {
        // Any other comment is a review by itself.
        let review = thread
            .review
            .filter(|_| thread.comments[0] == *id)
            .unwrap_or(*id);
        let submitted_at = state.posts[review].created_at;
        let fields = json!({
            "state": "SUBMITTED",
            // A review's comments are not stamped with the very same time.
            "publishedAt": submitted_at + TimeDelta::nanoseconds(1),
            "diffHunk": thread.hunk,
            "fullDatabaseId": (FIRST_ID + id).to_string(),
            "pullRequestReview": { "submittedAt": submitted_at },
        });
        post(state, *id, fields)
    };
    json!({
        "__typename": "PullRequestReviewThread",
        "id": thread_id(thread),
        "path": thread.path,
        "line": thread.line,
        "originalLine": thread.line,
        "isResolved": thread.resolved,
        "isOutdated": false,
        "comments": Value::from_iter(thread.comments.iter().map(comment)),
    })
}

/// The fields of the `Comment` and `Minimizable` interfaces, and `more`.
fn post(state: &State, id: usize, more: Value) -> Value {
    let post = &state.posts[id];
    let (kind, login) = post
        .author
        .strip_suffix("[bot]")
        .map_or(("User", &*post.author), |name| ("Bot", name));
    let fields = json!({
        "id": node_id(id),
        "author": (post.author != "ghost").then(|| json!({ "__typename": kind, "login": login })),
        // No field of GitHub's. It answers `viewerDidAuthor`.
        "writer": post.author,
        "body": post.body,
        "createdAt": post.created_at,
        "publishedAt": post.created_at,
        "lastEditedAt": post.edited_at,
        "isMinimized": post.minimised,
    });
    merge(fields, more)
}

fn merge(mut object: Value, mut more: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .append(more.as_object_mut().unwrap());
    object
}
