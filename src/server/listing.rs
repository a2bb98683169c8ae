//! The routes that list and find: runs, repositories and issues.

use std::time::Duration;

use anyhow::Result;
use axum::{
    Json,
    extract::{Path, State},
};
use futures::{StreamExt, stream};
use pullwright_github::{Access, Endpoints, is_signed_out, promptly};
use pullwright_protocol::{
    Door, Refusal, RepoName, Repository, State as RunState,
    api::{IssueChoice, IssueDetail, Problem, RunList},
};
use pullwright_run::Accounts;
use pullwright_store::Search;
use serde::{Deserialize, de::value::StringDeserializer};
use tokio::time::{Instant, timeout_at};
use tracing::warn;
use utoipa::IntoParams;

use super::{
    Server, Shared,
    caller::Caller,
    problem::{Answer, Parameters},
};

const RUNS_A_PAGE: u32 = 50;

/// How many repositories GitHub is asked about at a time, and how long a list waits for all the answers.
const CHECKS_AT_ONCE: usize = 8;
const TIME_FOR_CHECKS: Duration = Duration::from_secs(5);

/// The query of a search for runs.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Words that start a word of the title, the repository, the issue or the id. Or an issue's URL.
    q: Option<String>,
    #[param(inline)]
    #[serde(default, deserialize_with = "blank_is_none")]
    state: Option<RunState>,
    #[param(inline)]
    #[serde(default, deserialize_with = "blank_is_none")]
    door: Option<Door>,
    offset: Option<u32>,
}

/// Reads an empty field as `None`: a form sends the fields that were left empty, too.
fn blank_is_none<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    let text = String::deserialize(field)?;
    if text.is_empty() {
        return Ok(None);
    }
    let value = T::deserialize(StringDeserializer::<D::Error>::new(text))?;
    Ok(Some(value))
}

/// The query that names an issue.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct IssueName {
    /// Its URL, or `owner/name#7`.
    name: String,
}

/// The repositories that have runs, as they concern one person.
struct Readable {
    repositories: Vec<String>,
    /// For how many GitHub gave no answer.
    unchecked: usize,
}

/// Lists the runs that the caller may read, 50 at a time.
#[utoipa::path(get, path = "/api/runs", params(Filter), responses((status = 200, body = RunList), (status = "4XX", body = Problem)))]
pub async fn list(
    State(server): Shared,
    caller: Caller,
    Parameters(filter): Parameters<Filter>,
) -> Answer<Json<RunList>> {
    let mut repositories = None;
    let mut unchecked_repositories = 0;
    if !caller.is_operator() {
        let readable = readable(&server, &caller).await?;
        repositories = Some(readable.repositories);
        unchecked_repositories = readable.unchecked;
    }
    let search = Search {
        words: with_names_for_urls(&server.settings.endpoints, &filter.q.unwrap_or_default()),
        state: filter.state,
        door: filter.door,
        repositories,
        is_by_age_alone: false,
        offset: filter.offset.unwrap_or(0),
        // One more than a page shows whether there is another page.
        limit: RUNS_A_PAGE + 1,
    };
    let runs = server.runner.store.search(&search).await?;
    let has_more = runs.len() > RUNS_A_PAGE as usize;
    let page = runs.iter().take(RUNS_A_PAGE as usize);
    Ok(Json(RunList {
        runs: page.map(|run| run.summary()).collect(),
        has_more,
        unchecked_repositories,
    }))
}

/// `words`, with `owner/name#7` for the URL of an issue, and `owner/name` for that of a repository.
fn with_names_for_urls(endpoints: &Endpoints, words: &str) -> String {
    let name = |word: &str| {
        if let Ok(issue) = endpoints.parse_issue(word) {
            return issue.to_string();
        }
        match endpoints.parse_repo(word) {
            Ok(repo) => repo.to_string(),
            Err(_) => word.to_owned(),
        }
    };
    Vec::from_iter(words.split_whitespace().map(name)).join(" ")
}

/// Asks GitHub which repositories the caller may read. One that fails or hangs does not hide the others.
async fn readable(server: &Server, caller: &Caller) -> Result<Readable> {
    let check = |repo: RepoName| async move {
        let repository = Repository::Github(repo.clone());
        let access = server.access(caller, &repository).await;
        (repo, access)
    };
    let all = server.runner.store.repositories().await?;
    let mut readable = Readable {
        repositories: Vec::new(),
        unchecked: all.len(),
    };
    let mut checks = stream::iter(all)
        .map(check)
        .buffer_unordered(CHECKS_AT_ONCE);
    let deadline = Instant::now() + TIME_FOR_CHECKS;
    while let Ok(Some((repo, answer))) = timeout_at(deadline, checks.next()).await {
        match answer {
            Ok(access) => {
                readable.unchecked -= 1;
                if access >= Access::Read {
                    readable.repositories.push(repo.to_string());
                }
            }
            Err(error) if is_signed_out(&error) => return Err(error),
            Err(error) => warn!("cannot tell who may read {repo}: {error:#}"),
        }
    }
    Ok(readable)
}

/// Lists the repositories that the caller can write to.
#[utoipa::path(get, path = "/api/repositories", responses((status = 200, body = Vec<String>), (status = "4XX", body = Problem)))]
pub async fn repositories(State(server): Shared, caller: Caller) -> Answer<Json<Vec<RepoName>>> {
    let github = server.credentials.impatient(&caller.actor()).await?;
    Ok(Json(promptly(github.repositories()).await?))
}

/// Lists a repository's latest open issues and pull requests.
#[utoipa::path(get, path = "/api/repositories/{owner}/{name}/issues", params(("owner" = String, Path), ("name" = String, Path)),
    responses((status = 200, body = Vec<IssueChoice>), (status = "4XX", body = Problem)))]
pub async fn issues(
    State(server): Shared,
    caller: Caller,
    Path((owner, name)): Path<(String, String)>,
) -> Answer<Json<Vec<IssueChoice>>> {
    let endpoints = &server.settings.endpoints;
    let repo = endpoints
        .parse_repo(&format!("{owner}/{name}"))
        .map_err(Refusal::misuse)?;
    let github = server.credentials.impatient(&caller.actor()).await?;
    Ok(Json(promptly(github.open_issues(&repo)).await?))
}

/// Shows one issue or pull request, with its runs that have not ended.
#[utoipa::path(get, path = "/api/issue", params(IssueName), responses((status = 200, body = IssueDetail), (status = "4XX", body = Problem)))]
pub async fn issue(
    State(server): Shared,
    caller: Caller,
    Parameters(IssueName { name }): Parameters<IssueName>,
) -> Answer<Json<IssueDetail>> {
    let endpoints = &server.settings.endpoints;
    let wanted = endpoints.parse_issue(&name).map_err(Refusal::misuse)?;
    let github = server.credentials.impatient(&caller.actor()).await?;
    // Whoever can read the issue can read its runs.
    let issue = promptly(github.issue_choice(&wanted)).await?;
    let runs = server.runner.store.open_runs_on(&wanted).await?;
    let open_runs = runs.iter().map(|run| run.summary()).collect();
    Ok(Json(IssueDetail { issue, open_runs }))
}
