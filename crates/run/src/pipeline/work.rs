//! Work: an engine has the sandbox, and the run keeps what it does.

use anyhow::{Context, Result};
use async_trait::async_trait;
use pullwright_agent::{Cue, Files, Host, Instruction, Job, Meter, Outcome, counted_dollars};
use pullwright_protocol::{Event, Step, Usage};
use pullwright_sandbox::Sandbox;
use serde_json::Value;
use tokio::sync::Mutex;

use super::{Attempt, Bench};
use crate::workspace;

/// A run that keeps killing its worker stops, and keeps its work.
const MAX_CRASHES: i64 = 3;

impl Attempt<'_> {
    pub(super) async fn work(&self, bench: Bench, instruction: Instruction) -> Result<(Bench, Outcome)> {
        if self.run.crashes >= MAX_CRASHES {
            let cause = format!("The server died {MAX_CRASHES} times during this run. Its log may say why.");
            return Ok((bench, Outcome::Stopped(cause)));
        }
        let (engines, model) = (&self.runner.engines, &self.run.crew.model);
        let sandbox = &**self.sandbox.get().context("The sandbox was never started.")?;
        let engine = engines.engine(model)?;
        let limits = bench.basis.config.tighten(self.runner.limits);
        let meter = &mut Meter::new(limits, engines.price(model), self.run.usage);
        let saved = self.lease.conversation().await?;
        self.status(Step::Analyzing, format!("Working with {}", model.model)).await?;

        let keeper =
            Keeper { attempt: self, sandbox, bench: Mutex::new(bench), usage: Mutex::new(self.run.usage) };
        let outcome = engine.work(Job { instruction, saved, sandbox, host: &keeper, meter }).await;
        // Whatever broke, the last checkpoint stands.
        let outcome = outcome.unwrap_or_else(|error| Outcome::Stopped(format!("{error:#}")));
        Ok((keeper.bench.into_inner(), outcome))
    }
}

struct Keeper<'a> {
    attempt: &'a Attempt<'a>,
    sandbox: &'a dyn Sandbox,
    bench: Mutex<Bench>,
    /// What has been charged to the day.
    usage: Mutex<Usage>,
}

#[async_trait]
impl Host for Keeper<'_> {
    async fn emit(&self, event: Event) -> Result<()> {
        if let (Event::Usage(usage), Some(_)) = (&event, self.attempt.runner.dollars_per_day) {
            let before = std::mem::replace(&mut *self.usage.lock().await, *usage);
            self.attempt.lease.charge(counted_dollars(usage) - counted_dollars(&before)).await?;
        }
        self.attempt.lease.emit(event).await
    }

    async fn cue(&self) -> Result<Cue> {
        let runner = self.attempt.runner;
        let next = if runner.stopping.is_cancelled() { Cue::Pause } else { Cue::GoOn };
        Ok(runner.daily_cap_reached().await?.map_or(next, Cue::Stop))
    }

    async fn save(&self, entries: Vec<Value>, files: Files) -> Result<()> {
        if files == Files::Untouched {
            return self.attempt.lease.save(&entries, None).await;
        }
        let mut bench = self.bench.lock().await;
        let last = bench.snapshots.last().map_or(&bench.basis.commit, |latest| &latest.tree);
        let checkpoint = workspace::checkpoint(self.sandbox, last).await?;
        bench.custody.import(&checkpoint.pack).await?;
        let is_new = bench.snapshots.last() != Some(&checkpoint.snapshot);
        self.attempt.lease.save(&entries, is_new.then_some(&checkpoint)).await?;
        bench.snapshots.extend(is_new.then_some(checkpoint.snapshot));
        Ok(())
    }
}
