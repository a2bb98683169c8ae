//! The App's installation tokens.

mod about;
mod deliveries;
mod key;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use pullwright_protocol::{Identity, RepoName};
use reqwest::Method;
use secrecy::SecretString;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, OnceCell};

use self::key::Key;
pub use self::{about::AppReport, deliveries::Missed};
use crate::{
    Tokens,
    client::{found, pages},
    failure::{Failure, is_refusal},
    rest::RestRepo,
    transport::{Transport, parse},
};

/// The permissions that the App needs.
pub const PERMISSIONS: &[(&str, &str)] = &[
    ("actions", "read"),
    ("checks", "write"),
    ("contents", "write"),
    ("issues", "write"),
    ("metadata", "read"),
    ("pull_requests", "write"),
];

/// Those that it asks for too, and works without: for CI that posts commit statuses, and for changes to workflows.
pub const OPTIONAL_PERMISSIONS: &[(&str, &str)] = &[("statuses", "read"), ("workflows", "write")];

/// The webhook events that the App takes. It works without `status`.
pub const EVENTS: &[&str] = &[
    "check_run",
    "issue_comment",
    "issues",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "status",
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

/// The least life that a token has left when it is handed out. It must outlast a slow clone.
const MARGIN: TimeDelta = TimeDelta::minutes(10);

/// How long GitHub may take to know a new token everywhere, and how often it is asked meanwhile.
const NEW_TOKEN: Duration = Duration::from_secs(6);
const NEW_TOKEN_PAUSE: Duration = Duration::from_millis(500);

/// The GitHub App, as the source of a client's tokens. Each of its requests is one try: the client
/// does the retrying.
pub struct App {
    api: String,
    transport: Transport,
    key: Key,
    tokens: Mutex<HashMap<RepoName, TokenSlot>>,
    identity: OnceCell<Identity>,
    owner: tokio::sync::Mutex<Option<String>>,
}

/// A repository's cached token. Each has its own lock, so that a slow answer for one holds up no other.
type TokenSlot = Arc<Mutex<Option<Token>>>;

/// An installation token.
#[derive(Deserialize)]
struct Token {
    token: SecretString,
    expires_at: DateTime<Utc>,
    #[serde(skip, default = "Instant::now")]
    made_at: Instant,
    /// Whether a request with it has succeeded.
    #[serde(skip)]
    was_accepted: bool,
    /// The names of the permissions that it was asked for with.
    #[serde(skip)]
    permissions: Vec<String>,
}

/// The App's installation on one account.
#[derive(Deserialize)]
struct RestInstallation {
    id: u64,
    /// The level that was granted for each permission.
    permissions: HashMap<String, String>,
    suspended_at: Option<IgnoredAny>,
}

/// A page of an installation's repositories.
#[derive(Deserialize)]
struct RestRepos {
    repositories: Vec<RestRepo>,
}

impl RestInstallation {
    fn is_active(&self) -> bool {
        self.suspended_at.is_none()
    }

    /// As much of `wanted` as was granted. Asking for more gets no token at all, not even one to say
    /// what is missing.
    fn granted(&self, wanted: &[(&str, &str)]) -> Map<String, Value> {
        let mut permissions = Map::new();
        for &(name, wanted_level) in wanted {
            let Some(granted_level) = self.permissions.get(name) else {
                continue;
            };
            let level = if granted_level == "read" {
                "read"
            } else {
                wanted_level
            };
            permissions.insert(name.into(), level.into());
        }
        permissions
    }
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
            owner: Default::default(),
        })
    }

    async fn get<T: DeserializeOwned>(
        &self,
        token: Option<&SecretString>,
        path: &str,
    ) -> anyhow::Result<T> {
        let url = format!("{}{path}", self.api);
        let reply = self.transport.send(token, &Method::GET, &url, None).await?;
        Ok(parse(reply)?)
    }

    async fn slot(&self, repo: &RepoName) -> TokenSlot {
        let mut slots = self.tokens.lock().await;
        slots.entry(repo.clone()).or_default().clone()
    }

    /// Looks at the cached token for `repo`, if there is one.
    async fn with_token<T>(
        &self,
        repo: &RepoName,
        look: impl FnOnce(&mut Token) -> T,
    ) -> Option<T> {
        self.slot(repo).await.lock().await.as_mut().map(look)
    }

    pub async fn note_accepted(&self, repo: &RepoName) {
        self.with_token(repo, |token| token.was_accepted = true)
            .await;
    }

    pub async fn was_accepted(&self, repo: &RepoName) -> bool {
        self.with_token(repo, |token| token.was_accepted).await == Some(true)
    }

    /// Waits a moment where the token for `repo` is new, and says whether it did.
    pub async fn wait_if_new(&self, repo: &RepoName) -> bool {
        let age = self.with_token(repo, |token| token.made_at.elapsed()).await;
        let is_new = age.is_some_and(|age| age < NEW_TOKEN);
        if is_new {
            tokio::time::sleep(NEW_TOKEN_PAUSE).await;
        }
        is_new
    }

    /// Whether the installation on `repo` has an optional permission, which it may have got since the token was made.
    pub async fn is_granted(&self, repo: &RepoName, permission: &str) -> anyhow::Result<bool> {
        let has_it = |token: &mut Token| token.permissions.iter().any(|it| it == permission);
        if self.with_token(repo, has_it).await == Some(true) {
            return Ok(true);
        }
        Ok(self
            .installation(repo)
            .await?
            .permissions
            .contains_key(permission))
    }

    async fn installation(&self, repo: &RepoName) -> anyhow::Result<RestInstallation> {
        let jwt = self.key.jwt()?;
        let path = format!("/repos/{repo}/installation");
        let installation = found(self.get(Some(&jwt), &path).await)?;
        Ok(installation
            .filter(RestInstallation::is_active)
            .ok_or_else(|| Failure::NotInstalled(repo.clone()))?)
    }

    /// A new token that only reads `repo`, and with `may_comment` writes its issues.
    pub async fn reading_token(
        &self,
        repo: &RepoName,
        may_comment: bool,
    ) -> anyhow::Result<SecretString> {
        let wanted = READABLE.map(|name| match name {
            "issues" if may_comment => (name, "write"),
            _ => (name, "read"),
        });
        let token = self.repository_token(repo, &wanted).await?;
        Ok(token.token)
    }

    /// A new token for `repo` alone, with those of the `wanted` permissions that were granted.
    async fn repository_token(
        &self,
        repo: &RepoName,
        wanted: &[(&str, &str)],
    ) -> anyhow::Result<Token> {
        let installation = self.installation(repo).await?;
        let permissions = installation.granted(wanted);
        let scope =
            |repo: &RepoName| json!({ "repositories": [repo.name()], "permissions": permissions });
        let mut made = self.create_token(&installation, &scope(repo)).await;
        // Only here does GitHub not follow a former name.
        if made
            .as_ref()
            .is_err_and(|error| is_refusal(error, "repository"))
        {
            let token = self.metadata_token(&installation).await?;
            let renamed: RestRepo = self.get(Some(&token), &format!("/repos/{repo}")).await?;
            made = self
                .create_token(&installation, &scope(&renamed.full_name))
                .await;
        }
        // A bare 404 would read as the answer to the request that wanted this token.
        let mut token = found(made)?.ok_or_else(|| Failure::NotInstalled(repo.clone()))?;
        token.permissions = permissions.keys().cloned().collect();
        Ok(token)
    }

    /// The installations that are not suspended.
    async fn installations(&self) -> anyhow::Result<Vec<RestInstallation>> {
        let jwt = &self.key.jwt()?;
        let get = |page| async move {
            let path = format!("/app/installations?{page}");
            self.get(Some(jwt), &path).await
        };
        let mut installations = pages(1_000, get).await?;
        installations.retain(RestInstallation::is_active);
        Ok(installations)
    }

    /// The repositories of every installation.
    pub async fn repositories(&self) -> anyhow::Result<Vec<RestRepo>> {
        let mut all = Vec::new();
        for installation in self.installations().await? {
            let token = &self.metadata_token(&installation).await?;
            let get = |page| async move {
                let path = format!("/installation/repositories?{page}");
                let reply: RestRepos = self.get(Some(token), &path).await?;
                Ok(reply.repositories)
            };
            all.extend(pages(1_000, get).await?);
        }
        Ok(all)
    }

    /// A token that can list an installation's repositories, and read nothing in them.
    async fn metadata_token(
        &self,
        installation: &RestInstallation,
    ) -> anyhow::Result<SecretString> {
        let scope = json!({ "permissions": { "metadata": "read" } });
        let token = self.create_token(installation, &scope).await?;
        Ok(token.token)
    }

    async fn create_token(
        &self,
        installation: &RestInstallation,
        scope: &Value,
    ) -> anyhow::Result<Token> {
        let jwt = self.key.jwt()?;
        let url = format!(
            "{}/app/installations/{}/access_tokens",
            self.api, installation.id
        );
        let reply = self
            .transport
            .send(Some(&jwt), &Method::POST, &url, Some(scope))
            .await?;
        Ok(parse(reply)?)
    }
}

#[async_trait]
impl Tokens for App {
    async fn token(&self, repo: Option<&RepoName>) -> anyhow::Result<SecretString> {
        let Some(repo) = repo else {
            return self.key.jwt();
        };
        let slot = self.slot(repo).await;
        let mut cached = slot.lock().await;
        if let Some(token) = &*cached
            && token.expires_at > Utc::now() + MARGIN
        {
            return Ok(token.token.clone());
        }
        let wanted = [PERMISSIONS, OPTIONAL_PERMISSIONS].concat();
        let token = self.repository_token(repo, &wanted).await?;
        let secret = token.token.clone();
        *cached = Some(token);
        Ok(secret)
    }

    async fn forget(&self, repo: Option<&RepoName>) -> bool {
        let Some(repo) = repo else { return false };
        let slot = self.slot(repo).await;
        *slot.lock().await = None;
        true
    }
}
