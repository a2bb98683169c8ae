//! Checks what a model hands over, while it can still put it right.

use anyhow::{Context, Result, ensure};
use pullwright_protocol::{Plan, Question, Review, ReviewFinding};
use pullwright_sandbox::WORKSPACE;

use crate::{Outcome, Submission};

const MAX_FINDINGS: usize = 50;
// A comment shows a question or a plan whole, so that what is answered or approved is what was read.
const MAX_OPTIONS: usize = 8;
const MAX_PLAN_ITEMS: usize = 50;
const MAX_LINE_BYTES: usize = 500;
const MAX_TEXT_BYTES: usize = 16_000;

/// The outcome of a call of `submit`. Fails with what the model has to mend.
pub fn change(submission: Submission) -> Result<Outcome> {
    ensure!(
        !submission.title.trim().is_empty(),
        "Submit again with a title."
    );
    for reply in &submission.replies {
        ensure!(
            !reply.body.trim().is_empty(),
            "Submit again with a body for thread {}.",
            reply.thread
        );
    }
    Ok(Outcome::Submitted(submission))
}

/// The outcome of a call of `ask`. Fails with what the model has to mend.
pub fn question(mut asked: Question) -> Result<Outcome> {
    asked.options.retain(|option| !option.trim().is_empty());
    check_text("question", &asked.question)?;
    check_lines("options", asked.options.iter(), MAX_OPTIONS)?;
    Ok(Outcome::Asked(asked))
}

/// The outcome of a call of `submit_plan`. Fails with what the model has to mend.
pub fn plan(mut plan: Plan) -> Result<Outcome> {
    plan.items.retain(|item| !item.text.trim().is_empty());
    ensure!(
        !plan.items.is_empty(),
        "Call it again with the steps as `items`."
    );
    check_text("summary", &plan.summary)?;
    check_lines(
        "items",
        plan.items.iter().map(|item| &item.text),
        MAX_PLAN_ITEMS,
    )?;
    Ok(Outcome::Planned(plan))
}

fn check_text(argument: &str, text: &str) -> Result<()> {
    ensure!(
        !text.trim().is_empty() && text.len() <= MAX_TEXT_BYTES,
        "Call it again with a `{argument}` of 1 to {MAX_TEXT_BYTES} bytes."
    );
    Ok(())
}

fn check_lines<'a>(
    argument: &str,
    mut lines: impl ExactSizeIterator<Item = &'a String>,
    most: usize,
) -> Result<()> {
    ensure!(
        lines.len() <= most && lines.all(|line| line.len() <= MAX_LINE_BYTES),
        "Call it again with at most {most} `{argument}`, each of at most {MAX_LINE_BYTES} bytes."
    );
    Ok(())
}

/// The outcome of a call of `submit_review`. Fails with what the model has to mend.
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

/// Checks a finding, and brings it into the form that GitHub takes.
fn tidy(finding: &mut ReviewFinding) -> Result<()> {
    finding.path = repository_path(&finding.path)?;
    let first_line = finding.start_line.unwrap_or(finding.line);
    ensure!(first_line > 0 && finding.line > 0, "lines count from 1.");
    ensure!(
        first_line <= finding.line,
        "`start_line` is the first line, and `line` the last."
    );
    ensure!(
        !finding.body.trim().is_empty(),
        "`body` must say what is wrong."
    );
    // GitHub refuses a range of one line.
    if first_line == finding.line {
        finding.start_line = None;
    }
    // Models fill optional arguments with nothing, which here would offer to delete the lines.
    if finding.suggestion.as_deref() == Some("") {
        finding.suggestion = None;
    }
    Ok(())
}

/// `path` from the repository's root. Fails where it leads outside.
fn repository_path(path: &str) -> Result<String> {
    let inside = path.strip_prefix(&format!("{WORKSPACE}/")).unwrap_or(path);
    let parts: Vec<&str> = inside
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    ensure!(
        !inside.starts_with('/') && !parts.is_empty() && !parts.contains(&".."),
        "`path` must name a file from the repository's root."
    );
    Ok(parts.join("/"))
}
