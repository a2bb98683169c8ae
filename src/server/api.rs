//! The REST API. Its OpenAPI description is generated from these routes.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use futures::{StreamExt, TryStreamExt, stream};
use pullwright_github::Access;
use pullwright_protocol::{
    Door, Record, Refusal, RepoName, Repository, State as RunState,
    api::{Confirm, IssueChoice, Message, Problem, RunDetail, RunList, RunSummary, Start},
};
use pullwright_run::Accounts;
use pullwright_store::Search;
use serde::{Deserialize, de::value::StringDeserializer};
use utoipa::{
    IntoParams, OpenApi,
    openapi::security::{Http, HttpAuthScheme, SecurityScheme},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Server, Shared,
    caller::Caller,
    problem::{Answer, ApiError, JsonBody},
    setup,
};

const RUNS_A_PAGE: u32 = 50;
const EVENTS_A_PAGE: i64 = 1000;

/// How many repositories GitHub is asked about at a time.
const CHECKS_AT_ONCE: usize = 8;

/// The part of the OpenAPI description that no route gives.
#[derive(OpenApi)]
#[openapi(info(title = "Pullwright", description = "Starts, shows and steers runs."), security(("token" = [])))]
struct Description;

/// The API's routes, and one that serves their description.
pub fn routes() -> Router<Arc<Server>> {
    let (router, mut description) = OpenApiRouter::with_openapi(Description::openapi())
        .routes(routes!(list, start))
        .routes(routes!(show))
        .routes(routes!(events))
        .routes(routes!(approve))
        .routes(routes!(revise))
        .routes(routes!(cancel))
        .routes(routes!(metrics))
        .routes(routes!(repositories))
        .routes(routes!(issues))
        .routes(routes!(setup::examine))
        .routes(routes!(setup::make_app))
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description
        .components
        .get_or_insert_default()
        .add_security_scheme("token", bearer);
    router.route(
        "/api/openapi.json",
        get(async move |_: Caller| Json(description)),
    )
}

/// The query of a search for runs.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Words to find in the title, the repository or the id.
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

/// The query that says where in a run's events to start.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct After {
    /// The `seq` of the last event that the caller has.
    #[serde(default)]
    pub after: u32,
}

/// Lists the runs that the caller may read, 50 at a time.
#[utoipa::path(get, path = "/api/runs", params(Filter), responses((status = 200, body = RunList), (status = "4XX", body = Problem)))]
async fn list(
    State(server): Shared,
    caller: Caller,
    Query(filter): Query<Filter>,
) -> Answer<Json<RunList>> {
    let repositories = if caller.is_operator() {
        None
    } else {
        Some(readable_repositories(&server, &caller).await?)
    };
    let search = Search {
        words: filter.q.unwrap_or_default(),
        state: filter.state,
        door: filter.door,
        repositories,
        offset: filter.offset.unwrap_or(0),
        // One more than a page shows whether there is another page.
        limit: RUNS_A_PAGE + 1,
    };
    let runs = server.runner.store.search(&search).await?;
    let has_more = runs.len() > RUNS_A_PAGE as usize;
    let page = runs.iter().take(RUNS_A_PAGE as usize);
    let runs = page.map(|run| run.summary()).collect();
    Ok(Json(RunList { runs, has_more }))
}

/// The repositories that have runs, and that the caller may read.
async fn readable_repositories(server: &Server, caller: &Caller) -> Result<Vec<RepoName>> {
    let check = |repo: RepoName| async move {
        let repository = Repository::Github(repo.clone());
        let access = server.access(caller, &repository).await?;
        anyhow::Ok((repo, access))
    };
    let all = server.runner.store.repositories().await?;
    let mut checks = stream::iter(all)
        .map(check)
        .buffer_unordered(CHECKS_AT_ONCE);
    let mut readable = Vec::new();
    while let Some((repo, access)) = checks.try_next().await? {
        if access >= Access::Read {
            readable.push(repo);
        }
    }
    Ok(readable)
}

/// Starts a run, which will wait for approval.
#[utoipa::path(post, path = "/api/runs", request_body = Start,
    responses((status = 201, body = RunSummary), (status = "4XX", body = Problem)))]
async fn start(
    State(server): Shared,
    caller: Caller,
    JsonBody(start): JsonBody<Start>,
) -> Answer<(StatusCode, Json<RunSummary>)> {
    let id = server.start(&caller, start).await?;
    let run = server.runner.store.run(&id).await?;
    Ok((StatusCode::CREATED, Json(run.summary())))
}

/// Shows a run. Its solution is among its events.
#[utoipa::path(get, path = "/api/runs/{id}", params(("id" = String, Path)),
    responses((status = 200, body = RunDetail), (status = "4XX", body = Problem)))]
async fn show(
    State(server): Shared,
    caller: Caller,
    Path(id): Path<String>,
) -> Answer<Json<RunDetail>> {
    let (run, access) = server.readable_run(&caller, &id).await?;
    Ok(Json(RunDetail {
        run: run.summary(),
        can_act: access == Access::Write,
    }))
}

/// Gives a run's stored events, 1,000 at a time.
#[utoipa::path(get, path = "/api/runs/{id}/events", params(("id" = String, Path), After),
    responses((status = 200, body = Vec<Record>), (status = "4XX", body = Problem)))]
async fn events(
    State(server): Shared,
    caller: Caller,
    Path(id): Path<String>,
    Query(After { after }): Query<After>,
) -> Answer<Json<Vec<Record>>> {
    let (run, _) = server.readable_run(&caller, &id).await?;
    let store = &server.runner.store;
    let records = store.journal(&run.id, after.into(), EVENTS_A_PAGE).await?;
    Ok(Json(records))
}

/// Publishes a waiting run's solution.
#[utoipa::path(post, path = "/api/runs/{id}/approve", params(("id" = String, Path)), request_body = Confirm,
    responses((status = 202), (status = "4XX", body = Problem)))]
async fn approve(
    State(server): Shared,
    caller: Caller,
    Path(id): Path<String>,
    JsonBody(confirm): JsonBody<Confirm>,
) -> Answer<StatusCode> {
    server.confirm(&caller, &id, confirm).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Asks a waiting run for changes, or guides a working one.
#[utoipa::path(post, path = "/api/runs/{id}/revise", params(("id" = String, Path)), request_body = Message,
    responses((status = 202), (status = "4XX", body = Problem)))]
async fn revise(
    State(server): Shared,
    caller: Caller,
    Path(id): Path<String>,
    JsonBody(message): JsonBody<Message>,
) -> Answer<StatusCode> {
    server.message(&caller, &id, message.content).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Ends a run, and publishes nothing.
#[utoipa::path(post, path = "/api/runs/{id}/cancel", params(("id" = String, Path)),
    responses((status = 202), (status = "4XX", body = Problem)))]
async fn cancel(
    State(server): Shared,
    caller: Caller,
    Path(id): Path<String>,
) -> Answer<StatusCode> {
    server.cancel(&caller, &id).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Lists the repositories that the caller can write to.
#[utoipa::path(get, path = "/api/repositories", responses((status = 200, body = Vec<String>), (status = "4XX", body = Problem)))]
async fn repositories(State(server): Shared, caller: Caller) -> Answer<Json<Vec<RepoName>>> {
    let github = server.credentials.impatient(&caller.actor()).await?;
    let repositories = github.repositories().await?;
    Ok(Json(repositories))
}

/// Lists a repository's latest open issues and pull requests.
#[utoipa::path(get, path = "/api/repositories/{owner}/{name}/issues", params(("owner" = String, Path), ("name" = String, Path)),
    responses((status = 200, body = Vec<IssueChoice>), (status = "4XX", body = Problem)))]
async fn issues(
    State(server): Shared,
    caller: Caller,
    Path((owner, name)): Path<(String, String)>,
) -> Answer<Json<Vec<IssueChoice>>> {
    let repo = server
        .settings
        .endpoints
        .parse_repo(&format!("{owner}/{name}"))
        .map_err(Refusal::misuse)?;
    let github = server.credentials.impatient(&caller.actor()).await?;
    let issues = github.open_issues(&repo).await?;
    Ok(Json(issues))
}

/// The figures of every server and worker, in Prometheus's text format.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String), (status = "4XX", body = Problem)))]
async fn metrics(State(server): Shared, caller: Caller) -> Answer<Response> {
    if !caller.is_operator() {
        let remedy = "Only the operator may see these. Send PULLWRIGHT_TOKEN as a bearer token.";
        return Err(ApiError::new(StatusCode::FORBIDDEN, remedy));
    }
    let metrics = server.runner.store.metrics().await?;
    let headers = [(CONTENT_TYPE, "text/plain; version=0.0.4")];
    Ok((headers, metrics).into_response())
}
