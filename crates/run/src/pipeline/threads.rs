//! A follow-up answers each review thread that was open when it was asked for.

use anyhow::{Context, Result};
use pullwright_agent::ThreadReply;
use pullwright_github::outbound;
use pullwright_protocol::{IssueRef, Oid, Repository};

use super::Attempt;
use crate::run::Basis;

const UNANSWERED: &str =
    "The model gave no answer to this thread, so it may still be open. See the run's summary.";

impl Attempt<'_> {
    /// `commit` is the one that was pushed, if any was.
    pub(super) async fn answer_threads(
        &self,
        basis: &Basis,
        replies: &[ThreadReply],
        commit: Option<&Oid>,
    ) -> Result<()> {
        let request = &self.run.request;
        let (Repository::Github(repo), Some(issue), [_, ..]) =
            (&basis.repository, &request.issue, &basis.threads[..])
        else {
            return Ok(());
        };
        let outcome = commit.map_or("Nothing was changed.".into(), |commit| {
            format!("Pushed as {commit}.")
        });
        let answers = Vec::from_iter(basis.threads.iter().map(|thread| {
            let words = replies
                .iter()
                .rfind(|reply| reply.thread == *thread)
                .map_or(UNANSWERED, |it| &it.body);
            (
                *thread,
                format!(
                    "{}\n\n<sub>{outcome}</sub>",
                    outbound::markdown(words).trim()
                ),
            )
        }));
        let pull = IssueRef {
            repo: repo.clone(),
            number: issue.number,
        };
        let (github, since) = (self.github().await?, request.frozen_at.unwrap_or_default());
        github
            .reply_in_threads(&pull, since, self.run.id.as_str(), &answers)
            .await
            .context("Replying failed")
    }
}
