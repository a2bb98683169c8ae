//! Reviews, whose comments must lie in the real diff.

use std::{collections::HashMap, ops::Range, path::Path};

use axum::{Json, extract::State};
use serde_json::Value;

use super::{InRepo, Parameters, comments::body, page, shapes};
use crate::{
    git,
    server::{Refusal, Reply},
    state::{Kind, ReviewState, Shared, ThreadState},
};

pub async fn list(State(state): State<Shared>, repo: InRepo, query: Parameters) -> Reply {
    let state = state.lock();
    let pull = state.repos[repo.id].issues[&repo.number(&state)?]
        .pull
        .as_ref()
        .unwrap();
    Ok(Json(page(
        &query,
        pull.reviews
            .iter()
            .map(|review| shapes::comment(&state, review.post)),
    )))
}

pub async fn create(
    State(state): State<Shared>,
    repo: InRepo,
    Json(request): Json<Value>,
) -> Reply {
    let mut state = state.lock();
    let number = repo.number(&state)?;
    let author = repo.caller.login();
    let issue = &state.repos[repo.id].issues[&number];
    let folder = &state.repos[repo.id].path;
    let pull = issue.pull.as_ref().unwrap();
    let verdict = match request["event"].as_str() {
        _ if issue.locked => return Err(Refusal(422, "lock prevents review")),
        Some("COMMENT") => "COMMENTED",
        Some("APPROVE") => "APPROVED",
        Some("REQUEST_CHANGES") => "CHANGES_REQUESTED",
        None => "PENDING",
        Some(_) => return Err(Refusal(422, "The event is not valid")),
    };
    let commit = request["commit_id"]
        .as_str()
        .unwrap_or(&pull.sha)
        .to_owned();
    let base = format!("refs/heads/{}", pull.base);
    if !git::run(folder, &["rev-list", &format!("{base}..{}", pull.sha)])
        .lines()
        .any(|it| it == commit)
    {
        return Err(Refusal(
            422,
            "The commitOID is not part of the pull request",
        ));
    }
    let hunks = hunks(folder, &format!("{base}...{commit}"));
    let comments = request["comments"].as_array().into_iter().flatten();
    let threads = comments.map(|comment| Ok((thread(&hunks, comment)?, body(comment)?)));
    let threads = threads.collect::<Result<Vec<_>, Refusal>>()?;

    let post = state.post(repo.id, number, Kind::Review, author, Some(body(&request)?));
    let pull = state.repos[repo.id].pull_mut(number).unwrap();
    pull.reviews.push(ReviewState {
        state: verdict.into(),
        post,
        commit,
    });
    for (thread, text) in threads {
        let threads = &mut state.repos[repo.id].pull_mut(number).unwrap().threads;
        threads.push(ThreadState {
            review: Some(post),
            ..thread
        });
        let kind = Kind::ReviewComment(threads.len() - 1);
        state.post(repo.id, number, kind, author, Some(text));
    }
    Ok(Json(shapes::comment(&state, post)))
}

/// For each path, each hunk's lines on the right side, and its heading.
type Hunks = HashMap<String, Vec<(Range<u32>, String)>>;

fn hunks(folder: &Path, range: &str) -> Hunks {
    // With other signs than `+` and `-`, no line of a file can pass for a heading.
    let signs = ["--output-indicator-new=>", "--output-indicator-old=<"];
    let diff = git::run(
        folder,
        &[
            "-c",
            "core.quotePath=false",
            "diff",
            "-M",
            signs[0],
            signs[1],
            range,
        ],
    );
    let mut hunks = Hunks::new();
    let mut path = "";
    for line in diff.lines() {
        if let Some(name) = line.strip_prefix("+++ ") {
            path = name
                .strip_prefix("b/")
                .unwrap_or(name)
                .trim_end_matches('\t');
        } else if line.starts_with("@@ ") {
            let right = &line.split(' ').nth(2).unwrap()[1..];
            let (start, count) = right.split_once(',').unwrap_or((right, "1"));
            let [start, count] = [start, count].map(|number| number.parse::<u32>().unwrap());
            hunks
                .entry(path.into())
                .or_default()
                .push((start..start + count, line.into()));
        }
    }
    hunks
}

fn thread(hunks: &Hunks, comment: &Value) -> Result<ThreadState, Refusal> {
    let number = |name: &str| comment[name].as_u64().map(|number| number as u32);
    let path = comment["path"].as_str().unwrap_or_default();
    let line = number("line").unwrap_or_default();
    let hunks = hunks
        .get(path)
        .ok_or(Refusal(422, "Path could not be resolved"))?;
    let hunk = hunks.iter().find(|(lines, _)| lines.contains(&line));
    let (lines, hunk) = hunk.ok_or(Refusal(422, "Line could not be resolved"))?;
    let start_line = number("start_line");
    if start_line.is_some_and(|start| start >= line || !lines.contains(&start)) {
        return Err(Refusal(
            422,
            "The start line must precede the end line, in the same hunk",
        ));
    }
    Ok(ThreadState {
        path: path.into(),
        line,
        start_line,
        hunk: hunk.clone(),
        ..Default::default()
    })
}
