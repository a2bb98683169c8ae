//! The few fields that we read of a check's event, and of a commit status's.

use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, Oid, RepoName};
use serde::Deserialize;

use super::{Command, Flags, Source, WebhookEvent};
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
}

/// The body of a `status` delivery.
#[derive(Deserialize)]
pub struct StatusPayload {
    sha: Oid,
    state: String,
    updated_at: Option<DateTime<Utc>>,
    repository: Repository,
    sender: Sender,
}

#[derive(Deserialize)]
struct Repository {
    full_name: RepoName,
}

#[derive(Deserialize)]
struct Sender {
    login: String,
}

impl CheckPayload {
    /// The event, if someone else's check has failed.
    pub fn into_event(self) -> Option<WebhookEvent> {
        let run = self.check_run;
        let has_failed = CheckState::of(run.conclusion.as_deref()) == CheckState::Failed;
        let matters = self.action == "completed" && has_failed && run.name != check::NAME;
        matters.then(|| failure(self.repository, self.sender, run.head_sha, run.completed_at))
    }
}

impl StatusPayload {
    /// The event, if the status is red.
    pub fn into_event(self) -> Option<WebhookEvent> {
        let has_failed = CheckState::of_status(&self.state) == CheckState::Failed;
        let at = self.updated_at.unwrap_or_else(Utc::now);
        has_failed.then(|| failure(self.repository, self.sender, self.sha, at))
    }
}

/// A failure on `commit`. Its pull request is left as number 0, since only our own record of a push says for sure.
fn failure(repository: Repository, sender: Sender, commit: Oid, at: DateTime<Utc>) -> WebhookEvent {
    let issue = IssueRef {
        repo: repository.full_name,
        number: 0,
    };
    WebhookEvent {
        place: Place {
            issue,
            review_thread: None,
            since: at,
        },
        is_pull: true,
        head: Some(commit),
        sender: sender.login,
        at,
        source: Source::Check,
        command: Command::Repair,
        flags: Flags::default(),
    }
}
