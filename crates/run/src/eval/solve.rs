//! Has one model try one task, and judges what it makes by the commit's own tests.

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, Result, bail};
use chrono::TimeDelta;
use pullwright_agent::{Outcome, counted_dollars};
use pullwright_proof::{Claim, prove, with_tests_of};
use pullwright_protocol::{
    Actor, Door, Event, LimitSettings, ModelChoice, Oid, Phase, Policy, Repository, RunId, RunSpec,
    State, Submission, Usage, Verdict, Wait,
};
use pullwright_store::{Proposal, Run};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Evaluation, Plan, Progress, Score, Task, budget::Budget};
use crate::{Action, Runner, cancel, pipeline::claim};

/// How often, a second apart, a run's silent owner is waited for.
const TRIES_TO_RESUME: usize = 40;

/// How far one model has come with one task.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stand {
    Started(RunId),
    Scored(Score),
    /// Its run came to nothing that counts.
    Dropped,
}

impl Evaluation<'_> {
    /// `None` where there was no money or no time for it, or the provider failed.
    pub(super) async fn score(
        &self,
        task: &Task,
        model: &ModelChoice,
        budget: &Budget,
    ) -> Result<Option<Score>> {
        let runner = self.runner;
        let store = &runner.store;
        let terms = (
            &task.settings,
            runner.limits,
            runner.attempts,
            runner.sandboxes.name(),
        );
        let name = json!([
            "score",
            self.folder().to_string_lossy(),
            task.commit,
            model,
            terms
        ])
        .to_string();
        let started = match store
            .measurement(&name)
            .await?
            .filter(|_| !self.plan.is_fresh)
        {
            Some(Stand::Scored(score)) => {
                (self.tell)(Progress::Scored(&score));
                return Ok(Some(score));
            }
            Some(Stand::Started(id)) => store
                .run(&id)
                .await
                .ok()
                .filter(|run| run.state() != State::Cancelled),
            Some(Stand::Dropped) | None => None,
        };
        let Some(mut share) = budget
            .share()
            .await
            .filter(|_| !runner.stopping.is_cancelled())
        else {
            return Ok(None);
        };

        let spent_before = started
            .as_ref()
            .map_or(0.0, |run| counted_dollars(&run.usage));
        let id = match started {
            Some(run) => self.resume(run).await?,
            None => self.start(task, model).await?,
        };
        store
            .save_measurement(&name, &Stand::Started(id.clone()))
            .await?;
        (self.tell)(Progress::Working {
            task,
            model: &model.model,
            run: &id,
        });
        // A task that the total cannot pay for pauses, and the next command goes on with it.
        let affordable = spent_before + share.dollars;
        let runner = Runner {
            pause_at_dollars: (affordable < Plan::cost_of_one(runner)).then_some(affordable),
            ..runner.clone()
        };
        if let Some(lease) = runner.take(&store.run(&id).await?).await? {
            runner.drive(lease).await?;
        }
        let run = store.run(&id).await?;
        share.spent = counted_dollars(&run.usage) - spent_before;
        if matches!(
            run.state(),
            State::Queued | State::Working | State::Cancelled
        ) {
            return Ok(None);
        }

        let account = self.account_of(&run).await?;
        let is_untried = run.usage == Usage::default();
        let outage = self.outage_in(&run).await?;
        let score = if is_untried || outage.is_some() {
            None
        } else {
            Some(self.judge(task, model, &run, &account).await?)
        };
        drop(share);
        store
            .save_measurement(&name, &score.clone().map_or(Stand::Dropped, Stand::Scored))
            .await?;
        if run.state() == State::Waiting {
            cancel(store, &id).await?;
        }
        if is_untried {
            bail!(
                "Run {id} never reached {}, so nothing more is tried. {}",
                model.model,
                account.fault
            );
        }
        if let Some(cause) = &outage {
            (self.tell)(Progress::Unserved {
                task,
                cause,
                cost_usd: run.usage.cost_usd,
            });
        }
        if let Some(score) = &score {
            (self.tell)(Progress::Scored(score));
        }
        Ok(score)
    }

    async fn start(&self, task: &Task, model: &ModelChoice) -> Result<RunId> {
        let repository = Repository::Local {
            path: self.folder(),
            head: task.parent.clone(),
        };
        let policy = Policy {
            is_sealed: true,
            ..Policy::default()
        };
        let spec = RunSpec {
            task: Some(self.request(task).await),
            overrides: task.settings.clone(),
            limits: LimitSettings {
                dollars: Some(Plan::cost_of_one(self.runner)),
                ..self.runner.limits
            },
            config_file: self.plan.config_file.clone(),
            ..self
                .runner
                .spec(Door::Terminal, repository, Some(model.clone()), policy)
        };
        self.runner
            .order(Actor::Operator, Action::Start(spec.into()))
            .await
    }

    /// Queues a run again that was stopped on its way. One that had come to its end only needs judging.
    async fn resume(&self, mut run: Run) -> Result<RunId> {
        let store = &self.runner.store;
        let is_stopped = |run: &Run| run.phase.stage().is_some();
        for _ in 0..TRIES_TO_RESUME {
            if !is_stopped(&run) || !store.owner_lives(&run).await? {
                break;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
            run = store.run(&run.id).await?;
        }
        if is_stopped(&run)
            || matches!(
                run.phase,
                Phase::Waiting {
                    on: Wait::Resume(_),
                    ..
                }
            )
        {
            let action = Action::Resume(run.id.clone(), LimitSettings::default(), None);
            let resumed = self.runner.order(Actor::Operator, action).await;
            resumed.context("Another evaluation may be at the same task")?;
        }
        Ok(run.id)
    }

    /// How the provider failed, where that ended any of the run's attempts.
    async fn outage_in(&self, run: &Run) -> Result<Option<String>> {
        let outcomes = self.runner.store.outcomes(&run.id).await?;
        Ok(outcomes.into_iter().find_map(|outcome| match outcome {
            Outcome::Unserved(cause) => Some(cause),
            _ => None,
        }))
    }

    async fn judge(
        &self,
        task: &Task,
        model: &ModelChoice,
        run: &Run,
        account: &Account,
    ) -> Result<Score> {
        let proposal = self.runner.store.proposal(&run.id).await?;
        let solved = match &proposal {
            Some(proposal) => Box::pin(self.solves(task, run, proposal)).await?,
            None => false,
        };
        Ok(Score {
            commit: task.commit.clone(),
            model: model.model.clone(),
            run_id: run.id.clone(),
            solved,
            verdict: proposal.map(|it| it.solution.proof.verdict),
            cost_usd: run.usage.cost_usd,
            turns: account.turns,
            seconds: account.time.as_seconds_f64(),
        })
    }

    async fn solves(&self, task: &Task, run: &Run, proposal: &Proposal) -> Result<bool> {
        let patch = self.runner.store.patch(&run.id, run.chosen).await?;
        let tree = self.custody.apply_exact(&task.parent, &patch).await?;
        let words = proposal.submission.clone().unwrap_or_default();
        self.is_solved_by(task, &tree, &words).await
    }

    /// Whether the fix in `tree` passes all that the commit fixed, and leaves the suite as the commit did.
    pub(super) async fn is_solved_by(
        &self,
        task: &Task,
        tree: &Oid,
        words: &Submission,
    ) -> Result<bool> {
        let custody = &self.custody;
        let diff = custody.diff(&task.parent, tree).await?;
        let tree = with_tests_of(&task.project, &claim(tree, &diff, words), &task.claim()).await?;

        let diff = custody.diff(&task.parent, &tree).await?;
        let claim = Claim {
            command: task.proof.command.as_deref(),
            ..Claim::bare(&tree, &diff)
        };
        let proof = prove(&task.project, &claim, self.max_minutes())
            .await?
            .proof;
        let has_all = |these: &[String], of: &[String]| {
            let these = HashSet::<_>::from_iter(these);
            of.iter().all(|name| these.contains(name))
        };
        let (ours, theirs) = (&proof.tests, &task.proof.tests);
        Ok(proof.verdict == Verdict::Proven
            && has_all(&ours.fixed, &theirs.fixed)
            && has_all(&theirs.removed, &ours.removed))
    }

    async fn account_of(&self, run: &Run) -> Result<Account> {
        let mut account = Account::default();
        let mut last = None;
        let mut events = self.runner.store.follow(&run.id, 0);
        while let Some(record) = events.next_stored().await? {
            let since = last.replace(record.at).map(|last| record.at - last);
            match record.event {
                // The time before this is the time for which it was stopped.
                Event::Queued => {
                    last = None;
                    continue;
                }
                Event::Usage(_) => account.turns += 1,
                Event::Error { message } | Event::Status { message, .. } => account.fault = message,
                _ => {}
            }
            account.time += since.unwrap_or_default();
        }
        Ok(account)
    }
}

/// What a run's journal says of it.
#[derive(Default)]
struct Account {
    turns: u32,
    time: TimeDelta,
    /// Its last word on how it stands, which for a run that has failed is the cause.
    fault: String,
}
