//! Prove: the change comes back as a tree, and the host works out what it is.

use anyhow::{Result, bail};
use pullwright_agent::{Outcome, Submission};
use pullwright_github::outbound;
use pullwright_protocol::{Solution, Step};

use super::{Attempt, Bench};
use crate::{
    git::Diff,
    run::Destination,
    store::Proposal,
    workspace::{Checkpoint, Snapshot},
};

pub(super) enum Finding {
    /// No file changed.
    Answer(String),
    Solution(Box<Solution>),
    /// A revision that got words and no change. Those approve nothing.
    Unchanged(Box<Solution>),
    Paused,
}

impl Attempt<'_> {
    pub(super) async fn prove(&self, bench: &Bench, outcome: Outcome) -> Result<Finding> {
        let earlier = self.runner.store.proposal(&self.run.id).await?;
        let (before, earlier) = earlier.map_or((None, None), |it| (Some(it.solution), it.submission));
        let is_reply = matches!(outcome, Outcome::Replied(_));
        let same_as = |snapshot: &Snapshot| before.as_ref().filter(|before| before.tree == snapshot.tree);
        let (submission, reply, unfinished) = match outcome {
            Outcome::Submitted(submission) => (Some(submission.clone()), submission.summary, None),
            Outcome::Replied(reply) => (earlier, reply, None),
            Outcome::Stopped(cause) => {
                (earlier, "The work stopped before the model described it.".into(), Some(cause))
            }
            Outcome::Paused => return Ok(Finding::Paused),
        };
        let (snapshot, diff) = match (self.change(bench, unfinished.is_some()).await?, &unfinished) {
            (None, Some(cause)) => bail!(cause.clone()),
            // A revision that did nothing leaves the solution before it as it was.
            (Some((snapshot, _)), Some(cause)) if same_as(&snapshot).is_some() => {
                bail!(cause.clone())
            }
            (Some(change), _) => change,
            (None, None) => {
                if let Some(latest) = bench.snapshots.last().filter(|latest| !latest.left_out.is_empty()) {
                    self.note(format!("No change, but for these leftovers: {}", latest.left_out.join(", ")))
                        .await?;
                }
                return Ok(Finding::Answer(reply));
            }
        };
        self.status(Step::Proposing, "Reading the change").await?;

        let unchanged = same_as(&snapshot).filter(|_| is_reply);
        let title = self.runner.store.run(&self.run.id).await?.title;
        let words =
            submission.clone().unwrap_or(Submission { title, summary: reply, ..Submission::default() });
        let title = Vec::from_iter(words.title.split_whitespace()).join(" ");
        let given = |text: &String| !text.trim().is_empty();
        // Made harmless here, so that the person approves the words that are published.
        let harmless = |text: &str| match bench.basis.destination {
            Destination::LocalBranch => text.replace('\0', ""),
            _ => outbound::plain(text, self.run.request.issue.as_ref()),
        };
        let solution = Solution {
            commit_message: harmless(
                Some(&words.commit_message).filter(|text| given(text)).unwrap_or(&title),
            ),
            title: harmless(&title),
            summary: words.summary,
            base: bench.basis.commit.clone(),
            tree: snapshot.tree,
            changes: diff.changes,
            left_out: snapshot.left_out,
            diff: diff.shown,
            test_command: words.test_command.filter(given),
            unfinished: unfinished.or(unchanged.and_then(|before| before.unfinished.clone())),
        };
        let proposal = Proposal { solution, submission, patch: diff.patch };
        self.lease.propose(&proposal).await?;
        let solution = Box::new(proposal.solution);
        Ok(if unchanged.is_some() { Finding::Unchanged(solution) } else { Finding::Solution(solution) })
    }

    /// A stop can fall just after `git stash`, so then the last state that differed from the base is kept.
    async fn change(&self, bench: &Bench, was_stopped: bool) -> Result<Option<(Snapshot, Diff)>> {
        let candidates = bench.snapshots.iter().rev().take(if was_stopped { usize::MAX } else { 1 });
        for (age, snapshot) in candidates.cloned().enumerate() {
            let diff = bench.custody.diff(&bench.basis.commit, &snapshot.tree).await?;
            if diff.changes.is_empty() {
                continue;
            }
            if age > 0 {
                self.lease
                    .save(&[], Some(&Checkpoint { snapshot: snapshot.clone(), pack: Vec::new() }), 0)
                    .await?;
            }
            return Ok(Some((snapshot, diff)));
        }
        Ok(None)
    }
}
