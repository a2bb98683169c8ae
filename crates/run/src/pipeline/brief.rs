//! What a review, a follow-up or a repair must know beyond the thread, and whether it is still called for.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use pullwright_github::{Pull, Thread, Untrusted};
use pullwright_protocol::{Base, IssueRef, Purpose, Refusal::Misuse, RepoName, RunSpec};
use regex::regex;

use super::Tenure;
use crate::prompt::{Brief, FailedCheck};

const MAX_EARLIER_RUNS: usize = 3;
const MAX_SUMMARY_BYTES: usize = 4000;
const MAX_SPEAKERS: usize = 50;
const MAX_CHECKS: usize = 20;
/// The log that passes this is the last.
const MAX_LOG_BYTES: usize = 36_000;
/// GitHub lists no more.
const MAX_LISTED_FILES: u64 = 3000;

/// Why there is nothing to do, where that is so.
pub fn needless(spec: &RunSpec, thread: Option<&Thread>) -> Result<Option<&'static str>> {
    let Some(thread) = thread.filter(|_| !matches!(spec.purpose, Purpose::Change | Purpose::Init))
    else {
        return Ok(None);
    };
    let Some(pull) = &thread.pull else {
        bail!(Misuse(format!(
            "{} is an issue. Name a pull request.",
            thread.issue
        )));
    };
    Ok(match spec.purpose {
        Purpose::Review if spec.task.is_none() && pull.last_reviewed() == Some(&pull.head) => Some(
            "Nothing is new since the last review. To have it read again, say what to look for.",
        ),
        Purpose::Repair if spec.head.as_ref() != Some(&pull.head) => {
            Some("The branch has moved on since its checks failed, so they are left alone.")
        }
        _ => None,
    })
}

/// Gathers what the run's purpose needs. A run that is not on a pull request needs nothing.
pub async fn brief(tenure: &Tenure<'_>, base: &Base, thread: Option<&Thread>) -> Result<Brief> {
    let mut brief = Brief::default();
    let Some(Thread {
        issue,
        pull: Some(pull),
        ..
    }) = thread
    else {
        return Ok(brief);
    };
    if pull.changed_files >= MAX_LISTED_FILES {
        let files = pull.changed_files;
        tenure
            .note(format!(
                "The pull request changes {files} files, more than a model can read in one run."
            ))
            .await?;
    }
    match tenure.spec().purpose {
        Purpose::Proof | Purpose::Init | Purpose::Update => {}
        Purpose::Change => brief.earlier_findings = pull.earlier_findings(),
        Purpose::Review => {
            brief.earlier_findings = pull.earlier_findings();
            brief.last_reviewed = last_reviewed(tenure, base, pull).await?;
        }
        Purpose::FollowUp => {
            brief.outside_threads = outside_threads(tenure, &issue.repo, pull).await?;
            brief.summaries = earlier_summaries(tenure, issue).await?;
        }
        Purpose::Repair => {
            add_failures(tenure, base, &issue.repo, &mut brief).await?;
            brief.summaries = earlier_summaries(tenure, issue).await?;
        }
    }
    Ok(brief)
}

/// Whether a failed check may be about the title of a pull request that we opened.
pub async fn may_mend_title(tenure: &Tenure<'_>, brief: &Brief) -> Result<bool> {
    let is_about_title = |check: &FailedCheck| {
        regex!("(?i)title|semantic|conventional").is_match(&check.name)
            || regex!(r"(?i)(?:^|\s)title\b").is_match(&check.report)
    };
    match &tenure.spec().issue {
        Some(pull) if brief.failed_checks.iter().any(is_about_title) => {
            Ok(tenure.runner.store.has_opened(pull).await?)
        }
        _ => Ok(false),
    }
}

/// The commit that our last review read, where the head has moved on from it with no forced push.
async fn last_reviewed(tenure: &Tenure<'_>, base: &Base, pull: &Pull) -> Result<Option<String>> {
    let mirror = &tenure.custody()?.mirror;
    Ok(match pull.last_reviewed() {
        Some(last) if *last != base.commit && mirror.is_ancestor(last, &base.commit).await => {
            Some(last.to_string())
        }
        _ => None,
    })
}

/// The open threads in which only people without write access have spoken.
async fn outside_threads(tenure: &Tenure<'_>, repo: &RepoName, pull: &Pull) -> Result<Vec<u64>> {
    let github = tenure.github().await?;
    let mut threads = pull.open_threads();
    let speakers = BTreeSet::from_iter(threads.iter().flat_map(|(_, speakers)| speakers.clone()));
    let ourselves = github.login().await?;
    for login in speakers.into_iter().take(MAX_SPEAKERS) {
        if github.can_write(repo, &login).await? {
            threads.retain(|(_, speakers)| !speakers.contains(&login));
        }
    }
    threads.retain(|(_, speakers)| speakers.iter().any(|login| *login != ourselves));
    Ok(threads.into_iter().map(|(id, _)| id).collect())
}

/// What our first and our latest runs on a pull request said that they did.
async fn earlier_summaries(tenure: &Tenure<'_>, pull: &IssueRef) -> Result<Vec<String>> {
    let store = &tenure.runner.store;
    let mut runs = store.runs_on_pull(pull).await?;
    // The first stays, since it says what the pull request is for.
    while runs.len() > MAX_EARLIER_RUNS {
        runs.remove(1);
    }
    let mut summaries = Vec::new();
    for run in runs {
        if let Some(proposal) = store.proposal(&run.id).await? {
            let summary = Untrusted::from(proposal.solution.summary).sanitise();
            summaries.push(
                summary[..summary.floor_char_boundary(MAX_SUMMARY_BYTES)]
                    .trim()
                    .to_owned(),
            );
        }
    }
    Ok(summaries)
}

/// Adds the checks that fail on the pull request's head, with as much of their logs as there is room for.
async fn add_failures(
    tenure: &Tenure<'_>,
    base: &Base,
    repo: &RepoName,
    brief: &mut Brief,
) -> Result<()> {
    let github = tenure.github().await?;
    let failures = github
        .failures(repo, &base.commit, base.trusted_commit())
        .await?;
    for check in failures.on_base {
        tenure
            .note(format!(
                "The check {} also fails on the base, so it is left alone.",
                check.name
            ))
            .await?;
        brief.failed_on_base.push(check.name);
    }
    // A byte for each token of the window is about a quarter of it.
    let window = tenure.runner.engines.context_tokens(&tenure.model()?);
    let mut room = MAX_LOG_BYTES.min(window as usize);
    for check in failures.new.into_iter().take(MAX_CHECKS) {
        let mut report = String::new();
        if room > 0 {
            let read = github.failure_report(repo, &check).await?;
            if let Some(note) = &read.note {
                tenure.note(note).await?;
            }
            // The jobs of a matrix often fail alike.
            if !brief
                .failed_checks
                .iter()
                .any(|known| known.report == read.text)
            {
                report = read.text;
            }
            room = room.saturating_sub(report.len());
        }
        let name = check.name;
        brief.failed_checks.push(FailedCheck { name, report });
    }
    Ok(())
}
