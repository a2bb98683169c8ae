//! Where git fetches and pushes, with what credential, and how often it tries.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};

use crate::{Git, GitError, GitErrorKind};

/// The longest that one fetch or push may take.
const DEADLINE: Duration = Duration::from_secs(30 * 60);

/// About a minute of tries after a fault of the network.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_delay(Duration::from_secs(15))
    .with_max_times(8)
    .with_jitter();

/// The source of a server's tokens for one repository.
#[async_trait]
pub trait Credentials: Send + Sync {
    async fn token(&self) -> Result<SecretString>;

    /// Waits a moment where the token is so new that the server may not know it yet, and says whether it did.
    async fn wait_if_new(&self) -> bool;

    /// Forgets the token, and says whether the next one can differ.
    async fn renew(&self) -> bool;
}

/// A repository to fetch from or push to.
#[derive(Clone)]
pub enum Remote {
    Folder(PathBuf),
    Server {
        url: String,
        credentials: Arc<dyn Credentials>,
    },
}

impl Remote {
    pub fn url(&self) -> String {
        match self {
            Self::Folder(path) => path.to_string_lossy().into(),
            Self::Server { url, .. } => url.clone(),
        }
    }

    /// Runs `git COMMAND… URL TARGET`. Fetching and pushing one commit are both safe to repeat.
    pub(crate) async fn run(&self, git: &Git, command: &[&str], target: &str) -> Result<String> {
        let url = self.url();
        let args = [command, &["--", &url, target]].concat();
        let Self::Server { credentials, .. } = self else {
            return git.text(&args).await.map_err(without_network);
        };
        let attempt = || async {
            loop {
                let token = credentials.token().await?;
                match transfer(&authenticated(git, &url, &token), &args).await {
                    Err(error) if is_token_unknown(&error) && credentials.wait_if_new().await => {}
                    outcome => return outcome,
                }
            }
        };
        let with_retries = || {
            attempt
                .retry(BACKOFF)
                .when(|error| GitError::kind_of(error) == Some(GitErrorKind::Network))
        };
        match with_retries().await {
            Err(error) if may_need_new_token(&error) && credentials.renew().await => {
                with_retries().await
            }
            outcome => outcome,
        }
    }
}

/// Runs a command that talks to a server, within the deadline.
async fn transfer(git: &Git, args: &[&str]) -> Result<String> {
    let Ok(outcome) = tokio::time::timeout(DEADLINE, git.text(args)).await else {
        bail!(
            "The git server has not finished in {} minutes. Try again later.",
            DEADLINE.as_secs() / 60
        );
    };
    match outcome {
        Err(error) if GitError::kind_of(&error) == Some(GitErrorKind::TooSlow) => Err(error.context(
            "The git server is too slow. Try again later, or allow it more seconds with GIT_HTTP_LOW_SPEED_TIME",
        )),
        outcome => outcome,
    }
}

fn authenticated(git: &Git, url: &str, token: &SecretString) -> Git {
    let login = BASE64_STANDARD.encode(format!("x-access-token:{}", token.expose_secret()));
    let header = format!("http.{url}.extraHeader");
    git.clone()
        // The longest rule wins, so these undo any of the person's that would send us over SSH.
        .config(&format!("url.{url}.insteadOf"), url)
        .config(&format!("url.{url}.pushInsteadOf"), url)
        // An empty value drops the person's own headers.
        .config(&header, "")
        .config(&header, &format!("Authorization: Basic {login}"))
}

fn is_token_unknown(error: &anyhow::Error) -> bool {
    use GitErrorKind::{Forbidden, NotFound, Unauthenticated};
    matches!(
        GitError::kind_of(error),
        Some(Unauthenticated | Forbidden | NotFound)
    )
}

/// A new token also carries any permission that has been granted since the last.
fn may_need_new_token(error: &anyhow::Error) -> bool {
    matches!(
        GitError::kind_of(error),
        Some(GitErrorKind::Unauthenticated | GitErrorKind::WorkflowRefused)
    )
}

/// Git speaks of a broken connection also where the other side is a folder, and no wait mends that.
fn without_network(mut error: anyhow::Error) -> anyhow::Error {
    if let Some(failure) = error.downcast_mut::<GitError>()
        && failure.kind == GitErrorKind::Network
    {
        failure.kind = GitErrorKind::Other;
    }
    error
}
