//! The files that a retry takes over from the run before it.

use anyhow::Result;
use pullwright_protocol::{Base, Checkpoint, Oid, Origin, Purpose, Snapshot};

use super::{Candidate, Tenure, moved_base::Rebased};

/// A change that an ended run had made.
pub struct EarlierWork {
    snapshot: Snapshot,
    /// The commit that it was made on.
    base: Oid,
}

pub fn is_retry(tenure: &Tenure<'_>) -> bool {
    matches!(tenure.spec().origin, Some(Origin::Retry(_)))
}

/// The last change among the checkpoints that the run has taken over. Until it is prepared, it has their base too.
pub async fn earlier_work(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
) -> Result<Option<EarlierWork>> {
    let makes_own_change = matches!(
        tenure.spec().purpose,
        Purpose::Change | Purpose::FollowUp | Purpose::Repair
    );
    let Some(base) = tenure
        .run
        .base
        .as_ref()
        .filter(|_| is_retry(tenure) && makes_own_change)
    else {
        return Ok(None);
    };
    if tenure.run.needs_plan() || !tenure.lease.has_checkpoints().await? {
        return Ok(None);
    }
    let snapshots = candidate.snapshots(tenure).await?;
    let untouched = tenure.custody()?.mirror.git.tree_of(&base.commit).await?;
    let change = snapshots
        .iter()
        .rfind(|snapshot| snapshot.tree != untouched);
    Ok(change.map(|snapshot| EarlierWork {
        snapshot: snapshot.clone(),
        base: base.commit.clone(),
    }))
}

impl EarlierWork {
    /// The same change on `base`, which may have moved.
    pub async fn onto(self, tenure: &Tenure<'_>, base: &Base) -> Result<Rebased> {
        tenure.fetch(&base.commit).await?;
        let merge = tenure
            .custody()?
            .rebase(&self.snapshot.tree, &self.base, &base.commit)
            .await?;
        Rebased::new(tenure, base.clone(), self.snapshot, merge).await
    }
}

/// A checkpoint of `base` itself, to stand in place of those that a retry has no use for.
pub async fn untouched(tenure: &Tenure<'_>, base: &Base) -> Result<Checkpoint> {
    let tree = tenure.reader(base).await?.tree_of(&base.commit).await?;
    Ok(Checkpoint {
        snapshot: Snapshot::of(tree, None),
        pack: Vec::new(),
    })
}
