//! The few fields that we read of a check's event.

use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, Oid, RepoName};
use serde::Deserialize;

use super::{Command, Source, WebhookEvent};
use crate::{CheckState, Place, check};

/// The body of a `check_run` delivery.
#[derive(Deserialize)]
pub struct CheckPayload {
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

/// A pull request's head or base.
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

impl CheckPayload {
    /// The event, if someone else's check has failed on the head of a pull request.
    pub fn into_event(self) -> Option<WebhookEvent> {
        let run = self.check_run;
        let has_failed = CheckState::of(run.conclusion.as_deref()) == CheckState::Failed;
        if self.action != "completed" || !has_failed || run.name == check::NAME {
            return None;
        }
        // GitHub also lists pull requests into other repositories, and those whose branch has moved on.
        let pull = run.pull_requests.iter().find(|pull| {
            pull.base.repo.id == self.repository.id && pull.head.sha == run.head_sha
        })?;
        let issue = IssueRef {
            repo: self.repository.full_name,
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
            sender: self.sender.login,
            at: run.completed_at,
            source: Source::Check,
            command: Command::Repair,
        })
    }
}
