//! What there is to choose from when starting a run.

use std::cmp::Reverse;

use anyhow::Context;
use pullwright_protocol::{RepoName, api::IssueChoice};
use serde_json::Value;

use crate::{GitHub, Untrusted, client::pages, transport::field};

const MOST_REPOSITORIES: usize = 300;

impl GitHub {
    /// Those that this account can write to, the latest pushed first.
    pub async fn repositories(&self) -> anyhow::Result<Vec<RepoName>> {
        let mut repos = match &self.app {
            Some(app) => self.patience.retry(|| app.repositories()).await?,
            None => {
                let get = |page| async move {
                    self.get(None, &format!("/user/repos?sort=pushed&{page}"))
                        .await
                };
                // Some will turn out to be read-only.
                pages(2 * MOST_REPOSITORIES, get).await?
            }
        };
        repos.retain(|repo| self.may_push(repo));
        repos.sort_by_cached_key(|repo| Reverse(repo["pushed_at"].as_str().map(str::to_owned)));
        repos
            .iter()
            .take(MOST_REPOSITORIES)
            .map(|repo| Ok(field(repo, "/full_name")?))
            .collect()
    }

    /// The hundred that were updated last, with pull requests among them.
    pub async fn open_issues(&self, repo: &RepoName) -> anyhow::Result<Vec<IssueChoice>> {
        let get = |page| async move {
            self.get(
                Some(repo),
                &format!("/issues?state=open&sort=updated&{page}"),
            )
            .await
        };
        let issues = pages(100, get)
            .await
            .with_context(|| format!("cannot list the issues of {repo}"))?;
        let read = |issue: &Value| {
            Ok(IssueChoice {
                number: field(issue, "/number")?,
                title: field::<Untrusted>(issue, "/title")?.sanitise_line(),
                is_pull: issue["pull_request"].is_object(),
            })
        };
        issues.iter().map(read).collect()
    }

    /// The repository's present name, and its default branch.
    pub async fn default_branch(&self, repo: &RepoName) -> anyhow::Result<(RepoName, String)> {
        let reply = self
            .get(Some(repo), "")
            .await
            .with_context(|| format!("cannot read {repo}"))?;
        Ok((
            field(&reply, "/full_name")?,
            field(&reply, "/default_branch")?,
        ))
    }
}
