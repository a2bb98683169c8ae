//! The life of a run: prepare, work, prove, approve, publish.

mod allowance;
mod approve;
mod furnish;
mod locate;
mod prepare;
mod prove;
mod publish;
mod recover;
mod reopen;
mod work;

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use pullwright_github::GitHub;
use pullwright_protocol::{Event, Repository, Step};
use pullwright_sandbox::Sandbox;
use tokio::sync::Mutex;

use self::prove::Finding;
use crate::{
    Misuse, Order, Run, Runner, State, explain,
    git::{Custody, Mirror, Remote},
    run::Basis,
    store::{Lease, Lost, is_outage},
    workspace::Snapshot,
};

const MAX_REPAIRS: usize = 2;

/// How an attempt left its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Done,
    Waiting,
    /// Queued again, since this process is stopping or a person has more to say.
    HandedBack,
    /// It failed, but has a solution, which waits for a person again.
    Setback,
    Failed,
    /// It failed for a fault in the settings.
    Misconfigured,
    Cancelled,
}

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

enum Ending {
    Answered(String),
    Waiting { reason: String, is_finished: bool },
    HandedBack,
    Published { branch: String, pr_url: Option<String> },
}

impl Attempt<'_> {
    async fn steps(&self) -> Result<Ending> {
        if let Some(ending) = self.give_up_after_crashes().await? {
            return Ok(ending);
        }
        let saved = self.runner.store.conversation_length(&self.run.id).await?;
        let (mut bench, mut instruction) = match &self.run.order {
            Order::Start { .. } if saved == 0 => self.prepare().await?,
            Order::Revise { text, after, .. } if saved == *after => self.prepare_revision(text).await?,
            Order::Start { .. } | Order::Revise { .. } => self.prepare_resumption().await?,
            Order::Publish(approval) => return self.publish(None, approval).await,
        };
        let (mut meter, mut repairs) = self.allowance(&bench).await?;
        let mut sent_back = None;
        let solution = loop {
            let outcome = self.work(&mut bench, instruction, &mut meter).await?;
            let may_repair = repairs < MAX_REPAIRS && meter.exhausted().is_none();
            match self.prove(&bench, outcome, may_repair, &mut sent_back).await? {
                Finding::Repair(failure) => (instruction, repairs) = (failure, repairs + 1),
                Finding::Answer(answer) => return Ok(Ending::Answered(answer)),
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

    /// Records how the attempt ended, and gives the run up.
    async fn conclude(&self, ending: Result<Ending>) -> Result<Rest> {
        let done = |message, event| vec![Event::status(Step::Done, message), event];
        let can_go_on = matches!(ending, Ok(Ending::Answered(_) | Ending::Waiting { is_finished: true, .. }));
        let (rest, state, events) = match ending {
            Ok(Ending::Answered(answer)) => {
                let event = Event::Done { branch: None, pr_url: None, answer: Some(answer) };
                (Rest::Done, State::Done, done("Answered, with no change", event))
            }
            Ok(Ending::Published { branch, pr_url }) => (
                Rest::Done,
                State::Done,
                done("Published", Event::Done { branch: Some(branch), pr_url, answer: None }),
            ),
            Ok(Ending::Waiting { reason, .. }) => {
                (Rest::Waiting, State::Waiting, vec![Event::status(Step::WaitingConfirm, reason)])
            }
            Ok(Ending::HandedBack) => (Rest::HandedBack, State::Queued, vec![Event::Queued]),
            Err(error) if is_outage(&error) => return Err(error),
            Err(error) if self.runner.store.proposal(&self.run.id).await?.is_some() => {
                let reason = explain(&error) + "\nThe solution is kept, and waits for approval again.";
                (Rest::Setback, State::Waiting, vec![Event::status(Step::WaitingConfirm, reason)])
            }
            Err(error) => {
                let rest = if error.is::<Misuse>() { Rest::Misconfigured } else { Rest::Failed };
                (rest, State::Failed, vec![Event::Error { message: explain(&error) }])
            }
        };
        match self.lease.release(state, events, can_go_on).await {
            Ok(State::Queued) => Ok(Rest::HandedBack),
            Err(error) if error.is::<Lost>() => Ok(Rest::Cancelled),
            released => released.map(|_| rest),
        }
    }

    /// It checks, before each write, that the run is still ours.
    async fn github(&self) -> Result<GitHub> {
        Ok(self.runner.accounts.github(&self.run.actor).await?.fenced(Arc::new(self.lease.clone())))
    }

    async fn custody(&self) -> Result<Custody> {
        let custody = self.runner.custody(&self.run.request.repository, &self.run.actor).await?;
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

impl Runner {
    /// Carries out a run's latest order, until the run ends or waits for a person.
    pub async fn drive(&self, lease: Lease) -> Result<Rest> {
        let mut may_mend = true;
        loop {
            let (run, (sandbox, mirror)) = (self.store.run(lease.id()).await?, Default::default());
            let attempt = Attempt { runner: self, lease: &lease, run, sandbox, mirror };
            let steps = async {
                let ending = attempt.steps().await;
                // Still under the heartbeat, since both can take a while.
                attempt.close_sandbox().await;
                match ending {
                    Err(error) if std::mem::take(&mut may_mend) && attempt.mend_cache(&error).await? => {
                        Ok(None)
                    }
                    ending => ending.map(Some),
                }
            };
            let ending = tokio::select! {
                ending = steps => ending,
                () = lease.lost() => Err(Lost.into()),
            };
            if let Some(ending) = ending.transpose() {
                attempt.close_sandbox().await;
                return attempt.conclude(ending).await;
            }
        }
    }
}
