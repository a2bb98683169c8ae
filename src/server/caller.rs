//! Who is asking, and what they may see and do.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use axum_extra::extract::CookieJar;
use pullwright_github::{Access, User, is_lasting, is_signed_out};
use pullwright_protocol::{Actor, RepoName, Repository};
use pullwright_run::{Misuse, Run};
use serde::{Deserialize, Serialize};
use tokio::{sync::Mutex, time::Instant};

use super::{
    Server,
    problem::{Answer, Refusal},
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
    type Rejection = Refusal;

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
            .ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, remedy))
    }

    /// What the caller may do in a repository. A folder is the operator's alone.
    pub async fn access(
        &self,
        caller: &Caller,
        repository: &Repository,
        wanted: Access,
    ) -> Result<Access> {
        let (user, repo) = match (caller, repository) {
            (Caller::Operator { .. }, _) => return Ok(Access::Write),
            (_, Repository::Local { .. }) => return Ok(Access::None),
            (Caller::Person { user, .. }, Repository::Github(repo)) => (user, repo),
        };
        let key = (user.id, repo.clone());
        let remembered = self.access.lock().await.get(&key).copied();
        if let Some((access, _)) =
            remembered.filter(|(_, at)| wanted < Access::Write && at.elapsed() < REMEMBER_ACCESS)
        {
            return Ok(access);
        }
        let access = match self
            .credentials
            .impatient(&caller.actor())
            .await?
            .access(repo)
            .await
        {
            // Such as an organisation that wants its own sign-on first.
            Err(error) if is_lasting(&error) && !is_signed_out(&error) => Access::None,
            access => access?,
        };
        let mut cache = self.access.lock().await;
        cache.retain(|_, (_, at)| at.elapsed() < REMEMBER_ACCESS);
        cache.insert(key, (access, Instant::now()));
        Ok(access)
    }

    /// A run that the caller may not read is told from no run by nothing.
    pub async fn run(&self, caller: &Caller, id: &str, wanted: Access) -> Answer<(Run, Access)> {
        let missing = || Refusal::new(StatusCode::NOT_FOUND, "There is no such run.");
        let run = self.find_run(id).await?.ok_or_else(missing)?;
        match self.access(caller, &run.request.repository, wanted).await? {
            Access::None => Err(missing()),
            access if access < wanted => Err(needs_write(&run.request.repository)),
            access => Ok((run, access)),
        }
    }

    pub async fn find_run(&self, id: &str) -> Result<Option<Run>> {
        let Ok(id) = id.parse() else { return Ok(None) };
        match self.runner.store.run(&id).await {
            Err(error) if error.is::<Misuse>() => Ok(None),
            run => run.map(Some),
        }
    }
}

pub fn needs_write(repository: &Repository) -> Refusal {
    Refusal::new(
        StatusCode::FORBIDDEN,
        format!("This needs write access to {repository}."),
    )
}
