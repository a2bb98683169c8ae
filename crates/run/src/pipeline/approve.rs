//! Approve: some changes always wait for a person, whatever was approved in advance.

use anyhow::Result;
use pullwright_protocol::{Approval, Solution, Step};

use super::{Attempt, Bench};
use crate::{
    Order,
    run::{Basis, Destination},
};

pub(super) const FORK: &str = "The fork cannot be pushed to, so approval opens a new pull request. That copies the \
    fork's commits into the base repository, where CI has secrets: read them first.";
const MAX_NAMED_PATHS: usize = 10;

pub(super) enum Decision {
    Wait(String),
    Publish(Approval),
}

impl Attempt<'_> {
    pub(super) async fn approve(&self, bench: &Bench, solution: &Solution) -> Result<Decision> {
        let holds = holds(&bench.basis, solution)?;
        let in_advance =
            matches!(self.run.order, Order::Start { approved: true } | Order::Revise { approved: true, .. });
        if !in_advance || !holds.is_empty() {
            return Ok(Decision::Wait(format!("Waiting for approval. {}", holds.join(" ")).trim().into()));
        }
        let approval = Approval { tree: Some(solution.tree.clone()), ..Approval::default() };
        self.lease.set_approved(approval.clone()).await?;
        self.status(Step::WaitingConfirm, "Approved in advance").await?;
        Ok(Decision::Publish(approval))
    }
}

fn holds(basis: &Basis, solution: &Solution) -> Result<Vec<String>> {
    let mut holds = Vec::new();
    if let Some(cause) = &solution.unfinished {
        holds.push(format!("The work is unfinished. {cause}"));
    }
    let paths = solution.changes.iter().flat_map(|change| change.old_path.iter().chain([&change.path]));
    let mut protected = basis.config.protects(paths)?;
    if protected.len() > MAX_NAMED_PATHS {
        protected.splice(MAX_NAMED_PATHS.., ["and more"]);
    }
    if !protected.is_empty() {
        holds.push(format!("It changes protected paths: {}.", protected.join(", ")));
    }
    if let Destination::NewPull { fork: true, .. } = &basis.destination {
        holds.push(FORK.into());
    }
    if basis.config.require.is_some() {
        holds.push("The repository requires a proof, and this solution has none.".into());
    }
    Ok(holds)
}
