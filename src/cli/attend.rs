//! Stays with a run: shows it, takes Ctrl-C, and asks the person what to do with a solution.

use std::io::{IsTerminal, Write, stderr, stdin, stdout};

use anyhow::{Context, Result};
use pullwright_protocol::{Actor, End, Phase, Purpose, RunId, State, Wait};
use pullwright_run::{Action, Runner, Seen};
use pullwright_store::{Follower, Lease};
use rustix::termios::{QueueSelector, tcflush};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{
    Exit, Terminal, prove, report,
    text::{err, next_steps},
    view::{Format, View},
};

/// Taking a run fails where guidance comes at that very moment.
const TRIES_TO_TAKE: usize = 5;

/// What a person wants done with a solution.
enum Answer {
    Approve,
    Revise(String),
    Cancel,
    Later,
}

impl Terminal {
    /// Carries out a run that this process has queued, and every order that the person then gives it here.
    pub(super) async fn attend(&self, runner: &Runner, id: &RunId) -> Result<Exit> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        // An approval here is for what this command has shown, whatever others show meanwhile.
        let mut seen = self.shown.last(id);
        let is_proof = runner.store.run(id).await?.spec.purpose == Purpose::Proof;
        err(format_args!("Run {id}"));
        loop {
            let Some((lease, events)) = take(runner, id).await? else {
                return Ok(Exit::Cancelled);
            };
            let mut view = View::live(self.format, self.shown.clone());
            view.has_only_a_proof = is_proof;
            let phase = watch(runner, lease, events, &mut view, &mut interrupt).await?;
            seen = view.into_offer().or(seen);

            if is_proof && phase.state() == State::Done {
                return prove::exit_code(runner, id).await;
            }
            let Phase::Waiting { on, after_fault } = &phase else {
                if phase.state() == State::Cancelled && runner.store.proposal(id).await?.is_some() {
                    err(format_args!(
                        "Its last solution can still be read: pullwright show {id} --diff"
                    ));
                }
                return Ok((&phase).into());
            };
            let answer = match on {
                Wait::Solution | Wait::Review if self.can_ask() => tokio::select! {
                    answer = ask() => answer?,
                    _ = interrupt.recv() => Answer::Cancel,
                },
                _ => Answer::Later,
            };
            let action = match answer {
                Answer::Approve => {
                    Action::Approve(id.clone(), Box::default(), Seen::LastShown(seen.clone()))
                }
                Answer::Revise(text) => {
                    Action::Revise(id.clone(), text, self.revision_order(false))
                }
                Answer::Cancel => {
                    self.cancel_in(&runner.store, id).await?;
                    return Ok(Exit::Cancelled);
                }
                Answer::Later => {
                    err(next_steps(id, on, seen.as_ref()));
                    if *after_fault && *on == Wait::Solution {
                        err("To publish it another way, give approve --branch NAME or --no-draft.");
                    }
                    return Ok((&phase).into());
                }
            };
            runner.order(Actor::Operator, action).await?;
        }
    }

    /// Carries out a run that this process has queued and shows it, with nobody to ask. Returns where it was left.
    pub async fn carry_out(&self, runner: &Runner, id: &RunId) -> Result<Phase> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let Some((lease, events)) = take(runner, id).await? else {
            return Ok(Phase::Ended(End::Cancelled));
        };
        let mut view = View::live(self.format, self.shown.clone());
        watch(runner, lease, events, &mut view, &mut interrupt).await
    }

    fn can_ask(&self) -> bool {
        self.format == Format::Text
            && stdin().is_terminal()
            && stdout().is_terminal()
            && stderr().is_terminal()
    }
}

/// Takes a queued run, with its events from here on. `None` where it was cancelled or taken meanwhile.
async fn take(runner: &Runner, id: &RunId) -> Result<Option<(Lease, Follower)>> {
    for _ in 0..TRIES_TO_TAKE {
        let run = runner.store.run(id).await?;
        let is_new = run.epoch == 0;
        let earlier_events = if is_new {
            0
        } else {
            runner.store.last_seq(id).await?
        };
        if let Some(lease) = runner.take(&run).await? {
            return Ok(Some((lease, runner.store.follow(id, earlier_events))));
        }
    }
    Ok(None)
}

/// Drives a run and shows it, until it is no longer this process's. Returns the phase in which it was left.
async fn watch(
    runner: &Runner,
    lease: Lease,
    mut events: Follower,
    view: &mut View,
    interrupt: &mut Signal,
) -> Result<Phase> {
    const CANCELLED: Phase = Phase::Ended(End::Cancelled);
    let id = lease.id().clone();
    let interrupted = || {
        format!(
            "The run was interrupted. Once the cause is mended, `pullwright resume {id}` goes on from its last turn"
        )
    };
    // A task of its own, so that a slow terminal never holds the run up.
    let mut driver = tokio::spawn({
        let runner = runner.clone();
        async move { runner.drive(lease).await }
    });
    let mut was_interrupted = false;
    let phase = loop {
        tokio::select! {
            biased;
            _ = interrupt.recv() => {
                if was_interrupted {
                    return Ok(CANCELLED);
                }
                was_interrupted = true;
                if let Err(error) = runner.order(Actor::Operator, Action::Cancel(id.clone())).await {
                    report(&error);
                }
            }
            record = events.next() => view.show(&record.with_context(interrupted)?),
            phase = &mut driver => break phase.context("The run crashed")?.with_context(interrupted)?,
        }
    };
    while let Some(record) = events.next_stored().await? {
        view.show(&record);
    }
    Ok(phase.unwrap_or(CANCELLED))
}

async fn ask() -> Result<Answer> {
    // What was typed before the diff was shown is no answer to it.
    tcflush(stdin(), QueueSelector::IFlush)?;
    loop {
        let Some(line) =
            prompt("[a]pprove, ask for changes [r], [c]ancel, or decide [l]ater? ").await?
        else {
            return Ok(Answer::Later);
        };
        match line.to_lowercase().as_str() {
            "a" | "approve" | "y" | "yes" => return Ok(Answer::Approve),
            "c" | "cancel" => return Ok(Answer::Cancel),
            "l" | "later" => return Ok(Answer::Later),
            "r" | "revise" => match prompt("What should change? ").await? {
                Some(text) if !text.is_empty() => return Ok(Answer::Revise(text)),
                _ => {}
            },
            _ => {}
        }
    }
}

/// Asks for one line. `None` at the end of input.
async fn prompt(question: &str) -> Result<Option<String>> {
    write!(stderr(), "{}", console::style(question).for_stderr().bold())?;
    let line = tokio::task::spawn_blocking(|| stdin().lines().next())
        .await?
        .transpose()?;
    Ok(line.map(|line| line.trim().into()))
}
