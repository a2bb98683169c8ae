//! Takes a run through its steps, from the moment that a process owns it until it lets it go.

use anyhow::Result;
use pullwright_protocol::Phase;
use pullwright_store::Lease;

use super::{
    Candidates, Report, Tenure,
    recover::{MAX_CRASHES, Recovery, give_up},
    step,
};
use crate::{Fault, Runner, machine::Input};

impl Runner {
    /// Carries a run on until it ends, waits or is handed back, and returns that phase.
    ///
    /// `None` means that it was cancelled or taken over meanwhile. After an error it is still in its last
    /// stored phase, from which any process can go on.
    pub async fn drive(&self, lease: Lease) -> Result<Option<Phase>> {
        let mut candidates = Candidates::default();
        let outcome = run_steps(self, lease, &mut candidates).await;
        candidates.close_sandboxes().await;
        match outcome {
            Err(error) if Fault::of(&error) == Fault::Lost => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

async fn run_steps(runner: &Runner, lease: Lease, candidates: &mut Candidates) -> Result<Phase> {
    let mut tenure = Tenure::begin(runner, lease).await?;
    let mut recovery = Recovery::default();
    while let Phase::Running { .. } = tenure.run.phase {
        match advance(&mut tenure, candidates).await {
            Ok(()) => recovery.note_progress(),
            Err(fault) => recovery.recover(&mut tenure, candidates, fault).await?,
        }
    }
    Ok(tenure.run.phase)
}

/// Carries out the run's present stage, and moves it on.
async fn advance(tenure: &mut Tenure<'_>, candidates: &mut Candidates) -> Result<()> {
    let Phase::Running { stage, crashes } = &tenure.run.phase else {
        return Ok(());
    };
    let carry_out = async {
        let report = if *crashes < MAX_CRASHES {
            step(tenure, candidates, stage).await?
        } else {
            give_up(tenure, candidates.chosen(tenure), *crashes).await?
        };
        // Closed while the run is still ours, so that nothing of it is left once it shows as waiting or ended.
        if !may_need_sandbox(&report) {
            candidates.close_sandboxes().await;
        }
        Ok(report)
    };
    let report = tenure.with_heartbeats(carry_out).await?;
    tenure.advance(report).await
}

fn may_need_sandbox(report: &Report) -> bool {
    matches!(
        report.input,
        Input::Prepared | Input::Forked | Input::Worked | Input::Repair
    )
}
