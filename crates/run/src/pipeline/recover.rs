//! What a run does about a fault.
//!
//! A passing one, such as a full disk, makes it wait and go on from its last stored phase. After a lasting
//! one, whatever work it has is kept for a person.

use std::{path::Path, time::Duration};

use anyhow::{Error, Result, anyhow};
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use pullwright_protocol::{Awaited, SandboxKind, Stage, Usage};
use pullwright_store::{Role, StoreError};
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::{Candidate, Candidates, Report, Tenure, choose, proposal::Testing, prove::salvage};
use crate::{Fault, explain, machine::Input};

/// A run whose owner has died this often, with no progress between, is not carried on.
pub const MAX_CRASHES: u32 = 3;

/// How long passing faults are waited out before they count as lasting.
const SERVER_PATIENCE: Duration = Duration::from_secs(15 * 60);
const TERMINAL_PATIENCE: Duration = Duration::from_secs(2 * 60);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(5))
    .with_jitter()
    .without_max_times();

/// What has been tried against the faults of one tenure.
#[derive(Default)]
pub struct Recovery {
    has_replaced_mirror: bool,
    spell: Option<Spell>,
}

/// A series of passing faults with no step or model call finished between.
struct Spell {
    began: Instant,
    /// The run's totals when it began.
    usage: Usage,
    waits: ExponentialBackoff,
}

impl Recovery {
    pub fn note_progress(&mut self) {
        self.spell = None;
    }

    /// Leaves the run ready for its stage to be tried again, or else moves it out of that stage.
    pub async fn recover(
        &mut self,
        tenure: &mut Tenure<'_>,
        candidates: &mut Candidates,
        fault: Error,
    ) -> Result<()> {
        if Fault::of(&fault) == Fault::Lost {
            return Err(fault);
        }
        tenure.reload().await?;
        // Asked before the sandbox is closed, which may free some of a full disk.
        let is_passing = is_passing(tenure, &fault);
        let mend = async {
            candidates.reset().await;
            if self.replace_mirror(tenure, &fault).await? {
                return Ok(true);
            }
            Ok(is_passing && self.wait_out(tenure, &fault).await)
        };
        let may_try_again = tenure.with_heartbeats(mend).await?;
        tenure.drop_custody();
        if !may_try_again {
            let report = tenure
                .with_heartbeats(keep_work(tenure, candidates.chosen(tenure), &fault))
                .await?;
            tenure.advance(report).await
        } else if tenure.runner.stopping.is_cancelled() {
            tenure.advance(Report::of(Input::HandBack)).await
        } else {
            Ok(())
        }
    }

    /// Discards a mirror that is the cause of `fault`, once. Returns whether it did.
    async fn replace_mirror(&mut self, tenure: &Tenure<'_>, fault: &Error) -> Result<bool> {
        let Some(mirror) = tenure.mirror_in_use() else {
            return Ok(false);
        };
        if self.has_replaced_mirror || !mirror.is_at_fault(fault).await {
            return Ok(false);
        }
        self.has_replaced_mirror = true;
        mirror.discard().await?;
        tenure
            .note(
                "The cached copy of the repository was damaged or deleted, so it is fetched again.",
            )
            .await?;
        Ok(true)
    }

    /// Waits a while after a passing fault. Returns `false` once it must count as lasting.
    async fn wait_out(&mut self, tenure: &Tenure<'_>, fault: &Error) -> bool {
        let patience = patience(tenure);
        if patience.is_zero() {
            return false;
        }
        self.spell.take_if(|spell| spell.usage != tenure.run.usage);
        if self.spell.is_none() {
            let cause = explain(fault);
            warn!(cause, "waiting for a fault to pass");
            // The fault may keep this from being stored.
            let _ = tenure
                .note(format!(
                    "{cause}\nThe run waits, and goes on once that has passed."
                ))
                .await;
        }
        let spell = self.spell.get_or_insert_with(|| Spell {
            began: Instant::now(),
            usage: tenure.run.usage,
            waits: BACKOFF.build(),
        });
        if spell.began.elapsed() > patience {
            return false;
        }
        let wait = sleep(spell.waits.next().unwrap_or_default());
        tenure.runner.stopping.run_until_cancelled(wait).await;
        true
    }
}

/// Whether trying again could mend `fault`, so that a step should report it and not work round it.
pub async fn can_mend(tenure: &Tenure<'_>, fault: &Error) -> bool {
    match tenure.mirror_in_use() {
        _ if is_passing(tenure, fault) => true,
        Some(mirror) => mirror.is_at_fault(fault).await,
        None => false,
    }
}

fn is_passing(tenure: &Tenure<'_>, fault: &Error) -> bool {
    let is_own_machine = tenure.sandbox_kind() == SandboxKind::E2b;
    match Fault::of(fault) {
        // Programs have many ways to fail on a full disk, and not all of them say so.
        _ if is_full(&tenure.runner.cache) => true,
        // A sandbox that has filled its own disk would fill it again.
        Fault::DiskFull if is_own_machine && !fault.is::<StoreError>() => false,
        fault => fault.is_passing(),
    }
}

fn is_full(folder: &Path) -> bool {
    const LEAST_BYTES: u64 = 1 << 20;
    rustix::fs::statvfs(folder)
        .is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_BYTES)
}

/// Someone at a terminal is told at once where no work is at stake, or where it waits for them anyway.
fn patience(tenure: &Tenure<'_>) -> Duration {
    let run = &tenure.run;
    match tenure.runner.store.role() {
        Role::Server => SERVER_PATIENCE,
        Role::Terminal if run.usage == Usage::default() || run.phase.is_publishing() => {
            Duration::ZERO
        }
        Role::Terminal => TERMINAL_PATIENCE,
    }
}

/// Stops a run that keeps killing its owner, and keeps its work. It starts no sandbox for that.
pub async fn give_up(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    crashes: u32,
) -> Result<Report> {
    let cause = anyhow!(
        "Its worker died {MAX_CRASHES} times with no progress between. The log may say why."
    );
    // By now, even gathering the work has killed two owners.
    if crashes > MAX_CRASHES + 1 {
        return fail(tenure, &cause, tenure.lease.has_checkpoints().await?).await;
    }
    salvage_or_fail(tenure, candidate, &cause, Testing::Skip).await
}

async fn keep_work(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    fault: &Error,
) -> Result<Report> {
    // Where proving is what failed, the tests are not tried again.
    let testing = match tenure.run.phase.stage() {
        Some(Stage::Working(_)) => Testing::Run,
        _ => Testing::Skip,
    };
    salvage_or_fail(tenure, candidate, fault, testing).await
}

/// Offers the changes that a lasting fault has cut short. Where they cannot be reached, the run waits with them.
async fn salvage_or_fail(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    fault: &Error,
    testing: Testing,
) -> Result<Report> {
    let has_files = tenure.lease.has_checkpoints().await?;
    let was_at_work = matches!(
        tenure.run.phase.stage(),
        Some(Stage::Working(_) | Stage::Proving(_))
    );
    if !has_files || !was_at_work || tenure.is_review() || tenure.run.needs_plan() {
        return fail(tenure, fault, has_files).await;
    }
    match salvage(tenure, candidate, &explain(fault), testing).await {
        Ok(Some(report)) => Ok(report),
        Ok(None) => fail(tenure, fault, false).await,
        Err(_) => fail(tenure, fault, true).await,
    }
}

/// Reports a lasting fault, with what a person can come back to.
async fn fail(tenure: &Tenure<'_>, fault: &Error, may_hold_changes: bool) -> Result<Report> {
    let run = &tenure.run;
    // The files that a retry starts with can be retried again.
    let has_begun = !matches!(
        run.phase.stage(),
        Some(Stage::Preparing { revision: None, .. })
    );
    let mut writes = Vec::new();
    let kept = if tenure.is_review() {
        let keeps_review = run.review.is_some() && !run.spec.policy.drops_unposted_review;
        keeps_review.then_some(Awaited::Review)
    } else if run.needs_plan() {
        run.plan.as_ref().map(|_| Awaited::Plan)
    } else if tenure.proposal().await?.is_some() {
        Some(Awaited::Solution)
    } else if let Some(other) = choose::best_other(tenure).await? {
        writes = tenure.runner.turn_to(run, other).await?;
        Some(Awaited::Solution)
    } else {
        (may_hold_changes && has_begun).then_some(Awaited::Resume)
    };
    let input = Input::Failed {
        cause: tenure.secrets().mask(&explain(fault)),
        is_misuse: Fault::of(fault) == Fault::Misuse,
        kept,
    };
    Ok(Report::of(input).with_all(writes))
}
