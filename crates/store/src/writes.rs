//! What is stored together with a transition, so that a crash leaves both or neither.

use std::time::Duration;

use pullwright_protocol::{
    Base, Checkpoint, Event, Excerpt, IssueRef, Oid, Published, Review, RunId,
};
use serde_json::Value;

use crate::{
    Asker, CandidateId, Proposal, Result, Transaction,
    candidates::add_checkpoint,
    encoding::{now, thread_key, to_json},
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
    Rebased(CandidateId, Checkpoint),
    /// What a candidate's engine is to be told next.
    Instruction(CandidateId, Value),
    /// How a candidate's engine stopped, and how long it has worked since the order.
    Outcome(CandidateId, Value, Duration),
    /// A proposal for a person to approve.
    Offer(CandidateId, Box<Proposal>),
    /// The exact patch of the proposal that was just offered.
    Patch(Vec<u8>),
    /// A proposal that goes back to the model, which counts as a repair.
    SentBack(CandidateId, Box<Proposal>),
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
    /// Writes this for the run `id`, and returns the events that tell of it.
    pub(crate) async fn execute(
        &self,
        transaction: &mut Transaction,
        id: &RunId,
    ) -> Result<Vec<Event>> {
        let query = |sql: &'static str| sqlx::query(sql).bind(id.as_str());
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
                remove.bind(candidate.0).execute(&mut **transaction).await?;
                add_checkpoint(transaction, id, *candidate, checkpoint).await?;
                return Ok(Vec::new());
            }
            Self::Instruction(candidate, instruction) => {
                query("UPDATE candidates SET instruction = $3 WHERE run_id = $1 AND number = $2")
                    .bind(candidate.0)
                    .bind(to_json(instruction)?)
            }
            Self::Outcome(candidate, outcome, worked) => {
                query("UPDATE candidates SET outcome = $3, worked_millis = $4 WHERE run_id = $1 AND number = $2")
                    .bind(candidate.0)
                    .bind(to_json(outcome)?)
                    .bind(worked.as_millis() as i64)
            }
            Self::Offer(candidate, proposal) => {
                solutions::insert(transaction, id, *candidate, proposal, true).await?;
                query("UPDATE runs SET verdict = $2 WHERE id = $1").bind(proposal.solution.proof.verdict.to_string())
            }
            Self::Patch(patch) => {
                solutions::insert_patch(transaction, id, patch).await?;
                return Ok(Vec::new());
            }
            Self::SentBack(candidate, proposal) => {
                solutions::insert(transaction, id, *candidate, proposal, false).await?;
                query("UPDATE candidates SET repairs = repairs + 1 WHERE run_id = $1 AND number = $2")
                    .bind(candidate.0)
            }
            Self::Review(_, review, _) => query("UPDATE runs SET review = $2 WHERE id = $1").bind(to_json(review)?),
            Self::Published(published) => {
                query("UPDATE runs SET published = $2 WHERE id = $1").bind(to_json(published)?)
            }
            Self::Note(message) => return Ok(vec![Event::note(message)]),
            Self::Pull(pull, commit) => query("UPDATE runs SET pull = $2, pushed = $3, is_indexed = 0 WHERE id = $1")
                .bind(thread_key(pull))
                .bind(commit.as_str()),
            Self::WorkTime(time) => {
                WORK_TIME.observe(transaction, id, *time).await?;
                return Ok(Vec::new());
            }
            Self::Takeover => {
                TAKEOVERS.add(transaction, id, "", 1.0).await?;
                return Ok(Vec::new());
            }
        };
        statement.execute(&mut **transaction).await?;
        Ok(self.events())
    }

    fn events(&self) -> Vec<Event> {
        let proof_of = |proposal: &Proposal| Event::Proof(proposal.solution.proof.clone().into());
        match self {
            Self::Offer(_, proposal) => {
                let data = proposal.solution.clone().into();
                vec![proof_of(proposal), Event::Solution { data }]
            }
            Self::SentBack(_, proposal) => vec![proof_of(proposal)],
            Self::Review(commit, review, excerpts) => vec![Event::Review {
                commit: commit.clone(),
                data: review.clone(),
                excerpts: excerpts.clone(),
            }],
            _ => Vec::new(),
        }
    }
}
