//! Work: an engine has the sandbox, and the run keeps what it does.

use anyhow::{Context, Result};
use async_trait::async_trait;
use pullwright_agent::{Files, Host, Instruction, Job, Meter, Outcome};
use pullwright_protocol::{Event, Step};
use pullwright_sandbox::Sandbox;
use serde_json::Value;
use tokio::sync::Mutex;

use super::{Attempt, Bench};
use crate::{store::Lease, workspace};

impl Attempt<'_> {
    pub(super) async fn work(&self, bench: Bench, instruction: Instruction) -> Result<(Bench, Outcome)> {
        let (engines, model) = (&self.runner.engines, &self.run.crew.model);
        let sandbox = &**self.sandbox.get().context("The sandbox was never started.")?;
        let engine = engines.engine(model)?;
        let limits = bench.basis.config.tighten(self.runner.limits);
        let meter = &mut Meter::new(limits, engines.price(model), self.run.usage);
        let saved = self.lease.conversation().await?;
        self.status(Step::Analyzing, format!("Working with {}", model.model)).await?;

        let keeper = Keeper { lease: self.lease, sandbox, bench: Mutex::new(bench) };
        let outcome = engine.work(Job { instruction, saved, sandbox, host: &keeper, meter }).await;
        // Whatever broke, the last checkpoint stands.
        let outcome = outcome.unwrap_or_else(|error| Outcome::Stopped(format!("{error:#}")));
        Ok((keeper.bench.into_inner(), outcome))
    }
}

struct Keeper<'a> {
    lease: &'a Lease,
    sandbox: &'a dyn Sandbox,
    bench: Mutex<Bench>,
}

#[async_trait]
impl Host for Keeper<'_> {
    async fn emit(&self, event: Event) -> Result<()> {
        self.lease.emit(event).await
    }

    async fn save(&self, entries: Vec<Value>, files: Files) -> Result<()> {
        if files == Files::Untouched {
            return self.lease.save(&entries, None).await;
        }
        let mut bench = self.bench.lock().await;
        let last = bench.latest.as_ref().map_or(&bench.basis.commit, |latest| &latest.tree);
        let checkpoint = workspace::checkpoint(self.sandbox, last).await?;
        bench.custody.import(&checkpoint.pack).await?;
        let is_new = bench.latest.as_ref() != Some(&checkpoint.snapshot);
        self.lease.save(&entries, is_new.then_some(&checkpoint)).await?;
        bench.latest = Some(checkpoint.snapshot);
        Ok(())
    }
}
