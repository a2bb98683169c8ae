//! What a run does about a base branch that has moved since it began.

use anyhow::Result;
use pullwright_git::{GitError, GitErrorKind, Merge};
use pullwright_protocol::{
    Base, Branch, Checkpoint, Destination, Oid, Repository, Snapshot, Solution,
};
use pullwright_store::Write;

use super::{Candidate, Report, Tenure};
use crate::machine::Input;

const MAX_NAMED_PATHS: usize = 10;

/// The base branch as it is now. `None` where it has not moved or is gone, and where the run has none.
pub async fn new_tip(tenure: &Tenure<'_>) -> Result<Option<Branch>> {
    let base = tenure.base()?;
    let (Repository::Github(_), Some(name)) = (&base.repository, base.base_branch()) else {
        return Ok(None);
    };
    let source = tenure.remote(&base.repository).await?;
    let commit = match tenure.custody()?.mirror.fetch_branch(&source, name).await {
        Err(error) if GitError::kind_of(&error) == Some(GitErrorKind::Refused) => return Ok(None),
        commit => commit?,
    };
    Ok((commit != *base.trusted_commit()).then(|| Branch {
        name: name.into(),
        commit,
    }))
}

/// The files in which a commit of `tree` on `parents` would conflict with `tip`.
pub async fn conflicts(
    tenure: &Tenure<'_>,
    tree: &Oid,
    parents: &[&Oid],
    tip: &Oid,
) -> Result<Vec<String>> {
    let custody = tenure.custody()?;
    // A branch that was rewritten whole has nothing to merge with.
    if custody
        .mirror
        .git
        .merge_base(&tenure.base()?.commit, tip)
        .await?
        .is_none()
    {
        return Ok(Vec::new());
    }
    let commit = custody.scratch_commit(tree, parents).await?;
    Ok(custody.merge(&commit, tip).await?.conflicts)
}

/// Says so where `solution` conflicts with the base branch as it is now, unless its pull request did already.
pub async fn hold(tenure: &Tenure<'_>, solution: &Solution) -> Result<Option<String>> {
    let base = tenure.base()?;
    let Some(tip) = new_tip(tenure).await?.or(base.target.clone()) else {
        return Ok(None);
    };
    let mut files = conflicts(tenure, &solution.tree, &solution.parents(), &tip.commit).await?;
    if !files.is_empty() && base.target.is_some() && solution.merges_into.is_none() {
        let earlier = tenure
            .custody()?
            .merge(&base.commit, &tip.commit)
            .await?
            .conflicts;
        files.retain(|file| !earlier.contains(file));
    }
    Ok((!files.is_empty()).then(|| {
        format!(
            "It no longer applies to {}, which has moved: they conflict in {}. A revision mends that, and \
             approval publishes it as it is.",
            tip.name,
            named(&files)
        )
    }))
}

pub fn named(paths: &[String]) -> String {
    match paths.split_at_checked(MAX_NAMED_PATHS) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => paths.join(", "),
    }
}

/// Whether the run's branch would lack changes that `tip` has made to workflows.
///
/// GitHub takes such a push for a change to them, and refuses it where the credential may not make one.
pub async fn is_behind_on_workflows(tenure: &Tenure<'_>, tip: &Oid) -> Result<bool> {
    let changes = tenure
        .custody()?
        .changes(&tenure.base()?.commit, tip)
        .await?;
    Ok(changes.iter().any(|change| change.touches_workflow()))
}

/// The work, carried onto newer commits.
pub struct Rebased {
    pub base: Base,
    pub checkpoint: Checkpoint,
    /// The files that hold conflict markers.
    pub conflicts: Vec<String>,
}

impl Rebased {
    /// `merge` is what `latest` has become on the commit of `base`.
    pub async fn new(
        tenure: &Tenure<'_>,
        base: Base,
        latest: Snapshot,
        merge: Merge,
    ) -> Result<Self> {
        let checkpoint = Checkpoint {
            pack: tenure.custody()?.pack(&merge.tree, [&base.commit]).await?,
            snapshot: Snapshot {
                tree: merge.tree,
                ..latest
            },
        };
        Ok(Self {
            base,
            checkpoint,
            conflicts: merge.conflicts,
        })
    }

    /// Carries work that is on no branch yet onto `tip`.
    pub async fn onto(tenure: &Tenure<'_>, latest: Snapshot, tip: &Oid) -> Result<Self> {
        let old = tenure.base()?;
        let merge = tenure
            .custody()?
            .rebase(&latest.tree, &old.commit, tip)
            .await?;
        let base = Base {
            commit: tip.clone(),
            ..old.clone()
        };
        Self::new(tenure, base, latest, merge).await
    }

    pub fn stored_with(self, report: Report, candidate: &Candidate) -> Report {
        report
            .with(Write::Base(self.base.into()))
            .with(Write::Rebased(candidate.id, self.checkpoint))
    }
}

/// Whether the run starts from its base branch itself, and has no pull request yet.
pub fn is_new_work(tenure: &Tenure<'_>) -> Result<bool> {
    let base = tenure.base()?;
    Ok(matches!(base.destination, Destination::NewPull { .. })
        && base.target.is_none()
        && tenure.run.pull.is_none())
}

/// Before new work is proved, carries it past changes to workflows, where that needs no model.
pub async fn catch_up(tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Option<Report>> {
    if !is_new_work(tenure)? || tenure.run.push.is_some() {
        return Ok(None);
    }
    let latest = candidate.snapshots(tenure).await?.last().cloned();
    // The proof need not wait for GitHub. Publishing looks again.
    let (Some(latest), Ok(Some(tip))) = (latest, new_tip(tenure).await) else {
        return Ok(None);
    };
    if !is_behind_on_workflows(tenure, &tip.commit).await? {
        return Ok(None);
    }
    let rebased = Rebased::onto(tenure, latest, &tip.commit).await?;
    if !rebased.conflicts.is_empty() {
        return Ok(None);
    }
    candidate.begin_with(rebased.checkpoint.snapshot.clone());
    tenure
        .note(format!(
            "The workflows on {} have changed, so the change was carried onto its new tip.",
            tip.name
        ))
        .await?;
    Ok(Some(
        rebased.stored_with(Report::of(Input::Located), candidate),
    ))
}
