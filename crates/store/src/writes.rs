//! What is stored together with a transition, so that a crash leaves both or neither.

use std::time::Duration;

use pullwright_protocol::{
    AttemptCount, AttemptId, Base, Checkpoint, Event, Excerpt, IssueRef, Oid, Origin, Plan,
    Published, Question, Review, RunId, Solution, Verdict,
};
use serde_json::Value;

use crate::{
    Asker, Proposal, Result, Standing, Transaction, Uncommitted, attempts,
    candidates::{add_checkpoint, number},
    encoding::{now, thread_key, to_json},
    inheritance::inherit,
    journal::last_seq,
    metrics::{TAKEOVERS, WORK_TIME},
    solutions,
};

/// One thing to store with a transition. Those that a person is to see add their event to the journal.
pub enum Write {
    /// Who gave the order.
    Asker(Asker),
    /// The order's idempotency key. One that is stored already fails the whole transition.
    Key(String),
    /// One more start or revision for the repository's hourly cap.
    Admission,
    /// A person's words for the next turn.
    Guidance(String),
    /// Every candidate starts again from nothing used.
    FreshAllowance,
    Base(Box<Base>),
    /// All of a candidate's work, in place of its checkpoints on an earlier base.
    Rebased(AttemptId, Checkpoint),
    /// A person's files, after the candidate's own.
    Checkpoint(AttemptId, Checkpoint),
    /// The working tree that a new run starts from.
    Uncommitted(Uncommitted),
    /// What a new run takes over from an ended one, whose chosen candidate this is.
    Inherit(Origin, AttemptId),
    /// The first candidate is copied until there are this many.
    Fork(AttemptCount),
    Standing(AttemptId, Standing),
    /// The candidate that orders are for from now on.
    Choose(AttemptId),
    /// A solution that was offered before, and is the run's again.
    OfferAgain(AttemptId, Box<Solution>),
    /// A proposal that waits for those of the other attempts.
    Held(AttemptId, Box<Proposal>),
    Question(AttemptId, Question),
    /// A plan for a person to approve.
    Plan(Plan),
    /// What was done to the files while planning is thrown away.
    PlanApproved,
    /// The verdict of a run that only proves.
    Verdict(Verdict),
    /// What a candidate's engine is to be told next.
    Instruction(AttemptId, Value),
    /// How a candidate's engine stopped, and how long it has worked since the order.
    Outcome(AttemptId, Value, Duration),
    /// A proposal for a person to approve.
    Offer(AttemptId, Box<Proposal>),
    /// The exact patch of the proposal that was just offered.
    Patch(Vec<u8>),
    /// A proposal that goes back to the model, which counts as a repair.
    SentBack(AttemptId, Box<Proposal>),
    /// A review of this commit, with the code of each finding.
    Review(Oid, Review, Vec<Option<Excerpt>>),
    /// All that has gone out by now.
    Published(Box<Published>),
    /// Something that the person should know.
    Note(String),
    /// The pull request that now has this commit.
    Pull(IssueRef, Oid),
    /// How long the owner held the run.
    WorkTime(Duration),
    /// The owner has died.
    Takeover,
}

impl Write {
    /// Writes this for the run `id`.
    pub(crate) async fn execute(&self, transaction: &mut Transaction, id: &RunId) -> Result<()> {
        let query = |sql: &'static str| sqlx::query(sql).bind(id.as_str());
        let set_verdict = |verdict: Verdict| {
            query("UPDATE runs SET verdict = $2 WHERE id = $1").bind(verdict.to_string())
        };
        let statement = match self {
            Self::Asker(asker) => query("UPDATE runs SET actor = $2, cause = COALESCE($3, cause) WHERE id = $1")
                .bind(to_json(&asker.actor)?)
                .bind(&asker.cause),
            Self::Key(key) => query("INSERT INTO order_keys (run_id, name, used_at) VALUES ($1, $2, $3)")
                .bind(key)
                .bind(now()),
            Self::Admission => {
                query("INSERT INTO admissions SELECT repository, $2 FROM runs WHERE id = $1").bind(now())
            }
            // It is numbered like its event, which is the next, so no number is ever used twice.
            Self::Guidance(text) => query("INSERT INTO guidance (run_id, seq, content) VALUES ($1, $2, $3)")
                .bind(last_seq(transaction, id).await? + 1)
                .bind(to_json(text)?),
            Self::FreshAllowance => query(
                "UPDATE candidates SET turns = 0, repairs = 0, worked_millis = 0,
                                       usage_before = (SELECT usage FROM runs WHERE id = $1)
                 WHERE run_id = $1",
            ),
            Self::Base(base) => query("UPDATE runs SET base = $2 WHERE id = $1").bind(to_json(base)?),
            Self::Rebased(candidate, checkpoint) => {
                let remove = query("DELETE FROM checkpoints WHERE run_id = $1 AND candidate = $2");
                remove.bind(number(candidate)).execute(&mut **transaction).await?;
                add_checkpoint(transaction, id, *candidate, checkpoint).await?;
                return Ok(());
            }
            Self::Checkpoint(candidate, checkpoint) => return add_checkpoint(transaction, id, *candidate, checkpoint).await,
            Self::Uncommitted(work) => query("INSERT INTO uncommitted (run_id, parent, pack) VALUES ($1, $2, $3)")
                .bind(work.parent.as_str())
                .bind(&work.pack),
            Self::Inherit(origin, candidate) => return inherit(transaction, id, origin, *candidate).await,
            Self::Fork(count) => return attempts::fork(transaction, id, *count).await,
            Self::Standing(candidate, standing) => query("UPDATE candidates SET standing = $3 WHERE run_id = $1 AND number = $2")
                .bind(number(candidate))
                .bind(to_json(standing)?),
            Self::Choose(candidate) => return attempts::choose(transaction, id, *candidate).await,
            Self::OfferAgain(_, solution) => set_verdict(solution.proof.verdict),
            Self::Held(candidate, proposal) => return solutions::insert(transaction, id, *candidate, proposal, false).await,
            Self::Plan(plan) => query("UPDATE runs SET plan = $2 WHERE id = $1").bind(to_json(plan)?),
            Self::PlanApproved => {
                let remove = query("DELETE FROM checkpoints WHERE run_id = $1");
                remove.execute(&mut **transaction).await?;
                query("UPDATE runs SET is_plan_approved = 1 WHERE id = $1")
            }
            Self::Verdict(verdict) => set_verdict(*verdict),
            Self::Instruction(candidate, instruction) => {
                query("UPDATE candidates SET instruction = $3 WHERE run_id = $1 AND number = $2")
                    .bind(number(candidate))
                    .bind(to_json(instruction)?)
            }
            Self::Outcome(candidate, outcome, worked) => {
                query("UPDATE candidates SET outcome = $3, worked_millis = $4 WHERE run_id = $1 AND number = $2")
                    .bind(number(candidate))
                    .bind(to_json(outcome)?)
                    .bind(worked.as_millis() as i64)
            }
            Self::Offer(candidate, proposal) => {
                solutions::insert(transaction, id, *candidate, proposal, true).await?;
                set_verdict(proposal.solution.proof.verdict)
            }
            Self::Patch(patch) => {
                solutions::insert_patch(transaction, id, patch).await?;
                return Ok(());
            }
            Self::SentBack(candidate, proposal) => {
                solutions::insert(transaction, id, *candidate, proposal, false).await?;
                query("UPDATE candidates SET repairs = repairs + 1 WHERE run_id = $1 AND number = $2")
                    .bind(number(candidate))
            }
            Self::Review(_, review, _) => query("UPDATE runs SET review = $2 WHERE id = $1").bind(to_json(review)?),
            Self::Published(published) => {
                query("UPDATE runs SET published = $2 WHERE id = $1").bind(to_json(published)?)
            }
            Self::Note(_) | Self::Question(..) => return Ok(()),
            Self::Pull(pull, commit) => query("UPDATE runs SET pull = $2, pushed = $3, is_indexed = 0 WHERE id = $1")
                .bind(thread_key(pull))
                .bind(commit.as_str()),
            Self::WorkTime(time) => {
                WORK_TIME.observe(transaction, id, *time).await?;
                return Ok(());
            }
            Self::Takeover => {
                TAKEOVERS.add(transaction, id, "", 1.0).await?;
                return Ok(());
            }
        };
        statement.execute(&mut **transaction).await?;
        Ok(())
    }

    /// The candidate that it makes the chosen one, if it does.
    pub fn chosen(&self) -> Option<AttemptId> {
        match self {
            Self::Choose(candidate) => Some(*candidate),
            _ => None,
        }
    }

    /// The candidate that its events are about.
    pub(crate) fn attempt(&self) -> Option<AttemptId> {
        match self {
            Self::Offer(candidate, _)
            | Self::OfferAgain(candidate, _)
            | Self::SentBack(candidate, _)
            | Self::Held(candidate, _)
            | Self::Question(candidate, _) => Some(*candidate),
            _ => None,
        }
    }

    /// The attempt that it sends back to work.
    pub(crate) fn sent_to_work(&self) -> Option<AttemptId> {
        match self {
            Self::Standing(attempt, Standing::Working) => Some(*attempt),
            _ => None,
        }
    }

    /// The events that tell of it.
    pub(crate) fn events(&self) -> Vec<Event> {
        let proof_of = |solution: &Solution| Event::Proof(solution.proof.clone().into());
        let offer = |solution: &Solution| {
            let data = solution.clone().into();
            vec![proof_of(solution), Event::Solution { data }]
        };
        match self {
            Self::Offer(_, proposal) => offer(&proposal.solution),
            Self::OfferAgain(_, solution) => offer(solution),
            Self::SentBack(_, proposal) | Self::Held(_, proposal) => {
                vec![proof_of(&proposal.solution)]
            }
            Self::Question(_, question) => vec![question.clone().into()],
            Self::Plan(plan) => vec![plan.clone().into()],
            Self::Note(message) => vec![Event::note(message)],
            Self::Review(commit, review, excerpts) => vec![Event::Review {
                commit: commit.clone(),
                data: review.clone(),
                excerpts: excerpts.clone(),
            }],
            _ => Vec::new(),
        }
    }
}
