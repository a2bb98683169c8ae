//! Prove: the change comes back as a tree, and the tests run without and with it.

use anyhow::{Result, bail};
use pullwright_agent::{Instruction, Outcome, Submission, ThreadReply};
use pullwright_github::outbound;
use pullwright_protocol::{Event, Proof, Review, Solution, Step};

use super::{Attempt, Bench};
use crate::{
    git::Diff,
    prompt,
    proof::{Lab, Measured},
    run::Destination,
    store::Proposal,
    workspace::{Checkpoint, Snapshot},
};

pub(super) enum Finding {
    /// No file changed.
    Answer(String, Vec<ThreadReply>),
    Solution(Box<Solution>),
    /// A revision that got words and no change. Those approve nothing.
    Unchanged(Box<Solution>),
    Repair(Instruction),
    Paused,
}

impl Attempt<'_> {
    /// `sent_back` holds what this attempt last returned to the engine.
    pub(super) async fn prove(
        &self,
        bench: &Bench,
        outcome: Outcome,
        may_repair: bool,
        sent_back: &mut Option<Proposal>,
    ) -> Result<Finding> {
        let stored = self.runner.store.proposal(&self.run.id).await?;
        let earlier = sent_back.as_ref().or(stored.as_ref());
        let (is_reply, kept) = (
            matches!(outcome, Outcome::Replied(_)),
            earlier.and_then(|it| it.submission.clone()),
        );
        let (submission, reply, stopped) = match outcome {
            Outcome::Submitted(mut submission) => {
                // A repair or a revision need not repeat its answers. The later one counts.
                submission
                    .replies
                    .splice(..0, kept.into_iter().flat_map(|kept| kept.replies));
                (Some(submission.clone()), submission.summary, None)
            }
            Outcome::Replied(reply) | Outcome::Reviewed(Review { summary: reply, .. }) => {
                (kept, reply, None)
            }
            Outcome::Stopped(cause) => (
                kept,
                "The work stopped before the model described it.".into(),
                Some(cause),
            ),
            Outcome::Paused => return Ok(Finding::Paused),
        };
        let Some((snapshot, diff)) = self.change(bench, stopped.is_some()).await? else {
            if let Some(latest) = bench
                .snapshots
                .last()
                .filter(|latest| !latest.left_out.is_empty())
            {
                self.note(format!(
                    "No change, but for these leftovers: {}",
                    latest.left_out.join(", ")
                ))
                .await?;
            }
            let replies = submission
                .filter(|_| !is_reply)
                .map(|it| it.replies)
                .unwrap_or_default();
            return stopped.map_or(Ok(Finding::Answer(reply, replies)), |cause| bail!(cause));
        };
        // A revision that did nothing leaves the solution before it as it was.
        let unchanged = stored
            .as_ref()
            .filter(|stored| stored.solution.tree == snapshot.tree && sent_back.is_none());
        if let (Some(cause), Some(_)) = (&stopped, unchanged) {
            bail!(cause.clone());
        }
        let unchanged = unchanged.filter(|_| is_reply);
        self.status(Step::Proposing, "Testing the change").await?;

        let title = self.runner.store.run(&self.run.id).await?.title;
        let words = submission.clone().unwrap_or(Submission {
            title,
            summary: reply,
            ..Submission::default()
        });
        let unfinished =
            stopped.or(unchanged.and_then(|stored| stored.solution.unfinished.clone()));
        let mut proposal = self.proposal(bench, snapshot, diff, &words);
        (proposal.submission, proposal.solution.unfinished) = (submission, unfinished);

        let Measured {
            proof,
            needs_repair,
        } = match earlier.filter(|earlier| is_same_test(earlier, &proposal)) {
            Some(same) => Measured {
                proof: same.solution.proof.clone(),
                needs_repair: false,
            },
            // The tests may be what killed the worker.
            None if self.is_giving_up() => Measured {
                proof: Proof::default(),
                needs_repair: false,
            },
            None => {
                let lab = Lab {
                    runner: self.runner,
                    custody: &bench.custody,
                    basis: &bench.basis,
                    label: self.run.label(),
                };
                lab.prove(&proposal.solution, &words).await
            }
        };
        self.lease
            .emit(Event::Proof(Box::new(proof.clone())))
            .await?;
        proposal.solution.proof = proof;
        if needs_repair && may_repair && proposal.solution.unfinished.is_none() {
            let instruction = prompt::repair(&proposal.solution.proof)?;
            *sent_back = Some(proposal);
            return Ok(Finding::Repair(instruction));
        }
        self.lease.propose(&proposal).await?;
        let solution = Box::new(proposal.solution);
        Ok(if unchanged.is_some() {
            Finding::Unchanged(solution)
        } else {
            Finding::Solution(solution)
        })
    }

    /// A stop can fall just after `git stash`, so then the last state that differed from the base is kept.
    async fn change(&self, bench: &Bench, was_stopped: bool) -> Result<Option<(Snapshot, Diff)>> {
        let candidates =
            bench
                .snapshots
                .iter()
                .rev()
                .take(if was_stopped { usize::MAX } else { 1 });
        for (age, snapshot) in candidates.cloned().enumerate() {
            let diff = bench
                .custody
                .diff(&bench.basis.commit, &snapshot.tree)
                .await?;
            if diff.changes.is_empty() {
                continue;
            }
            if age > 0 {
                self.lease
                    .save(
                        &[],
                        Some(&Checkpoint {
                            snapshot: snapshot.clone(),
                            pack: Vec::new(),
                        }),
                        0,
                    )
                    .await?;
            }
            return Ok(Some((snapshot, diff)));
        }
        Ok(None)
    }

    fn proposal(
        &self,
        bench: &Bench,
        snapshot: Snapshot,
        diff: Diff,
        words: &Submission,
    ) -> Proposal {
        let title = Vec::from_iter(words.title.split_whitespace()).join(" ");
        let given = |text: &&String| !text.trim().is_empty();
        // Made harmless here, so that the person approves the words that are published.
        let harmless = |text: &str| match bench.basis.destination {
            Destination::LocalBranch => text.replace('\0', ""),
            _ => outbound::plain(text, self.run.request.issue.as_ref()),
        };
        let solution = Solution {
            commit_message: harmless(Some(&words.commit_message).filter(given).unwrap_or(&title)),
            title: harmless(&title),
            summary: words.summary.clone(),
            base: bench.basis.commit.clone(),
            tree: snapshot.tree,
            changes: diff.changes,
            left_out: snapshot.left_out,
            diff: diff.shown,
            test_command: words.test_command.as_ref().filter(given).cloned(),
            unfinished: None,
            proof: Proof::default(),
        };
        Proposal {
            solution,
            submission: None,
            patch: diff.patch,
        }
    }
}

/// Whether proving it again would run the same commands on the same trees.
fn is_same_test(one: &Proposal, other: &Proposal) -> bool {
    let inputs = |it: &Proposal| {
        let tests = it
            .submission
            .as_ref()
            .map(|words| (words.test_files.clone(), words.test_patch.clone()));
        (
            it.solution.base.clone(),
            it.solution.tree.clone(),
            it.solution.test_command.clone(),
            tests,
        )
    };
    // One that could not be run deserves another try.
    inputs(one) == inputs(other) && one.solution.proof.after.is_some()
}
