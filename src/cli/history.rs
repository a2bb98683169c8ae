//! The commands that need only the store.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use chrono::Local;
use pullwright_protocol::{AttemptId, End, Event, Phase, Repository, RunId};
use pullwright_run::Offer;
use pullwright_store::{Run, Search, Store};

use super::{
    Exit, Terminal,
    arguments::Runs,
    text::{self, err, next_steps, out, printable},
    view::{Format, View},
};

impl Terminal {
    pub(super) async fn list(&self, wanted: Runs) -> Result<Exit> {
        let is_filtered = wanted.state.is_some() || wanted.repo.is_some();
        let mut search = Search {
            state: wanted.state,
            limit: wanted.limit,
            is_by_age_alone: true,
            ..Search::default()
        };
        if let Some(place) = &wanted.repo {
            search.repositories = Some(self.names_of(place).await?);
        }
        let runs = self.store().await?.search(&search).await?;
        match self.format {
            Format::Json => {
                for run in runs {
                    out(serde_json::to_string(&run.summary())?);
                }
            }
            Format::Text if runs.is_empty() && is_filtered => err("No run matches."),
            Format::Text if runs.is_empty() => err("No runs yet. Try `pullwright demo`."),
            Format::Text => {
                out(format_args!(
                    "{:10}  {:9}  {:8}  {:16}  {:>7}  TASK",
                    "RUN", "STATE", "VERDICT", "STARTED", "COST"
                ));
                for run in &runs {
                    out(row(run));
                }
                out(total(&runs));
            }
        }
        Ok(Exit::Done)
    }

    /// The names under which the runs of a repository are filed. A folder has its origin's too.
    async fn names_of(&self, place: &str) -> Result<Vec<String>> {
        let repository = self.repository(place).await?;
        let mut names = vec![repository.to_string()];
        if let Repository::Local { path, .. } = &repository {
            let origin = self.settings.git.at(path).origin().await;
            names.extend(origin.map(|name| name.to_string()));
        }
        Ok(names)
    }

    pub(super) async fn show(&self, id: &RunId, attempt: Option<AttemptId>) -> Result<Exit> {
        let store = self.store().await?;
        let run = store.run(id).await?;
        run.attempt(attempt)?;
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
        while let Some(mut record) = events.next_stored().await? {
            if attempt.is_some() && record.attempt.is_some() {
                // The cost that is shown is the whole run's.
                let is_cost =
                    self.format == Format::Text && matches!(record.event, Event::Usage(_));
                if record.attempt != attempt && !is_cost {
                    continue;
                }
                // Alone, it reads like the only one.
                record.attempt = attempt.filter(|_| self.format == Format::Json);
            }
            view.show(&record);
        }
        let seen = view.finish();
        if let Phase::Waiting { on, .. } = &run.phase {
            let other = attempt.filter(|number| *number != run.chosen);
            err(next_steps(id, on, seen.offer.as_ref(), other));
        }
        Ok(Exit::Done)
    }

    pub(super) async fn show_patch(&self, id: &RunId, attempt: Option<AttemptId>) -> Result<Exit> {
        let store = self.store().await?;
        let run = store.run(id).await?;
        let is_withdrawn = run.phase == Phase::Ended(End::Answered);
        let attempt = run.attempt(attempt)?;
        let proposal = store
            .proposal_of(id, attempt)
            .await?
            .filter(|_| !is_withdrawn);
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
        match std::io::stdout().write_all(&store.patch(id, attempt).await?) {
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
    let verdict = run
        .verdict
        .map_or("-".into(), |verdict| verdict.to_string());
    format!(
        "{:10}  {:9}  {verdict:8}  {started}  {:>7}  {task}",
        run.id,
        run.state(),
        run.usage.cost()
    )
}

/// The last line of the list.
fn total(runs: &[Run]) -> String {
    let dollars = runs
        .iter()
        .filter_map(|run| run.usage.cost_usd)
        .fold(0.0, |sum, cost| sum + cost);
    let is_unpriced = |run: &&Run| run.usage.cost_usd.is_none() && run.usage.input_tokens > 0;
    match runs.iter().filter(is_unpriced).count() {
        0 => format!("Total cost: ${dollars:.2}"),
        unpriced => {
            format!("Total cost: ${dollars:.2}, without {unpriced} whose model has no known price")
        }
    }
}
