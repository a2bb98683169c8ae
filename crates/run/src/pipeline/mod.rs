//! The pipeline: prepare, work, prove, approve, publish. It serves every door, engine and sandbox.
//!
//! Each step does its work and reports what came of it. The state machine decides what follows.

mod approve;
mod bare_proof;
mod branch_names;
mod brief;
mod candidate;
mod commit;
mod demands;
mod drive;
mod fork;
mod init;
mod interdiff;
mod leaks;
mod locate;
mod moved_base;
mod objection;
mod prepare;
mod prove;
mod publish;
mod pull_request;
mod push;
mod recover;
mod review;
mod revise;
mod tenure;
mod threads;
mod update;
mod work;

use anyhow::Result;
use pullwright_protocol::Stage;
use pullwright_store::Write;

use self::{candidate::Candidate, tenure::Tenure};
use crate::machine::Input;

/// Carries out one stage of a run.
async fn step(tenure: &Tenure<'_>, candidate: &mut Candidate, stage: &Stage) -> Result<Report> {
    match stage {
        Stage::Preparing { revision, .. } => {
            prepare::prepare(tenure, candidate, revision.as_deref()).await
        }
        Stage::Working(_) => work::work(tenure, candidate).await,
        Stage::Proving(_) => prove::prove(tenure, candidate).await,
        Stage::Approving(_) => approve::approve(tenure, candidate).await,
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
}
