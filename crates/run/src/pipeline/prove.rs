//! Prove: the change comes back as a tree, and the host works out what it is.

use anyhow::{Result, bail};
use pullwright_agent::{Outcome, Submission};
use pullwright_protocol::{Solution, Step};

use super::{Attempt, Bench};
use crate::store::Proposal;

pub(super) enum Finding {
    /// No file changed.
    Answer(String),
    Solution(Box<Solution>),
}

impl Attempt<'_> {
    pub(super) async fn prove(&self, bench: &Bench, outcome: Outcome) -> Result<Finding> {
        let base = &bench.basis.commit;
        let changed = match &bench.latest {
            Some(latest) => Some((latest, bench.custody.diff(base, &latest.tree).await?)),
            None => None,
        };
        let Some((latest, diff)) = changed.filter(|(_, diff)| !diff.changes.is_empty()) else {
            return match outcome {
                Outcome::Submitted(Submission { summary: answer, .. }) | Outcome::Replied(answer) => {
                    Ok(Finding::Answer(answer))
                }
                Outcome::Stopped(cause) => bail!(cause),
            };
        };
        self.status(Step::Proposing, "Reading the change").await?;

        let earlier =
            self.runner.store.proposal(&self.run.id).await?.and_then(|proposal| proposal.submission);
        let (submission, reply, unfinished) = match outcome {
            Outcome::Submitted(submission) => (Some(submission), None, None),
            Outcome::Replied(reply) => (earlier, Some(reply), None),
            Outcome::Stopped(cause) => (earlier, None, Some(cause)),
        };
        let words = match submission.clone() {
            Some(submission) => submission,
            None => Submission {
                title: self.runner.store.run(&self.run.id).await?.title,
                summary: reply.unwrap_or_else(|| "The work stopped before the model described it.".into()),
                ..Submission::default()
            },
        };
        let title = Vec::from_iter(words.title.split_whitespace()).join(" ");
        let given = |text: &String| !text.trim().is_empty();
        let solution = Solution {
            commit_message: Some(words.commit_message).filter(given).unwrap_or_else(|| title.clone()),
            title,
            summary: words.summary,
            base: base.clone(),
            tree: latest.tree.clone(),
            changes: diff.changes,
            left_out: latest.left_out.clone(),
            diff: diff.shown,
            test_command: words.test_command.filter(given),
            unfinished,
        };
        let proposal = Proposal { solution, submission, patch: diff.patch };
        self.lease.propose(&proposal).await?;
        Ok(Finding::Solution(Box::new(proposal.solution)))
    }
}
