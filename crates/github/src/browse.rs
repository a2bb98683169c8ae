//! What there is to choose from when starting a run.

use std::cmp::Reverse;

use anyhow::Context;
use pullwright_protocol::{IssueRef, RepoName, api::IssueChoice};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    GitHub, Untrusted,
    client::{found, pages},
    endpoints::in_path,
    rest::RestRepo,
    transport::field,
};

const MOST_REPOSITORIES: usize = 300;

/// An issue or a pull request in a list of issues.
#[derive(Deserialize)]
struct RestIssue {
    number: u32,
    title: String,
    /// Present where it is a pull request.
    pull_request: Option<IgnoredAny>,
}

/// An issue or a pull request, as the query for its title gives it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TitleNode {
    title: String,
    /// Present where it is a pull request.
    head_ref_name: Option<IgnoredAny>,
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

    /// One issue or pull request, however old.
    pub async fn issue_choice(&self, issue: &IssueRef) -> anyhow::Result<IssueChoice> {
        let query = include_str!("../queries/title.graphql");
        let variables = json!({
            "owner": issue.repo.owner(),
            "name": issue.repo.name(),
            "number": issue.number,
        });
        let reply = self
            .graphql(&issue.repo, query, &variables)
            .await
            .with_context(|| format!("cannot read {issue}"))?;
        let node: TitleNode = field(&reply, "/repository/issueOrPullRequest")?;
        Ok(IssueChoice {
            number: issue.number,
            title: Untrusted::from(node.title).sanitise_line(),
            is_pull: node.head_ref_name.is_some(),
        })
    }

    pub async fn has_branch(&self, repo: &RepoName, branch: &str) -> anyhow::Result<bool> {
        let path = format!("/git/ref/heads/{}", in_path(branch));
        Ok(found(self.get::<IgnoredAny>(Some(repo), &path).await)?.is_some())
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
