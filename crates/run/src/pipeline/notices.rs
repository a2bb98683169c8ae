//! What a person is told as a run begins.

use anyhow::Result;
use pullwright_protocol::{Base, Origin, Repository, Step};

use super::{Tenure, fork, moved_base};
use crate::rules::HouseRules;

/// Says that the run has begun, with what a person may not expect of a run on their own folder.
///
/// Returns whether they have uncommitted work that is left out.
pub async fn announce(tenure: &Tenure<'_>) -> Result<bool> {
    let spec = tenure.spec();
    tenure
        .status(Step::Cloning, format!("Preparing {}", spec.repository))
        .await?;
    let (Repository::Local { path, .. }, false) = (&spec.repository, spec.policy.is_sealed) else {
        return Ok(false);
    };
    let git = tenure.runner.git.at(path);
    let is_sequel = matches!(spec.origin, Some(Origin::Sequel(_)));
    let starts_from_head = spec.base.is_none() && !spec.uncommitted && !is_sequel;
    let is_work_left_out = starts_from_head && git.has_uncommitted_work().await;
    if is_work_left_out {
        tenure
            .note("Your uncommitted work is left out: the run starts from HEAD.")
            .await?;
    }
    if let Some(issue) = &spec.issue
        && let Some(origin) = git.origin().await
        && !origin.name().eq_ignore_ascii_case(issue.repo.name())
    {
        tenure
            .note(format!(
                "The issue is in {}, but this repository's origin is {origin}.",
                issue.repo
            ))
            .await?;
    }
    Ok(is_work_left_out)
}

/// Names the files of the person's working tree that the run starts from, if it starts from any.
pub async fn note_uncommitted(tenure: &Tenure<'_>, base: &Base) -> Result<()> {
    let Some((_, changes)) = tenure.uncommitted(base).await? else {
        return Ok(());
    };
    let paths = Vec::from_iter(changes.into_iter().map(|change| change.path));
    tenure
        .note(format!(
            "The run starts from your uncommitted work, which its branch will have as a commit of its own: {}.",
            moved_base::named(&paths)
        ))
        .await
}

/// Says what a person may not expect of this repository.
pub async fn note_surprises(tenure: &Tenure<'_>, base: &Base, rules: &HouseRules) -> Result<()> {
    if let Some(repo) = fork::needs_fork(tenure, base).await? {
        tenure
            .note(format!(
                "You cannot push to {repo}, so approval pushes to your fork of it."
            ))
            .await?;
    }
    if let (Some(target), false) = (&base.target, tenure.is_review())
        && let Ok(merge) = tenure.custody()?.merge(&base.commit, &target.commit).await
        && !merge.conflicts.is_empty()
    {
        let (name, files) = (&target.name, moved_base::named(&merge.conflicts));
        tenure.note(format!("The pull request conflicts with {name} in {files}. The command `update` mends that.")).await?;
    }
    if rules.uses_lfs() {
        tenure
            .note("Git LFS files stay pointers in the sandbox.")
            .await?;
    }
    Ok(())
}
