//! Finds a pull request, or opens it once.

use anyhow::{Context, bail};
use http::Method;
use pullwright_protocol::{IssueRef, Oid, RepoName};
use serde_json::json;
use url::form_urlencoded::byte_serialize;

use crate::{GitHub, client::found, failure::Failure, outbound, transport::field};

pub struct NewPull {
    pub repo: RepoName,
    pub head: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

impl GitHub {
    /// The URL of the open pull request from `pull.head`, which is opened if there is none.
    pub async fn open_pull(&self, pull: &NewPull) -> anyhow::Result<String> {
        match self.patience.retry(|| self.find_or_open(pull)).await {
            Err(error) if is_refusal(&error, "Draft pull requests are not supported") => {
                bail!("{} does not support draft pull requests: approve with --no-draft", pull.repo)
            }
            outcome => outcome.with_context(|| format!("cannot open a pull request in {}", pull.repo)),
        }
    }

    /// The URL of the open pull request from that branch of the repository itself.
    pub async fn open_pull_from(&self, repo: &RepoName, branch: &str) -> anyhow::Result<Option<String>> {
        self.patience.retry(|| self.find_pull(repo, repo.owner(), branch)).await
    }

    pub async fn pull_head(&self, pull: &IssueRef) -> anyhow::Result<Oid> {
        let reply = found(self.get(Some(&pull.repo), &format!("/pulls/{}", pull.number)).await);
        let head = reply.and_then(|reply| Ok(field(&reply.ok_or(Failure::NoIssue)?, "/head/sha")?));
        head.with_context(|| format!("cannot read {pull}"))
    }

    async fn find_pull(&self, repo: &RepoName, owner: &str, branch: &str) -> anyhow::Result<Option<String>> {
        let head: String = byte_serialize(format!("{owner}:{branch}").as_bytes()).collect();
        let pulls = self.get_once(Some(repo), &format!("/pulls?state=open&head={head}")).await?;
        // GitHub ignores a filter that it does not understand, and an owner can have a fork of their own.
        let pull =
            pulls.as_array().into_iter().flatten().find(|it| {
                it["head"]["ref"] == branch && it["head"]["repo"]["id"] == it["base"]["repo"]["id"]
            });
        Ok(pull.map(|pull| field(pull, "/html_url")).transpose()?)
    }

    /// Looks before it writes, so it is safe to repeat after a reply was lost.
    async fn find_or_open(&self, pull: &NewPull) -> anyhow::Result<String> {
        let NewPull { repo, head, .. } = pull;
        if let Some(url) = self.find_pull(repo, repo.owner(), head).await? {
            return Ok(url);
        }
        let new = json!({
            "head": head,
            "base": pull.base,
            "title": outbound::fit_title(&pull.title),
            "body": outbound::fit_body(&pull.body, 0),
            "draft": pull.draft,
        });
        match self.write(repo, Method::POST, "/pulls", &new).await {
            // It was opened since we looked, or we looked under the repository's former owner.
            Err(error) if is_refusal(&error, "already exists") => {
                let name: RepoName = field(&self.get_once(Some(repo), "").await?, "/full_name")?;
                self.find_pull(repo, name.owner(), head).await?.ok_or(error)
            }
            opened => Ok(field(&opened?, "/html_url")?),
        }
    }
}

fn is_refusal(error: &anyhow::Error, words: &str) -> bool {
    matches!(Failure::of(error), Some(Failure::Refused(why)) if why.contains(words))
}
