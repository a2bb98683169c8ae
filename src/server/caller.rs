//! Who is asking, and what they may see and do.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use axum_extra::extract::CookieJar;
use pullwright_github::{Access, User};
use pullwright_protocol::{Actor, RepoName, Repository};
use pullwright_store::{Run, StoreError};
use serde::{Deserialize, Serialize};
use tokio::{sync::Mutex, time::Instant};

use super::{
    Server,
    problem::{Answer, ApiError},
};
use crate::vault::fingerprint;

pub const SESSION_COOKIE: &str = "pullwright";

/// How long someone can go on reading after GitHub has shut them out. Acting always asks GitHub.
const REMEMBER_ACCESS: Duration = Duration::from_secs(60);

pub type AccessCache = Mutex<HashMap<(u64, RepoName), (Access, Instant)>>;

/// Stored as a session. Each kind holds what admitted it, and ends when that is withdrawn.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    Operator {
        token_fingerprint: String,
    },
    /// `listed_as` is an entry of the allowed users. Without one, the operator let them in.
    Person {
        user: User,
        listed_as: Option<String>,
    },
}

impl Caller {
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

pub fn session_name(cookie: &str) -> String {
    format!("session/{}", fingerprint(cookie))
}

impl Server {
    pub async fn caller(&self, headers: &HeaderMap) -> Result<Option<Caller>> {
        let bearer = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let caller = match (bearer, CookieJar::from_headers(headers).get(SESSION_COOKIE)) {
            (Some(token), _) => Some(Caller::Operator {
                token_fingerprint: fingerprint(token.trim()),
            }),
            (None, Some(cookie)) => self.vault.get(&session_name(cookie.value())).await?,
            (None, None) => None,
        };
        Ok(caller.filter(|caller| match caller {
            Caller::Operator { token_fingerprint } => {
                *token_fingerprint == self.operator_fingerprint
            }
            Caller::Person { listed_as, .. } => listed_as
                .iter()
                .all(|name| self.options.allowed_users.contains(name)),
        }))
    }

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
        let key = (user.id, repo.clone());
        let remembered = self.access.lock().await.get(&key).copied();
        if let Some((access, at)) = remembered
            && at.elapsed() < REMEMBER_ACCESS
        {
            return Ok(access);
        }
        let access = self.runner.access(&caller.actor(), repository).await?;
        let mut cache = self.access.lock().await;
        cache.retain(|_, (_, at)| at.elapsed() < REMEMBER_ACCESS);
        cache.insert(key, (access, Instant::now()));
        Ok(access)
    }

    /// A run, and what the caller may do with it. One that they may not read looks like one that does not exist.
    pub async fn readable_run(&self, caller: &Caller, id: &str) -> Answer<(Run, Access)> {
        let missing = || ApiError::new(StatusCode::NOT_FOUND, "There is no such run.");
        let run = self.find_run(id).await?.ok_or_else(missing)?;
        match self.access(caller, &run.spec.repository).await? {
            Access::None => Err(missing()),
            access => Ok((run, access)),
        }
    }

    pub async fn find_run(&self, id: &str) -> Result<Option<Run>> {
        let Ok(id) = id.parse() else { return Ok(None) };
        match self.runner.store.run(&id).await {
            Ok(run) => Ok(Some(run)),
            Err(StoreError::NoSuchRun(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
