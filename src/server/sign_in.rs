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
use chrono::{DateTime, TimeDelta, Utc};
use pullwright_github::{GitHub, OAuth, User};
use pullwright_protocol::api::Session;
use pullwright_run::Accounts;
use serde::{Deserialize, Serialize};
use tracing::warn;
use url::Url;

use super::{
    Server, Shared,
    caller::{Caller, SESSION_COOKIE, session_name},
    problem::Answer,
};
use crate::vault::{fingerprint, random_token};

const SESSION_LIFE: TimeDelta = TimeDelta::days(7);
const VISIT_COOKIE: &str = "pullwright_visit";

pub type Landing = (CookieJar, Redirect);

/// A visit to GitHub that is under way. The browser carries it, so strangers cost us no storage.
#[derive(Serialize, Deserialize)]
pub struct Visit {
    pub state: String,
    pub purpose: Purpose,
    pub until: DateTime<Utc>,
}

#[derive(Serialize, Deserialize)]
pub enum Purpose {
    SignIn {
        verifier: String,
        next: String,
        by_operator: bool,
    },
    MakeApp,
}

#[derive(Deserialize)]
pub struct Link {
    token: Option<String>,
    next: Option<String>,
    pub code: Option<String>,
    state: Option<String>,
}

impl Link {
    /// Only a page of our own: `//host` and `/\host` would lead elsewhere.
    fn next(&self) -> &str {
        let is_ours = |path: &&str| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-_?=&".contains(&byte);
            path.starts_with('/')
                && !path.starts_with("//")
                && path.len() < 500
                && path.bytes().all(is_plain)
        };
        self.next.as_deref().filter(is_ours).unwrap_or("/")
    }
}

pub fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/auth/session", get(session))
        .route("/auth/token", get(with_token))
        .route("/auth/github/login", get(login))
        .route("/auth/github/callback", get(callback))
        .route("/auth/logout", post(logout))
}

/// The page has a sentence for each code.
pub fn failed(jar: CookieJar, code: &str) -> Answer<Landing> {
    Ok((jar, Redirect::to(&format!("/?error={code}"))))
}

async fn session(State(server): Shared, headers: HeaderMap) -> Answer<Json<Session>> {
    let caller = server.caller(&headers).await?;
    Ok(Json(Session {
        login: caller.as_ref().map(|caller| match caller {
            Caller::Operator { .. } => "operator".into(),
            Caller::Person { user, .. } => user.login.clone(),
        }),
        is_operator: caller.as_ref().is_some_and(Caller::is_operator),
        github_sign_in: server.credentials.oauth()?.is_some(),
        has_github: match &caller {
            Some(caller) => server.credentials.impatient(&caller.actor()).await.is_ok(),
            None => false,
        },
        demo: caller.and(server.demo.clone()),
    }))
}

async fn with_token(
    State(server): Shared,
    jar: CookieJar,
    Query(link): Query<Link>,
) -> Answer<Landing> {
    let token_fingerprint = fingerprint(link.token.as_deref().unwrap_or_default());
    if token_fingerprint != server.operator_fingerprint {
        return failed(jar, "bad_token");
    }
    server
        .admit(jar, &Caller::Operator { token_fingerprint }, link.next())
        .await
}

async fn login(
    State(server): Shared,
    headers: HeaderMap,
    jar: CookieJar,
    Query(link): Query<Link>,
) -> Answer<Landing> {
    let Some(oauth) = server.credentials.oauth()? else {
        return failed(jar, "unavailable");
    };
    let by_operator = server
        .caller(&headers)
        .await?
        .is_some_and(|caller| caller.is_operator());
    let (state, verifier) = (random_token()?, random_token()?);
    let url = oauth.begin(&server.redirect_uri()?, &state, &verifier);
    let purpose = Purpose::SignIn {
        verifier,
        next: link.next().into(),
        by_operator,
    };
    Ok((
        server.begin_visit(jar, state, purpose)?,
        Redirect::to(url.as_str()),
    ))
}

async fn callback(
    State(server): Shared,
    jar: CookieJar,
    Query(link): Query<Link>,
) -> Answer<Landing> {
    let (jar, purpose) = server.end_visit(jar, &link);
    let (
        Some(Purpose::SignIn {
            verifier,
            next,
            by_operator,
        }),
        Some(oauth),
    ) = (purpose, server.credentials.oauth()?)
    else {
        return failed(jar, "expired");
    };
    let Some(code) = &link.code else {
        return failed(jar, "denied");
    };
    match server.identify(&oauth, code, &verifier, by_operator).await {
        Ok(Some(caller)) => server.admit(jar, &caller, &next).await,
        Ok(None) => failed(jar, "not_allowed"),
        Err(error) => {
            warn!("a sign-in failed: {error:#}");
            failed(jar, "github")
        }
    }
}

async fn logout(State(server): Shared, jar: CookieJar) -> Answer<(CookieJar, StatusCode)> {
    if let Some(cookie) = jar.get(SESSION_COOKIE) {
        server.vault.remove(&session_name(cookie.value())).await?;
    }
    Ok((
        jar.remove(server.cookie(SESSION_COOKIE, String::new())),
        StatusCode::NO_CONTENT,
    ))
}

impl Server {
    /// `None` for someone who may not sign in. Their token is not kept.
    async fn identify(
        &self,
        oauth: &OAuth,
        code: &str,
        verifier: &str,
        by_operator: bool,
    ) -> Result<Option<Caller>> {
        let grant = oauth
            .exchange(code, verifier, &self.redirect_uri()?)
            .await?;
        let github = GitHub::with_token(
            self.settings.endpoints.clone(),
            grant.access_token.as_str().into(),
        )?;
        let user = github.user().await?;
        let listed_as = if by_operator {
            None
        } else {
            self.listing(&github, &user).await
        };
        if listed_as.is_none() && !by_operator {
            return Ok(None);
        }
        self.credentials.store_grant(user.id, &grant).await?;
        Ok(Some(Caller::Person { user, listed_as }))
    }

    async fn listing(&self, github: &GitHub, user: &User) -> Option<String> {
        let allowed = &self.options.allowed_users;
        if let Some(name) = allowed
            .iter()
            .find(|name| name.eq_ignore_ascii_case(&user.login))
        {
            return Some(name.clone());
        }
        for name in allowed {
            if github
                .is_member(name)
                .await
                .inspect_err(|error| warn!("{error:#}"))
                .unwrap_or(false)
            {
                return Some(name.clone());
            }
        }
        None
    }

    async fn admit(&self, jar: CookieJar, caller: &Caller, next: &str) -> Answer<Landing> {
        let secret = random_token()?;
        self.vault
            .put(&session_name(&secret), caller, Some(SESSION_LIFE))
            .await?;
        let mut cookie = self.cookie(SESSION_COOKIE, secret);
        cookie.set_max_age(
            SESSION_LIFE
                .to_std()
                .ok()
                .and_then(|life| life.try_into().ok()),
        );
        Ok((jar.add(cookie), Redirect::to(next)))
    }

    pub fn begin_visit(
        &self,
        jar: CookieJar,
        state: String,
        purpose: Purpose,
    ) -> Result<CookieJar> {
        let visit = Visit {
            state,
            purpose,
            until: Utc::now() + TimeDelta::hours(1),
        };
        Ok(jar.add(self.cookie(VISIT_COOKIE, self.vault.seal_text(VISIT_COOKIE, &visit)?)))
    }

    /// The purpose of the visit that this browser began, if `link` is its end.
    pub fn end_visit(&self, jar: CookieJar, link: &Link) -> (CookieJar, Option<Purpose>) {
        let visit = jar
            .get(VISIT_COOKIE)
            .and_then(|cookie| self.vault.open_text::<Visit>(VISIT_COOKIE, cookie.value()));
        let visit = visit
            .filter(|visit| Some(&visit.state) == link.state.as_ref() && Utc::now() < visit.until);
        (
            jar.remove(self.cookie(VISIT_COOKIE, String::new())),
            visit.map(|visit| visit.purpose),
        )
    }

    fn cookie(&self, name: &'static str, value: String) -> Cookie<'static> {
        let is_secure = self.public_url.scheme() == "https";
        Cookie::build((name, value))
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(is_secure)
            .build()
    }

    fn redirect_uri(&self) -> Result<Url> {
        Ok(self
            .options
            .redirect_uri
            .clone()
            .unwrap_or(self.public_url.join("auth/github/callback")?))
    }
}
