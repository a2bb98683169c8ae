//! Prepares a revision: the work so far in a new sandbox, on the branch as it is now.

use anyhow::Result;
use pullwright_agent::Instruction;
use pullwright_protocol::{Base, Branch, Checkpoint, Destination, Snapshot, Step};
use pullwright_store::Write;

use super::{Candidate, Report, Tenure, fork, push};
use crate::{machine::Input, prompt};

/// The work, carried onto commits that others have added to its branch.
struct Rebased {
    base: Base,
    checkpoint: Checkpoint,
    /// The files that hold conflict markers.
    conflicts: Vec<String>,
}

pub async fn prepare_revision(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    text: &str,
) -> Result<Report> {
    tenure
        .status(Step::Analyzing, "Restoring the work so far")
        .await?;
    let rebased = follow_branch(tenure, candidate).await?;
    let base = rebased
        .as_ref()
        .map_or(tenure.base()?, |rebased| &rebased.base);
    candidate.restore(tenure, base).await?;

    let conflicts = rebased.as_ref().map(|rebased| rebased.conflicts.clone());
    let words = prompt::revision(text, tenure.is_review(), conflicts)?;
    let instruction = match tenure.lease.instruction(candidate.id).await? {
        // The solution was made with no model, so its conversation has yet to start.
        Some(Instruction::Start {
            system,
            task,
            images,
        }) => Instruction::Start {
            system,
            task: format!("{task}\n\n{words}"),
            images,
        },
        _ => Instruction::Continue(words),
    };
    let instruction = serde_json::to_value(instruction)?;
    let report = Report::of(Input::Prepared).with(Write::Instruction(candidate.id, instruction));
    // Conflict markers are stored only with the words that tell the model of them.
    Ok(match rebased {
        Some(rebased) => report
            .with(Write::Base(rebased.base.into()))
            .with(Write::Rebased(candidate.id, rebased.checkpoint)),
        None => report,
    })
}

/// Where the run's commit has a branch to go on, and others have added to it, moves the run onto its head.
async fn follow_branch(tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Option<Rebased>> {
    let base = tenure.base()?;
    let branch = match (&base.destination, &tenure.run.push) {
        (Destination::Pull { branch, .. }, _) => branch,
        (_, Some(push)) => &push.branch,
        (_, None) => return Ok(None),
    };
    let Some(latest) = candidate.snapshots(tenure).await?.last().cloned() else {
        return Ok(None);
    };
    let fork = fork::fork(tenure, base).await?;
    let remote = push::remote(tenure, fork.as_ref()).await?;
    let Some(found) = push::look(tenure, &remote, branch).await? else {
        return Ok(None);
    };
    if !found.is_ours || found.tip == base.commit || found.ends_in_our_commit() {
        return Ok(None);
    }

    let custody = tenure.custody()?;
    let head = custody.mirror.fetch_branch(&remote, branch).await?;
    // What we have pushed is on both sides, and must not clash with its own revision.
    let shared = match &found.our_commit {
        Some(ours) if custody.mirror.is_ancestor(&base.commit, &ours.commit).await => &ours.commit,
        _ => &base.commit,
    };
    let merge = custody.rebase(&latest.tree, shared, &head).await?;
    let checkpoint = Checkpoint {
        pack: custody.pack(&head, &merge.tree).await?,
        snapshot: Snapshot {
            tree: merge.tree,
            left_out: Vec::new(),
        },
    };
    // With a target, the new commits count as a pull request's, and what their set-up makes is not shared.
    let target = base.target.clone().unwrap_or_else(|| Branch {
        name: base.base_branch().unwrap_or("base").into(),
        commit: base.commit.clone(),
    });
    let base = Base {
        commit: head,
        target: Some(target),
        ..base.clone()
    };
    *candidate.snapshots(tenure).await? = vec![checkpoint.snapshot.clone()];
    tenure
        .note(format!(
            "The branch {branch} had moved, so the change was carried onto its new head."
        ))
        .await?;
    let conflicts = merge.conflicts;
    Ok(Some(Rebased {
        base,
        checkpoint,
        conflicts,
    }))
}
