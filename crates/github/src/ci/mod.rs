//! The checks on a commit, and why one failed.

pub mod excerpt;
mod newest;
mod statuses;

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, bail};
use pullwright_protocol::{Oid, RepoName};
use regex::regex;
use serde::Deserialize;
use url::Url;

use self::excerpt::Excerpt;
use crate::{
    GitHub, Untrusted, budget, check,
    client::{found, pages},
    failure::Failure,
    outbound::code_block,
    sanitise::markdown::destination,
    transport::unreachable,
    waiting::Patience,
};

const MOST_CHECKS: usize = 3_000;
const MOST_ANNOTATIONS: usize = 20;
const REPORT_BYTES: usize = 12_000;
const LOG_TIME: Duration = Duration::from_secs(120);

/// A check run on a commit, or a commit status.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub id: u64,
    /// Its name, sanitised for a prompt. To post it, pass it through [`crate::outbound`].
    pub name: String,
    pub state: CheckState,
    /// Its page on GitHub, fit for a Markdown link. It may be empty.
    pub url: String,
    /// The Actions job that has its log.
    pub job: Option<u64>,
    /// For a commit status, all that it says, sanitised.
    pub description: Option<String>,
}

/// How a check ended, if it has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CheckState {
    Pending,
    Passed,
    Failed,
    /// Cancelled, skipped, neutral, stale, or waiting for someone to act.
    Other,
}

/// What is known of why a check failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// Its output and an excerpt of its log, sanitised, in at most 12 kB. Empty where nothing is known.
    pub text: String,
    /// Why the log is not in it.
    pub note: Option<String>,
}

/// The checks that failed on a commit.
#[derive(Debug, PartialEq)]
pub struct Failures {
    /// Those that do not fail on the base.
    pub new: Vec<Check>,
    /// Those that fail on the base too.
    pub on_base: Vec<Check>,
    /// Whether other checks are still running.
    pub may_grow: bool,
}

impl CheckState {
    pub(crate) fn of(conclusion: Option<&str>) -> Self {
        match conclusion {
            None => Self::Pending,
            Some("success") => Self::Passed,
            Some("failure" | "timed_out") => Self::Failed,
            Some(_) => Self::Other,
        }
    }
}

/// A page of a commit's check runs.
#[derive(Deserialize)]
struct RestCheckRuns {
    check_runs: Vec<RestCheckRun>,
}

#[derive(Deserialize)]
struct RestCheckRun {
    id: u64,
    name: String,
    status: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    details_url: Option<String>,
    app: Option<RestCheckApp>,
    check_suite: Option<RestSuite>,
    output: RestOutput,
}

/// The checks of one App, or of one run of a workflow.
#[derive(Deserialize)]
struct RestSuite {
    id: u64,
}

/// The App that made a check run.
#[derive(Deserialize)]
struct RestCheckApp {
    slug: Option<String>,
}

/// What a check run says about itself, in Markdown.
#[derive(Deserialize)]
struct RestOutput {
    title: Untrusted,
    summary: Untrusted,
    text: Untrusted,
    annotations_count: u64,
}

/// What a check run says about one place in the code.
#[derive(Deserialize)]
struct RestAnnotation {
    path: Untrusted,
    start_line: Option<u64>,
    message: Untrusted,
}

impl RestCheckRun {
    fn into_check(self) -> Check {
        let state = match self.status.as_str() {
            "completed" => CheckState::of(self.conclusion.as_deref()),
            _ => CheckState::Pending,
        };
        Check {
            id: self.id,
            state,
            url: destination(self.html_url.as_deref().unwrap_or_default()),
            job: self.job(),
            description: None,
            name: Untrusted::from(self.name).sanitise_line(),
        }
    }

    /// The id of its Actions job. That is mostly its own id, but only its links say for sure.
    fn job(&self) -> Option<u64> {
        if self.app.as_ref()?.slug.as_deref() != Some("github-actions") {
            return None;
        }
        let job_in = |link: &Option<String>| -> Option<u64> {
            let found = regex!(r"/actions/runs/\d+/job/(\d+)").captures(link.as_ref()?)?;
            found[1].parse().ok()
        };
        let linked = job_in(&self.details_url).or_else(|| job_in(&self.html_url));
        Some(linked.unwrap_or(self.id))
    }
}

impl GitHub {
    /// The checks that failed on `head`, sorted by whether one of the same name fails on `base`.
    pub async fn failures(
        &self,
        repo: &RepoName,
        head: &Oid,
        base: &Oid,
    ) -> anyhow::Result<Failures> {
        let (head_checks, base_checks) =
            tokio::try_join!(self.checks(repo, head), self.checks(repo, base))?;
        let has_failed = |check: &Check| check.state == CheckState::Failed;
        let failing_on_base: HashSet<_> = base_checks
            .into_iter()
            .filter(has_failed)
            .map(|check| check.name)
            .collect();
        let may_grow = head_checks
            .iter()
            .any(|check| check.state == CheckState::Pending);
        let (on_base, new) = head_checks
            .into_iter()
            .filter(has_failed)
            .partition(|check| failing_on_base.contains(&check.name));
        Ok(Failures {
            new,
            on_base,
            may_grow,
        })
    }

    /// The newest run of each check on a commit and its statuses, without our own verdict. Two workflows can have checks
    /// of the same name.
    pub async fn checks(&self, repo: &RepoName, commit: &Oid) -> anyhow::Result<Vec<Check>> {
        let get = |page| async move {
            let path = format!("/commits/{commit}/check-runs?filter=latest&{page}");
            let reply: RestCheckRuns = self.get(Some(repo), &path).await?;
            Ok(reply.check_runs)
        };
        let mut runs = pages(MOST_CHECKS, get)
            .await
            .with_context(|| format!("cannot list the checks of {commit}"))?;
        runs.retain(|run| run.name != check::NAME);
        let runs = self.newest(repo, commit, runs).await?;
        let checks = runs.into_iter().map(RestCheckRun::into_check);
        Ok(checks.chain(self.statuses(repo, commit).await?).collect())
    }

    /// What the check said, and the parts of its log that failed. A log that cannot be read is no error.
    pub async fn failure_report(&self, repo: &RepoName, check: &Check) -> anyhow::Result<Report> {
        if let Some(text) = check.description.clone() {
            return Ok(Report { text, note: None });
        }
        let mut parts = self
            .check_output(repo, check.id)
            .await
            .with_context(|| format!("cannot read the check {}", check.name))?;
        let mut note = None;
        match Patience::BRIEF
            .retry(|| self.log_excerpt(repo, check))
            .await
        {
            Ok(log) => parts.push(code_block("text", &log)),
            Err(why) => note = Some(format!("The log of {} was not read: {why:#}.", check.name)),
        }
        Ok(Report {
            text: budget::fit(&parts, "\n\n", REPORT_BYTES),
            note,
        })
    }

    /// A check's title, summary, text and annotations, sanitised, without those that are empty.
    async fn check_output(&self, repo: &RepoName, id: u64) -> anyhow::Result<Vec<String>> {
        let path = format!("/check-runs/{id}");
        let Some(run) = found(self.get::<RestCheckRun>(Some(repo), &path).await)? else {
            return Ok(Vec::new());
        };
        let mut parts = vec![
            run.output.title.sanitise(),
            run.output.summary.sanitise(),
            run.output.text.sanitise(),
        ];
        if run.output.annotations_count > 0 {
            parts.push(self.annotations(repo, id).await?);
        }
        parts.retain(|part| !part.trim().is_empty());
        Ok(parts)
    }

    /// A check's first annotations, sanitised, each as `path:line: message`.
    async fn annotations(&self, repo: &RepoName, id: u64) -> anyhow::Result<String> {
        let path = format!("/check-runs/{id}/annotations?per_page={MOST_ANNOTATIONS}");
        let annotations: Vec<RestAnnotation> =
            found(self.get(Some(repo), &path).await)?.unwrap_or_default();
        let mut text = String::new();
        for annotation in annotations {
            let file = annotation.path.sanitise_line();
            let line = annotation.start_line.unwrap_or_default();
            let message = annotation.message.sanitise_code();
            text += &format!("{file}:{line}: {message}\n");
        }
        Ok(text)
    }

    /// The parts of a check's log that failed, in one try. An error completes "it was not read:".
    async fn log_excerpt(&self, repo: &RepoName, check: &Check) -> anyhow::Result<String> {
        let job = check.job.context("it is not a job of GitHub Actions")?;
        let url = Url::parse(&self.url(Some(repo), &format!("/actions/jobs/{job}/logs")))?;
        let may_follow = |to: &Url| to.scheme() == "https" || to.scheme() == url.scheme();
        let token = self.git_token(repo).await?;
        let mut reply = self
            .transport
            .download(Some(&token), url.clone(), LOG_TIME, may_follow)
            .await?;
        match reply.status().as_u16() {
            200 => {}
            403 => bail!("GitHub refused it; let the App or the token read Actions"),
            404 => bail!("GitHub does not have it"),
            410 => bail!("it has expired"),
            _ => bail!(Failure::Unavailable(reply.status().to_string())),
        }
        let mut excerpt = Excerpt::default();
        while let Some(chunk) = reply
            .chunk()
            .await
            .map_err(|error| unreachable(&url, &error))?
        {
            excerpt.feed(&chunk);
        }
        let log = excerpt.finish();
        if log.trim().is_empty() {
            bail!("it is empty");
        }
        Ok(log)
    }
}
