//! The checks on a commit, and why one failed.

pub mod excerpt;

use std::{collections::HashSet, time::Duration};

use anyhow::Context;
use pullwright_protocol::{Oid, RepoName};
use regex::regex;
use serde_json::Value;
use url::Url;

use self::excerpt::Excerpt;
use crate::{
    GitHub, Untrusted, budget, check,
    client::{found, pages},
    failure::Failure,
    outbound::code_block,
    sanitise::markdown::destination,
    transport::{field, unreachable},
    waiting::Patience,
};

const MOST_CHECKS: usize = 3_000;
const MOST_ANNOTATIONS: usize = 20;
const REPORT_BYTES: usize = 12_000;
const LOG_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub id: u64,
    /// Sanitised for a prompt. To post it, pass it through [`crate::outbound`].
    pub name: String,
    pub state: CheckState,
    /// Its page on GitHub, fit for a Markdown link. It may be empty.
    pub url: String,
    /// The Actions job that has its log.
    pub job: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CheckState {
    Pending,
    Passed,
    Failed,
    /// Cancelled, skipped, neutral, stale, or waiting for someone to act.
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// Sanitised, and at most 12 kB. Empty where nothing is known.
    pub text: String,
    /// Why the log is not in it.
    pub note: Option<String>,
}

/// The checks that failed on a commit.
#[derive(Debug, PartialEq)]
pub struct Failures {
    pub new: Vec<Check>,
    /// Those that fail on the base too.
    pub on_base: Vec<Check>,
    /// Others are still running.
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

impl GitHub {
    pub async fn failures(
        &self,
        repo: &RepoName,
        head: &Oid,
        base: &Oid,
    ) -> anyhow::Result<Failures> {
        let (ours, theirs) = tokio::try_join!(self.checks(repo, head), self.checks(repo, base))?;
        let has_failed = |check: &Check| check.state == CheckState::Failed;
        let known = HashSet::<String>::from_iter(
            theirs
                .into_iter()
                .filter(has_failed)
                .map(|check| check.name),
        );
        let may_grow = ours.iter().any(|check| check.state == CheckState::Pending);
        let (on_base, new) = ours
            .into_iter()
            .filter(has_failed)
            .partition(|check| known.contains(&check.name));
        Ok(Failures {
            new,
            on_base,
            may_grow,
        })
    }

    /// The latest run of each, without our own verdict. Two workflows can have checks of the same name.
    pub async fn checks(&self, repo: &RepoName, commit: &Oid) -> anyhow::Result<Vec<Check>> {
        let get = |page| async move {
            let path = format!("/commits/{commit}/check-runs?filter=latest&{page}");
            Ok(field(&self.get(Some(repo), &path).await?, "/check_runs")?)
        };
        let runs = pages(MOST_CHECKS, get)
            .await
            .with_context(|| format!("cannot list the checks of {commit}"))?;
        runs.iter()
            .filter(|run| run["name"] != check::NAME)
            .map(read)
            .collect()
    }

    /// What the check said, and the parts of its log that failed. A log that cannot be read is no error.
    pub async fn failure_report(&self, repo: &RepoName, check: &Check) -> anyhow::Result<Report> {
        let said = self.output(repo, check.id).await;
        let mut parts = said.with_context(|| format!("cannot read the check {}", check.name))?;
        let log = match check.job {
            Some(job) => Patience::BRIEF.retry(|| self.log(repo, job)).await,
            None => Ok(Err("it is not a job of GitHub Actions")),
        };
        let why = match log {
            Ok(Ok(log)) => {
                parts.push(code_block("text", &log));
                None
            }
            Ok(Err(why)) => Some(why.to_owned()),
            Err(error) => Some(format!("{error:#}")),
        };
        let note = why.map(|why| format!("The log of {} was not read: {why}.", check.name));
        Ok(Report {
            text: budget::fit(&parts, "\n\n", REPORT_BYTES),
            note,
        })
    }

    async fn output(&self, repo: &RepoName, id: u64) -> anyhow::Result<Vec<String>> {
        let run =
            found(self.get(Some(repo), &format!("/check-runs/{id}")).await)?.unwrap_or_default();
        let text = |it: &Value| Untrusted::from(it.as_str().map(str::to_owned));
        let mut parts = ["title", "summary", "text"]
            .map(|name| text(&run["output"][name]).sanitise())
            .to_vec();
        if run["output"]["annotations_count"].as_u64() > Some(0) {
            let path = format!("/check-runs/{id}/annotations?per_page={MOST_ANNOTATIONS}");
            let annotations = found(self.get(Some(repo), &path).await)?.unwrap_or_default();
            let lines = annotations.as_array().into_iter().flatten().map(|it| {
                let (path, message) = (
                    text(&it["path"]).sanitise_line(),
                    text(&it["message"]).sanitise_code(),
                );
                format!(
                    "{path}:{}: {message}\n",
                    it["start_line"].as_u64().unwrap_or_default()
                )
            });
            parts.push(lines.collect());
        }
        parts.retain(|part| !part.trim().is_empty());
        Ok(parts)
    }

    /// The inner error says why there is no log to be had.
    async fn log(&self, repo: &RepoName, job: u64) -> anyhow::Result<Result<String, &'static str>> {
        let url = Url::parse(&self.url(Some(repo), &format!("/actions/jobs/{job}/logs")))?;
        let may_follow = |to: &Url| to.scheme() == "https" || to.scheme() == url.scheme();
        let token = self.git_token(repo).await?;
        let mut reply = self
            .transport
            .download(Some(&token), url.clone(), LOG_TIME, may_follow)
            .await?;
        match reply.status().as_u16() {
            200 => {}
            403 => {
                return Ok(Err(
                    "GitHub refused it; let the App or the token read Actions",
                ));
            }
            404 => return Ok(Err("GitHub does not have it")),
            410 => return Ok(Err("it has expired")),
            _ => return Err(Failure::Unavailable(reply.status().to_string()).into()),
        }
        let mut excerpt = Excerpt::default();
        while let Some(chunk) = reply
            .chunk()
            .await
            .map_err(|error| unreachable(&url, &error))?
        {
            excerpt.feed(&chunk);
        }
        Ok(Some(excerpt.finish())
            .filter(|log| !log.trim().is_empty())
            .ok_or("it is empty"))
    }
}

fn read(run: &Value) -> anyhow::Result<Check> {
    let id = field(run, "/id")?;
    let linked = ["details_url", "html_url"].iter().find_map(|link| {
        regex!(r"/actions/runs/\d+/job/(\d+)").captures(run[link].as_str()?)?[1]
            .parse()
            .ok()
    });
    Ok(Check {
        id,
        name: field::<Untrusted>(run, "/name")?.sanitise_line(),
        state: CheckState::of(
            run["conclusion"]
                .as_str()
                .filter(|_| run["status"] == "completed"),
        ),
        url: destination(run["html_url"].as_str().unwrap_or_default()),
        job: (run["app"]["slug"] == "github-actions").then(|| linked.unwrap_or(id)),
    })
}
