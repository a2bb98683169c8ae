//! One line of work in a run: its sandbox, its checkpoints and its meter.

use std::sync::Arc;

use anyhow::{Context, Error, Result};
use pullwright_agent::{Limits, Meter, Used, counted_dollars};
use pullwright_proof::{
    Project,
    setup::{self, Occasion},
    workspace::{self, PendingCheckout},
};
use pullwright_protocol::{Base, Checkpoint, Positive, Refusal, RepoConfig, Snapshot, Step};
use pullwright_sandbox::{Sandbox, Spec};
use pullwright_store::{Allowance, CandidateId};

use super::Tenure;
use crate::runner::kind_of;

const DEFAULT_LIMITS: Limits = Limits {
    turns: 150,
    dollars: 5.0,
    minutes: 60.0,
};

/// What this process holds of a candidate. The store has all of it but the sandbox, which can be made again.
pub struct Candidate {
    pub id: CandidateId,
    /// Those of its checkpoints, the oldest first. `None` until their objects are in the run's custody.
    snapshots: Option<Vec<Snapshot>>,
    sandbox: Option<Arc<dyn Sandbox>>,
    /// The same sandbox, where its checkout goes on in the background.
    checkout: Option<Arc<PendingCheckout>>,
}

impl Candidate {
    pub fn new(id: CandidateId) -> Self {
        Self {
            id,
            snapshots: None,
            sandbox: None,
            checkout: None,
        }
    }

    /// Its snapshots, the oldest first, with their objects at hand. No cache needs to have survived.
    pub async fn snapshots(&mut self, tenure: &Tenure<'_>) -> Result<&mut Vec<Snapshot>> {
        let snapshots = match self.snapshots.take() {
            Some(snapshots) => snapshots,
            None => self.import_checkpoints(tenure).await?,
        };
        Ok(self.snapshots.insert(snapshots))
    }

    async fn import_checkpoints(&self, tenure: &Tenure<'_>) -> Result<Vec<Snapshot>> {
        let base = tenure.base()?;
        let custody = tenure.custody()?;
        let source = tenure.remote(&base.repository).await?;
        custody.mirror.fetch_commit(&source, &base.commit).await?;
        if let Some(target) = &base.target {
            custody.mirror.fetch_commit(&source, &target.commit).await?;
        }
        let mut snapshots = Vec::new();
        let mut last_seq = 0;
        while let Some((seq, checkpoint)) = tenure.lease.next_checkpoint(self.id, last_seq).await? {
            custody.import(&checkpoint.pack).await?;
            snapshots.push(checkpoint.snapshot);
            last_seq = seq;
        }
        Ok(snapshots)
    }

    /// Takes a checkpoint of the sandbox's files, for the caller to store. `None` where nothing has changed.
    pub async fn checkpoint(&mut self, tenure: &Tenure<'_>) -> Result<Option<Checkpoint>> {
        let checkpoint = self.look(tenure).await?;
        let snapshots = self.snapshots(tenure).await?;
        if snapshots.last() == Some(&checkpoint.snapshot) {
            return Ok(None);
        }
        snapshots.push(checkpoint.snapshot.clone());
        Ok(Some(checkpoint))
    }

    /// The sandbox's files as they are now, with their objects at hand.
    pub async fn look(&mut self, tenure: &Tenure<'_>) -> Result<Checkpoint> {
        let sandbox = self.sandbox()?;
        let snapshots = self.snapshots(tenure).await?;
        let last = snapshots
            .last()
            .map_or(&tenure.base()?.commit, |latest| &latest.tree);
        let checkpoint = workspace::checkpoint(&*sandbox, last).await?;
        tenure.custody()?.import(&checkpoint.pack).await?;
        Ok(checkpoint)
    }

    pub fn sandbox(&self) -> Result<Arc<dyn Sandbox>> {
        self.sandbox
            .clone()
            .context("The sandbox was never started.")
    }

    pub fn has_sandbox(&self) -> bool {
        self.sandbox.is_some()
    }

    /// Starts an empty sandbox, in place of any that it has.
    pub async fn start_sandbox(
        &mut self,
        tenure: &Tenure<'_>,
        image: Option<&str>,
    ) -> Result<Arc<dyn Sandbox>> {
        self.close_sandbox().await;
        let sandboxes = tenure.sandboxes()?;
        let (asked, used) = (tenure.sandbox_kind(), kind_of(sandboxes));
        if asked != used {
            tenure
                .note(format!(
                    "The run asks for the {asked} sandbox, and this worker uses {used}."
                ))
                .await?;
        }
        let spec = Spec {
            label: &tenure.run.sandbox_label(),
            objects: Some(&tenure.custody()?.mirror.objects()),
            image,
        };
        let sandbox = sandboxes.start(spec).await.map_err(Refusal::misuse)?;
        Ok(self.sandbox.insert(sandbox.into()).clone())
    }

    pub async fn close_sandbox(&mut self) {
        self.checkout = None;
        if let Some(sandbox) = self.sandbox.take() {
            sandbox.close().await;
        }
    }

    /// Fills its first sandbox. Where nothing needs the files yet, that goes on while the model thinks.
    pub async fn check_out(&mut self, tenure: &Tenure<'_>, project: &Project) -> Result<()> {
        self.snapshots = Some(Vec::new());
        let config = &project.config;
        let has_setup = config.setup_command().is_some()
            || config.env.is_some()
            || config.services.is_some()
            || project.has_submodules;
        // The wait would count against an MCP server's time to answer.
        if has_setup
            || tenure
                .runner
                .mcp
                .iter()
                .any(|mcp| mcp.server.is_in_sandbox())
        {
            return workspace::check_out(project, &*self.sandbox()?).await;
        }
        let checkout = PendingCheckout::start(project.clone(), self.sandbox()?);
        self.sandbox = Some(checkout.clone());
        self.checkout = Some(checkout);
        Ok(())
    }

    /// Why the checkout in the background failed, if it did. That is the cause of whatever failed after it.
    pub fn take_checkout_failure(&self) -> Option<Error> {
        self.checkout.as_ref()?.take_failure()
    }

    /// Runs the project's set-up in its sandbox, and tells the person how that went.
    pub async fn set_up(
        &self,
        tenure: &Tenure<'_>,
        project: &Project,
        step: Step,
    ) -> Result<setup::Report> {
        if project.config.setup_command().is_some() {
            tenure.status(step, "Installing dependencies").await?;
        }
        let report = setup::set_up(project, &*self.sandbox()?, Occasion::Work).await?;
        for message in [&report.missing_parts, &report.failures, &report.notes]
            .into_iter()
            .flatten()
        {
            tenure.note(message).await?;
        }
        Ok(report)
    }

    /// Starts a new sandbox on `base`, with the work so far.
    pub async fn restore(&mut self, tenure: &Tenure<'_>, base: &Base) -> Result<()> {
        let latest = self.snapshots(tenure).await?.last().cloned();
        let project = tenure.project(base)?;
        let sandbox = self
            .start_sandbox(tenure, base.config.image.as_deref())
            .await?;
        workspace::check_out(&project, &*sandbox).await?;
        self.set_up(tenure, &project, Step::Analyzing).await?;
        if let Some(latest) = latest {
            workspace::restore(&project, &*sandbox, &latest.tree).await?;
        }
        Ok(())
    }

    /// Forgets all that this process holds, so that the next step starts from the store.
    pub async fn reset(&mut self) {
        self.close_sandbox().await;
        self.snapshots = None;
    }
}

/// A meter for the rest of `allowance`.
pub fn meter(tenure: &Tenure<'_>, allowance: &Allowance) -> Result<Meter> {
    let totals = tenure.run.usage;
    let used = Used {
        turns: allowance.turns,
        dollars: counted_dollars(&totals) - counted_dollars(&allowance.usage_before),
        time: allowance.worked,
    };
    let price = tenure.runner.engines.price(tenure.spec().model()?);
    Ok(Meter::new(limits(tenure)?, price, totals, used))
}

/// The limits of the work under way.
pub fn limits(tenure: &Tenure<'_>) -> Result<Limits> {
    Ok(limits_under(tenure, &tenure.base()?.config))
}

/// The run's limits in a repository with `config`, which can tighten them, and never loosen them.
pub fn limits_under(tenure: &Tenure<'_>, config: &RepoConfig) -> Limits {
    let set = tenure
        .order()
        .limits
        .or(tenure.spec().limits)
        .or(tenure.runner.limits);
    let tighten = |limit: f64, own: Option<Positive>| own.map_or(limit, |own| own.0.min(limit));
    Limits {
        turns: tighten(
            set.turns.unwrap_or(DEFAULT_LIMITS.turns).into(),
            config.max_turns,
        )
        .ceil() as u32,
        dollars: tighten(
            set.dollars.unwrap_or(DEFAULT_LIMITS.dollars),
            config.max_cost,
        ),
        minutes: tighten(
            set.minutes.unwrap_or(DEFAULT_LIMITS.minutes),
            config.max_minutes,
        ),
    }
}
