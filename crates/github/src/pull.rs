//! Finds a pull request, or opens it once.

use anyhow::{Context, bail, ensure};
use pullwright_protocol::{IssueRef, Oid, RepoName};
use reqwest::Method;

use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use crate::{
    GitHub,
    failure::{Failure, is_refusal},
    outbound,
    thread::Author,
    transport::field,
};

pub struct NewPull {
    pub repo: RepoName,
    /// The fork that holds `head`, if it is not in `repo` itself.
    pub head_repo: Option<RepoName>,
    pub head: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} does not support draft pull requests: approve with --no-draft")]
pub struct NoDrafts(RepoName);

#[derive(Clone, Debug, PartialEq)]
pub struct PullFacts {
    pub head: Oid,
    /// The tip of the base branch.
    pub base: Oid,
    pub open: bool,
    /// Sanitised. A bot's ends in `[bot]`, and a deleted account's is `ghost`.
    pub author: String,
}

impl GitHub {
    /// The URL of the open pull request from `pull.head`, which is opened if there is none.
    pub async fn open_pull(&self, pull: &NewPull) -> anyhow::Result<String> {
        match self.patience.retry(|| self.find_or_open(pull)).await {
            Err(error) if is_refusal(&error, "Draft pull requests are not supported") => {
                bail!(NoDrafts(pull.repo.clone()))
            }
            outcome => {
                outcome.with_context(|| format!("cannot open a pull request in {}", pull.repo))
            }
        }
    }

    /// The URL of the open pull request from that branch of the repository itself.
    pub async fn find_open_pull(
        &self,
        repo: &RepoName,
        branch: &str,
    ) -> anyhow::Result<Option<String>> {
        self.patience
            .retry(|| self.find_pull(repo, repo.owner(), None, branch))
            .await
    }

    pub async fn pull_facts(&self, pull: &IssueRef) -> anyhow::Result<PullFacts> {
        let read = async {
            let variables = json!({ "owner": pull.repo.owner(), "name": pull.repo.name(), "number": pull.number });
            let reply = self
                .graphql(
                    &pull.repo,
                    include_str!("../queries/facts.graphql"),
                    &variables,
                )
                .await?;
            let it = &reply["repository"]["issueOrPullRequest"];
            ensure!(it["headRefOid"].is_string(), Failure::NoIssue);
            Ok(PullFacts {
                head: field(it, "/headRefOid")?,
                base: field(it, "/baseRef/target/oid").or_else(|_| field(it, "/baseRefOid"))?,
                open: it["state"] == "OPEN",
                author: Author::login(field::<Option<Author>>(it, "/author")?.as_ref()),
            })
        };
        read.await.with_context(|| format!("cannot read {pull}"))
    }

    /// `owner` is that of `repo`.
    async fn find_pull(
        &self,
        repo: &RepoName,
        owner: &str,
        fork: Option<&RepoName>,
        branch: &str,
    ) -> anyhow::Result<Option<String>> {
        let owner = fork.map_or(owner, RepoName::owner);
        let head: String = byte_serialize(format!("{owner}:{branch}").as_bytes()).collect();
        let pulls = self
            .get_once(Some(repo), &format!("/pulls?state=open&head={head}"))
            .await?;
        // GitHub ignores a filter that it does not understand, and an owner can have a fork of their own.
        let is_from_there = |it: &Value| match fork {
            Some(fork) => it["head"]["repo"]["full_name"]
                .as_str()
                .is_some_and(|name| name.eq_ignore_ascii_case(fork.as_str())),
            None => it["head"]["repo"]["id"] == it["base"]["repo"]["id"],
        };
        let pull = pulls
            .as_array()
            .into_iter()
            .flatten()
            .find(|it| it["head"]["ref"] == branch && is_from_there(it));
        Ok(pull.map(|pull| field(pull, "/html_url")).transpose()?)
    }

    /// Looks before it writes, so it is safe to repeat after a reply was lost.
    async fn find_or_open(&self, pull: &NewPull) -> anyhow::Result<String> {
        let (NewPull { repo, head, .. }, fork) = (pull, pull.head_repo.as_ref());
        if let Some(url) = self.find_pull(repo, repo.owner(), fork, head).await? {
            return Ok(url);
        }
        let mut new = json!({
            "head": fork.map_or(head.clone(), |fork| format!("{}:{head}", fork.owner())),
            "base": pull.base,
            "title": outbound::fit_title(&pull.title),
            "body": outbound::fit_body(&pull.body, 0),
            "draft": pull.draft,
        });
        // Only here does the owner not tell the two repositories apart.
        if let Some(fork) = fork.filter(|fork| fork.owner().eq_ignore_ascii_case(repo.owner())) {
            new["head_repo"] = json!(fork);
        }
        match self.write(repo, Method::POST, "/pulls", &new).await {
            // It was opened since we looked, or we looked under the repository's former owner.
            Err(error) if is_refusal(&error, "already exists") => {
                let name: RepoName = field(&self.get_once(Some(repo), "").await?, "/full_name")?;
                self.find_pull(repo, name.owner(), fork, head)
                    .await?
                    .ok_or(error)
            }
            opened => Ok(field(&opened?, "/html_url")?),
        }
    }
}
