//! Authenticated requests.

use std::sync::Arc;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use pullwright_protocol::RepoName;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::{
    Endpoints,
    app::App,
    failure::{Auth, Failure},
    transport::{Transport, parse},
    waiting::{Pace, Patience},
};

/// The most that GitHub lists in one reply.
const PAGE: usize = 100;

/// Where a client's tokens come from. `repo` is `None` for a request that concerns no repository.
#[async_trait]
pub trait Tokens: Send + Sync {
    async fn token(&self, repo: Option<&RepoName>) -> anyhow::Result<SecretString>;

    /// Drops the token that GitHub just rejected. True if another try can get a different token.
    async fn forget(&self, repo: Option<&RepoName>) -> bool;
}

/// Says whether a client may still write: another process may have taken its work over.
#[async_trait]
pub trait Fence: Send + Sync {
    async fn check(&self) -> anyhow::Result<()>;
}

/// A token that never changes.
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

/// A client of GitHub's API. Clones share their tokens and the pace of their writes. Making one needs a
/// Tokio runtime.
#[derive(Clone)]
pub struct GitHub {
    endpoints: Arc<Endpoints>,
    pub(crate) transport: Arc<Transport>,
    tokens: Arc<dyn Tokens>,
    pub(crate) app: Option<Arc<App>>,
    pub(crate) patience: Patience,
    pace: Arc<Pace>,
    fence: Option<Arc<dyn Fence>>,
    /// The id of the account that this client writes as, once it is known.
    pub(crate) own_id: Arc<OnceCell<u64>>,
}

impl GitHub {
    /// Acts as whoever owns `token`: a person, or an installation such as that of GitHub Actions.
    pub fn with_token(endpoints: Endpoints, token: SecretString) -> anyhow::Result<Self> {
        let token = token.expose_secret().trim();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "GITHUB_TOKEN is empty, or holds characters that no token has: copy it again"
        );
        let auth = match token.split_once('_') {
            Some(("ghs", _)) => Auth::Workflow,
            Some(("github", _)) => Auth::FineGrained,
            _ => Auth::Token,
        };
        let transport = Transport::new(auth)?;
        let tokens = Arc::new(Fixed(token.into()));
        Ok(Self::new(endpoints, transport, tokens))
    }

    /// Acts as a person who signed in.
    pub fn with_tokens(endpoints: Endpoints, tokens: Arc<dyn Tokens>) -> anyhow::Result<Self> {
        Ok(Self::new(endpoints, Transport::new(Auth::Person)?, tokens))
    }

    /// Acts as the App, with a token for each repository that is good for no other.
    pub fn as_app(endpoints: Endpoints, app_id: &str, pem: SecretString) -> anyhow::Result<Self> {
        let transport = Transport::new(Auth::App)?;
        let app = App::new(endpoints.api.clone(), transport.clone(), app_id, &pem)?;
        let app = Arc::new(app);
        Ok(Self {
            app: Some(app.clone()),
            ..Self::new(endpoints, transport, app)
        })
    }

    fn new(endpoints: Endpoints, transport: Transport, tokens: Arc<dyn Tokens>) -> Self {
        Self {
            endpoints: Arc::new(endpoints),
            transport: Arc::new(transport),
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

    /// A clone that writes without asking a fence.
    pub(crate) fn unfenced(&self) -> Self {
        Self {
            fence: None,
            ..self.clone()
        }
    }

    pub fn endpoints(&self) -> &Endpoints {
        &self.endpoints
    }

    /// Whether it acts as an App's bot: ours, or that of a workflow's token.
    pub fn is_app(&self) -> bool {
        matches!(self.auth(), Auth::App | Auth::Workflow)
    }

    /// Whether its token may be allowed less than GitHub says of its account.
    pub fn may_be_narrowed(&self) -> bool {
        matches!(
            self.auth(),
            Auth::Person | Auth::FineGrained | Auth::Workflow
        )
    }

    /// A fine-grained token works only in its owner's repositories, so it can open no pull request from a fork.
    pub fn can_fork(&self) -> bool {
        !self.is_app() && self.auth() != Auth::FineGrained
    }

    /// Waits a moment where the App's token for `repo` is so new that GitHub may not know it yet, and says whether it did.
    pub async fn wait_if_token_is_new(&self, repo: &RepoName) -> bool {
        match &self.app {
            Some(app) => app.wait_if_new(repo).await,
            None => false,
        }
    }

    pub(crate) fn auth(&self) -> Auth {
        self.transport.auth
    }

    /// The token for everything that concerns `repo`: git's password, and the API's.
    pub async fn git_token(&self, repo: &RepoName) -> anyhow::Result<SecretString> {
        self.patience.retry(|| self.tokens.token(Some(repo))).await
    }

    /// A token that only reads `repo`, and with `may_comment` writes its issues. Only the App's can be
    /// narrowed so: a person's comes as it is.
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

    /// Drops the token that git was refused with. True if [`Self::git_token`] can now give a different token.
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
        let url = &self.endpoints.graphql;
        let send = || self.send(Some(repo), Method::POST, url, Some(&body), writes);
        let mut reply = self.patience.retry(send).await?;
        let data = reply
            .get_mut("data")
            .context(Failure::Unexpected("it has no data".into()))?;
        Ok(data.take())
    }

    /// Reads `path`, with retries.
    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        repo: Option<&RepoName>,
        path: &str,
    ) -> anyhow::Result<T> {
        self.patience.retry(|| self.get_once(repo, path)).await
    }

    /// Reads `path` in one try, for a caller that retries more than this request.
    pub(crate) async fn get_once<T: DeserializeOwned>(
        &self,
        repo: Option<&RepoName>,
        path: &str,
    ) -> anyhow::Result<T> {
        let url = self.url(repo, path);
        let reply = self.send(repo, Method::GET, &url, None, false).await?;
        Ok(parse(reply)?)
    }

    /// Writes to `path` in one try, since only the caller knows how to repeat it safely. A `body` of
    /// null is not sent.
    pub(crate) async fn write(
        &self,
        repo: &RepoName,
        method: Method,
        path: &str,
        body: &Value,
    ) -> anyhow::Result<Value> {
        let url = self.url(Some(repo), path);
        let body = if body.is_null() { None } else { Some(body) };
        self.send(Some(repo), method, &url, body, true).await
    }

    /// The URL of a REST path. Here and elsewhere, a path is below the repository's own, if one is given.
    pub(crate) fn url(&self, repo: Option<&RepoName>, path: &str) -> String {
        let api = &self.endpoints.api;
        match repo {
            Some(repo) => format!("{api}/repos/{repo}{path}"),
            None => format!("{api}{path}"),
        }
    }

    /// Sends a request, and once more with a new token if the first is stale. One that `writes` keeps
    /// to the pace and asks the fence.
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
            if let (Some(app), Some(repo)) = (&self.app, repo) {
                match &reply {
                    Ok(_) => app.note_accepted(repo).await,
                    Err(Failure::BadToken(_) | Failure::Forbidden(..) | Failure::NotFound(_))
                        if !app.was_accepted(repo).await && app.wait_if_new(repo).await =>
                    {
                        continue;
                    }
                    Err(_) => {}
                }
            }
            // An installation token keeps the permissions that it was issued with, and more may be granted.
            let is_stale = matches!(
                reply,
                Err(Failure::BadToken(_) | Failure::Forbidden(Auth::App, _))
            );
            if is_renewed || !is_stale {
                return Ok(reply?);
            }
            is_renewed = self.tokens.forget(repo).await;
            if !is_renewed {
                return Ok(reply?);
            }
        }
    }
}

/// The outcome of a request, with `None` in place of a 404.
pub fn found<T>(outcome: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(Failure::of(&error), Some(Failure::NotFound(_))) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The outcome of a request about an issue or pull request, in which a 404 means a wrong number.
pub fn on_issue<T>(outcome: anyhow::Result<T>) -> anyhow::Result<T> {
    Ok(found(outcome)?.ok_or(Failure::NoIssue)?)
}

/// The items of a REST list, up to its end or about `most`. `get` is given each page's query.
pub async fn pages<T, F: Future<Output = anyhow::Result<Vec<T>>>>(
    most: usize,
    get: impl Fn(String) -> F,
) -> anyhow::Result<Vec<T>> {
    let mut items = Vec::new();
    for number in 1..=most.div_ceil(PAGE) {
        let page = get(format!("per_page={PAGE}&page={number}")).await?;
        let is_last = page.len() < PAGE;
        items.extend(page);
        if is_last {
            break;
        }
    }
    Ok(items)
}
