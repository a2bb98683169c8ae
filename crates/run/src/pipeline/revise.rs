//! Prepares a revision: the work so far in a new sandbox, on the branch as it is now.

use anyhow::Result;
use pullwright_agent::{Instruction, Outcome};
use pullwright_protocol::{Base, Branch, Destination, Oid, Revision, Snapshot, Step};
use pullwright_store::Write;

use super::{
    Candidate, Report, Tenure, attempts, fork, handiwork,
    moved_base::{self, Rebased},
    push,
};
use crate::{
    machine::Input,
    prompt::{self, Occasion},
};

pub async fn prepare_revision(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    revision: &Revision,
) -> Result<Report> {
    if let Revision::ByHand(work) = revision
        && let Some(report) = handiwork::adopt_newer_base(tenure, candidate, work).await?
    {
        return Ok(report);
    }
    let (occasion, status) = match revision {
        Revision::PlanApproved {} => (Occasion::PlanApproved, "Starting on the plan"),
        Revision::ByHand(_) => (Occasion::ByHand, "Taking your commits"),
        Revision::Answer(_) => (Occasion::Answer, "Restoring the work so far"),
        Revision::Changes(_) if tenure.is_review() => {
            (Occasion::Review, "Restoring the work so far")
        }
        Revision::Changes(_) if tenure.run.needs_plan() => {
            (Occasion::Plan, "Restoring the work so far")
        }
        Revision::Changes(_) => (Occasion::Change, "Restoring the work so far"),
    };
    tenure.status(Step::Analyzing, status).await?;
    let mut words = prompt::Revision {
        occasion,
        text: revision.text(),
        conflicts: None,
        must_merge: None,
    };
    let mut base = tenure.base()?.clone();
    let mut rebased = None;
    if let Some(latest) = candidate.snapshots(tenure).await?.last().cloned()
        && !tenure.is_review()
    {
        let tip = moved_base::new_tip(tenure).await?;
        rebased = follow(tenure, &latest, tip.as_ref()).await?;
        if let Some(rebased) = &rebased {
            base = rebased.base.clone();
            words.conflicts = Some(rebased.conflicts.clone());
            candidate.begin_with(rebased.checkpoint.snapshot.clone());
        }
        if let Some(tip) = tip
            .or(base.target.clone())
            .filter(|tip| tip.commit != base.commit)
        {
            let parents =
                Vec::from_iter([&tenure.base()?.commit].into_iter().chain(&latest.merged));
            let conflicts =
                moved_base::conflicts(tenure, &latest.tree, &parents, &tip.commit).await?;
            words.must_merge = (!conflicts.is_empty()).then(|| tip.name.clone());
            if words.must_merge.is_some() || base.target.is_some() {
                base.target = Some(tip);
            }
        }
    }
    let report = match revision {
        Revision::ByHand(work) if work.text.is_none() => {
            let outcome = Outcome::Submitted(handiwork::words(tenure, work).await?);
            let outcome = Write::Outcome(
                candidate.id,
                serde_json::to_value(outcome)?,
                Default::default(),
            );
            Report::of(Input::Located).with(outcome)
        }
        _ => {
            candidate.restore(tenure, &base).await?;
            Report::of(Input::Prepared)
        }
    };
    let instruction = instruction(tenure, candidate, prompt::revision(&words)?).await?;
    let report = report.with(Write::Instruction(
        candidate.id,
        serde_json::to_value(instruction)?,
    ));
    // Conflict markers are stored only with the words that tell the model of them.
    let report = match rebased {
        Some(rebased) => Rebased {
            base: base.clone(),
            ..rebased
        }
        .stored_with(report, candidate),
        None => report.with(Write::Base(base.clone().into())),
    };
    if occasion == Occasion::PlanApproved {
        return Ok(attempts::fork_if_wanted(tenure, &base, report));
    }
    Ok(report)
}

/// `words`, after whatever the model has yet to be told, as where the last solution was made without it.
async fn instruction(
    tenure: &Tenure<'_>,
    candidate: &Candidate,
    words: String,
) -> Result<Instruction> {
    Ok(match tenure.lease.instruction(candidate.id).await? {
        Some(Instruction::Start {
            system,
            task,
            images,
        }) => Instruction::Start {
            system,
            task: format!("{task}\n\n{words}"),
            images,
        },
        Some(Instruction::Continue(untold)) => {
            Instruction::Continue(format!("{untold}\n\n{words}"))
        }
        _ => Instruction::Continue(words),
    })
}

/// Carries the work onto what others have added to its branch. Without a branch, onto the base's `tip`, if it must be.
async fn follow(
    tenure: &Tenure<'_>,
    latest: &Snapshot,
    tip: Option<&Branch>,
) -> Result<Option<Rebased>> {
    let base = tenure.base()?;
    let branch = match (&base.destination, &tenure.run.push) {
        (Destination::Pull { branch, .. }, _) => Some(branch),
        (_, push) => push.as_ref().map(|push| &push.branch),
    };
    if let Some(branch) = branch {
        let fork = fork::fork(tenure, base).await?;
        let remote = push::remote(tenure, fork.as_ref()).await?;
        if let Some(found) = push::look(tenure, &remote, branch)
            .await?
            .filter(|it| it.is_ours)
        {
            if found.tip == base.commit || found.ends_in_our_commit() {
                return Ok(None);
            }
            let head = tenure
                .custody()?
                .mirror
                .fetch_branch(&remote, branch)
                .await?;
            let note = format!(
                "The branch {branch} had moved, so the change was carried onto its new head."
            );
            tenure.note(note).await?;
            return onto_head(tenure, latest, &found, head).await.map(Some);
        }
    }
    let (Some(tip), true) = (tip, moved_base::is_new_work(tenure)?) else {
        return Ok(None);
    };
    let rebased = Rebased::onto(tenure, latest.clone(), &tip.commit).await?;
    if rebased.conflicts.is_empty()
        && !moved_base::is_behind_on_workflows(tenure, &tip.commit).await?
    {
        return Ok(None);
    }
    tenure
        .note(format!(
            "The branch {} had moved, so the change was carried onto its new tip.",
            tip.name
        ))
        .await?;
    Ok(Some(rebased))
}

async fn onto_head(
    tenure: &Tenure<'_>,
    latest: &Snapshot,
    found: &push::FoundBranch,
    head: Oid,
) -> Result<Rebased> {
    let base = tenure.base()?;
    let custody = tenure.custody()?;
    // What we have pushed is on both sides, and must not clash with its own revision.
    let shared = match &found.our_commit {
        Some(ours) if custody.mirror.is_ancestor(&base.commit, &ours.commit).await => &ours.commit,
        _ => &base.commit,
    };
    let merge = custody.rebase(&latest.tree, shared, &head).await?;
    // With a target, the new commits count as a pull request's, and what their set-up makes is not shared.
    let target = base.target.clone().unwrap_or_else(|| Branch {
        name: base.base_branch().unwrap_or("base").into(),
        commit: base.commit.clone(),
    });
    let mut latest = latest.clone();
    if let Some(merged) = &latest.merged
        && custody.mirror.is_ancestor(merged, &head).await
    {
        latest.merged = None;
    }
    let base = Base {
        commit: head,
        target: Some(target),
        ..base.clone()
    };
    Rebased::new(tenure, base, latest, merge).await
}
