//! The life of a run: prepare, work, prove, approve, publish.

mod approve;
mod furnish;
mod locate;
mod prepare;
mod prove;
mod publish;
mod reopen;
mod work;

use std::sync::Arc;

use anyhow::Result;
use pullwright_github::GitHub;
use pullwright_protocol::{Event, Repository, Step};
use pullwright_sandbox::Sandbox;
use tokio::sync::Mutex;

use self::prove::Finding;
use crate::{
    Misuse, Order, Run, Runner, State,
    git::{Custody, Remote},
    run::Basis,
    store::{Lease, Lost},
    workspace::Snapshot,
};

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
        let saved = self.runner.store.conversation_length(&self.run.id).await?;
        let (mut bench, mut instruction) = match &self.run.order {
            Order::Start { .. } if saved == 0 => self.prepare().await?,
            Order::Revise { text, after, .. } if saved == *after => self.prepare_revision(text).await?,
            Order::Start { .. } | Order::Revise { .. } => self.prepare_resumption().await?,
            Order::Publish(approval) => return self.publish(None, approval).await,
        };
        let (meter, sent_back) = (&mut self.meter(&bench), &mut Vec::new());
        let solution = loop {
            let outcome = self.work(&mut bench, instruction, meter).await?;
            match self.prove(&bench, outcome, meter, sent_back).await? {
                Finding::Repair(failure) => instruction = failure,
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
            Err(error) if self.runner.store.proposal(&self.run.id).await?.is_some() => {
                let reason = format!("{error:#}\nThe solution is kept, and waits for approval again.");
                (Rest::Setback, State::Waiting, vec![Event::status(Step::WaitingConfirm, reason)])
            }
            Err(error) => {
                let rest = if error.is::<Misuse>() { Rest::Misconfigured } else { Rest::Failed };
                (rest, State::Failed, vec![Event::Error { message: format!("{error:#}") }])
            }
        };
        match self.lease.release(state, events, can_go_on).await {
            Ok(State::Queued) => Ok(Rest::HandedBack),
            Err(error) if error.is::<Lost>() => Ok(Rest::Cancelled),
            released => released.map(|_| rest),
        }
    }

    async fn github(&self) -> Result<GitHub> {
        self.runner.accounts.github(&self.run.actor).await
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
        let run = self.store.run(lease.id()).await?;
        let attempt = Attempt { runner: self, lease: &lease, run, sandbox: Mutex::default() };
        let ending = tokio::select! {
            ending = attempt.steps() => ending,
            () = lease.lost() => Err(Lost.into()),
        };
        attempt.close_sandbox().await;
        attempt.conclude(ending).await
    }
}
