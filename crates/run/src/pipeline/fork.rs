//! Someone who cannot push to a repository contributes through their fork.

use std::time::Duration;

use anyhow::{Result, bail};
use pullwright_github::Access;
use pullwright_protocol::{RepoName, Repository};

use super::Attempt;
use crate::run::{Basis, Destination};

/// In seconds, between looks at a new fork. GitHub allows itself five minutes.
const WAITS: [u64; 12] = [1, 1, 2, 4, 8, 15, 30, 30, 30, 60, 60, 60];

impl Attempt<'_> {
    /// The repository of a new pull request, where whoever acts cannot push to it.
    pub(super) async fn needs_fork<'a>(&self, basis: &'a Basis) -> Result<Option<&'a RepoName>> {
        let (Repository::Github(repo), Destination::NewPull { .. }) =
            (&basis.repository, &basis.destination)
        else {
            return Ok(None);
        };
        let github = self.github().await?;
        Ok((!github.is_app() && github.access(repo).await? == Access::Read).then_some(repo))
    }

    /// Makes or finds the fork, where one is needed.
    pub(super) async fn fork(&self, basis: &Basis) -> Result<Option<RepoName>> {
        let Some(repo) = self.needs_fork(basis).await? else {
            return Ok(None);
        };
        let github = self.github().await?;
        let fork = github.fork(repo).await?;
        for (nth, seconds) in WAITS.into_iter().enumerate() {
            if github.is_ready(&fork).await? {
                return Ok(Some(fork));
            }
            if nth == 0 {
                self.note(format!("Waiting for GitHub to finish the fork {fork}."))
                    .await?;
            }
            tokio::time::sleep(Duration::from_secs(seconds)).await;
        }
        bail!("GitHub has not finished the fork {fork}. Approve again in a few minutes.")
    }
}
