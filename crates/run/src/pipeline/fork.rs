//! Someone who cannot push to a repository contributes through their fork.

use std::time::Duration;

use anyhow::{Error, Result, ensure};
use backon::{ExponentialBuilder, Retryable};
use pullwright_github::Access;
use pullwright_protocol::{Base, Destination, RepoName, Repository};

use super::Tenure;

/// The waits between looks at a new fork. GitHub allows itself five minutes.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(30))
    .with_total_delay(Some(Duration::from_secs(5 * 60)))
    .without_max_times()
    .with_jitter();

#[derive(Debug, thiserror::Error)]
#[error("GitHub has not finished the fork {0}. Approve again in a few minutes.")]
struct Unfinished(RepoName);

/// The repository of a new pull request, where whoever acts cannot push to it.
pub async fn needs_fork<'a>(tenure: &Tenure<'_>, base: &'a Base) -> Result<Option<&'a RepoName>> {
    let (Repository::Github(repo), Destination::NewPull { .. }) =
        (&base.repository, &base.destination)
    else {
        return Ok(None);
    };
    let github = tenure.github().await?;
    let can_only_read = !github.is_app() && github.access(repo).await? == Access::Read;
    Ok(can_only_read.then_some(repo))
}

/// Makes or finds the fork, where one is needed, and waits until it can be pushed to.
pub async fn fork(tenure: &Tenure<'_>, base: &Base) -> Result<Option<RepoName>> {
    let Some(repo) = needs_fork(tenure, base).await? else {
        return Ok(None);
    };
    let github = tenure.github().await?;
    let fork = github.fork(repo).await?;
    if !github.is_ready(&fork).await? {
        tenure
            .note(format!("Waiting for GitHub to finish the fork {fork}."))
            .await?;
        let look = || async {
            ensure!(github.is_ready(&fork).await?, Unfinished(fork.clone()));
            Ok(())
        };
        look.retry(BACKOFF)
            .when(|error: &Error| error.is::<Unfinished>())
            .await?;
    }
    Ok(Some(fork))
}
