//! Stays with a run: shows it, takes Ctrl-C, and asks the person what to do with a solution.

use std::io::{IsTerminal, Write, stderr, stdin, stdout};

use anyhow::{Context, Result};
use pullwright_protocol::{Actor, Approval, RunId};
use pullwright_run::{Rest, Runner, store::Lease};
use rustix::termios::{QueueSelector, tcflush};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{
    Exit, report,
    text::{err, next_steps},
    view::{Format, View},
};

enum Answer {
    Approve,
    Revise(String),
    Cancel,
    Later,
}

pub async fn attend(runner: &Runner, id: &RunId, format: Format) -> Result<Exit> {
    let asker = &Actor::Operator.into();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let can_ask = format == Format::Text
        && stdin().is_terminal()
        && stdout().is_terminal()
        && stderr().is_terminal();
    err(format_args!("Run {id}"));
    loop {
        let Some(lease) = runner.store.take(id).await? else {
            return Ok(Exit::Cancelled);
        };
        let rest = watch(runner, lease, format, &mut interrupt).await?;
        if !matches!(rest, Rest::Waiting | Rest::Setback) {
            if rest == Rest::HandedBack {
                err(format_args!(
                    "Someone has added guidance, so a server goes on with it: pullwright show {id}"
                ));
            }
            if rest == Rest::Cancelled && runner.store.proposal(id).await?.is_some() {
                err(format_args!(
                    "Its last solution can still be read: pullwright show {id} --diff"
                ));
            }
            return Ok(rest.into());
        }
        // Read before the question: the approval is for what was shown, whatever happens meanwhile.
        let tree = runner
            .store
            .proposal(id)
            .await?
            .map(|proposal| proposal.solution.tree);
        let seen = Approval {
            tree,
            review: runner.store.run(id).await?.review,
            ..Approval::default()
        };
        let answer = tokio::select! {
            answer = async { if can_ask { ask().await } else { Ok(Answer::Later) } } => answer?,
            _ = interrupt.recv() => Answer::Cancel,
        };
        match answer {
            Answer::Approve => runner.approve(id, seen, asker).await?,
            Answer::Revise(text) => runner.revise(id, &text, false, asker).await?,
            Answer::Cancel => {
                return super::history::cancel(&runner.store, id, format)
                    .await
                    .and(Ok(Exit::Cancelled));
            }
            Answer::Later => {
                err(next_steps(id));
                return Ok(rest.into());
            }
        };
    }
}

async fn watch(
    runner: &Runner,
    lease: Lease,
    format: Format,
    interrupt: &mut Signal,
) -> Result<Rest> {
    let id = lease.id().clone();
    let (mut events, mut view) = (lease.follow(), View::live(format));
    // A task of its own, so that a slow terminal never holds the run up.
    let mut driver = tokio::spawn({
        let runner = runner.clone();
        async move { runner.drive(lease).await }
    });
    let mut was_interrupted = false;
    let rest = loop {
        tokio::select! {
            biased;
            _ = interrupt.recv() => {
                if std::mem::replace(&mut was_interrupted, true) {
                    return Ok(Rest::Cancelled);
                }
                cancel(runner, &id).await;
            }
            record = events.next() => view.show(&record.with_context(|| interrupted(&id))?),
            rest = &mut driver => break rest.context("The run crashed")?.with_context(|| interrupted(&id))?,
        }
    };
    while let Some(record) = events.next_stored().await? {
        view.show(&record);
    }
    Ok(rest)
}

fn interrupted(id: &RunId) -> String {
    format!(
        "The run was interrupted. Once the cause is mended, `pullwright resume {id}` goes on from its last turn"
    )
}

async fn cancel(runner: &Runner, id: &RunId) {
    if let Err(error) = runner.store.cancel(id).await {
        report(&error);
    }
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

/// `None` at the end of input.
async fn prompt(question: &str) -> Result<Option<String>> {
    write!(stderr(), "{}", console::style(question).for_stderr().bold())?;
    let line = tokio::task::spawn_blocking(|| stdin().lines().next())
        .await?
        .transpose()?;
    Ok(line.map(|line| line.trim().into()))
}
