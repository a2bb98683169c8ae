//! The operator's first start: what `doctor` finds, and making the GitHub App.

use axum::{
    Json,
    extract::{Query, State},
    http::StatusCode,
    response::Redirect,
};
use axum_extra::extract::CookieJar;
use pullwright_github::manifest;
use pullwright_protocol::Refusal;
use pullwright_protocol::api::{AppForm, AppOwner, Problem, Setup};
use pullwright_store::Role;
use tracing::warn;

use super::{
    Shared,
    caller::Caller,
    problem::{Answer, ApiError, Sent},
    sign_in::{Landing, Link, Purpose, failed},
};
use crate::{doctor, vault::random_token};

/// What `doctor` finds. For the operator.
#[utoipa::path(get, path = "/api/setup", responses((status = 200, body = Setup), (status = "4XX", body = Problem)))]
pub async fn examine(State(server): Shared, caller: Caller) -> Answer<Json<Setup>> {
    operator_only(&caller)?;
    Ok(Json(Setup {
        findings: doctor::examine(&server.settings, Role::Server, Ok(&server.credentials)).await,
        has_app: server.credentials.app()?.is_some(),
        install_url: server
            .credentials
            .made_app()
            .map(|app| format!("{}/installations/new", app.html_url)),
        public_url: server.public_url.origin().ascii_serialization(),
    }))
}

/// Begins making the GitHub App. For the operator.
#[utoipa::path(post, path = "/api/setup/app", request_body = AppOwner,
    responses((status = 200, body = AppForm), (status = "4XX", body = Problem)))]
pub async fn make_app(
    State(server): Shared,
    caller: Caller,
    jar: CookieJar,
    Sent(owner): Sent<AppOwner>,
) -> Answer<(CookieJar, Json<AppForm>)> {
    operator_only(&caller)?;
    if server.credentials.app()?.is_some() {
        return Err(ApiError::new(
            StatusCode::CONFLICT,
            "This server already has an App.",
        ));
    }
    let state = random_token()?;
    let form = manifest::form(
        &server.settings.endpoints,
        &server.public_url,
        owner.organisation.as_deref(),
        &state,
    );
    let (url, manifest) = form.map_err(Refusal::misuse)?;
    let jar = server.begin_visit(jar, state, Purpose::MakeApp)?;
    Ok((
        jar,
        Json(AppForm {
            url: url.into(),
            manifest: manifest.to_string(),
        }),
    ))
}

pub async fn callback(
    State(server): Shared,
    caller: Caller,
    jar: CookieJar,
    Query(link): Query<Link>,
) -> Answer<Landing> {
    operator_only(&caller)?;
    let (jar, purpose) = server.end_visit(jar, &link);
    let (Some(Purpose::MakeApp), Some(code)) = (purpose, &link.code) else {
        return failed(jar, "expired");
    };
    match manifest::convert(&server.settings.endpoints, code).await {
        Ok(app) => server.credentials.store_app(app).await?,
        Err(error) => {
            warn!("the App was not made: {error:#}");
            return failed(jar, "github");
        }
    }
    Ok((jar, Redirect::to("/setup")))
}

fn operator_only(caller: &Caller) -> Answer<()> {
    caller
        .is_operator()
        .then_some(())
        .ok_or_else(|| ApiError::new(StatusCode::FORBIDDEN, "This is for the operator."))
}
