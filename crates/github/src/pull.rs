//! Opens a pull request, once.

use anyhow::{Context, bail};
use backon::Retryable;
use http::Method;
use pullwright_protocol::RepoName;
use secrecy::SecretString;
use serde_json::json;
use url::form_urlencoded::byte_serialize;

use crate::{
    GitHub,
    client::parse,
    failure::{BACKOFF, Failure},
    outbound,
};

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
        let token = self.git_token(&pull.repo).await?;
        let repo_url = format!("{}/repos/{}", self.endpoints().api, pull.repo);
        match (|| self.find_or_open(&token, &repo_url, pull)).retry(BACKOFF).adjust(Failure::delay).await {
            Err(Failure::Refused(why)) if why.contains("Draft pull requests are not supported") => {
                bail!("{} does not support draft pull requests: publish without --draft", pull.repo)
            }
            outcome => outcome.with_context(|| format!("cannot open a pull request in {}", pull.repo)),
        }
    }

    /// Looks before it writes, so it is safe to repeat after a reply was lost.
    async fn find_or_open(
        &self,
        token: &SecretString,
        repo_url: &str,
        pull: &NewPull,
    ) -> Result<String, Failure> {
        let find = |owner: &str| {
            let head: String = byte_serialize(format!("{owner}:{}", pull.head).as_bytes()).collect();
            let url = format!("{repo_url}/pulls?state=open&head={head}");
            async move {
                let found = self.send(token, &Method::GET, &url, None).await?;
                // GitHub ignores a filter that it does not understand.
                let found = found.as_array().into_iter().flatten().find(|it| it["head"]["ref"] == pull.head);
                found.map(|found| parse(found["html_url"].clone())).transpose()
            }
        };
        if let Some(url) = find(pull.repo.owner()).await? {
            return Ok(url);
        }
        let new = json!({
            "head": pull.head,
            "base": pull.base,
            "title": outbound::fit_title(&pull.title),
            "body": outbound::fit_body(&pull.body),
            "draft": pull.draft,
        });
        match self.send(token, &Method::POST, &format!("{repo_url}/pulls"), Some(&new)).await {
            // It was opened since we looked, or we looked under the repository's former owner.
            Err(Failure::Refused(why)) if why.contains("already exists") => {
                let repo = self.send(token, &Method::GET, repo_url, None).await?;
                let name: RepoName = parse(repo["full_name"].clone())?;
                find(name.owner()).await?.ok_or(Failure::Refused(why))
            }
            opened => parse(opened?["html_url"].clone()),
        }
    }
}
