//! The commands that need only the store.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use chrono::Local;
use pullwright_protocol::{End, Event, Phase, RunId};
use pullwright_run::Offer;
use pullwright_store::{Run, Store};

use super::{
    Exit, Terminal,
    text::{self, err, next_steps, out, printable},
    view::{Format, View},
};

impl Terminal {
    pub(super) async fn list(&self, limit: u32) -> Result<Exit> {
        let runs = self.store().await?.runs(limit.into()).await?;
        match self.format {
            Format::Json => {
                for run in runs {
                    out(serde_json::to_string(&run.summary())?);
                }
            }
            Format::Text if runs.is_empty() => err("No runs yet. Try `pullwright demo`."),
            Format::Text => {
                out(format_args!(
                    "{:10}  {:9}  {:16}  {:>7}  TASK",
                    "RUN", "STATE", "STARTED", "COST"
                ));
                for run in runs {
                    out(row(&run));
                }
            }
        }
        Ok(Exit::Done)
    }

    pub(super) async fn show(&self, id: &RunId) -> Result<Exit> {
        let store = self.store().await?;
        let run = store.run(id).await?;
        if self.format == Format::Text {
            let heading = format!(
                "Run {id} ({}) on {}: {}",
                run.state(),
                run.spec.repository,
                run.title
            );
            out(printable(&heading));
        }
        let mut events = store.follow(id, 0);
        let mut view = View::replay(self.format, self.shown.clone());
        while let Some(record) = events.next_stored().await? {
            view.show(&record);
        }
        if let Phase::Waiting { on, .. } = &run.phase {
            err(next_steps(id, on, view.into_offer().as_ref()));
        }
        Ok(Exit::Done)
    }

    pub(super) async fn show_patch(&self, id: &RunId) -> Result<Exit> {
        let store = self.store().await?;
        let run = store.run(id).await?;
        let is_withdrawn = run.phase == Phase::Ended(End::Answered);
        let proposal = store.proposal(id).await?.filter(|_| !is_withdrawn);
        let proposal =
            proposal.with_context(|| format!("Run {id} ({}) has no solution.", run.state()))?;
        if !run.state().has_ended() {
            self.shown
                .remember(id, &Offer::of_solution(&proposal.solution));
        }
        if console::user_attended() {
            out(text::diff(&proposal.solution.diff));
            return Ok(Exit::Done);
        }
        match std::io::stdout().write_all(&store.patch(id).await?) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(Exit::Done),
        }
    }

    pub(super) async fn cancel(&self, id: &RunId) -> Result<Exit> {
        self.cancel_in(&self.store().await?, id).await?;
        Ok(Exit::Done)
    }

    pub(super) async fn cancel_in(&self, store: &Store, id: &RunId) -> Result<()> {
        let mut events = store.follow(id, store.last_seq(id).await?);
        pullwright_run::cancel(store, id).await?;
        while let Some(record) = events.next_stored().await? {
            if record.event == Event::Cancelled {
                View::replay(self.format, self.shown.clone()).show(&record);
            }
        }
        Ok(())
    }
}

/// A run's line in the list.
fn row(run: &Run) -> String {
    let place = match &run.spec.issue {
        Some(issue) => issue.to_string(),
        None => run.spec.repository.to_string(),
    };
    let started = run
        .created_at
        .with_timezone(&Local)
        .format("%Y-%m-%d %H:%M");
    let task = printable(&format!("{} ({place})", run.title));
    format!(
        "{:10}  {:9}  {started}  {:>7}  {task}",
        run.id,
        run.state(),
        run.usage.cost()
    )
}
