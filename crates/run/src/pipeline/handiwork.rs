//! A person's own commits, as the run's work.

use anyhow::Result;
use pullwright_protocol::{Base, Checkpoint, Handiwork, Snapshot, Submission};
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
    let tip = moved_base::new_tip(tenure).await?.or(base.target.clone());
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

    let (base, snapshot) = if moved_base::is_new_work(tenure)? && tenure.run.push.is_none() {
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
