//! Takes a run through its steps, from the moment that a process owns it until it lets it go.

use anyhow::Result;
use pullwright_protocol::Phase;
use pullwright_store::{CandidateId, Lease};

use super::{
    Candidate, Report, Tenure,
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
        let mut candidate = Candidate::new(CandidateId::FIRST);
        let outcome = run_steps(self, lease, &mut candidate).await;
        candidate.close_sandbox().await;
        match outcome {
            Err(error) if Fault::of(&error) == Fault::Lost => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

async fn run_steps(runner: &Runner, lease: Lease, candidate: &mut Candidate) -> Result<Phase> {
    let mut tenure = Tenure::begin(runner, lease).await?;
    let mut recovery = Recovery::default();
    while let Phase::Running { .. } = tenure.run.phase {
        match advance(&mut tenure, candidate).await {
            Ok(()) => recovery.note_progress(),
            Err(fault) => recovery.recover(&mut tenure, candidate, fault).await?,
        }
    }
    Ok(tenure.run.phase)
}

/// Carries out the run's present stage, and moves it on.
async fn advance(tenure: &mut Tenure<'_>, candidate: &mut Candidate) -> Result<()> {
    let Phase::Running { stage, crashes } = &tenure.run.phase else {
        return Ok(());
    };
    let carry_out = async {
        let report = if *crashes < MAX_CRASHES {
            step(tenure, candidate, stage).await?
        } else {
            give_up(tenure, candidate, *crashes).await?
        };
        // Closed while the run is still ours, so that nothing of it is left once it shows as waiting or ended.
        if !may_need_sandbox(&report) {
            candidate.close_sandbox().await;
        }
        Ok(report)
    };
    let report = tenure.with_heartbeats(carry_out).await?;
    tenure.advance(report).await
}

fn may_need_sandbox(report: &Report) -> bool {
    matches!(
        report.input,
        Input::Prepared | Input::Worked | Input::Repair
    )
}
