//! Who is calling, and what they may do.

use std::collections::BTreeMap;

use axum::{extract::FromRequestParts, http::request::Parts};
use chrono::{DateTime, TimeDelta, Utc};

use crate::{
    ACTIONS_BOT, BOT, LOGIN, TOKEN, key,
    server::{NOT_FOUND, Refusal, header},
    state::{Shared, State},
};

/// What an installation token was narrowed to.
#[derive(Clone, Debug, PartialEq)]
pub struct IssuedToken {
    /// Names without their owner, as they were asked for. Empty means all of the installation's.
    pub repositories: Vec<String>,
    pub permissions: BTreeMap<String, String>,
}

pub struct Token {
    pub secret: String,
    pub caller: Caller,
    pub known_from: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
}

#[derive(Clone)]
pub enum Caller {
    Person(String),
    Installation {
        owner: String,
        scope: IssuedToken,
    },
    /// The token of a workflow in this repository. It never writes workflows.
    Workflow {
        repo: usize,
        writes: bool,
    },
}

/// A caller with the App's JWT, which is good for the App's own routes and no others.
pub struct AsApp;

impl Caller {
    pub fn login(&self) -> &str {
        match self {
            Self::Person(login) => login,
            Self::Installation { .. } => BOT,
            Self::Workflow { .. } => ACTIONS_BOT,
        }
    }

    pub fn sees(&self, state: &State, repo: usize) -> bool {
        let id = repo;
        let repo = &state.repos[repo];
        match self {
            Self::Workflow { repo: own, .. } => *own == id,
            Self::Person(login) => repo.permission(login) != "none",
            Self::Installation {
                owner,
                scope: IssuedToken { repositories, .. },
            } => {
                let is_named =
                    repositories.is_empty() || repositories.iter().any(|name| repo.is_called(name));
                repo.installed && repo.owner() == owner && is_named
            }
        }
    }

    /// `level` is `read` or `write`.
    pub fn check(
        &self,
        state: &State,
        repo: usize,
        permission: &str,
        level: &str,
    ) -> Result<(), Refusal> {
        let (may, message) = match self {
            _ if !self.sees(state, repo) => return Err(NOT_FOUND),
            _ if level == "write" && state.repos[repo].archived => {
                (false, "Repository was archived so is read-only.")
            }
            // Whoever can read a repository can comment and review in it.
            Self::Person(_)
                if level == "read" || matches!(permission, "issues" | "pull_requests") =>
            {
                return Ok(());
            }
            Self::Person(login) => (
                state.repos[repo].permission(login) != "read",
                "Must have push access",
            ),
            Self::Workflow { writes, .. } => (
                level == "read" || *writes && permission != "workflows",
                "Resource not accessible by integration",
            ),
            Self::Installation { scope, .. } => (
                [&scope.permissions, &state.permissions]
                    .iter()
                    .all(|held| covers(held, permission, level)),
                "Resource not accessible by integration",
            ),
        };
        if may {
            Ok(())
        } else {
            Err(Refusal(403, message))
        }
    }
}

pub fn covers(held: &BTreeMap<String, String>, permission: &str, level: &str) -> bool {
    held.get(permission)
        .is_some_and(|has| has == level || has == "write")
}

impl State {
    pub fn caller(&self, secret: &str) -> Option<Caller> {
        if secret == TOKEN {
            return Some(Caller::Person(LOGIN.into()));
        }
        let token = self.tokens.iter().find(|token| {
            token.secret == secret && (token.known_from..token.expires_at).contains(&Utc::now())
        });
        token.map(|token| token.caller.clone())
    }

    pub fn issue_token(&mut self, prefix: &str, caller: Caller, life: TimeDelta) -> &Token {
        let lag = if prefix == "ghs_" {
            self.token_lag
        } else {
            TimeDelta::zero()
        };
        self.tokens.push_mut(Token {
            known_from: Utc::now() + lag,
            secret: format!("{prefix}{}", random()),
            caller,
            expires_at: Utc::now() + life,
        })
    }
}

pub fn random() -> String {
    let mut bytes = [0; 18];
    aws_lc_rs::rand::fill(&mut bytes).unwrap();
    hex::encode(bytes)
}

fn bearer(parts: &Parts) -> &str {
    match header(&parts.headers, "authorization").split_once(' ') {
        Some(("Bearer" | "bearer" | "token", secret)) => secret,
        _ => "",
    }
}

impl FromRequestParts<Shared> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &Shared) -> Result<Self, Refusal> {
        state
            .lock()
            .caller(bearer(parts))
            .ok_or(Refusal(401, "Bad credentials"))
    }
}

impl FromRequestParts<Shared> for AsApp {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> Result<Self, Refusal> {
        key::accepts_jwt(bearer(parts))
            .then_some(Self)
            .ok_or(Refusal(401, "A JSON web token could not be decoded"))
    }
}
