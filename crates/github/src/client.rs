//! Authenticated requests.

use std::sync::Arc;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use pullwright_protocol::RepoName;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::{
    Endpoints,
    app::App,
    failure::{Auth, Failure},
    transport::Transport,
    waiting::{Pace, Patience},
};

/// The most that GitHub lists in one reply.
const PAGE: usize = 100;

/// Where a client's tokens come from. `repo` is `None` for a request that concerns no repository.
#[async_trait]
pub trait Tokens: Send + Sync {
    async fn token(&self, repo: Option<&RepoName>) -> anyhow::Result<SecretString>;

    /// Called after a 401. True if another try can get a different token.
    async fn forget(&self, repo: Option<&RepoName>) -> bool;
}

/// Says whether a client may still write: another process may have taken its work over.
#[async_trait]
pub trait Fence: Send + Sync {
    async fn check(&self) -> anyhow::Result<()>;
}

struct Fixed(SecretString);

#[async_trait]
impl Tokens for Fixed {
    async fn token(&self, _: Option<&RepoName>) -> anyhow::Result<SecretString> {
        Ok(self.0.clone())
    }

    async fn forget(&self, _: Option<&RepoName>) -> bool {
        false
    }
}

/// Clones share their tokens and the pace of their writes. Making one needs a Tokio runtime.
#[derive(Clone)]
pub struct GitHub {
    endpoints: Arc<Endpoints>,
    pub(crate) transport: Arc<Transport>,
    tokens: Arc<dyn Tokens>,
    pub(crate) app: Option<Arc<App>>,
    pub(crate) patience: Patience,
    pace: Arc<Pace>,
    fence: Option<Arc<dyn Fence>>,
    pub(crate) own_id: Arc<OnceCell<u64>>,
}

impl GitHub {
    /// Acts as the person who owns `token`.
    pub fn with_token(endpoints: Endpoints, token: SecretString) -> anyhow::Result<Self> {
        let token = token.expose_secret().trim();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "GITHUB_TOKEN is empty, or holds characters that no token has: copy it again"
        );
        Ok(Self::new(
            endpoints,
            Transport::new(Auth::Token)?,
            Arc::new(Fixed(token.into())),
        ))
    }

    /// Acts as a person who signed in.
    pub fn with_tokens(endpoints: Endpoints, tokens: Arc<dyn Tokens>) -> anyhow::Result<Self> {
        Ok(Self::new(endpoints, Transport::new(Auth::Person)?, tokens))
    }

    /// Acts as the App, with a token for each repository that is good for no other.
    pub fn as_app(endpoints: Endpoints, app_id: &str, pem: SecretString) -> anyhow::Result<Self> {
        let transport = Transport::new(Auth::App)?;
        let app = Arc::new(App::new(
            endpoints.api.clone(),
            transport.clone(),
            app_id,
            &pem,
        )?);
        Ok(Self {
            app: Some(app.clone()),
            ..Self::new(endpoints, transport, app)
        })
    }

    fn new(endpoints: Endpoints, transport: Transport, tokens: Arc<dyn Tokens>) -> Self {
        let (endpoints, transport) = (endpoints.into(), transport.into());
        Self {
            endpoints,
            transport,
            tokens,
            app: None,
            patience: Patience::BRIEF,
            pace: Pace::new().into(),
            fence: None,
            own_id: Arc::default(),
        }
    }

    /// A clone that waits out an outage for about 15 minutes, and a rate limit of up to an hour.
    pub fn patient(&self) -> Self {
        Self {
            patience: Patience::LONG,
            ..self.clone()
        }
    }

    /// A clone that asks `fence` just before each try of each write. Its error ends the write.
    pub fn fenced(&self, fence: Arc<dyn Fence>) -> Self {
        Self {
            fence: Some(fence),
            ..self.clone()
        }
    }

    pub(crate) fn unfenced(&self) -> Self {
        Self {
            fence: None,
            ..self.clone()
        }
    }

    pub fn endpoints(&self) -> &Endpoints {
        &self.endpoints
    }

    pub fn is_app(&self) -> bool {
        self.app.is_some()
    }

    pub(crate) fn auth(&self) -> Auth {
        self.transport.auth
    }

    /// The token for everything that concerns `repo`: git's password, and the API's.
    pub async fn git_token(&self, repo: &RepoName) -> anyhow::Result<SecretString> {
        self.patience.retry(|| self.tokens.token(Some(repo))).await
    }

    /// The App's token for this only reads `repo`, and with `may_comment` writes its issues. A person's
    /// token cannot be narrowed, and comes as it is.
    pub async fn reading_token(
        &self,
        repo: &RepoName,
        may_comment: bool,
    ) -> anyhow::Result<SecretString> {
        match &self.app {
            Some(app) => {
                self.patience
                    .retry(|| app.reading_token(repo, may_comment))
                    .await
            }
            None => self.git_token(repo).await,
        }
    }

    /// For when git was refused. True if [`Self::git_token`] can now give a different token.
    pub async fn forget_token(&self, repo: &RepoName) -> bool {
        self.tokens.forget(Some(repo)).await
    }

    /// The `data` of the reply to an operation that is safe to repeat.
    pub(crate) async fn graphql(
        &self,
        repo: &RepoName,
        query: &str,
        variables: &Value,
    ) -> anyhow::Result<Value> {
        let body = json!({ "query": query, "variables": variables });
        let writes = query.lines().any(|line| line.starts_with("mutation"));
        let send = || {
            self.send(
                Some(repo),
                Method::POST,
                &self.endpoints.graphql,
                Some(&body),
                writes,
            )
        };
        let mut reply = self.patience.retry(send).await?;
        reply
            .get_mut("data")
            .map(Value::take)
            .context(Failure::Unexpected("it has no data".into()))
    }

    /// Reads `path`, with retries.
    pub(crate) async fn get(&self, repo: Option<&RepoName>, path: &str) -> anyhow::Result<Value> {
        self.patience.retry(|| self.get_once(repo, path)).await
    }

    /// Here and elsewhere, a path is below the repository's own, where there is one.
    pub(crate) async fn get_once(
        &self,
        repo: Option<&RepoName>,
        path: &str,
    ) -> anyhow::Result<Value> {
        self.send(repo, Method::GET, &self.url(repo, path), None, false)
            .await
    }

    /// One try, since only the caller knows how to repeat it safely.
    pub(crate) async fn write(
        &self,
        repo: &RepoName,
        method: Method,
        path: &str,
        body: &Value,
    ) -> anyhow::Result<Value> {
        let body = Some(body).filter(|body| !body.is_null());
        self.send(Some(repo), method, &self.url(Some(repo), path), body, true)
            .await
    }

    pub(crate) fn url(&self, repo: Option<&RepoName>, path: &str) -> String {
        let repo = repo
            .map(|repo| format!("/repos/{repo}"))
            .unwrap_or_default();
        format!("{}{repo}{path}", self.endpoints.api)
    }

    pub(crate) async fn send(
        &self,
        repo: Option<&RepoName>,
        method: Method,
        url: &str,
        body: Option<&Value>,
        writes: bool,
    ) -> anyhow::Result<Value> {
        if writes {
            self.pace.wait().await;
        }
        let mut is_renewed = false;
        loop {
            let token = self.tokens.token(repo).await?;
            if writes && let Some(fence) = &self.fence {
                fence.check().await?;
            }
            let reply = self.transport.send(Some(&token), &method, url, body).await;
            // An installation token keeps the permissions that it was issued with, and more may be granted.
            let is_stale = matches!(
                reply,
                Err(Failure::BadToken(_) | Failure::Forbidden(Auth::App, _))
            );
            if is_renewed || !is_stale || !self.tokens.forget(repo).await {
                return Ok(reply?);
            }
            is_renewed = true;
        }
    }
}

/// `None` in place of a 404.
pub fn found<T>(outcome: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(Failure::of(&error), Some(Failure::NotFound(_))) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// The items of a REST list, up to its end or about `most`. `get` is given each page's query.
pub async fn pages<F: Future<Output = anyhow::Result<Value>>>(
    most: usize,
    get: impl Fn(String) -> F,
) -> anyhow::Result<Vec<Value>> {
    let mut items = Vec::new();
    for number in 1..=most.div_ceil(PAGE) {
        let Value::Array(page) = get(format!("per_page={PAGE}&page={number}")).await? else {
            return Err(Failure::Unexpected("it is not a list".into()).into());
        };
        let is_last = page.len() < PAGE;
        items.extend(page);
        if is_last {
            break;
        }
    }
    Ok(items)
}
