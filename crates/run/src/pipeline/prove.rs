//! Prove: the candidate's files become a solution, and its tests run without and with it.

use anyhow::{Context, Result, bail};
use pullwright_agent::Outcome;
use pullwright_protocol::{Checkpoint, Stage, Submission};
use pullwright_store::{Proposal, Write};

use super::{
    Candidate, Report, Tenure, bare_proof,
    candidate::meter,
    moved_base,
    proposal::{Changed, Earlier, Testing, given, offer, test, title},
    pull_request, review,
    threads::answer_threads,
};
use crate::{machine::Input, prompt};

/// How often a failed proof goes back to the model, for each order.
const MAX_REPAIRS: u32 = 2;

/// Proves what the candidate's engine ended with.
pub async fn prove(tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Report> {
    if tenure.is_proof() {
        return bare_proof::measure(tenure, candidate).await;
    }
    let outcome = tenure
        .lease
        .outcome(candidate.id)
        .await?
        .context("The work has no outcome.")?;
    if tenure.is_review() {
        return review::propose(tenure, outcome).await;
    }
    if let Outcome::Asked(question) = outcome {
        return Ok(Report::of(Input::Asked(question)));
    }
    if tenure.run.needs_plan() {
        return offer_plan(tenure, outcome);
    }
    if !tenure.is_attempting()
        && let Some(report) = moved_base::catch_up(tenure, candidate).await?
    {
        return Ok(report);
    }
    match outcome {
        Outcome::Submitted(submission) => prove_submission(tenure, candidate, submission).await,
        Outcome::Replied(reply) => prove_reply(tenure, candidate, reply).await,
        Outcome::Stopped(cause) | Outcome::Unserved(cause) => {
            match salvage(tenure, candidate, &cause, Testing::Run).await? {
                Some(report) => Ok(report),
                None => bail!(cause),
            }
        }
        Outcome::Reviewed(_) | Outcome::Planned(_) | Outcome::Asked(_) | Outcome::Paused => {
            bail!("The work ended with no change and no answer.")
        }
    }
}

/// What planning has come to. Whatever it did to the files is no solution.
fn offer_plan(tenure: &Tenure<'_>, outcome: Outcome) -> Result<Report> {
    match outcome {
        Outcome::Planned(plan) => Ok(Report::of(Input::Planned).with(Write::Plan(plan))),
        // Words alone, after a request for changes, leave the plan as it was.
        Outcome::Replied(_) if tenure.run.plan.is_some() => Ok(Report::of(Input::Planned)),
        Outcome::Replied(answer) => Ok(Report::of(Input::Answered(answer))),
        Outcome::Stopped(cause) | Outcome::Unserved(cause) => bail!(cause),
        _ => bail!("The work ended with no plan."),
    }
}

async fn prove_submission(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    submission: Submission,
) -> Result<Report> {
    let earlier = Earlier::read(tenure, candidate).await?;
    let submission = inherit(submission, earlier.submission());
    let Some(changed) = latest_change(tenure, candidate).await? else {
        if let Some(mut pushed) = earlier.pushed_without_pull(tenure) {
            pushed.solution.title = title(tenure, &submission)?;
            pushed.solution.summary = submission.summary;
            let patch = tenure
                .runner
                .store
                .patch(&tenure.run.id, candidate.id)
                .await?;
            let writes = vec![
                Write::Offer(candidate.id, pushed.into()),
                Write::Patch(patch),
            ];
            return Ok(Report::of(Input::Proposed).with_all(writes));
        }
        answer_threads(tenure, &submission.replies, None).await?;
        let remark = pull_request::mend_title_alone(tenure, &title(tenure, &submission)?).await?;
        return Ok(Report::of(Input::Answered(submission.summary + &remark)));
    };
    let (proposal, needs_repair) =
        test(tenure, changed, &submission, &earlier, Testing::Run).await?;
    let submission = Some(submission);
    repair_or_offer(
        tenure,
        candidate,
        Proposal {
            submission,
            ..proposal
        },
        needs_repair,
    )
    .await
}

/// Proves the files of a model that ended with words alone. Its last submission still describes them.
async fn prove_reply(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    reply: String,
) -> Result<Report> {
    let earlier = Earlier::read(tenure, candidate).await?;
    let Some(changed) = latest_change(tenure, candidate).await? else {
        if earlier.pushed_without_pull(tenure).is_some() {
            return Ok(Report::of(Input::Unchanged));
        }
        answer_threads(tenure, &[], None).await?;
        return Ok(Report::of(Input::Answered(reply)));
    };
    let same = earlier.same_as(&changed);
    let words = earlier
        .submission()
        .unwrap_or_else(|| unsubmitted(tenure, reply));
    let (mut proposal, needs_repair) =
        test(tenure, changed, &words, &earlier, Testing::Run).await?;
    let Some(same) = same else {
        return repair_or_offer(tenure, candidate, proposal, needs_repair).await;
    };
    proposal.solution.unfinished = same.unfinished.clone();
    offer(tenure, candidate, Input::Unchanged, proposal).await
}

/// Offers work that `cause` has cut short, as an unfinished solution. `None` where it holds nothing new.
pub async fn salvage(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    cause: &str,
    testing: Testing,
) -> Result<Option<Report>> {
    let earlier = Earlier::read(tenure, candidate).await?;
    let changed = last_change_of_any(tenure, candidate).await?;
    let Some(changed) = changed.filter(|changed| earlier.same_as(changed).is_none()) else {
        return Ok(None);
    };
    let submission = match submitted(tenure, candidate).await? {
        Some(submission) => Some(inherit(submission, earlier.submission())),
        None => earlier.submission(),
    };
    let undescribed = || {
        unsubmitted(
            tenure,
            "The work stopped before the model described it.".into(),
        )
    };
    let words = submission.clone().unwrap_or_else(undescribed);
    let (mut proposal, _) = test(tenure, changed, &words, &earlier, testing).await?;
    proposal.submission = submission;
    proposal.solution.unfinished = Some(tenure.secrets().mask(cause));
    offer(tenure, candidate, Input::Proposed, proposal)
        .await
        .map(Some)
}

/// What the model has submitted, where its work has ended with that.
async fn submitted(tenure: &Tenure<'_>, candidate: &Candidate) -> Result<Option<Submission>> {
    if !matches!(
        tenure.run.phase.stage(),
        Some(Stage::Proving(_) | Stage::Attempting(_))
    ) {
        return Ok(None);
    }
    Ok(match tenure.lease.outcome(candidate.id).await? {
        Some(Outcome::Submitted(submission)) => Some(submission),
        _ => None,
    })
}

/// Fills in what a repair or a revision need not repeat.
///
/// The last test command runs again unless a new one replaces it, so leaving it out never hides a failure.
fn inherit(mut submission: Submission, earlier: Option<Submission>) -> Submission {
    let Some(earlier) = earlier else {
        return submission;
    };
    if given(submission.test_command.as_deref()).is_none() {
        submission.test_command = earlier.test_command;
        submission.test_files = submission.test_files.or(earlier.test_files);
        submission.test_patch = submission.test_patch.or(earlier.test_patch);
    }
    submission.setup_command = submission.setup_command.or(earlier.setup_command);
    submission.suite_command = submission.suite_command.or(earlier.suite_command);
    // Of two answers to one thread, the later counts.
    submission.replies.splice(..0, earlier.replies);
    submission
}

/// The words for a change that the model never submitted.
fn unsubmitted(tenure: &Tenure<'_>, summary: String) -> Submission {
    Submission {
        title: tenure.run.title.clone(),
        summary,
        ..Submission::default()
    }
}

/// The candidate's files, where they differ from the base.
async fn latest_change(tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Option<Changed>> {
    let Some(snapshot) = candidate.snapshots(tenure).await?.last().cloned() else {
        return Ok(None);
    };
    if let Some(changed) = Changed::of(tenure, &snapshot).await? {
        return Ok(Some(changed));
    }
    if !snapshot.left_out.is_empty() {
        tenure
            .note(format!(
                "No change, but for these leftovers: {}",
                snapshot.left_out.join(", ")
            ))
            .await?;
    }
    Ok(None)
}

/// The last state of the files that differed from the base, since a stop can fall just after `git stash`.
async fn last_change_of_any(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
) -> Result<Option<Changed>> {
    let id = candidate.id;
    let snapshots = candidate.snapshots(tenure).await?;
    for snapshot in snapshots.clone().into_iter().rev() {
        let Some(changed) = Changed::of(tenure, &snapshot).await? else {
            continue;
        };
        // A revision must find the files that the person saw.
        if snapshots.last() != Some(&snapshot) {
            let checkpoint = Checkpoint {
                snapshot: snapshot.clone(),
                pack: Vec::new(),
            };
            tenure.lease.save(id, &[], Some(&checkpoint), 0).await?;
            snapshots.push(checkpoint.snapshot);
        }
        return Ok(Some(changed));
    }
    Ok(None)
}

/// Sends a proposal that needs it back to the model, while the allowance lasts. Otherwise it goes to a person.
async fn repair_or_offer(
    tenure: &Tenure<'_>,
    candidate: &Candidate,
    proposal: Proposal,
    needs_repair: bool,
) -> Result<Report> {
    if needs_repair {
        let allowance = tenure.lease.allowance(candidate.id).await?;
        // A merge with no conflict calls no model, nor do a person's own commits.
        let has_model_worked = allowance.turns > 0;
        if has_model_worked
            && allowance.repairs < MAX_REPAIRS
            && meter(tenure, &allowance)?.exhausted().is_none()
        {
            let instruction = prompt::repair(&proposal.solution.proof, tenure.spec().purpose)?;
            let instruction = serde_json::to_value(instruction)?;
            return Ok(Report::of(Input::Repair)
                .with(Write::SentBack(candidate.id, proposal.into()))
                .with(Write::Instruction(candidate.id, instruction)));
        }
    }
    offer(tenure, candidate, Input::Proposed, proposal).await
}
