//! One process's time as the owner of a run.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use pullwright_agent::Purse;
use pullwright_git::{Custody, Git, Mirror, Remote};
use pullwright_github::{Fence, GitHub};
use pullwright_proof::Project;
use pullwright_protocol::{
    AttemptId, Base, Change, Event, ModelChoice, Oid, Order, Phase, Purpose, Record, Repository,
    RunSpec, SandboxKind, Stage, Step,
};
use pullwright_sandbox::Sandboxes;
use pullwright_secrets::Secrets;
use pullwright_store::{Handover, Lease, Proposal, Run, StoreError, Write};
use tokio::time::Instant;

use super::Report;
use crate::{
    Runner,
    machine::{Input, transition},
};

/// A run that this process owns, with what all of its steps share.
pub struct Tenure<'a> {
    pub runner: &'a Runner,
    pub lease: Lease,
    /// The run as it was at its latest transition.
    pub run: Run,
    custody: OnceLock<Arc<Custody>>,
    began: Instant,
    /// For one of several attempts, the dollars that they share.
    pub purse: Option<Purse>,
}

impl<'a> Tenure<'a> {
    pub async fn begin(runner: &'a Runner, lease: Lease) -> Result<Self> {
        let mut tenure = Self {
            runner,
            run: read_own(runner, &lease).await?,
            lease,
            custody: OnceLock::new(),
            began: Instant::now(),
            purse: None,
        };
        tenure.name_attempt();
        Ok(tenure)
    }

    /// Reads the run again, after a fault that leaves it unknown what was stored.
    pub async fn reload(&mut self) -> Result<()> {
        self.run = read_own(self.runner, &self.lease).await?;
        self.name_attempt();
        Ok(())
    }

    /// Has events name the chosen attempt, in the stages that are about it alone.
    fn name_attempt(&mut self) {
        let is_alone = matches!(
            self.run.phase.stage(),
            Some(Stage::Preparing { .. } | Stage::Working(_) | Stage::Proving(_))
        );
        self.lease.attempt =
            (is_alone && self.run.attempts.is_several()).then_some(self.run.chosen);
    }

    /// This tenure as one of several attempts has it, to which it is the chosen one.
    pub fn for_attempt(&self, attempt: AttemptId, purse: Purse) -> Result<Self> {
        let mut lease = self.lease.clone();
        lease.attempt = Some(attempt);
        let mut run = self.run.clone();
        run.chosen = attempt;
        Ok(Self {
            runner: self.runner,
            lease,
            run,
            custody: self.custody()?.clone().into(),
            began: self.began,
            purse: Some(purse),
        })
    }

    /// Does `work` while sending heartbeats, and drops it at once where the run is no longer ours.
    pub async fn with_heartbeats<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            outcome = work => outcome,
            () = self.lease.keep_alive() => Err(StoreError::Lost.into()),
        }
    }

    /// Moves the run to the phase that follows from `report`.
    pub async fn advance(&mut self, report: Report) -> Result<()> {
        match self.apply(report).await? {
            Phase::Running { .. } => self.reload().await,
            released => {
                self.run.phase = released;
                Ok(())
            }
        }
    }

    /// Stores the transition that follows from `report`, and returns the new phase.
    pub async fn apply(&self, report: Report) -> Result<Phase> {
        let Report { input, mut writes } = report;
        let own_writes = writes.len();
        let mut run = self.run.clone();
        let chosen = writes.iter().find_map(Write::chosen).unwrap_or(run.chosen);
        loop {
            let is_guided =
                input.yields_to_guidance() && !self.lease.guidance(chosen, 0).await?.is_empty();
            let input = if is_guided {
                Input::Guided
            } else {
                input.clone()
            };
            let next = transition(&run.phase, input)
                .map_err(|_| anyhow!("A step reported what its stage cannot lead to."))?;
            writes.truncate(own_writes);
            if next.handover != Handover::Keep {
                writes.push(Write::WorkTime(self.began.elapsed()));
            }
            if self.runner.store.apply(&run, &next, &writes).await? {
                return Ok(next.phase);
            }
            // Guidance or another attempt has come first, or else the run is no longer ours.
            run = read_own(self.runner, &self.lease).await?;
        }
    }

    pub fn spec(&self) -> &RunSpec {
        &self.run.spec
    }

    /// The model of the chosen attempt.
    pub fn model(&self) -> Result<ModelChoice> {
        self.spec().model_of(self.run.chosen)
    }

    /// Whether several attempts are at work side by side.
    pub fn is_attempting(&self) -> bool {
        matches!(self.run.phase.stage(), Some(Stage::Attempting(_)))
    }

    /// The chosen attempt's latest proposal that was offered to a person.
    pub async fn proposal(&self) -> Result<Option<Proposal>> {
        Ok(self
            .runner
            .store
            .proposal_of(&self.run.id, self.run.chosen)
            .await?)
    }

    /// Whether `record` is about the chosen attempt, alone or with the others.
    pub fn is_about_chosen(&self, record: &Record) -> bool {
        record
            .attempt
            .is_none_or(|attempt| attempt == self.run.chosen)
    }

    pub fn secrets(&self) -> &Secrets {
        self.runner.store.secrets()
    }

    pub fn is_review(&self) -> bool {
        self.spec().purpose == Purpose::Review
    }

    /// Whether the run only proves someone else's change.
    pub fn is_proof(&self) -> bool {
        self.spec().purpose == Purpose::Proof
    }

    pub fn base(&self) -> Result<&Base> {
        self.run
            .base
            .as_ref()
            .context("The run was never prepared.")
    }

    /// The terms of the work under way.
    pub fn order(&self) -> Order {
        self.run
            .phase
            .stage()
            .and_then(Stage::order)
            .unwrap_or_default()
    }

    /// The kind of sandbox that was asked for.
    pub fn sandbox_kind(&self) -> SandboxKind {
        self.order().sandbox.unwrap_or(self.spec().sandbox)
    }

    pub fn sandboxes(&self) -> Result<&'a Sandboxes> {
        self.runner.sandboxes_for(self.sandbox_kind())
    }

    /// The run's git objects on this machine.
    pub fn custody(&self) -> Result<&Arc<Custody>> {
        if let Some(custody) = self.custody.get() {
            return Ok(custody);
        }
        let custody = self.runner.custody_of(self.spec())?;
        Ok(self.custody.get_or_init(|| custody))
    }

    /// The mirror, if a step has used it.
    pub fn mirror_in_use(&self) -> Option<&Mirror> {
        self.custody.get().map(|custody| &custody.mirror)
    }

    /// Deletes the run's git objects from this machine. The store has them all.
    pub fn drop_custody(&mut self) {
        self.custody.take();
    }

    pub fn project(&self, base: &Base) -> Result<Project> {
        let custody = self.custody()?.clone();
        let project =
            self.runner
                .project(base, custody, self.sandboxes()?, self.run.sandbox_label());
        Ok(Project {
            is_sealed: self.spec().policy.is_sealed,
            ..project
        })
    }

    /// Brings a commit that the run works on into its mirror.
    pub async fn fetch(&self, commit: &Oid) -> Result<()> {
        let mirror = &self.custody()?.mirror;
        self.runner
            .fetch_for(&self.run, &self.run.actor, mirror, commit)
            .await
    }

    /// A git that reads the commits of `base`.
    pub async fn reader(&self, base: &Base) -> Result<Git> {
        let mirror = &self.custody()?.mirror;
        if self.spec().uncommitted {
            self.fetch(&base.commit).await?;
            return Ok(mirror.git.clone());
        }
        Ok(self.runner.reader(mirror, &base.repository))
    }

    /// Where `base` is made of a working tree: the commit below it, and how that tree differs.
    pub async fn uncommitted(&self, base: &Base) -> Result<Option<(Oid, Vec<Change>)>> {
        if !self.spec().uncommitted {
            return Ok(None);
        }
        let git = self.reader(base).await?;
        let parent = git.find_commit(&format!("{}^", base.commit)).await;
        let parent = parent.context("The uncommitted work is on no commit.")?;
        let changes = self.custody()?.changes(&parent, &base.commit).await?;
        Ok(Some((parent, changes)))
    }

    /// A client that checks, before each write, that the run is still ours.
    pub async fn github(&self) -> Result<GitHub> {
        let github = self.runner.accounts.github(&self.run.actor).await?;
        Ok(github.fenced(Arc::new(LeaseFence(self.lease.clone()))))
    }

    pub async fn remote(&self, repository: &Repository) -> Result<Remote> {
        self.runner.remote(repository, &self.run.actor).await
    }

    pub async fn status(&self, step: Step, message: impl Into<String>) -> Result<()> {
        Ok(self.lease.emit(Event::status(step, message)).await?)
    }

    pub async fn note(&self, message: impl Into<String>) -> Result<()> {
        Ok(self.lease.emit(Event::note(message)).await?)
    }
}

/// Reads a run, which must still be held under `lease`.
async fn read_own(runner: &Runner, lease: &Lease) -> Result<Run> {
    let run = runner.store.run(lease.id()).await?;
    ensure!(lease.holds(&run), StoreError::Lost);
    Ok(run)
}

struct LeaseFence(Lease);

#[async_trait]
impl Fence for LeaseFence {
    async fn check(&self) -> Result<()> {
        Ok(self.0.check().await?)
    }
}
