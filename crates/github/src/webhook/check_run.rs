//! The few fields that we read of a check's event.

use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, Oid, RepoName};
use serde::Deserialize;

use super::{Command, Source, WebhookEvent};
use crate::{CheckState, Place, check};

#[derive(Deserialize)]
pub struct CheckEvent {
    action: String,
    check_run: CheckRun,
    repository: Repository,
    sender: Sender,
}

#[derive(Deserialize)]
struct CheckRun {
    name: String,
    head_sha: Oid,
    conclusion: Option<String>,
    completed_at: DateTime<Utc>,
    pull_requests: Vec<Pull>,
}

#[derive(Deserialize)]
struct Pull {
    number: u32,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct Side {
    sha: Oid,
    repo: Id,
}

#[derive(Deserialize)]
struct Id {
    id: u64,
}

#[derive(Deserialize)]
struct Repository {
    id: u64,
    full_name: RepoName,
}

#[derive(Deserialize)]
struct Sender {
    login: String,
}

impl CheckEvent {
    pub fn trigger(self) -> Option<WebhookEvent> {
        let Self {
            action,
            check_run: run,
            repository,
            sender,
        } = self;
        let has_failed = CheckState::of(run.conclusion.as_deref()) == CheckState::Failed;
        if action != "completed" || !has_failed || run.name == check::NAME {
            return None;
        }
        // GitHub also lists pull requests into other repositories, and those whose branch has moved on.
        let mut pulls = run.pull_requests.iter();
        let pull =
            pulls.find(|it| it.base.repo.id == repository.id && it.head.sha == run.head_sha)?;
        let issue = IssueRef {
            repo: repository.full_name,
            number: pull.number,
        };
        Some(WebhookEvent {
            place: Place {
                issue,
                review_thread: None,
                since: run.completed_at,
            },
            is_pull: true,
            head: Some(run.head_sha),
            sender: sender.login,
            at: run.completed_at,
            source: Source::Check,
            command: Command::Repair,
        })
    }
}
