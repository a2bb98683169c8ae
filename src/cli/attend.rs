//! Stays with a run: shows it, takes guidance and Ctrl-C, and carries out what the person then wants.

use std::{
    io::{IsTerminal, stderr, stdin, stdout},
    time::Duration,
};

use anyhow::{Context, Result};
use pullwright_protocol::{Actor, End, Event, Phase, Purpose, RunId, State, Step, Wait};
use pullwright_run::{Action, Request, Runner, Seen};
use pullwright_store::{Follower, Lease};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{
    Exit, Terminal,
    ask::Answer,
    keyboard::Keyboard,
    prove, report,
    text::{err, next_steps, printable},
    view::{Format, View},
};

/// How often the keyboard is read.
const KEYS_EVERY: Duration = Duration::from_millis(30);
/// Taking a run fails where guidance comes at that very moment.
const TRIES_TO_TAKE: usize = 5;

impl Terminal {
    /// Carries out a run that this process has queued, and every order that the person then gives it here.
    pub(super) async fn attend(&self, runner: &Runner, id: &RunId) -> Result<Exit> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        // An approval here is for what this command has shown, whatever others show meanwhile.
        let mut offer = self.shown.last(id);
        let spec = runner.store.run(id).await?.spec;
        let is_proof = spec.purpose == Purpose::Proof;
        let takes_guidance = self.can_ask() && spec.model.is_some();
        err(format_args!("Run {id}"));
        loop {
            let Some((lease, events)) = take(runner, id).await? else {
                return Ok(Exit::Cancelled);
            };
            let mut view = View::live(self.format, self.shown.clone());
            view.has_only_a_proof = is_proof;
            let phase = watch(
                runner,
                lease,
                events,
                &mut view,
                &mut interrupt,
                takes_guidance,
            )
            .await;
            let mut seen = view.finish();
            seen.offer = seen.offer.or(offer);
            let will_ask =
                matches!(&phase, Ok(Phase::Waiting { on, .. }) if !matches!(on, Wait::Resume(_)));
            if let Some(unsent) = seen.unsent.take_if(|_| !will_ask) {
                err(format_args!("Not sent: {}", printable(&unsent)));
            }
            let phase = phase?;

            if is_proof && phase.state() == State::Done {
                return prove::exit_code(runner, id).await;
            }
            let Phase::Waiting { on, after_fault } = &phase else {
                if phase.state() == State::Cancelled && runner.store.proposal(id).await?.is_some() {
                    err(format_args!(
                        "Its last solution can still be read: pullwright show {id} --diff"
                    ));
                }
                if phase == Phase::Ended(End::Failed) && !is_proof {
                    err(format_args!(
                        "Once the cause is mended: pullwright retry {id}"
                    ));
                }
                return Ok((&phase).into());
            };
            let mut answer = Answer::Later;
            if self.can_ask() {
                let run = runner.store.run(id).await?;
                answer = tokio::select! {
                    answer = self.ask(&runner.store, &run, on, &mut seen) => answer?,
                    _ = interrupt.recv() => Answer::Cancel,
                };
            }
            offer = seen.offer;
            let action = match answer {
                Answer::Approve(attempt) => Action::Approve(
                    id.clone(),
                    Box::default(),
                    Seen::LastShown(offer.clone()),
                    attempt,
                ),
                Answer::Revise(text, attempt) => {
                    let question = seen.question.filter(|_| matches!(on, Wait::Answer(_)));
                    let request = Request {
                        attempt,
                        question: question.map(|asked| asked.question),
                        order: self.revision_order(false),
                        ..Request::of(text)
                    };
                    Action::Revise(id.clone(), request.into())
                }
                Answer::Cancel => {
                    self.cancel_in(&runner.store, id).await?;
                    err(format_args!("To take it up again: pullwright retry {id}"));
                    return Ok(Exit::Cancelled);
                }
                Answer::Later => {
                    err(next_steps(id, on, offer.as_ref(), None));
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
        let phase = watch(runner, lease, events, &mut view, &mut interrupt, false).await;
        view.finish();
        phase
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
    takes_guidance: bool,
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
    let mut activity = runner.activity.watch();
    let mut keyboard = None;
    let mut keys = tokio::time::interval(KEYS_EVERY);
    let mut has_told_of_keys = false;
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
            record = events.next() => {
                let record = record.with_context(interrupted)?;
                view.show(&record);
                match record.event {
                    // Signing may ask for a passphrase.
                    Event::Status { step: Step::WaitingConfirm, .. } => put_away(&mut keyboard, view),
                    Event::Status { step: Step::Cloning | Step::Analyzing, .. } if takes_guidance && keyboard.is_none() => {
                        keyboard = Keyboard::open(view.spinner.as_ref().is_none_or(|it| it.is_hidden()));
                        if keyboard.is_some() && !std::mem::replace(&mut has_told_of_keys, true) {
                            view.hint("Type and press Enter to guide it as it works.");
                        }
                    }
                    _ => {}
                }
            }
            Ok(()) = activity.changed() => {
                if let Some(spinner) = &mut view.spinner {
                    spinner.show_proof(&activity.borrow_and_update());
                }
            }
            _ = keys.tick(), if keyboard.is_some() => {
                if let Some(keyboard) = &mut keyboard {
                    pass_on_keys(runner, &id, keyboard, view).await;
                }
            }
            phase = &mut driver => break phase.context("The run crashed")?.with_context(interrupted)?,
        }
    };
    while let Some(record) = events.next_stored().await? {
        view.show(&record);
    }
    put_away(&mut keyboard, view);
    Ok(phase.unwrap_or(CANCELLED))
}

/// Stops reading keys, and keeps what was not sent for the next prompt.
fn put_away(keyboard: &mut Option<Keyboard>, view: &mut View) {
    if let Some(keyboard) = keyboard.take() {
        view.seen.unsent = keyboard.close();
    }
}

/// Shows what is being typed, and sends the lines that are ended as guidance.
async fn pass_on_keys(runner: &Runner, id: &RunId, keyboard: &mut Keyboard, view: &mut View) {
    let ended = keyboard.read();
    if let Some(spinner) = &mut view.spinner {
        spinner.show_typed(&keyboard.line);
    }
    let Some(text) = ended else {
        return;
    };
    if let Err(error) = runner
        .order(Actor::Operator, Action::Guide(id.clone(), text.clone()))
        .await
    {
        view.hint(&format!("Not sent: {text}\n{error:#}"));
    }
}
