//! Where git fetches and pushes, with what credential, and how often it tries.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use pullwright_github::GitHub;
use pullwright_protocol::RepoName;
use secrecy::ExposeSecret;

use super::Git;

/// What git says of a server that may be well again in a moment.
const PASSING: [&str; 7] = [
    "returned error: 5",
    "returned error: 429",
    "HTTP 5",
    "HTTP 429",
    "Failed to connect",
    "Connection reset",
    "Empty reply",
];
const REJECTED: [&str; 3] = [
    "could not read Username",
    "Authentication failed",
    "HTTP 401",
];
const RETRIES: u32 = 8;

pub enum Remote {
    Folder(PathBuf),
    Github(GitHub, RepoName),
}

impl Remote {
    pub fn url(&self) -> String {
        match self {
            Self::Folder(path) => path.to_string_lossy().into(),
            Self::Github(github, repo) => github.endpoints().clone_url(repo),
        }
    }

    /// Runs `git COMMAND… URL TARGET`. Fetching and pushing one commit are both safe to repeat.
    pub(super) async fn run(&self, git: &Git, command: &[&str], target: &str) -> Result<String> {
        let url = &self.url();
        let args = [command, &["--", url, target]].concat();
        let Self::Github(github, repo) = self else {
            return git.text(&args).await;
        };
        // The longest rule wins, so these undo any of the person's that would send us over SSH.
        let git = git.clone().config(&format!("url.{url}.insteadOf"), url);
        let git = git.config(&format!("url.{url}.pushInsteadOf"), url);
        let header = format!("http.{url}.extraHeader");

        let (mut retries, mut renewed) = (0, false);
        loop {
            let token = github.git_token(repo).await?;
            let login = BASE64_STANDARD.encode(format!("x-access-token:{}", token.expose_secret()));
            let git = git
                .clone()
                .config(&header, "")
                .config(&header, &format!("Authorization: Basic {login}"));
            let error = match git.text(&args).await {
                Err(error) => error,
                printed => return printed,
            };
            let says = |signs: &[&str]| signs.iter().any(|sign| error.to_string().contains(sign));
            if says(&PASSING) && retries < RETRIES {
                tokio::time::sleep(Duration::from_millis(250 << retries)).await;
                retries += 1;
                continue;
            }
            // A new token also carries any permission that has been granted since.
            let is_stale = says(&REJECTED) || says(&["refusing to allow"]);
            if !is_stale
                || std::mem::replace(&mut renewed, true)
                || !github.forget_token(repo).await
            {
                return Err(error);
            }
        }
    }
}
