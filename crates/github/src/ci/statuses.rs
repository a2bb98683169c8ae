//! Commit statuses, through which services such as Jenkins and CircleCI report.

use anyhow::Context;
use pullwright_protocol::{Oid, RepoName};
use serde::Deserialize;

use super::{Check, CheckState, MOST_CHECKS};
use crate::{GitHub, Untrusted, client::pages, is_lasting, sanitise::markdown::destination};

/// A page of the latest status of each context.
#[derive(Deserialize)]
struct RestCombined {
    statuses: Vec<RestStatus>,
}

#[derive(Deserialize)]
struct RestStatus {
    #[serde(default)]
    id: u64,
    context: String,
    state: String,
    #[serde(default)]
    description: Untrusted,
    target_url: Option<String>,
}

impl CheckState {
    pub(crate) fn of_status(state: &str) -> Self {
        match state {
            "pending" => Self::Pending,
            "success" => Self::Passed,
            "failure" | "error" => Self::Failed,
            _ => Self::Other,
        }
    }
}

impl From<RestStatus> for Check {
    fn from(status: RestStatus) -> Self {
        let url = destination(status.target_url.as_deref().unwrap_or_default());
        let description = format!("{}\n{url}", status.description.sanitise_line());
        Self {
            id: status.id,
            name: Untrusted::from(status.context).sanitise_line(),
            state: CheckState::of_status(&status.state),
            url,
            job: None,
            description: Some(description.trim().into()),
        }
    }
}

impl GitHub {
    /// The latest status of each context on a commit. None where this token may not read them.
    pub(super) async fn statuses(
        &self,
        repo: &RepoName,
        commit: &Oid,
    ) -> anyhow::Result<Vec<Check>> {
        if let Some(app) = &self.app
            && !self
                .patience
                .retry(|| app.is_granted(repo, "statuses"))
                .await?
        {
            return Ok(Vec::new());
        }
        let get = |page| async move {
            let path = format!("/commits/{commit}/status?{page}");
            let reply: RestCombined = self.get(Some(repo), &path).await?;
            Ok(reply.statuses)
        };
        match pages(MOST_CHECKS, get).await {
            Ok(statuses) => Ok(statuses.into_iter().map(Check::from).collect()),
            Err(error) if is_lasting(&error) => Ok(Vec::new()),
            Err(error) => Err(error).context(format!("cannot list the statuses of {commit}")),
        }
    }
}
