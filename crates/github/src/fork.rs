//! The fork through which someone without push access contributes.

use anyhow::{Context, bail, ensure};
use pullwright_protocol::RepoName;
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{
    GitHub,
    client::found,
    failure::{Failure, is_refusal},
    rest::RestRepo,
    transport::parse,
};

impl GitHub {
    /// This person's fork, whose name may differ from that of `repo`. GitHub makes one only if there is
    /// none, and fills a new one later: see [`Self::is_ready`].
    pub async fn fork(&self, repo: &RepoName) -> anyhow::Result<RepoName> {
        ensure!(
            !self.is_app(),
            "the GitHub App cannot have a fork: install it on {repo}"
        );
        let nothing = json!({});
        let reply = self
            .patience
            .retry(|| self.write(repo, Method::POST, "/forks", &nothing))
            .await;
        if let Err(error) = &reply
            && let Some(Failure::Forbidden(_, why) | Failure::Refused(why)) = Failure::of(error)
        {
            bail!(Failure::Refused(format!(
                "{repo} cannot be forked ({why}): ask its owner to allow forks or to give you write access, \
                 and use a classic token with the scope `public_repo`"
            )));
        }
        let reply = reply.with_context(|| format!("cannot fork {repo}"))?;
        let fork: RestRepo = parse(reply)?;
        Ok(fork.full_name)
    }

    /// Whether a fork has its commits yet. That takes seconds, and at worst five minutes.
    pub async fn is_ready(&self, fork: &RepoName) -> anyhow::Result<bool> {
        let commits = self
            .get::<IgnoredAny>(Some(fork), "/commits?per_page=1")
            .await;
        match found(commits) {
            Ok(commits) => Ok(commits.is_some()),
            Err(error) if is_refusal(&error, "empty") => Ok(false),
            Err(error) => Err(error).context(format!("cannot read {fork}")),
        }
    }
}
