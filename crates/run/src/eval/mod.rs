//! Measures how often a model solves a repository's own past changes, and whether the verdicts were right.
//!
//! Each task is an ordinary run, sealed off from the commit that it is judged by. What has been measured is
//! stored, so an evaluation goes on where it was stopped.

mod budget;
mod score;
mod solve;
mod tasks;

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pullwright_git::Custody;
use pullwright_protocol::{
    Actor, Base, ModelChoice, Oid, Refusal::Misuse, RepoConfig, Repository, RunId,
};
use pullwright_sandbox::Backend;

use self::budget::Budget;
pub use self::{
    score::{Score, Summary, Tally},
    tasks::Task,
};
use crate::{Runner, pipeline::DEFAULT_LIMITS};

/// What is to be measured.
pub struct Plan {
    pub repository: Repository,
    /// How many commits.
    pub last: usize,
    pub models: Vec<ModelChoice>,
    pub overrides: RepoConfig,
    pub max_total_cost: Option<f64>,
    pub jobs: usize,
    /// Whether scores from before are left aside.
    pub is_fresh: bool,
    pub config_file: Option<PathBuf>,
}

/// What a person who waits is told.
pub enum Progress<'a> {
    /// A commit is being proved, to see whether it can be a task.
    Trying {
        commit: &'a Oid,
        subject: &'a str,
    },
    Found {
        task: &'a Task,
        count: usize,
    },
    SetupFailed {
        commit: &'a Oid,
        cause: &'a str,
    },
    Working {
        task: &'a Task,
        model: &'a str,
        run: &'a RunId,
    },
    /// The provider failed in the middle of a task, which is left for the next time.
    Unserved {
        task: &'a Task,
        cause: &'a str,
        cost_usd: Option<f64>,
    },
    Scored(&'a Score),
}

/// One evaluation, on one repository.
pub struct Evaluation<'a> {
    runner: &'a Runner,
    plan: Plan,
    /// Over the whole repository. Only the judging sees this.
    custody: Arc<Custody>,
    head: Base,
    tell: &'a dyn Fn(Progress<'_>),
}

impl Plan {
    /// The most that one task may cost.
    pub fn cost_of_one(runner: &Runner) -> f64 {
        runner.limits.dollars.unwrap_or(DEFAULT_LIMITS.dollars)
    }

    /// The most that it can spend, but for the model call that passes a limit.
    pub fn ceiling(&self, runner: &Runner) -> f64 {
        let all = (self.last * self.models.len()) as f64 * Self::cost_of_one(runner);
        self.max_total_cost.map_or(all, |most| most.min(all))
    }
}

impl<'a> Evaluation<'a> {
    pub async fn open(
        runner: &'a Runner,
        plan: Plan,
        tell: &'a dyn Fn(Progress<'_>),
    ) -> Result<Self> {
        ensure!(
            !matches!(runner.sandboxes.backend, Backend::E2b(_)),
            Misuse(
                "A sandbox on E2B could fetch the very fix. Use --sandbox local or container."
                    .into()
            )
        );
        let custody = runner.custody(&plan.repository)?;
        let head = runner
            .locate_head(&custody.mirror, &plan.repository, None, &Actor::Operator)
            .await?;
        let source = runner.remote(&head.repository, &Actor::Operator).await?;
        custody.mirror.fetch_commit(&source, &head.commit).await?;
        Ok(Self {
            runner,
            plan,
            custody,
            head,
            tell,
        })
    }

    /// Finds the tasks, and has each model try each. It returns early where the runner is stopped, or the money is gone.
    pub async fn measure(&self) -> Result<Summary> {
        let found = self.find_tasks().await?;
        let budget = Budget::new(self.plan.max_total_cost, Plan::cost_of_one(self.runner));
        // By task, so that every model has met the same ones wherever it stops.
        let pairs = found
            .tasks
            .iter()
            .flat_map(|task| self.plan.models.iter().map(move |model| (task, model)));
        let scores: Vec<Option<Score>> = stream::iter(pairs)
            .map(|(task, model)| Box::pin(self.score(task, model, &budget)))
            .buffer_unordered(self.plan.jobs)
            .try_collect()
            .await?;

        let unmeasured = scores.iter().filter(|score| score.is_none()).count();
        if !self.runner.stopping.is_cancelled() {
            for task in &found.tasks {
                self.runner
                    .sealed_mirror(&self.folder(), &task.parent)?
                    .discard()
                    .await?;
            }
        }
        let scores = Vec::from_iter(scores.into_iter().flatten());
        Ok(Summary::of(
            &self.plan.models,
            &scores,
            found.setup_failed,
            unmeasured,
        ))
    }

    /// The repository on this machine from which a task's run copies its one commit.
    fn folder(&self) -> PathBuf {
        match &self.head.repository {
            Repository::Local { path, .. } => path.clone(),
            Repository::Github(_) => self.custody.mirror.folder().into(),
        }
    }

    fn max_minutes(&self) -> f64 {
        self.runner.limits.minutes.unwrap_or(DEFAULT_LIMITS.minutes)
    }
}
