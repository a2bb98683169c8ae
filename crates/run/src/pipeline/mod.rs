//! The life of a run: prepare, work, prove, approve, publish.

mod approve;
mod prepare;
mod prove;
mod publish;
mod work;

use std::sync::OnceLock;

use anyhow::Result;
use pullwright_protocol::{Event, Step};
use pullwright_sandbox::Sandbox;

use self::{approve::Decision, prove::Finding};
use crate::{
    Misuse, Order, Run, Runner, State,
    git::Custody,
    run::Basis,
    store::{Lease, Lost},
    workspace::Snapshot,
};

/// How an attempt left its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Done,
    Waiting,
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
    sandbox: OnceLock<Box<dyn Sandbox>>,
}

/// The repository on the host, with the run's work so far.
struct Bench {
    basis: Basis,
    custody: Custody,
    latest: Option<Snapshot>,
}

enum Ending {
    Answered(String),
    Waiting(String),
    Published { branch: String, pr_url: Option<String> },
}

impl Attempt<'_> {
    async fn steps(&self) -> Result<Ending> {
        let (bench, instruction) = match &self.run.order {
            Order::Start { .. } => self.prepare().await?,
            Order::Revise { text, .. } => self.prepare_revision(text).await?,
            Order::Publish(approval) => return self.publish(&self.reopen().await?, approval).await,
        };
        let (bench, outcome) = self.work(bench, instruction).await?;
        let solution = match self.prove(&bench, outcome).await? {
            Finding::Answer(answer) => return Ok(Ending::Answered(answer)),
            Finding::Solution(solution) => solution,
        };
        match self.approve(&bench, &solution).await? {
            Decision::Wait(reason) => Ok(Ending::Waiting(reason)),
            Decision::Publish(approval) => self.publish(&bench, &approval).await,
        }
    }

    /// Records how the attempt ended, and gives the run up.
    async fn conclude(&self, ending: Result<Ending>) -> Result<Rest> {
        let done = |message, event| vec![Event::status(Step::Done, message), event];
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
            Ok(Ending::Waiting(reason)) => {
                (Rest::Waiting, State::Waiting, vec![Event::status(Step::WaitingConfirm, reason)])
            }
            Err(error) if self.runner.store.proposal(&self.run.id).await?.is_some() => {
                let reason = format!("{error:#}\nThe solution is kept, and waits for approval again.");
                (Rest::Setback, State::Waiting, vec![Event::status(Step::WaitingConfirm, reason)])
            }
            Err(error) => {
                let rest = if error.is::<Misuse>() { Rest::Misconfigured } else { Rest::Failed };
                (rest, State::Failed, vec![Event::Error { message: format!("{error:#}") }])
            }
        };
        match self.lease.release(state, events).await {
            Err(error) if error.is::<Lost>() => Ok(Rest::Cancelled),
            released => released.map(|()| rest),
        }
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
        let attempt = Attempt { runner: self, lease: &lease, run, sandbox: OnceLock::new() };
        let ending = tokio::select! {
            ending = attempt.steps() => ending,
            () = lease.lost() => Err(Lost.into()),
        };
        if let Some(sandbox) = attempt.sandbox.get() {
            sandbox.close().await;
        }
        attempt.conclude(ending).await
    }
}
