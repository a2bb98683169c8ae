//! The operator's first start: what `doctor` finds, and making the GitHub App.

use axum::{
    Json,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, Uri},
    response::Redirect,
};
use axum_extra::extract::CookieJar;
use pullwright_github::manifest;
use pullwright_protocol::{
    Refusal,
    api::{AppForm, AppOwner, Finding, Health, Problem, Setup},
};
use pullwright_store::Role;
use tracing::warn;
use url::form_urlencoded::byte_serialize;

use super::{
    Server, Shared,
    caller::Caller,
    problem::{Answer, ApiError, JsonBody},
    visit::{Callback, Landing, VisitReason, error_page},
};
use crate::{doctor, vault::random_token};

/// What `doctor` finds. For the operator.
#[utoipa::path(get, path = "/api/setup", responses((status = 200, body = Setup), (status = "4XX", body = Problem)))]
pub async fn examine(State(server): Shared, caller: Caller) -> Answer<Json<Setup>> {
    operator_only(&caller)?;
    let credentials = &server.credentials;
    let mut findings = doctor::examine(&server.settings, Role::Server, Ok(credentials)).await;
    findings.push(who_may_sign_in(&server)?);
    let has_app = credentials.app()?.is_some();
    let install_url = credentials
        .made_app()
        .map(|app| format!("{}/installations/new", app.html_url));
    Ok(Json(Setup {
        findings,
        has_app,
        can_make_app: !credentials.has_app_in_environment(),
        gets_webhook: manifest::can_reach(&server.settings.endpoints, &server.public_url),
        install_url,
        public_url: server.public_url.origin().ascii_serialization(),
    }))
}

fn who_may_sign_in(server: &Server) -> anyhow::Result<Finding> {
    let allowed = &server.options.allowed_users;
    let can_sign_in = server.credentials.oauth()?.is_some();
    let (health, message) = match (can_sign_in, allowed.is_empty()) {
        (true, false) => (Health::Good, format!("the operator, and with GitHub: `{}`", allowed.join("`, `"))),
        (true, true) => (
            Health::Absent,
            "nobody but the operator may sign in. List people or organisations in `PULLWRIGHT_ALLOWED_USERS`".into(),
        ),
        (false, false) => (Health::Absent, "nobody but the operator can sign in, until the App is made below".into()),
        (false, true) => (
            Health::Absent,
            "nobody but the operator may sign in. Make the App below, and list people or organisations in \
             `PULLWRIGHT_ALLOWED_USERS`"
                .into(),
        ),
    };
    Ok(Finding {
        part: "sign-in".into(),
        health,
        message,
    })
}

/// Begins making the GitHub App, which replaces any that was made here. For the operator.
#[utoipa::path(post, path = "/api/setup/app", request_body = AppOwner,
    responses((status = 200, body = AppForm), (status = "4XX", body = Problem)))]
pub async fn make_app(
    State(server): Shared,
    caller: Caller,
    jar: CookieJar,
    JsonBody(owner): JsonBody<AppOwner>,
) -> Answer<(CookieJar, Json<AppForm>)> {
    operator_only(&caller)?;
    if server.credentials.has_app_in_environment() {
        return Err(ApiError::new(
            StatusCode::CONFLICT,
            "This server already has an App, from its environment. Unset GITHUB_APP_ID and its keys to make one here.",
        ));
    }
    let state = random_token()?;
    let (url, manifest) = manifest::form(
        &server.settings.endpoints,
        &server.public_url,
        &owner,
        &state,
    )
    .map_err(Refusal::misuse)?;
    let jar = server.begin_visit(jar, state, VisitReason::MakeApp)?;
    let form = AppForm {
        url: url.into(),
        manifest: manifest.to_string(),
    };
    Ok((jar, Json(form)))
}

/// Where GitHub sends the operator once the App is made. Trades the code for the App's keys.
pub async fn callback(
    State(server): Shared,
    headers: HeaderMap,
    uri: Uri,
    jar: CookieJar,
    Query(callback): Query<Callback>,
) -> Answer<Landing> {
    let caller = server.caller(&headers).await?;
    if !caller.is_some_and(|caller| caller.is_operator()) {
        // The code is the only way to the App's keys, so the operator comes back here after signing in.
        let next = String::from_iter(byte_serialize(uri.to_string().as_bytes()));
        return Ok((
            jar,
            Redirect::to(&format!("/?error=not_operator&next={next}")),
        ));
    }
    let (jar, reason) = server.end_visit(jar, &callback);
    let Some(VisitReason::MakeApp) = reason else {
        return Ok(error_page(jar, "expired"));
    };
    let Some(code) = &callback.code else {
        return Ok(error_page(jar, "expired"));
    };
    match manifest::convert(&server.settings.endpoints, code).await {
        Ok(app) => server.credentials.store_app(app).await?,
        Err(error) => {
            warn!("the App was not made: {error:#}");
            return Ok(error_page(jar, "github"));
        }
    }
    Ok((jar, Redirect::to("/setup")))
}

pub fn operator_only(caller: &Caller) -> Answer<()> {
    if !caller.is_operator() {
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "This is for the operator.",
        ));
    }
    Ok(())
}
