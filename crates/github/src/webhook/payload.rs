//! The few fields that we read of the five events. The rest is skipped, not held.

use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, Oid, RepoName};
use serde::{Deserialize, de::IgnoredAny};

use super::{Command, LABEL, Source, Trigger, command};
use crate::{Place, STATUS_MARKER, Untrusted, thread::quote_hunk};

#[derive(Deserialize)]
pub struct Payload {
    action: String,
    repository: Repository,
    sender: User,
    #[serde(alias = "pull_request")]
    issue: Issue,
    #[serde(alias = "review")]
    comment: Option<Comment>,
    label: Option<Label>,
}

#[derive(Deserialize)]
struct Repository {
    full_name: RepoName,
}

#[derive(Deserialize)]
struct User {
    login: String,
    r#type: Option<String>,
}

#[derive(Deserialize)]
struct Issue {
    number: u32,
    user: Option<User>,
    title: String,
    body: Option<String>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
    head: Option<Head>,
    /// Present where a pull request is described as an issue.
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Head {
    sha: Oid,
}

/// A comment, a review or a review comment.
#[derive(Deserialize)]
struct Comment {
    id: u64,
    node_id: String,
    user: User,
    body: String,
    #[serde(alias = "submitted_at")]
    created_at: DateTime<Utc>,
    updated_at: Option<DateTime<Utc>>,
    in_reply_to_id: Option<u64>,
    #[serde(default)]
    path: Untrusted,
    start_line: Option<usize>,
    line: Option<usize>,
    original_line: Option<usize>,
    #[serde(default)]
    diff_hunk: Untrusted,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

impl Payload {
    pub fn trigger(self, event: &str, keyword: &str) -> Option<Trigger> {
        let Self { action, repository, sender, issue, comment, label } = self;
        if sender.r#type.as_deref() == Some("Bot") || sender.login.ends_with("[bot]") {
            return None;
        }
        // It is the sender whose permission is checked, so the words must be theirs.
        let is_own =
            |author: &User, text: &str| author.login == sender.login && !text.contains(STATUS_MARKER);
        let comment = comment.filter(|it| is_own(&it.user, &it.body));
        let comment = comment.and_then(|it| Some((command::read(&it.body, keyword)?, it)));
        let mut review_thread = None;
        let (source, at, command) = match (event, action.as_str(), comment) {
            ("issue_comment", "created", Some((command, it))) => {
                (Source::Comment(it.id), it.created_at, command)
            }
            ("pull_request_review", "submitted", Some((command, it))) => {
                (Source::Review(it.node_id), it.created_at, command)
            }
            ("pull_request_review_comment", "created", Some((command, it))) => {
                review_thread = it.in_reply_to_id.or(Some(it.id));
                let (at, command) = match command {
                    // A review's comments are drafted first, and updated when they are published.
                    Command::Work(text) => (it.updated_at.unwrap_or(it.created_at), it.located(text)),
                    command => (it.created_at, command),
                };
                (Source::ReviewComment(it.id), at, command)
            }
            ("issues" | "pull_request", "opened", _) => {
                let (author, texts) = (issue.user?, [issue.title, issue.body.unwrap_or_default()]);
                let asks = texts.iter().all(|text| is_own(&author, text))
                    && texts.iter().any(|text| command::read(text, keyword).is_some());
                asks.then_some((Source::Opening, issue.created_at, Command::Work(None)))?
            }
            ("issues" | "pull_request", "labeled", _) if label.as_ref()?.name.eq_ignore_ascii_case(LABEL) => {
                (Source::Label, issue.updated_at, Command::Work(None))
            }
            _ => return None,
        };
        Some(Trigger {
            place: Place {
                issue: IssueRef { repo: repository.full_name, number: issue.number },
                review_thread,
                since: at,
            },
            is_pull: issue.head.is_some() || issue.pull_request.is_some(),
            head: issue.head.map(|head| head.sha),
            sender: sender.login,
            at,
            source,
            command,
        })
    }
}

impl Comment {
    /// A review comment's text, followed by the code that it is about.
    fn located(&self, text: Option<String>) -> Command {
        let (lines, selected) = match (self.start_line, self.line.or(self.original_line)) {
            (Some(start), Some(end)) if start < end => (format!(":{start}-{end}"), end - start),
            (_, line) => (line.map(|line| format!(":{line}")).unwrap_or_default(), 0),
        };
        let (text, path) = (text.unwrap_or_default(), self.path.sanitise_line());
        let located = format!("{text}\n\n(on {path}{lines}){}", quote_hunk(&self.diff_hunk, selected));
        Command::Work(Some(located.trim_start_matches('\n').to_owned()))
    }
}
