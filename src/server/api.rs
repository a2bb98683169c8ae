//! The REST API. Its OpenAPI description is generated from these routes.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{
        StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
    routing::get,
};
use pullwright_github::Access;
use pullwright_protocol::{
    AttemptId, Edits, Record, StoredEdits,
    api::{Confirm, Message, Overview, Problem, RunDetail, RunSummary, Start},
};
use pullwright_run::proposed;
use serde::Deserialize;
use utoipa::{
    IntoParams, OpenApi,
    openapi::security::{Http, HttpAuthScheme, SecurityScheme},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Server, Shared,
    caller::Caller,
    listing,
    order_key::{KeyHeader, Orderer},
    problem::{Answer, ApiError, JsonBody, Parameters},
    setup,
};

const EVENTS_A_PAGE: i64 = 1000;

/// The part of the OpenAPI description that no route gives.
#[derive(OpenApi)]
#[openapi(info(title = "Pullwright", description = "Starts, shows and steers runs."), security(("token" = [])))]
struct Description;

/// The API's routes, and one that serves their description.
pub fn routes() -> Router<Arc<Server>> {
    let (router, mut description) = OpenApiRouter::with_openapi(Description::openapi())
        .routes(routes!(listing::list, start))
        .routes(routes!(show))
        .routes(routes!(events))
        .routes(routes!(patch))
        .routes(routes!(edit))
        .routes(routes!(approve))
        .routes(routes!(revise))
        .routes(routes!(retry))
        .routes(routes!(cancel))
        .routes(routes!(metrics))
        .routes(routes!(overview))
        .routes(routes!(listing::repositories))
        .routes(routes!(listing::issues))
        .routes(routes!(listing::issue))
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

/// The query that says where in a run's events to start.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct After {
    /// The `seq` of the last event that the caller has.
    #[serde(default)]
    pub after: u32,
}

/// The query that names one of a run's attempts.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// By default, the chosen one.
    #[param(value_type = Option<u32>)]
    attempt: Option<AttemptId>,
}

/// Starts a run, which will wait for approval.
#[utoipa::path(post, path = "/api/runs", params(KeyHeader), request_body = Start,
    responses((status = 201, body = RunSummary), (status = "4XX", body = Problem)))]
async fn start(
    State(server): Shared,
    orderer: Orderer,
    JsonBody(start): JsonBody<Start>,
) -> Answer<(StatusCode, Json<RunSummary>)> {
    let id = server.start(orderer, start).await?;
    let run = server.runner.store.run(&id).await?;
    Ok((StatusCode::CREATED, Json(run.summary())))
}

/// Shows a run. Its solution is among its events.
#[utoipa::path(get, path = "/api/runs/{id}", params(("id" = String, Path), Which),
    responses((status = 200, body = RunDetail), (status = "4XX", body = Problem)))]
async fn show(
    State(server): Shared,
    caller: Caller,
    Path(id): Path<String>,
    Parameters(which): Parameters<Which>,
) -> Answer<Json<RunDetail>> {
    let (run, access) = server.readable_run(&caller, &id).await?;
    let store = &server.runner.store;
    let can_act = access == Access::Write;
    let attempt = run.attempt(which.attempt).map_err(anyhow::Error::from)?;
    let proposal = store.proposal_of(&run.id, attempt).await?;
    let mut edits = StoredEdits::default();
    if can_act {
        edits = store.edits(&run.id).await?;
    }
    Ok(Json(RunDetail {
        run: run.summary(),
        can_act,
        behind: store.run_ahead_of(&run.id).await?,
        proposed: proposal.map(|it| proposed(&run, &it.solution)),
        edits,
        published: run.published,
    }))
}

/// Gives the latest solution as a patch for `git apply`. Its secrets are not masked, so it takes write access.
#[utoipa::path(get, path = "/api/runs/{id}/patch", params(("id" = String, Path), Which),
    responses((status = 200, body = String, content_type = "text/x-diff"), (status = "4XX", body = Problem)))]
async fn patch(
    State(server): Shared,
    caller: Caller,
    Path(id): Path<String>,
    Parameters(which): Parameters<Which>,
) -> Answer<Response> {
    let run = server.writable_run(&caller, &id).await?;
    let store = &server.runner.store;
    let attempt = run.attempt(which.attempt).map_err(anyhow::Error::from)?;
    if store.proposal_of(&run.id, attempt).await?.is_none() {
        return Err(ApiError::new(
            StatusCode::NOT_FOUND,
            "The run has no solution.",
        ));
    }
    let headers = [
        (CONTENT_TYPE, "text/x-diff".into()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename={}.patch", run.id),
        ),
    ];
    Ok((headers, store.patch(&run.id, attempt).await?).into_response())
}

/// Keeps a person's edits to the words with the run. Fields that are left out stay as they are.
#[utoipa::path(post, path = "/api/runs/{id}/edits", params(("id" = String, Path)), request_body = Edits,
    responses((status = 200, body = StoredEdits), (status = "4XX", body = Problem)))]
async fn edit(
    State(server): Shared,
    caller: Caller,
    Path(id): Path<String>,
    JsonBody(edits): JsonBody<Edits>,
) -> Answer<Json<StoredEdits>> {
    let run = server.writable_run(&caller, &id).await?;
    let store = &server.runner.store;
    store.save_edits(&run.id, &edits).await?;
    Ok(Json(store.edits(&run.id).await?))
}

/// Gives a run's stored events, 1,000 at a time.
#[utoipa::path(get, path = "/api/runs/{id}/events", params(("id" = String, Path), After),
    responses((status = 200, body = Vec<Record>), (status = "4XX", body = Problem)))]
async fn events(
    State(server): Shared,
    caller: Caller,
    Path(id): Path<String>,
    Parameters(After { after }): Parameters<After>,
) -> Answer<Json<Vec<Record>>> {
    let (run, _) = server.readable_run(&caller, &id).await?;
    let store = &server.runner.store;
    let records = store.journal(&run.id, after.into(), EVENTS_A_PAGE).await?;
    Ok(Json(records))
}

/// Publishes a waiting run's solution, or starts on its plan.
#[utoipa::path(post, path = "/api/runs/{id}/approve", params(("id" = String, Path), KeyHeader), request_body = Confirm,
    responses((status = 202), (status = "4XX", body = Problem)))]
async fn approve(
    State(server): Shared,
    orderer: Orderer,
    Path(id): Path<String>,
    JsonBody(confirm): JsonBody<Confirm>,
) -> Answer<StatusCode> {
    server.confirm(orderer, &id, confirm).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Answers a waiting run or asks it for changes, guides a working one, or goes on from one that is done.
///
/// Gives the run that has heard it, which in the last case is a new one.
#[utoipa::path(post, path = "/api/runs/{id}/revise", params(("id" = String, Path), KeyHeader), request_body = Message,
    responses((status = 202, body = RunSummary), (status = "4XX", body = Problem)))]
async fn revise(
    State(server): Shared,
    orderer: Orderer,
    Path(id): Path<String>,
    JsonBody(message): JsonBody<Message>,
) -> Answer<(StatusCode, Json<RunSummary>)> {
    let id = server.message(orderer, &id, message).await?;
    let run = server.runner.store.run(&id).await?;
    Ok((StatusCode::ACCEPTED, Json(run.summary())))
}

/// Starts a failed or cancelled run anew, from its work if it has any.
#[utoipa::path(post, path = "/api/runs/{id}/retry", params(("id" = String, Path), KeyHeader),
    responses((status = 201, body = RunSummary), (status = "4XX", body = Problem)))]
async fn retry(
    State(server): Shared,
    orderer: Orderer,
    Path(id): Path<String>,
) -> Answer<(StatusCode, Json<RunSummary>)> {
    let id = server.retry(orderer, &id).await?;
    let run = server.runner.store.run(&id).await?;
    Ok((StatusCode::CREATED, Json(run.summary())))
}

/// Ends a run, and publishes nothing.
#[utoipa::path(post, path = "/api/runs/{id}/cancel", params(("id" = String, Path), KeyHeader),
    responses((status = 202), (status = "4XX", body = Problem)))]
async fn cancel(
    State(server): Shared,
    orderer: Orderer,
    Path(id): Path<String>,
) -> Answer<StatusCode> {
    server.cancel(orderer, &id).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Cost and verdicts of the last 30 days. For the operator.
#[utoipa::path(get, path = "/api/overview", responses((status = 200, body = Overview), (status = "4XX", body = Problem)))]
async fn overview(State(server): Shared, caller: Caller) -> Answer<Json<Overview>> {
    setup::operator_only(&caller)?;
    Ok(Json(server.runner.store.overview().await?))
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
