//! The pipeline: prepare, work, prove, approve, publish. It serves every door, engine and sandbox.
//!
//! Each step does its work and reports what came of it. The state machine decides what follows.

mod approve;
mod attempts;
mod bare_proof;
mod branch_names;
mod brief;
mod candidate;
mod choose;
mod commit;
mod demands;
mod drive;
mod fork;
mod handiwork;
mod init;
mod interdiff;
mod leaks;
mod locate;
mod moved_base;
mod notices;
mod objection;
mod prepare;
mod proposal;
mod prove;
mod publish;
mod pull_request;
mod push;
mod recover;
mod retry;
mod review;
mod revise;
mod rivals;
mod tenure;
mod threads;
mod update;
mod work;

use anyhow::Result;
use pullwright_protocol::Stage;
use pullwright_store::Write;

pub use self::{candidate::DEFAULT_LIMITS, proposal::claim};
use self::{
    candidate::{Candidate, Candidates},
    tenure::Tenure,
};
use crate::machine::Input;

/// Carries out one stage of a run.
async fn step(tenure: &Tenure<'_>, candidates: &mut Candidates, stage: &Stage) -> Result<Report> {
    let candidate = candidates.chosen(tenure);
    match stage {
        Stage::Preparing { revision, .. } => {
            Box::pin(prepare::prepare(tenure, candidate, revision.as_ref())).await
        }
        Stage::Attempting(_) => Box::pin(attempts::attempt_all(tenure, candidates)).await,
        Stage::Working(_) => work::work(tenure, candidate).await,
        Stage::Proving(_) => {
            let report = prove::prove(tenure, candidate).await?;
            choose::among_others(tenure, candidates, report).await
        }
        Stage::Approving(_) => approve::approve(tenure, candidates).await,
        Stage::Publishing(publication) => publish::publish(tenure, candidate, publication).await,
    }
}

/// What came of a step: an input for the state machine, and what is stored with its transition.
struct Report {
    input: Input,
    writes: Vec<Write>,
}

impl Report {
    fn of(input: Input) -> Self {
        let writes = Vec::new();
        Self { input, writes }
    }

    fn with(mut self, write: Write) -> Self {
        self.writes.push(write);
        self
    }

    fn with_all(mut self, writes: Vec<Write>) -> Self {
        self.writes.extend(writes);
        self
    }
}
