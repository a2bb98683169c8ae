//! A review has findings in place of a solution. They are approved like one, and then posted.

use anyhow::{Context, Result, bail};
use pullwright_agent::Outcome;
use pullwright_git::patch;
use pullwright_github::{DiffLines, Fingerprints, outbound};
use pullwright_protocol::{
    Destination, Excerpt, IssueRef, Oid, Repository, Review, ReviewFinding, Step,
};
use pullwright_secrets::Secrets;
use pullwright_store::Write;

use super::{Candidate, Report, Tenure};
use crate::machine::Input;

/// How many lines an excerpt has on each side of its finding's.
const CONTEXT_LINES: u32 = 2;
const MAX_EXCERPT_LINES: u32 = 60;
const MAX_EXCERPT_BYTES: usize = 8_000;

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
        Outcome::Stopped(cause) | Outcome::Unserved(cause) => bail!(cause),
        Outcome::Submitted(_) | Outcome::Planned(_) | Outcome::Asked(_) | Outcome::Paused => {
            bail!("The work ended with no review.")
        }
    };
    tenure
        .status(Step::Proposing, "Gathering the findings")
        .await?;
    let base = tenure.base()?;
    let review = Fingerprints(base.findings.clone()).without_repeats(review);
    let excerpts = excerpts(tenure, &base.commit, &review).await?;
    Ok(Report::of(Input::Proposed).with(Write::Review(base.commit.clone(), review, excerpts)))
}

/// The code of each finding, as `commit` has it.
async fn excerpts(
    tenure: &Tenure<'_>,
    commit: &Oid,
    review: &Review,
) -> Result<Vec<Option<Excerpt>>> {
    let paths = Vec::from_iter(review.findings.iter().map(|it| it.path.as_str()));
    // A review is of use without them, as where another machine has the mirror.
    let files = tenure
        .custody()?
        .files(commit, &paths)
        .await
        .unwrap_or_default();
    let of = |finding: &ReviewFinding| {
        let file = String::from_utf8_lossy(files.get(finding.path.as_str())?);
        excerpt(&file.replace("\r\n", "\n"), finding, tenure.secrets())
    };
    Ok(review.findings.iter().map(of).collect())
}

fn excerpt(file: &str, finding: &ReviewFinding, secrets: &Secrets) -> Option<Excerpt> {
    let first = finding.start_line.unwrap_or(finding.line);
    let start_line = first.saturating_sub(CONTEXT_LINES).max(1);
    let end_line = finding.line.saturating_add(CONTEXT_LINES);
    let count = (end_line.saturating_sub(start_line) + 1).min(MAX_EXCERPT_LINES);
    let lines = file
        .lines()
        .skip(start_line as usize - 1)
        .take(count as usize);
    let mut text = secrets.mask(&Vec::from_iter(lines).join("\n"));
    // Part of a secret, such as some lines of a key, is known for one only in the whole file.
    if text.is_empty() || !secrets.mask(file).contains(&text) {
        return None;
    }
    text.truncate(text.floor_char_boundary(MAX_EXCERPT_BYTES));
    Some(Excerpt { start_line, text })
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

    let model = outbound::markdown(&tenure.model()?.model);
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
