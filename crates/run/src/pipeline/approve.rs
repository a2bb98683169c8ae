//! Approve: some changes always wait for a person, whatever was approved in advance.

use anyhow::Result;
use pullwright_protocol::{Approval, Proof, Solution, Step, Verdict};

use super::{Attempt, Bench, Ending};
use crate::{
    Order, Requirement,
    run::{Basis, Destination},
};

pub(super) const FORK: &str = "The pull request's branch cannot be pushed to, so approval opens a new pull request. \
    That republishes its commits, where CI may have secrets: read them first.";
const MAX_NAMED_PATHS: usize = 10;

impl Attempt<'_> {
    /// The approval that was given in advance, where nothing holds the solution back.
    pub(super) async fn approve(
        &self,
        bench: &Bench,
        solution: &Solution,
    ) -> Result<Option<Approval>> {
        if !holds(&bench.basis, solution)?.is_empty() {
            return Ok(None);
        }
        self.approved_in_advance(Approval {
            tree: Some(solution.tree.clone()),
            ..Approval::default()
        })
        .await
    }

    pub(super) async fn approved_in_advance(&self, approval: Approval) -> Result<Option<Approval>> {
        let in_advance = matches!(
            self.run.order,
            Order::Start { approved: true } | Order::Revise { approved: true, .. }
        );
        if !in_advance || !self.lease.set_approved(approval.clone()).await? {
            return Ok(None);
        }
        self.status(Step::WaitingConfirm, "Approved in advance")
            .await?;
        Ok(Some(approval))
    }
}

pub(super) fn wait(basis: &Basis, solution: &Solution) -> Result<Ending> {
    let reason = format!(
        "Waiting for approval. {}",
        holds(basis, solution)?.join(" ")
    )
    .trim()
    .into();
    Ok(Ending::Waiting {
        reason,
        is_finished: solution.unfinished.is_none(),
    })
}

fn holds(basis: &Basis, solution: &Solution) -> Result<Vec<String>> {
    let mut holds = Vec::new();
    if let Some(cause) = &solution.unfinished {
        holds.push(format!("The work is unfinished. {cause}"));
    }
    let paths = solution
        .changes
        .iter()
        .flat_map(|change| change.old_path.iter().chain([&change.path]));
    let mut protected = basis.config.protects(paths)?;
    if protected.len() > MAX_NAMED_PATHS {
        protected.splice(MAX_NAMED_PATHS.., ["and more"]);
    }
    if !protected.is_empty() {
        holds.push(format!(
            "It changes protected paths: {}.",
            protected.join(", ")
        ));
    }
    if let Destination::NewPull { fork: true, .. } = &basis.destination {
        holds.push(FORK.into());
    }
    let Proof {
        verdict, warnings, ..
    } = &solution.proof;
    match basis.config.require.map(Requirement::verdict) {
        Some(required) if *verdict < required => {
            holds.push(format!("It is {verdict}, and {required} is required."))
        }
        Some(required) if !warnings.is_empty() => holds.push(format!(
            "It has warnings, and a clean {required} is required."
        )),
        _ if *verdict == Verdict::Failing
            && matches!(basis.destination, Destination::Pull { .. }) =>
        {
            holds.push("Its tests fail, and it would go on an open pull request.".into());
        }
        _ => {}
    }
    Ok(holds)
}
