//! One line of work in a run: its sandbox, its checkpoints and its meter.

use std::sync::Arc;

use anyhow::{Context, Error, Result};
use pullwright_agent::{Limits, Meter, Purse, Used, counted_dollars};
use pullwright_proof::{
    Project,
    setup::{self, Occasion},
    workspace::{self, Look, Pending, Recorder},
};
use pullwright_protocol::{
    AttemptCount, AttemptId, Base, Checkpoint, Positive, Refusal, RepoConfig, Snapshot, Step,
};
use pullwright_sandbox::{Sandbox, Spec};
use pullwright_store::Allowance;

use super::Tenure;
use crate::{prompt, runner::kind_of};

const INSTALLING: &str = "Installing dependencies";

pub const DEFAULT_LIMITS: Limits = Limits {
    turns: 150,
    dollars: 5.0,
    minutes: 60.0,
};

/// What this process holds of a candidate. The store has all of it but the sandbox, which can be made again.
pub struct Candidate {
    pub id: AttemptId,
    /// Those of its checkpoints, the oldest first. `None` until their objects are in the run's custody.
    snapshots: Option<Vec<Snapshot>>,
    sandbox: Option<Arc<dyn Sandbox>>,
    /// What takes that sandbox's checkpoints, from the first on.
    recorder: Option<Recorder>,
    /// The same sandbox, where it is made ready in the background.
    pending: Option<Arc<Pending>>,
    /// How the set-up of a restored sandbox went, until that is told.
    untold: Option<setup::Report>,
}

/// What this process holds of all of a run's candidates, by their numbers.
#[derive(Default)]
pub struct Candidates(Vec<Candidate>);

impl Candidates {
    pub fn all(&mut self, count: AttemptCount) -> &mut [Candidate] {
        let missing = count.ids().skip(self.0.len());
        self.0.extend(missing.map(Candidate::new));
        &mut self.0
    }

    pub fn chosen(&mut self, tenure: &Tenure<'_>) -> &mut Candidate {
        let all = self.all(tenure.run.attempts);
        let place = all.iter().position(|it| it.id == tenure.run.chosen);
        &mut all[place.unwrap_or(0)]
    }

    pub async fn close_sandboxes(&mut self) {
        for candidate in &mut self.0 {
            candidate.close_sandbox().await;
        }
    }

    /// Forgets all that this process holds, so that the next step starts from the store.
    pub async fn reset(&mut self) {
        self.close_sandboxes().await;
        self.0.clear();
    }
}

impl Candidate {
    fn new(id: AttemptId) -> Self {
        Self {
            id,
            snapshots: None,
            sandbox: None,
            recorder: None,
            pending: None,
            untold: None,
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

    /// Gives it work that no sandbox has done, whose objects are in custody. The caller stores that.
    pub fn begin_with(&mut self, snapshot: Snapshot) {
        self.snapshots = Some(vec![snapshot]);
    }

    async fn import_checkpoints(&self, tenure: &Tenure<'_>) -> Result<Vec<Snapshot>> {
        let base = tenure.base()?;
        let custody = tenure.custody()?;
        tenure.fetch(&base.commit).await?;
        if let Some(target) = &base.target {
            tenure.fetch(&target.commit).await?;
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
    pub async fn checkpoint(
        &mut self,
        tenure: &Tenure<'_>,
        look: Look,
    ) -> Result<Option<Checkpoint>> {
        let snapshot = self.look(tenure, look).await?;
        let latest = self.snapshots(tenure).await?.last().cloned();
        if latest.as_ref() == Some(&snapshot) {
            return Ok(None);
        }
        let last = latest
            .as_ref()
            .map_or(&tenure.base()?.commit, |it| &it.tree);
        let recorder = self.recorder(tenure).await?;
        let checkpoint = recorder.checkpoint(snapshot.clone(), last).await?;
        self.snapshots(tenure).await?.push(snapshot);
        Ok(Some(checkpoint))
    }

    /// The sandbox's files as they are now, with their objects at hand.
    pub async fn look(&mut self, tenure: &Tenure<'_>, look: Look) -> Result<Snapshot> {
        let sandbox = self.sandbox()?;
        self.recorder(tenure).await?.snapshot(&*sandbox, look).await
    }

    pub async fn recorder(&mut self, tenure: &Tenure<'_>) -> Result<&mut Recorder> {
        let recorder = match self.recorder.take() {
            Some(recorder) => recorder,
            None => self.new_recorder(tenure).await?,
        };
        Ok(self.recorder.insert(recorder))
    }

    async fn new_recorder(&mut self, tenure: &Tenure<'_>) -> Result<Recorder> {
        let latest = self.snapshots(tenure).await?.last().cloned();
        Recorder::new(tenure.project(tenure.base()?)?, latest).await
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
        self.recorder = None;
        self.pending = None;
        self.untold = None;
        if let Some(sandbox) = self.sandbox.take() {
            sandbox.close().await;
        }
    }

    /// Begins to fill its first sandbox and set it up. That goes on while the model thinks and reads.
    ///
    /// With a `leader`, it takes the result of that one's set-up.
    pub async fn start_setup(
        &mut self,
        tenure: &Tenure<'_>,
        project: Project,
        leader: Option<Arc<Pending>>,
    ) -> Result<()> {
        self.snapshots = Some(Vec::new());
        let has_setup = project.config.setup_command().is_some() && leader.is_none();
        let pending = Pending::start(project, self.sandbox()?, leader);
        self.sandbox = Some(pending.clone());
        self.pending = Some(pending);
        if has_setup {
            tenure.status(Step::Cloning, INSTALLING).await?;
        }
        Ok(())
    }

    /// That set-up, for others to follow.
    pub fn pending(&self) -> Option<Arc<Pending>> {
        self.pending.clone()
    }

    /// Waits for it.
    pub async fn finish_setup(&self) -> Result<()> {
        match &self.pending {
            Some(pending) => pending
                .ready()
                .await
                .map(drop)
                .map_err(|gone| self.cause_of(gone)),
            None => Ok(()),
        }
    }

    /// The cause of `error`: where the sandbox could not be made ready, that is why all else failed.
    pub fn cause_of(&self, error: Error) -> Error {
        let failure = self
            .pending
            .as_ref()
            .and_then(|pending| pending.take_failure());
        failure.unwrap_or(error)
    }

    /// Once set-up has ended, tells the person what went wrong in it, and returns that in words for the model.
    pub async fn tell_of_setup(&mut self, tenure: &Tenure<'_>) -> Result<Option<String>> {
        let in_background = self
            .pending
            .as_ref()
            .and_then(|pending| pending.take_report());
        let Some(report) = in_background.or(self.untold.take()) else {
            return Ok(None);
        };
        for message in [&report.missing_parts, &report.failures, &report.notes]
            .into_iter()
            .flatten()
        {
            tenure.note(message).await?;
        }
        prompt::setup_trouble(&report, tenure.spec().purpose)
    }

    /// Starts a new sandbox on `base`, with the work so far.
    pub async fn restore(&mut self, tenure: &Tenure<'_>, base: &Base) -> Result<()> {
        let latest = self.snapshots(tenure).await?.last().cloned();
        let project = tenure.project(base)?;
        let sandbox = self
            .start_sandbox(tenure, base.config.image.as_deref())
            .await?;
        workspace::check_out(&project, &*sandbox).await?;
        if project.config.setup_command().is_some() {
            tenure.status(Step::Analyzing, INSTALLING).await?;
        }
        self.untold = Some(setup::set_up(&project, &*sandbox, Occasion::Work).await?);
        if let Some(latest) = latest {
            workspace::restore_snapshot(&project, &*sandbox, &latest).await?;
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
    let used = Used {
        turns: allowance.turns,
        purse: tenure
            .purse
            .clone()
            .unwrap_or_else(|| purse(tenure, allowance, 1)),
        time: allowance.worked,
    };
    let price = tenure.runner.engines.price(&tenure.model()?);
    Ok(Meter::new(limits(tenure)?, price, allowance.usage, used))
}

/// What the run has spent of `allowance`, for `sharers` candidates to go on from.
pub fn purse(tenure: &Tenure<'_>, allowance: &Allowance, sharers: u32) -> Purse {
    let spent = counted_dollars(&tenure.run.usage) - counted_dollars(&allowance.usage_before);
    Purse::new(spent, sharers)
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
