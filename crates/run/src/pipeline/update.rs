//! Update: merges a pull request's base branch into it. A model is called only where they conflict.

use anyhow::{Context, Result, ensure};
use pullwright_agent::Outcome;
use pullwright_protocol::{Base, Checkpoint, Destination, Refusal::Misuse, Snapshot, Submission};
use pullwright_store::Write;

use super::{Candidate, Report, Tenure, demands, moved_base::named};
use crate::machine::Input;

/// Why there is nothing to merge, where that is so.
pub async fn needless(tenure: &Tenure<'_>, base: &Base) -> Result<Option<String>> {
    let target = base
        .target
        .as_ref()
        .context("The pull request has no base.")?;
    let has_all = tenure
        .custody()?
        .mirror
        .is_ancestor(&target.commit, &base.commit)
        .await;
    Ok(has_all.then(|| format!("The pull request is up to date with {}.", target.name)))
}

/// Makes git's own merge the candidate's work. Returns the files in conflict, and what follows from them.
pub async fn merge(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    base: &Base,
) -> Result<(Vec<String>, Report)> {
    let target = base
        .target
        .as_ref()
        .context("The pull request has no base.")?;
    let custody = tenure.custody()?;
    let merge = custody.merge(&base.commit, &target.commit).await?;
    let checkpoint = Checkpoint {
        pack: custody
            .pack(&merge.tree, [&base.commit, &target.commit])
            .await?,
        snapshot: Snapshot::of(merge.tree, Some(target.commit.clone())),
    };
    candidate.begin_with(checkpoint.snapshot.clone());
    let report = if merge.conflicts.is_empty() {
        let outcome = serde_json::to_value(Outcome::Submitted(words(base, &target.name)))?;
        Report::of(Input::Located).with(Write::Outcome(candidate.id, outcome, Default::default()))
    } else {
        let files = named(&merge.conflicts);
        ensure!(
            tenure.spec().model.is_some(),
            Misuse(format!(
                "The merge conflicts in {files}. A model can resolve that: set its key, and update again."
            ))
        );
        candidate.restore(tenure, base).await?;
        Report::of(Input::Prepared)
    };
    Ok((
        merge.conflicts,
        report.with(Write::Rebased(candidate.id, checkpoint)),
    ))
}

/// The words for a merge that needed no model.
fn words(base: &Base, target: &str) -> Submission {
    let into = match &base.destination {
        Destination::Pull { branch, .. } => format!(" into {branch}"),
        _ => String::new(),
    };
    let usual = format!("Merge branch '{target}'{into}");
    let conventional = format!("chore: merge {target}{into}");
    let needs_convention = demands::objection(base, &usual).is_some()
        && demands::objection(base, &conventional).is_none();
    let title = if needs_convention {
        conventional
    } else {
        usual
    };
    Submission {
        commit_message: title.clone(),
        title,
        summary: format!("Merged `{target}`, with no conflict."),
        ..Submission::default()
    }
}
