//! Who is asking, and what they may see and do.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use axum_extra::extract::CookieJar;
use chrono::{DateTime, Utc};
use pullwright_github::{Access, User, promptly};
use pullwright_protocol::{Actor, Repository};
use pullwright_store::{Run, StoreError};
use serde::{Deserialize, Serialize};

use super::{
    Server,
    problem::{Answer, ApiError},
};
use crate::vault::fingerprint;

pub const SESSION_COOKIE: &str = "pullwright";

/// Who is asking, as a session stores it. Each kind holds what admitted it, and ends when that is
/// withdrawn.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    Operator {
        token_fingerprint: String,
    },
    /// Someone who signed in with GitHub. `listed_as` is their entry in the allowed users. Without
    /// one, the operator let them in.
    Person {
        user: User,
        listed_as: Option<String>,
        #[serde(default)]
        since: DateTime<Utc>,
    },
}

impl Caller {
    /// Whose credentials for GitHub the caller acts with.
    pub fn actor(&self) -> Actor {
        match self {
            Self::Operator { .. } => Actor::Operator,
            Self::Person { user, .. } => Actor::Person(user.id),
        }
    }

    pub fn is_operator(&self) -> bool {
        matches!(self, Self::Operator { .. })
    }
}

impl FromRequestParts<Arc<Server>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Answer<Self> {
        server.signed_in(&parts.headers).await
    }
}

/// The name of the vault's entry for the session with this cookie.
pub fn session_name(cookie: &str) -> String {
    format!("session/{}", fingerprint(cookie))
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let authorization = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let token = authorization.strip_prefix("Bearer ")?;
    Some(token.trim())
}

impl Server {
    /// Who sent a request, or `None` for a stranger.
    pub async fn caller(&self, headers: &HeaderMap) -> Result<Option<Caller>> {
        match self.claimed_caller(headers).await? {
            Some(caller) if self.is_admitted(&caller).await? => Ok(Some(caller)),
            _ => Ok(None),
        }
    }

    /// The caller that a request's bearer token or session cookie stands for, admitted or not.
    async fn claimed_caller(&self, headers: &HeaderMap) -> Result<Option<Caller>> {
        if let Some(token) = bearer_token(headers) {
            let token_fingerprint = fingerprint(token);
            return Ok(Some(Caller::Operator { token_fingerprint }));
        }
        let jar = CookieJar::from_headers(headers);
        let Some(cookie) = jar.get(SESSION_COOKIE) else {
            return Ok(None);
        };
        self.vault.get(&session_name(cookie.value())).await
    }

    /// Whether the token or the entry that let the caller in holds now.
    async fn is_admitted(&self, caller: &Caller) -> Result<bool> {
        match caller {
            Caller::Operator { token_fingerprint } => {
                Ok(*token_fingerprint == self.operator_fingerprint)
            }
            Caller::Person {
                user,
                listed_as,
                since,
            } => promptly(self.has_right(user, listed_as, *since)).await,
        }
    }

    /// Who sent a request. A stranger is refused.
    pub async fn signed_in(&self, headers: &HeaderMap) -> Answer<Caller> {
        let remedy = "Sign in, or send PULLWRIGHT_TOKEN as a bearer token.";
        self.caller(headers)
            .await?
            .ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, remedy))
    }

    /// What the caller may do in a repository, as GitHub said within the last minute.
    pub async fn access(&self, caller: &Caller, repository: &Repository) -> Result<Access> {
        let (Caller::Person { user, .. }, Repository::Github(repo)) = (caller, repository) else {
            return self.runner.access(&caller.actor(), repository).await;
        };
        let question = (user.id, repo.clone());
        if let Some(access) = self.access.get(&question).await {
            return Ok(access);
        }
        let access = self.runner.access(&caller.actor(), repository).await?;
        self.access.insert(question, access).await;
        Ok(access)
    }

    /// A run, and what the caller may do with it. One that they may not read looks like one that
    /// does not exist.
    pub async fn readable_run(&self, caller: &Caller, id: &str) -> Answer<(Run, Access)> {
        let missing = || ApiError::new(StatusCode::NOT_FOUND, "There is no such run.");
        let run = self.find_run(id).await?.ok_or_else(missing)?;
        match self.access(caller, &run.spec.repository).await? {
            Access::None => Err(missing()),
            access => Ok((run, access)),
        }
    }

    /// A run that the caller may act on.
    pub async fn writable_run(&self, caller: &Caller, id: &str) -> Answer<Run> {
        let (run, access) = self.readable_run(caller, id).await?;
        if access != Access::Write {
            let refusal = format!("This needs write access to {}.", run.spec.repository);
            return Err(ApiError::new(StatusCode::FORBIDDEN, refusal));
        }
        Ok(run)
    }

    /// The run with this id, whoever may read it. `None` also for a text that is no id.
    pub async fn find_run(&self, id: &str) -> Result<Option<Run>> {
        let Ok(id) = id.parse() else { return Ok(None) };
        match self.runner.store.run(&id).await {
            Ok(run) => Ok(Some(run)),
            Err(StoreError::NoSuchRun(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
