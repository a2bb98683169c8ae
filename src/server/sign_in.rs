//! Signing in, as the operator or with GitHub, and out.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    response::Redirect,
    routing::{get, post},
};
use axum_extra::extract::{
    CookieJar,
    cookie::{Cookie, SameSite},
};
use chrono::{TimeDelta, Utc};
use pullwright_github::{GitHub, OAuth};
use pullwright_protocol::api::Session;
use pullwright_run::Accounts;
use serde::Deserialize;
use tracing::warn;
use url::Url;

use super::{
    Server, Shared,
    caller::{Caller, SESSION_COOKIE, session_name},
    problem::Answer,
    visit::{Callback, Landing, SignIn, VisitReason, error_page},
};
use crate::vault::{fingerprint, random_token};

pub const SESSION_LIFE: TimeDelta = TimeDelta::days(7);

/// The query of a link that signs someone in.
#[derive(Deserialize)]
struct Link {
    /// The operator's token.
    token: Option<String>,
    next: Option<String>,
}

impl Link {
    /// The path of the page to show after signing in.
    fn next(&self) -> &str {
        match &self.next {
            Some(path) if is_own_page(path) => path,
            _ => "/",
        }
    }
}

/// Whether a redirect to `path` stays on this server: `//host` and `/\host` would lead elsewhere.
fn is_own_page(path: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && byte != b'\\';
    path.starts_with('/')
        && !path.starts_with("//")
        && path.len() < 1500
        && path.bytes().all(is_plain)
}

pub fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/auth/session", get(session))
        .route("/auth/token", get(with_token))
        .route("/auth/github/login", get(login))
        .route("/auth/github/callback", get(callback))
        .route("/auth/logout", post(logout))
}

/// Tells the page who is signed in, and what the server offers them.
async fn session(State(server): Shared, headers: HeaderMap) -> Answer<Json<Session>> {
    let caller = server.caller(&headers).await?;
    let github_sign_in = server.credentials.oauth()?.is_some();
    let sign_in_origin = server.redirect_uri()?.origin().ascii_serialization();
    let Some(caller) = caller else {
        return Ok(Json(Session {
            login: None,
            is_operator: false,
            github_sign_in,
            sign_in_origin,
            has_github: false,
            demo: None,
        }));
    };
    let login = match &caller {
        Caller::Operator { .. } => "operator".into(),
        Caller::Person { user, .. } => user.login.clone(),
    };
    let has_github = server.credentials.impatient(&caller.actor()).await.is_ok();
    Ok(Json(Session {
        login: Some(login),
        is_operator: caller.is_operator(),
        github_sign_in,
        sign_in_origin,
        has_github,
        demo: server.demo.clone(),
    }))
}

/// Signs the operator in, by the token in the link.
async fn with_token(
    State(server): Shared,
    jar: CookieJar,
    Query(link): Query<Link>,
) -> Answer<Landing> {
    let token_fingerprint = fingerprint(link.token.as_deref().unwrap_or_default());
    if token_fingerprint != server.operator_fingerprint {
        return Ok(error_page(jar, "bad_token"));
    }
    let caller = Caller::Operator { token_fingerprint };
    server.start_session(jar, &caller, link.next()).await
}

/// Sends the browser to GitHub to sign in.
async fn login(
    State(server): Shared,
    headers: HeaderMap,
    jar: CookieJar,
    Query(link): Query<Link>,
) -> Answer<Landing> {
    let Some(oauth) = server.credentials.oauth()? else {
        return Ok(error_page(jar, "unavailable"));
    };
    let caller = server.caller(&headers).await;
    let by_operator = matches!(caller, Ok(Some(Caller::Operator { .. })));
    let state = random_token()?;
    let verifier = random_token()?;
    let url = oauth.begin(&server.redirect_uri()?, &state, &verifier);
    let sign_in = SignIn {
        verifier,
        next: link.next().into(),
        by_operator,
    };
    let jar = server.begin_visit(jar, state, VisitReason::SignIn(sign_in))?;
    Ok((jar, Redirect::to(url.as_str())))
}

/// Ends a sign-in, when GitHub sends the browser back.
async fn callback(
    State(server): Shared,
    jar: CookieJar,
    Query(callback): Query<Callback>,
) -> Answer<Landing> {
    let (jar, reason) = server.end_visit(jar, &callback);
    let Some(oauth) = server.credentials.oauth()? else {
        return Ok(error_page(jar, "expired"));
    };
    let Some(VisitReason::SignIn(sign_in)) = reason else {
        return Ok(error_page(jar, "expired"));
    };
    let Some(code) = &callback.code else {
        return Ok(error_page(jar, "denied"));
    };
    match server.identify(&oauth, code, &sign_in).await {
        Ok(Some(caller)) => server.start_session(jar, &caller, &sign_in.next).await,
        Ok(None) => Ok(error_page(jar, "not_allowed")),
        Err(error) => {
            warn!("a sign-in failed: {error:#}");
            Ok(error_page(jar, "github"))
        }
    }
}

/// Ends the browser's session.
async fn logout(State(server): Shared, jar: CookieJar) -> Answer<(CookieJar, StatusCode)> {
    if let Some(cookie) = jar.get(SESSION_COOKIE) {
        server.vault.remove(&session_name(cookie.value())).await?;
    }
    let jar = jar.remove(server.cookie(SESSION_COOKIE, String::new()));
    Ok((jar, StatusCode::NO_CONTENT))
}

impl Server {
    /// Trades GitHub's code for a person's tokens, and finds out who they are. `None` for someone
    /// who may not sign in, whose tokens are not kept.
    async fn identify(
        &self,
        oauth: &OAuth,
        code: &str,
        sign_in: &SignIn,
    ) -> Result<Option<Caller>> {
        let redirect_uri = self.redirect_uri()?;
        let grant = oauth
            .exchange(code, &sign_in.verifier, &redirect_uri)
            .await?;
        let token = grant.access_token.as_str().into();
        let github = GitHub::with_token(self.settings.endpoints.clone(), token)?;
        let user = github.user().await?;
        let mut listed_as = None;
        if !sign_in.by_operator {
            listed_as = self.allowed_entry(&github, &user).await?;
            if listed_as.is_none() {
                return Ok(None);
            }
        }
        // The new tokens must not bring back a session whose own were revoked.
        self.end_sessions_without_right(&user, None).await?;
        self.credentials.store_grant(user.id, &grant).await?;
        self.rights.insert((user.id, listed_as.clone()), ()).await;
        let since = Utc::now();
        Ok(Some(Caller::Person {
            user,
            listed_as,
            since,
        }))
    }

    /// Stores a session for `caller`, gives the browser its cookie, and sends it to `next`.
    async fn start_session(&self, jar: CookieJar, caller: &Caller, next: &str) -> Answer<Landing> {
        let secret = random_token()?;
        let name = session_name(&secret);
        self.vault.put(&name, caller, Some(SESSION_LIFE)).await?;
        let max_age = SESSION_LIFE
            .to_std()
            .ok()
            .and_then(|life| life.try_into().ok());
        let mut cookie = self.cookie(SESSION_COOKIE, secret);
        cookie.set_max_age(max_age);
        Ok((jar.add(cookie), Redirect::to(next)))
    }

    /// A cookie that scripts cannot read, and that other sites' forms do not send.
    pub fn cookie(&self, name: &'static str, value: String) -> Cookie<'static> {
        let is_secure = self.public_url.scheme() == "https";
        Cookie::build((name, value))
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(is_secure)
            .build()
    }

    /// Where GitHub sends a browser back to after a sign-in.
    fn redirect_uri(&self) -> Result<Url> {
        match &self.options.redirect_uri {
            Some(uri) => Ok(uri.clone()),
            None => Ok(self.public_url.join("auth/github/callback")?),
        }
    }
}
