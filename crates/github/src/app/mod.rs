//! The App's installation tokens.

mod about;
mod deliveries;
mod key;

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use pullwright_protocol::{Identity, RepoName};
use reqwest::Method;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, OnceCell};

use self::key::Key;
pub use self::{about::AppReport, deliveries::Missed};
use crate::{
    Tokens,
    client::{found, pages},
    failure::Failure,
    transport::{Transport, field, parse},
};

/// What the App needs. It also uses `workflows`, where an installation has that.
pub const PERMISSIONS: &[(&str, &str)] = &[
    ("actions", "read"),
    ("checks", "write"),
    ("contents", "write"),
    ("issues", "write"),
    ("metadata", "read"),
    ("pull_requests", "write"),
];

pub const EVENTS: &[&str] = &[
    "check_run",
    "issue_comment",
    "issues",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
];

/// What a token for an MCP server may read, where an installation has it.
const READABLE: [&str; 7] = [
    "actions",
    "checks",
    "contents",
    "issues",
    "metadata",
    "pull_requests",
    "statuses",
];

/// A token that is handed out must outlast a slow clone.
const MARGIN: TimeDelta = TimeDelta::minutes(10);

/// Each of its requests is one try: the client that needs it does the retrying.
pub struct App {
    api: String,
    transport: Transport,
    key: Key,
    /// Each repository has its own lock, so that a slow answer for one holds up no other.
    tokens: Mutex<HashMap<RepoName, Arc<Mutex<Option<Token>>>>>,
    identity: OnceCell<Identity>,
}

#[derive(Deserialize)]
struct Token {
    token: SecretString,
    expires_at: DateTime<Utc>,
}

impl App {
    pub fn new(
        api: String,
        transport: Transport,
        id: &str,
        pem: &SecretString,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            api,
            transport,
            key: Key::new(id, pem)?,
            tokens: Mutex::default(),
            identity: OnceCell::new(),
        })
    }

    async fn get(&self, token: Option<&SecretString>, path: &str) -> anyhow::Result<Value> {
        Ok(self
            .transport
            .send(token, &Method::GET, &format!("{}{path}", self.api), None)
            .await?)
    }

    async fn slot(&self, repo: &RepoName) -> Arc<Mutex<Option<Token>>> {
        self.tokens
            .lock()
            .await
            .entry(repo.clone())
            .or_default()
            .clone()
    }

    pub async fn reading_token(
        &self,
        repo: &RepoName,
        may_comment: bool,
    ) -> anyhow::Result<SecretString> {
        let level = |name| {
            if may_comment && name == "issues" {
                "write"
            } else {
                "read"
            }
        };
        Ok(self
            .repository_token(repo, &READABLE.map(|name| (name, level(name))))
            .await?
            .token)
    }

    async fn repository_token(
        &self,
        repo: &RepoName,
        wanted: &[(&str, &str)],
    ) -> anyhow::Result<Token> {
        let installation = found(
            self.get(
                Some(&self.key.jwt()?),
                &format!("/repos/{repo}/installation"),
            )
            .await,
        )?;
        let installation = installation
            .filter(is_active)
            .ok_or(Failure::NotInstalled(repo.clone()))?;
        // Asking for more than was granted gets no token at all, not even one to say what is missing.
        let permissions = wanted.iter().filter_map(|(name, level)| {
            let granted = installation["permissions"][name].as_str()?;
            Some((
                name.to_string(),
                if granted == "read" { granted } else { level }.into(),
            ))
        });
        let scope =
            json!({ "repositories": [repo.name()], "permissions": Map::from_iter(permissions) });
        // A bare 404 would read as the answer to the request that wanted this token.
        Ok(found(self.issue(&installation, &scope).await)?
            .ok_or(Failure::NotInstalled(repo.clone()))?)
    }

    async fn installations(&self) -> anyhow::Result<Vec<Value>> {
        let jwt = &self.key.jwt()?;
        let get = |page| async move {
            self.get(Some(jwt), &format!("/app/installations?{page}"))
                .await
        };
        Ok(pages(1_000, get)
            .await?
            .into_iter()
            .filter(is_active)
            .collect())
    }

    /// Those of every installation, as REST describes them.
    pub async fn repositories(&self) -> anyhow::Result<Vec<Value>> {
        let mut all = Vec::new();
        for installation in self.installations().await? {
            let token = &self.metadata_token(&installation).await?;
            let get = |page| async move {
                let reply = self
                    .get(Some(token), &format!("/installation/repositories?{page}"))
                    .await?;
                Ok(field(&reply, "/repositories")?)
            };
            all.extend(pages(1_000, get).await?);
        }
        Ok(all)
    }

    /// A token that can list an installation's repositories, and read nothing in them.
    async fn metadata_token(&self, installation: &Value) -> anyhow::Result<SecretString> {
        Ok(self
            .issue(
                installation,
                &json!({ "permissions": { "metadata": "read" } }),
            )
            .await?
            .token)
    }

    async fn issue(&self, installation: &Value, scope: &Value) -> anyhow::Result<Token> {
        let url = format!(
            "{}/app/installations/{}/access_tokens",
            self.api,
            field::<u64>(installation, "/id")?
        );
        Ok(parse(
            self.transport
                .send(Some(&self.key.jwt()?), &Method::POST, &url, Some(scope))
                .await?,
        )?)
    }
}

fn is_active(installation: &Value) -> bool {
    installation["suspended_at"].is_null()
}

#[async_trait]
impl Tokens for App {
    async fn token(&self, repo: Option<&RepoName>) -> anyhow::Result<SecretString> {
        let Some(repo) = repo else {
            return self.key.jwt();
        };
        let slot = self.slot(repo).await;
        let mut slot = slot.lock().await;
        let token = match slot
            .take()
            .filter(|token| token.expires_at > Utc::now() + MARGIN)
        {
            Some(token) => token,
            None => {
                self.repository_token(repo, &[PERMISSIONS, &[("workflows", "write")]].concat())
                    .await?
            }
        };
        Ok(slot.insert(token).token.clone())
    }

    async fn forget(&self, repo: Option<&RepoName>) -> bool {
        let Some(repo) = repo else { return false };
        self.slot(repo).await.lock().await.take();
        true
    }
}
