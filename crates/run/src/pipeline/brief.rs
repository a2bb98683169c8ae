//! What a review, a follow-up or a repair must know beyond the thread, and whether it is still called for.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use pullwright_github::{Pull, Thread, Untrusted};
use pullwright_protocol::{Purpose, RepoName};

use super::Attempt;
use crate::{Misuse, git::Mirror, prompt::Brief, run::Basis};

const MAX_EARLIER_RUNS: usize = 3;
const MAX_SUMMARY_BYTES: usize = 4000;
const MAX_SPEAKERS: usize = 50;
const MAX_CHECKS: usize = 20;
/// The log that passes this is the last.
const MAX_LOG_BYTES: usize = 36_000;
/// GitHub lists no more.
const MAX_LISTED_FILES: u64 = 3000;

impl Attempt<'_> {
    /// Why there is nothing to do, where that is so.
    pub(super) fn needless(&self, thread: Option<&Thread>) -> Result<Option<String>> {
        let request = &self.run.request;
        let Some(thread) = thread.filter(|_| request.purpose != Purpose::Change) else {
            return Ok(None);
        };
        let Some(pull) = &thread.pull else {
            bail!(Misuse(format!(
                "{} is an issue. Name a pull request.",
                thread.issue
            )));
        };
        Ok(match request.purpose {
            Purpose::Review if request.task.is_none() && pull.last_reviewed() == Some(&pull.head) => Some(
                "Nothing is new since the last review. To have it read again, say what to look for.".into(),
            ),
            Purpose::Repair if request.head.as_ref() != Some(&pull.head) => {
                Some("The branch has moved on since its checks failed, so they are left alone.".into())
            }
            _ => None,
        })
    }

    pub(super) async fn brief(
        &self,
        mirror: &Mirror,
        basis: &Basis,
        thread: Option<&Thread>,
    ) -> Result<Brief> {
        let Some((thread, pull)) = thread.and_then(|thread| Some((thread, thread.pull.as_ref()?)))
        else {
            return Ok(Brief::default());
        };
        if pull.changed_files >= MAX_LISTED_FILES {
            let files = pull.changed_files;
            self.note(format!(
                "The pull request changes {files} files, more than a model can read in one run."
            ))
            .await?;
        }
        match self.run.request.purpose {
            Purpose::Change => Ok(Brief {
                earlier_findings: pull.earlier_findings(),
                ..Brief::default()
            }),
            Purpose::Review => Ok(earlier_reviews(mirror, basis, pull).await),
            Purpose::FollowUp => {
                let outside_threads = self.outside_threads(&thread.issue.repo, pull).await?;
                Ok(Brief {
                    outside_threads,
                    ..self.earlier_work(thread).await?
                })
            }
            Purpose::Repair => self.failures(basis, thread).await,
        }
    }

    /// The open threads in which only people without write access have spoken.
    async fn outside_threads(&self, repo: &RepoName, pull: &Pull) -> Result<Vec<u64>> {
        let (github, mut threads) = (self.github().await?, pull.open_threads());
        let speakers =
            BTreeSet::from_iter(threads.iter().flat_map(|(_, speakers)| speakers.clone()));
        let ourselves = github.login().await?;
        for login in speakers.into_iter().take(MAX_SPEAKERS) {
            if github.can_write(repo, &login).await? {
                threads.retain(|(_, speakers)| !speakers.contains(&login));
            }
        }
        threads.retain(|(_, speakers)| speakers.iter().any(|login| *login != ourselves));
        Ok(threads.into_iter().map(|(id, _)| id).collect())
    }

    async fn earlier_work(&self, thread: &Thread) -> Result<Brief> {
        let (store, mut brief) = (&self.runner.store, Brief::default());
        let mut runs = store.runs_on_pull(&thread.issue).await?;
        // The first stays, since it says what the pull request is for.
        while runs.len() > MAX_EARLIER_RUNS {
            runs.remove(1);
        }
        for run in runs {
            brief
                .summaries
                .extend(store.proposal(&run.id).await?.map(|proposal| {
                    let summary = Untrusted::from(proposal.solution.summary).sanitise();
                    summary[..summary.floor_char_boundary(MAX_SUMMARY_BYTES)]
                        .trim()
                        .to_owned()
                }));
        }
        Ok(brief)
    }

    async fn failures(&self, basis: &Basis, thread: &Thread) -> Result<Brief> {
        let (github, repo) = (self.github().await?, &thread.issue.repo);
        let target = basis
            .target
            .as_ref()
            .map_or(&basis.commit, |target| &target.commit);
        let failures = github.failures(repo, &basis.commit, target).await?;
        let mut brief = self.earlier_work(thread).await?;
        for check in failures.on_base {
            self.note(format!(
                "The check {} also fails on the base, so it is left alone.",
                check.name
            ))
            .await?;
            brief.failed_on_base.push(check.name);
        }
        // A byte for each token of the window is about a quarter of it.
        let mut room =
            MAX_LOG_BYTES.min(self.runner.engines.context_tokens(&self.run.crew.model) as usize);
        for check in failures.new.into_iter().take(MAX_CHECKS) {
            let mut text = String::new();
            if room > 0 {
                let report = github.failure_report(repo, &check).await?;
                if let Some(note) = &report.note {
                    self.note(note).await?;
                }
                // The jobs of a matrix often fail alike.
                if !brief
                    .failed_checks
                    .iter()
                    .any(|(_, known)| *known == report.text)
                {
                    text = report.text;
                }
                room = room.saturating_sub(text.len());
            }
            brief.failed_checks.push((check.name, text));
        }
        Ok(brief)
    }
}

async fn earlier_reviews(mirror: &Mirror, basis: &Basis, pull: &Pull) -> Brief {
    let last_reviewed = match pull.last_reviewed() {
        Some(last) if *last != basis.commit && mirror.is_ancestor(last, &basis.commit).await => {
            Some(last.to_string())
        }
        _ => None,
    };
    Brief {
        earlier_findings: pull.earlier_findings(),
        last_reviewed,
        ..Brief::default()
    }
}
