//! A follow-up answers each review thread that was open when it was asked for.

use anyhow::{Context, Result};
use pullwright_github::outbound;
use pullwright_protocol::{IssueRef, Oid, Repository, ThreadReply};

use super::Tenure;

const UNANSWERED: &str =
    "The model gave no answer to this thread, so it may still be open. See the run's summary.";

/// Posts the model's reply in each thread, with the commit that was pushed, if any was.
pub async fn answer_threads(
    tenure: &Tenure<'_>,
    replies: &[ThreadReply],
    commit: Option<&Oid>,
) -> Result<()> {
    let base = tenure.base()?;
    let (Repository::Github(repo), Some(issue)) = (&base.repository, &tenure.spec().issue) else {
        return Ok(());
    };
    if base.threads.is_empty() {
        return Ok(());
    }
    let outcome = match commit {
        Some(commit) => format!("Pushed as {commit}."),
        None => "Nothing was changed.".into(),
    };
    let answer = |thread: &u64| {
        let reply = replies.iter().rfind(|reply| reply.thread == *thread);
        let words = outbound::markdown(reply.map_or(UNANSWERED, |reply| &reply.body));
        (*thread, format!("{}\n\n<sub>{outcome}</sub>", words.trim()))
    };
    let answers = Vec::from_iter(base.threads.iter().map(answer));
    let pull = IssueRef {
        repo: repo.clone(),
        number: issue.number,
    };
    let since = tenure.spec().frozen_at.unwrap_or_default();
    let github = tenure.github().await?;
    github
        .reply_in_threads(&pull, since, tenure.run.id.as_str(), &answers)
        .await
        .context("Replying failed")
}
