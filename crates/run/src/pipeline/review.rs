//! A review has findings in place of a solution. They are approved like one, and then posted.

use anyhow::{Context, Result, bail};
use pullwright_agent::Outcome;
use pullwright_git::patch;
use pullwright_github::{DiffLines, Fingerprints, outbound};
use pullwright_protocol::{Destination, IssueRef, Repository, Review, Step};
use pullwright_store::Write;

use super::{Candidate, Report, Tenure};
use crate::machine::Input;

/// Turns what the engine ended with into the review that is offered.
pub async fn propose(tenure: &Tenure<'_>, outcome: Outcome) -> Result<Report> {
    let review = match outcome {
        Outcome::Reviewed(review) => review,
        // Words alone, after a request for changes, leave the findings as they were.
        Outcome::Replied(_) if tenure.run.review.is_some() => {
            return Ok(Report::of(Input::Unchanged));
        }
        Outcome::Replied(summary) => Review {
            summary,
            findings: Vec::new(),
        },
        Outcome::Stopped(cause) => bail!(cause),
        Outcome::Submitted(_) | Outcome::Paused => bail!("The work ended with no review."),
    };
    tenure
        .status(Step::Proposing, "Gathering the findings")
        .await?;
    let base = tenure.base()?;
    let review = Fingerprints(base.findings.clone()).without_repeats(review);
    Ok(Report::of(Input::Proposed).with(Write::Review(base.commit.clone(), review)))
}

/// Posts the review on the commit that was read, wherever the head is by now.
pub async fn post(tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Report> {
    tenure.status(Step::Pushing, "Posting the review").await?;
    let base = tenure.base()?;
    let review = tenure.run.review.as_ref().context("There is no review.")?;
    let (Repository::Github(repo), Some(issue), Some(target), Destination::Review { url }) = (
        &base.repository,
        &tenure.spec().issue,
        &base.target,
        &base.destination,
    ) else {
        bail!("The run is not on a pull request.");
    };
    // This brings both commits into the mirror.
    candidate.snapshots(tenure).await?;
    // Without a diff, as where the histories are unrelated, every finding goes in the body.
    let diff = tenure
        .custody()?
        .mirror
        .pull_diff(&target.commit, &base.commit)
        .await;
    let lines = commentable_lines(&diff.unwrap_or_default());

    let model = outbound::markdown(&tenure.spec().model()?.model);
    let footer = format!("<sub>Reviewed by Pullwright with {}.</sub>", model.trim());
    let pull = IssueRef {
        repo: repo.clone(),
        number: issue.number,
    };
    let github = tenure.github().await?;
    let review_url = github
        .post_review(
            &pull,
            tenure.run.id.as_str(),
            &base.commit,
            review,
            &lines,
            &footer,
        )
        .await
        .context("Posting the review failed")?;
    let pr_url = url.clone();
    Ok(Report::of(Input::ReviewPosted { pr_url, review_url }))
}

/// The lines on which GitHub takes a comment: those in a hunk of the pull request's diff.
fn commentable_lines(diff: &str) -> DiffLines {
    let files = patch::files(diff).into_iter().map(|file| {
        let hunks = file.hunks.iter().filter_map(patch::Hunk::new_lines);
        (file.path, hunks.collect())
    });
    DiffLines(files.collect())
}
