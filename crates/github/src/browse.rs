//! What there is to choose from when starting a run.

use std::cmp::Reverse;

use anyhow::Context;
use pullwright_protocol::{RepoName, api::IssueChoice};
use serde::{Deserialize, de::IgnoredAny};

use crate::{GitHub, Untrusted, client::pages, rest::RestRepo};

const MOST_REPOSITORIES: usize = 300;

/// An issue or a pull request in a list of issues.
#[derive(Deserialize)]
struct RestIssue {
    number: u32,
    title: String,
    /// Present where it is a pull request.
    pull_request: Option<IgnoredAny>,
}

impl GitHub {
    /// The repositories that this account can write to, the latest pushed first.
    pub async fn repositories(&self) -> anyhow::Result<Vec<RepoName>> {
        let mut repos = match &self.app {
            Some(app) => self.patience.retry(|| app.repositories()).await?,
            None => self.repositories_of_person().await?,
        };
        repos.retain(|repo| self.may_push(repo));
        repos.sort_by_key(|repo| Reverse(repo.pushed_at));
        repos.truncate(MOST_REPOSITORIES);
        Ok(repos.into_iter().map(|repo| repo.full_name).collect())
    }

    async fn repositories_of_person(&self) -> anyhow::Result<Vec<RestRepo>> {
        let get = |page| async move {
            let path = format!("/user/repos?sort=pushed&{page}");
            self.get(None, &path).await
        };
        // Some will turn out to be read-only.
        pages(2 * MOST_REPOSITORIES, get).await
    }

    /// The hundred open issues that were updated last, with pull requests among them.
    pub async fn open_issues(&self, repo: &RepoName) -> anyhow::Result<Vec<IssueChoice>> {
        let get = |page| async move {
            let path = format!("/issues?state=open&sort=updated&{page}");
            self.get(Some(repo), &path).await
        };
        let issues: Vec<RestIssue> = pages(100, get)
            .await
            .with_context(|| format!("cannot list the issues of {repo}"))?;
        let choices = issues.into_iter().map(|issue| IssueChoice {
            number: issue.number,
            title: Untrusted::from(issue.title).sanitise_line(),
            is_pull: issue.pull_request.is_some(),
        });
        Ok(choices.collect())
    }

    /// The repository's present name, and its default branch.
    pub async fn default_branch(&self, repo: &RepoName) -> anyhow::Result<(RepoName, String)> {
        let reply: RestRepo = self
            .get(Some(repo), "")
            .await
            .with_context(|| format!("cannot read {repo}"))?;
        Ok((reply.full_name, reply.default_branch))
    }
}
