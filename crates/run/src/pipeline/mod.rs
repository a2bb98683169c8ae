//! The life of a run: prepare, work, prove, approve, publish.

mod allowance;
mod approve;
mod brief;
mod drive;
mod fork;
mod furnish;
mod locate;
mod prepare;
mod prove;
mod publish;
mod push;
mod recover;
mod reopen;
mod review;
mod threads;
mod work;

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use pullwright_agent::Instruction;
use pullwright_github::GitHub;
use pullwright_protocol::{Event, Purpose, Repository, Step};
use pullwright_sandbox::Sandbox;
use tokio::sync::Mutex;

pub use self::drive::Rest;
use self::prove::Finding;
use crate::{
    Order, Run, Runner,
    git::{Custody, Mirror, Remote},
    run::Basis,
    store::Lease,
    workspace::Snapshot,
};

const MAX_REPAIRS: usize = 2;

/// One process's turn at a run.
struct Attempt<'a> {
    runner: &'a Runner,
    lease: &'a Lease,
    run: Run,
    sandbox: Mutex<Option<Arc<dyn Sandbox>>>,
    mirror: OnceLock<Mirror>,
}

/// The repository on the host, with the run's work so far.
struct Bench {
    basis: Basis,
    custody: Custody,
    /// Of each checkpoint, the oldest first.
    snapshots: Vec<Snapshot>,
}

enum Prepared {
    Ready(Box<Bench>, Instruction),
    /// With the reason.
    Needless(String),
}

enum Ending {
    Answered(String),
    Waiting {
        reason: String,
        is_finished: bool,
    },
    HandedBack,
    Published {
        branch: String,
        pr_url: Option<String>,
    },
    Reviewed {
        pr_url: String,
        review_url: String,
    },
}

impl Attempt<'_> {
    async fn steps(&self) -> Result<Ending> {
        if let Some(ending) = self.give_up_after_crashes().await? {
            return Ok(ending);
        }
        let saved = self.runner.store.conversation_length(&self.run.id).await?;
        let prepared = match &self.run.order {
            Order::Start { .. } if saved == 0 => self.prepare().await?,
            Order::Revise { text, after, .. } if saved == *after => {
                self.prepare_revision(text).await?
            }
            Order::Start { .. } | Order::Revise { .. } => self.prepare_resumption().await?,
            Order::Publish(_) if self.is_review() => return self.post_review(None).await,
            Order::Publish(approval) => return self.publish(None, approval).await,
        };
        let (mut bench, mut instruction) = match prepared {
            Prepared::Ready(bench, instruction) => (*bench, instruction),
            Prepared::Needless(reason) => return Ok(Ending::Answered(reason)),
        };
        let (mut meter, mut repairs) = self.allowance(&bench).await?;
        let mut sent_back = None;
        let solution = loop {
            let outcome = self.work(&mut bench, instruction, &mut meter).await?;
            if self.is_review() {
                return self.offer_review(bench, outcome).await;
            }
            let may_repair = repairs < MAX_REPAIRS && meter.exhausted().is_none();
            match self
                .prove(&bench, outcome, may_repair, &mut sent_back)
                .await?
            {
                Finding::Repair(failure) => (instruction, repairs) = (failure, repairs + 1),
                Finding::Answer(answer, replies) => {
                    self.answer_threads(&bench.basis, &replies, None).await?;
                    return Ok(Ending::Answered(answer));
                }
                Finding::Paused => return Ok(Ending::HandedBack),
                Finding::Unchanged(solution) => return approve::wait(&bench.basis, &solution),
                Finding::Solution(solution) => break solution,
            }
        };
        match self.approve(&bench, &solution).await? {
            Some(approval) => self.publish(Some(bench), &approval).await,
            None => approve::wait(&bench.basis, &solution),
        }
    }

    fn is_review(&self) -> bool {
        self.run.request.purpose == Purpose::Review
    }

    /// It checks, before each write, that the run is still ours.
    async fn github(&self) -> Result<GitHub> {
        Ok(self
            .runner
            .accounts
            .github(&self.run.actor)
            .await?
            .fenced(Arc::new(self.lease.clone())))
    }

    async fn custody(&self) -> Result<Custody> {
        let custody = self
            .runner
            .custody(&self.run.request.repository, &self.run.actor)
            .await?;
        self.mirror.get_or_init(|| custody.mirror.clone());
        Ok(custody)
    }

    async fn remote(&self, repository: &Repository) -> Result<Remote> {
        self.runner.remote(repository, &self.run.actor).await
    }

    async fn status(&self, step: Step, message: impl Into<String>) -> Result<()> {
        self.lease.emit(Event::status(step, message)).await
    }

    async fn note(&self, message: impl Into<String>) -> Result<()> {
        self.lease.emit(Event::note(message)).await
    }
}
