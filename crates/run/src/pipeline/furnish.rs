//! The attempt's sandbox: starting it, and filling it with the checkout, its set-up and the work so far.

use std::sync::Arc;

use anyhow::{Context, Result};
use pullwright_protocol::Step;
use pullwright_sandbox::{Sandbox, Spec};

use super::{Attempt, Bench};
use crate::{
    Misuse,
    git::Mirror,
    run::Basis,
    setup::{Occasion, Report, set_up},
    workspace::{self, Filling},
};

impl Attempt<'_> {
    /// Closes the one before it.
    pub(super) async fn start_sandbox(&self, mirror: &Mirror, image: Option<&str>) -> Result<()> {
        self.close_sandbox().await;
        let (label, objects) = (self.run.label(), mirror.objects());
        let started = self
            .runner
            .sandboxes
            .start(Spec {
                label: &label,
                objects: Some(&objects),
                image,
            })
            .await;
        *self.sandbox.lock().await = Some(started.map_err(Misuse::caused_by)?.into());
        Ok(())
    }

    /// It goes on in the background, until something needs the files.
    pub(super) async fn begin_checkout(&self, mirror: &Mirror, basis: &Basis) -> Result<()> {
        let (sandboxes, sandbox) = (self.runner.sandboxes.clone(), self.sandbox().await?);
        let filling = Filling::start(sandboxes, sandbox, mirror.clone(), basis.clone());
        *self.sandbox.lock().await = Some(filling.clone());
        // Set-up also reads the mirror, and the wait would count against an MCP server's time to answer.
        if basis.config.setup_command().is_some()
            || self.runner.mcp.iter().any(|mcp| mcp.server.is_in_sandbox())
        {
            filling.ready().await.map_err(Filling::cause)?;
        }
        Ok(())
    }

    pub(super) async fn sandbox(&self) -> Result<Arc<dyn Sandbox>> {
        self.sandbox
            .lock()
            .await
            .clone()
            .context("The sandbox was never started.")
    }

    pub(super) async fn close_sandbox(&self) {
        if let Some(sandbox) = self.sandbox.lock().await.take() {
            sandbox.close().await;
        }
    }

    /// A new sandbox, with the run's work so far.
    pub(super) async fn restore(&self, bench: &Bench) -> Result<()> {
        self.start_sandbox(&bench.custody.mirror, bench.basis.config.image.as_deref())
            .await?;
        let sandbox = &*self.sandbox().await?;
        workspace::check_out(
            &self.runner.sandboxes,
            sandbox,
            &bench.custody.mirror,
            &bench.basis,
        )
        .await?;
        self.set_up(bench, Step::Analyzing).await?;
        match bench.snapshots.last() {
            Some(latest) => {
                workspace::restore(sandbox, &bench.custody, &bench.basis.commit, &latest.tree).await
            }
            None => Ok(()),
        }
    }

    pub(super) async fn set_up(&self, bench: &Bench, step: Step) -> Result<Report> {
        if bench.basis.config.setup_command().is_some() {
            self.status(step, "Installing dependencies").await?;
        }
        let report = set_up(
            self.runner,
            &*self.sandbox().await?,
            &bench.custody,
            &bench.basis,
            Occasion::Work,
        )
        .await?;
        for message in report.failures.iter().chain(&report.notes) {
            self.note(message).await?;
        }
        Ok(report)
    }
}
