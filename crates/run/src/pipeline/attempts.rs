//! Several attempts at one task: each candidate works and is proved beside the others, and blind to them.

use std::{sync::Arc, time::Duration};

use anyhow::{Error, Result, anyhow};
use futures::future::try_join_all;
use pullwright_proof::workspace::Pending;
use pullwright_protocol::{AttemptCount, AttemptId, Base, Origin, Purpose};
use pullwright_store::{Standing, Write};
use tokio::{
    sync::{Mutex, SetOnce},
    time::{Instant, sleep},
};

use super::{
    Candidate, Candidates, Report, Tenure,
    candidate::purse,
    choose::choose,
    prepare::needs_setup_first,
    proposal::Testing,
    prove::{prove, salvage},
    recover,
    work::work,
};
use crate::{Fault, explain, machine::Input};

/// The least time that an attempt gets for one turn, once another has a solution.
const LEAST_PATIENCE: Duration = Duration::from_secs(60);

/// What the attempts share.
struct Race {
    began: Instant,
    /// How long it took until the first had a solution.
    first_solution: SetOnce<Duration>,
    /// One proof at a time: each fills the machine, and the first leaves the base's results for the rest.
    proving: Mutex<()>,
    /// Whether they start now, and do not go on after a fault.
    is_fresh: bool,
    /// The first candidate's set-up, while that can be followed.
    setup: Option<Arc<Pending>>,
}

/// Has the candidate that `report` has prepared copied, where the run is to make several attempts.
pub fn fork_if_wanted(tenure: &Tenure<'_>, base: &Base, report: Report) -> Report {
    let spec = tenure.spec();
    let count = base
        .config
        .attempts
        .or(spec.default_attempts)
        .unwrap_or(AttemptCount::ONE);
    let needs_plan = base.plans_first && !tenure.run.is_plan_approved;
    let is_new_work =
        spec.purpose == Purpose::Change && !matches!(spec.origin, Some(Origin::Sequel(_)));
    if !count.is_several() || needs_plan || !is_new_work || report.input != Input::Prepared {
        return report;
    }
    Report {
        input: Input::Forked,
        ..report
    }
    .with(Write::Fork(count))
}

/// Takes every candidate to its end, and then chooses one.
pub async fn attempt_all(tenure: &Tenure<'_>, candidates: &mut Candidates) -> Result<Report> {
    let count = tenure.run.attempts;
    let states = tenure.runner.store.attempts(&tenure.run.id).await?;
    let purse = purse(
        tenure,
        &tenure.lease.allowance(AttemptId::FIRST).await?,
        count.get(),
    );
    let first = candidates.chosen(tenure);
    let race = Race {
        began: Instant::now(),
        first_solution: SetOnce::new(),
        proving: Mutex::new(()),
        is_fresh: first.has_sandbox(),
        setup: first.pending().filter(|_| !needs_setup_first(tenure)),
    };

    let mut attempts = Vec::new();
    for (candidate, state) in candidates.all(count).iter_mut().zip(states) {
        let tenure = tenure.for_attempt(candidate.id, purse.clone())?;
        let race = &race;
        attempts.push(Box::pin(async move {
            race.attempt(&tenure, candidate, state.standing).await
        }));
    }
    let ends = try_join_all(attempts).await?;
    if ends.contains(&Standing::Working) {
        return Ok(Report::of(Input::HandBack));
    }
    choose(tenure, candidates).await
}

impl Race {
    /// Takes one candidate on from `standing`, and returns where it ends. One that is still working has paused.
    async fn attempt(
        &self,
        tenure: &Tenure<'_>,
        candidate: &mut Candidate,
        mut standing: Standing,
    ) -> Result<Standing> {
        loop {
            let step = match standing {
                Standing::Working => self.work(tenure, candidate).await,
                Standing::Proving => self.prove(tenure, candidate).await,
                _ => break,
            };
            let Report { input, mut writes } = match step {
                Ok(report) => report,
                Err(fault) => self.keep_work(tenure, candidate, fault).await?,
            };
            let is_paused = input == Input::HandBack;
            standing = match input {
                Input::HandBack | Input::Repair => Standing::Working,
                Input::Worked => Standing::Proving,
                Input::Answered(answer) => Standing::Answered(answer),
                Input::Asked(asked) => {
                    writes.push(Write::Question(candidate.id, asked.clone()));
                    Standing::Asked(asked.question)
                }
                Input::Failed { cause, .. } => Standing::Failed(cause),
                _ => Standing::Solved,
            };
            writes.push(Write::Standing(candidate.id, standing.clone()));
            tenure
                .apply(Report::of(Input::Progressed).with_all(writes))
                .await?;
            if is_paused {
                break;
            }
        }
        if standing == Standing::Solved {
            let _ = self.first_solution.set(self.began.elapsed());
        }
        candidate.close_sandbox().await;
        Ok(standing)
    }

    async fn work(&self, tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Report> {
        if self.is_fresh && !candidate.has_sandbox() {
            let base = tenure.base()?;
            if self.setup.is_some() {
                candidate
                    .start_sandbox(tenure, base.config.image.as_deref())
                    .await?;
                candidate
                    .start_setup(tenure, tenure.project(base)?, self.setup.clone())
                    .await?;
            } else {
                candidate.restore(tenure, base).await?;
            }
        }
        tokio::select! {
            report = Box::pin(work(tenure, candidate)) => report,
            fault = self.stall(tenure) => Err(fault),
        }
    }

    async fn prove(&self, tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Report> {
        let _alone = self.proving.lock().await;
        Box::pin(prove(tenure, candidate)).await
    }

    /// Returns once an attempt has held the others up for far longer than their whole work took, with no turn.
    async fn stall(&self, tenure: &Tenure<'_>) -> Error {
        let patience = LEAST_PATIENCE.max(2 * *self.first_solution.wait().await);
        let turns = async || Some(tenure.lease.allowance(tenure.run.chosen).await.ok()?.turns);
        loop {
            let before = turns().await;
            sleep(patience).await;
            if before.is_some() && turns().await == before {
                let seconds = patience.as_secs();
                return anyhow!(
                    "One of its turns took over {seconds} seconds, while another attempt had a solution."
                );
            }
        }
    }

    /// Ends one attempt after a lasting fault, with its changes if it has any. Any other fault is the whole run's.
    async fn keep_work(
        &self,
        tenure: &Tenure<'_>,
        candidate: &mut Candidate,
        fault: Error,
    ) -> Result<Report> {
        if Fault::of(&fault) == Fault::Lost || recover::can_mend(tenure, &fault).await {
            return Err(fault);
        }
        let cause = tenure.secrets().mask(&explain(&fault));
        tenure.note(&cause).await?;
        candidate.reset().await;
        let _alone = self.proving.lock().await;
        if let Ok(Some(report)) = Box::pin(salvage(tenure, candidate, &cause, Testing::Run)).await {
            return Ok(report);
        }
        Ok(Report::of(Input::Failed {
            cause,
            is_misuse: false,
            kept: None,
        }))
    }
}
