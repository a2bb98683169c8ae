//! Checks what a model hands over, while it can still put it right.

use anyhow::{Context, Result, ensure};
use pullwright_protocol::{Review, ReviewFinding};
use pullwright_sandbox::WORKSPACE;

use crate::{Goal, Outcome, Submission};

const MAX_FINDINGS: usize = 50;

pub fn change(mut submission: Submission, goal: Goal) -> Result<Outcome> {
    ensure!(
        !submission.title.trim().is_empty(),
        "Submit again with a title."
    );
    if goal != Goal::FollowUp {
        submission.replies.clear();
    }
    for reply in &submission.replies {
        ensure!(
            !reply.body.trim().is_empty(),
            "Submit again with a body for thread {}.",
            reply.thread
        );
    }
    Ok(Outcome::Submitted(submission))
}

pub fn review(mut review: Review) -> Result<Outcome> {
    ensure!(
        !review.summary.trim().is_empty(),
        "Call submit_review again with a summary."
    );
    ensure!(
        review.findings.len() <= MAX_FINDINGS,
        "Call submit_review again with the {MAX_FINDINGS} findings that matter most, and sum up the rest."
    );
    for (number, finding) in (1..).zip(&mut review.findings) {
        tidy(finding)
            .with_context(|| format!("Mend finding {number}, and call submit_review again"))?;
    }
    Ok(Outcome::Reviewed(review))
}

fn tidy(
    ReviewFinding {
        path,
        line,
        start_line,
        body,
        suggestion,
    }: &mut ReviewFinding,
) -> Result<()> {
    let inside = path.strip_prefix(&format!("{WORKSPACE}/")).unwrap_or(path);
    let parts = Vec::from_iter(inside.split('/').filter(|part| !matches!(*part, "" | ".")));
    ensure!(
        !inside.starts_with('/') && !parts.is_empty() && !parts.contains(&".."),
        "`path` must name a file from the repository's root."
    );
    ensure!(*line > 0 && *start_line != Some(0), "lines count from 1.");
    ensure!(
        *start_line <= Some(*line),
        "`start_line` is the first line, and `line` the last."
    );
    ensure!(!body.trim().is_empty(), "`body` must say what is wrong.");
    *path = parts.join("/");
    // GitHub refuses a range of one line.
    start_line.take_if(|start| start == line);
    // Models fill optional arguments with nothing, which here would offer to delete the lines.
    suggestion.take_if(|text| text.is_empty());
    Ok(())
}
