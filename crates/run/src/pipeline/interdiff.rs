//! What a revision has changed in a solution, so that a person need not read all of it again.

use anyhow::Result;
use pullwright_protocol::{Interdiff, Solution};
use pullwright_secrets::Mask;

use super::Tenure;

/// The difference from the solution that was offered last. `None` for a run's first.
pub async fn interdiff(tenure: &Tenure<'_>, solution: &Solution) -> Result<Option<Interdiff>> {
    let Some(offered) = tenure.proposal().await? else {
        return Ok(None);
    };
    let earlier = offered.solution;
    if earlier.tree == solution.tree {
        return Ok(earlier.interdiff);
    }
    // Work that was carried onto a new base and then restored has lost the earlier tree. The whole diff remains.
    Ok(compare(tenure, &earlier, solution).await.ok())
}

async fn compare(tenure: &Tenure<'_>, earlier: &Solution, later: &Solution) -> Result<Interdiff> {
    let custody = tenure.custody()?;
    let mut from = earlier.tree.clone();
    if earlier.base != later.base {
        from = custody
            .rebase(&from, &earlier.base, &later.base)
            .await?
            .tree;
    }
    let diff = custody.diff(&from, &later.tree).await?;
    let mut interdiff = Interdiff {
        changes: diff.changes,
        diff: diff.shown,
    };
    interdiff.mask(tenure.secrets());
    Ok(interdiff)
}
