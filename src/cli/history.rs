//! The commands that need only the store.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use chrono::Local;
use pullwright_protocol::{Event, RunId};
use pullwright_run::{State, store::Store};

use super::{
    Exit,
    text::{err, next_steps, out, printable},
    view::{Format, View},
};

pub async fn list(store: &Store, limit: u32, format: Format) -> Result<Exit> {
    let runs = store.runs(limit.into()).await?;
    match format {
        Format::Text if runs.is_empty() => err("No runs yet. Try `pullwright demo`."),
        Format::Text => out(format_args!(
            "{:10}  {:9}  {:16}  {:>7}  TASK",
            "RUN", "STATE", "STARTED", "COST"
        )),
        Format::Json => {}
    }
    for run in runs {
        let place = run
            .request
            .issue
            .as_ref()
            .map_or(run.request.repository.to_string(), ToString::to_string);
        match format {
            Format::Json => out(serde_json::to_string(&run.summary())?),
            Format::Text => {
                let started = run
                    .created_at
                    .with_timezone(&Local)
                    .format("%Y-%m-%d %H:%M");
                let task = printable(&format!("{} ({place})", run.title));
                out(format_args!(
                    "{:10}  {:9}  {started}  {:>7}  {task}",
                    run.id,
                    run.state,
                    run.usage.cost()
                ));
            }
        }
    }
    Ok(Exit::Done)
}

pub async fn show(store: &Store, id: &RunId, format: Format) -> Result<Exit> {
    let run = store.run(id).await?;
    if format == Format::Text {
        let heading = format!(
            "Run {id} ({}) on {}: {}",
            run.state, run.request.repository, run.title
        );
        out(printable(&heading));
    }
    let (mut events, mut view) = (store.follow(id, 0), View::replay(format));
    while let Some(record) = events.next_stored().await? {
        view.show(&record);
    }
    if run.state == State::Waiting {
        err(next_steps(id));
    }
    Ok(Exit::Done)
}

pub async fn patch(store: &Store, id: &RunId) -> Result<Exit> {
    let run = store.run(id).await?;
    let proposal = store.proposal(id).await?.filter(|_| !run.was_answered());
    let proposal =
        proposal.with_context(|| format!("Run {id} ({}) has no solution.", run.state))?;
    if console::user_attended() {
        out(super::text::diff(&proposal.solution.diff));
        return Ok(Exit::Done);
    }
    match std::io::stdout().write_all(&proposal.patch) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Done),
    }
}

pub async fn cancel(store: &Store, id: &RunId, format: Format) -> Result<Exit> {
    store.cancel(id).await?;
    let mut events = store.follow(id, 0);
    while let Some(record) = events.next_stored().await? {
        if record.event == Event::Cancelled {
            View::replay(format).show(&record);
        }
    }
    Ok(Exit::Done)
}
