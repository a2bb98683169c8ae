//! A person's own commits, as the run's work.

use std::path::Path;

use anyhow::Result;
use pullwright_protocol::{
    Base, Branch, Checkpoint, Destination, Handiwork, Origin, Repository, Snapshot, Submission,
};
use pullwright_store::Write;

use super::{Candidate, Report, Tenure, moved_base};
use crate::machine::Input;

/// Where the commits hold newer ones of the base branch, takes those for what they are and not for part of the change.
///
/// Returns `None` once there is nothing of the kind left to do.
pub async fn adopt_newer_base(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    work: &Handiwork,
) -> Result<Option<Report>> {
    let base = tenure.base()?;
    let latest = candidate.snapshots(tenure).await?.last().cloned();
    let tip = match &base.repository {
        Repository::Local { path, .. } => tip_in_folder(tenure, path, work).await?,
        Repository::Github(_) => moved_base::new_tip(tenure).await?.or(base.target.clone()),
    };
    let (Some(latest), Some(tip)) = (latest, tip) else {
        return Ok(None);
    };
    let custody = tenure.custody()?;
    let newer = custody
        .mirror
        .git
        .commits_since(&base.commit, &tip.commit)
        .await?;
    let Some(held) = newer
        .into_iter()
        .find(|commit| work.commits.contains(commit))
    else {
        return Ok(None);
    };
    if latest.merged.as_ref() == Some(&held) {
        return Ok(None);
    }

    let is_new_work =
        matches!(base.destination, Destination::LocalBranch) || moved_base::is_new_work(tenure)?;
    let (base, snapshot) = if is_new_work && tenure.run.push.is_none() {
        (
            Base {
                commit: held,
                ..base.clone()
            },
            latest,
        )
    } else {
        (
            Base {
                target: Some(tip),
                ..base.clone()
            },
            Snapshot::of(latest.tree, Some(held)),
        )
    };
    candidate.begin_with(snapshot.clone());
    let pack = custody.pack(&snapshot.tree, [&base.commit]).await?;
    let checkpoint = Write::Checkpoint(candidate.id, Checkpoint { snapshot, pack });
    Ok(Some(
        Report::of(Input::Progressed)
            .with(Write::Base(base.into()))
            .with(checkpoint),
    ))
}

/// The branch that a run in `folder` started on, as it is now. `None` where the person's work is on that very branch.
async fn tip_in_folder(
    tenure: &Tenure<'_>,
    folder: &Path,
    work: &Handiwork,
) -> Result<Option<Branch>> {
    let spec = tenure.spec();
    let has_own_start = spec.uncommitted || matches!(spec.origin, Some(Origin::Sequel(_)));
    let (Some(name), Some(latest), false) = (
        &tenure.base()?.started_on,
        work.commits.first(),
        has_own_start,
    ) else {
        return Ok(None);
    };
    let git = tenure.runner.git.at(folder).offline();
    let Some(commit) = git.find_commit(name).await else {
        return Ok(None);
    };
    if git.is_ancestor(latest, &commit).await {
        return Ok(None);
    }
    tenure.fetch(&commit).await?;
    Ok(Some(Branch {
        name: name.clone(),
        commit,
    }))
}

/// The words for commits that no model has seen: those of the solution that they came from, or else their own.
pub async fn words(tenure: &Tenure<'_>, work: &Handiwork) -> Result<Submission> {
    let Some(earlier) = tenure.proposal().await? else {
        return Ok(Submission {
            title: work.subject.clone(),
            summary: "A maintainer made this change by hand.".into(),
            ..Submission::default()
        });
    };
    Ok(Submission {
        title: earlier.solution.title,
        summary: earlier.solution.summary,
        commit_message: earlier.solution.commit_message,
        ..Submission::default()
    })
}
