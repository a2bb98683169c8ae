//! The few fields that we read of the events that people cause. The rest is skipped, not held.

use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, Oid, RepoName};
use serde::{Deserialize, de::IgnoredAny};

use super::{Command, LABEL, Source, WebhookEvent, command};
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
    draft: Option<bool>,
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
    body: Option<String>,
    /// A review's.
    state: Option<String>,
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
    pub fn trigger(self, event: &str, keyword: &str) -> Option<WebhookEvent> {
        let Self {
            action,
            repository,
            sender,
            issue,
            comment,
            label,
        } = self;
        if sender.is_bot() {
            return None;
        }
        // It is the sender whose permission is checked, so the words must be theirs.
        let is_own = |author: &User, text: &str| {
            author.login == sender.login && !text.starts_with(STATUS_MARKER)
        };
        let is_pull = issue.head.is_some() || issue.pull_request.is_some();
        let read = |text: &str| command::read(text, keyword, is_pull);
        let comment = comment.and_then(|it| {
            let text = Some(it.body.as_deref().unwrap_or_default())
                .filter(|text| is_own(&it.user, text))?;
            let wants_changes = it
                .state
                .as_ref()
                .is_some_and(|it| it.eq_ignore_ascii_case("changes_requested"));
            Some((
                read(text).or(wants_changes.then_some(Command::FollowUp))?,
                it,
            ))
        });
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
                // A review's comments are drafted first, and updated when they are published.
                let published = it.updated_at.unwrap_or(it.created_at);
                let (at, command) = match command {
                    Command::Work(text) => (published, Command::Work(it.located(text))),
                    Command::Review(text) => (published, Command::Review(it.located(text))),
                    command => (it.created_at, command),
                };
                (Source::ReviewComment(it.id), at, command)
            }
            ("issues" | "pull_request", "opened", _) | ("pull_request", "ready_for_review", _) => {
                let (author, texts) = (issue.user?, [issue.title, issue.body.unwrap_or_default()]);
                if author.is_bot() || texts.iter().any(|text| text.contains(STATUS_MARKER)) {
                    return None;
                }
                let is_new = action == "opened";
                let at = if is_new {
                    issue.created_at
                } else {
                    issue.updated_at
                };
                match texts.iter().find_map(|text| read(text)) {
                    None if is_pull && issue.draft != Some(true) => {
                        (Source::Ready, at, Command::AutoReview)
                    }
                    _ if !is_new || author.login != sender.login => return None,
                    Some(review @ Command::Review(_)) => (Source::Opening, at, review),
                    Some(_) => (Source::Opening, at, Command::Work(None)),
                    None => return None,
                }
            }
            ("issues" | "pull_request", "labeled", _)
                if label.as_ref()?.name.eq_ignore_ascii_case(LABEL) =>
            {
                (Source::Label, issue.updated_at, Command::Work(None))
            }
            _ => return None,
        };
        Some(WebhookEvent {
            place: Place {
                issue: IssueRef {
                    repo: repository.full_name,
                    number: issue.number,
                },
                review_thread,
                since: at,
            },
            is_pull,
            head: issue.head.map(|head| head.sha),
            sender: sender.login,
            at,
            source,
            command,
        })
    }
}

impl User {
    fn is_bot(&self) -> bool {
        self.r#type.as_deref() == Some("Bot") || self.login.ends_with("[bot]")
    }
}

impl Comment {
    /// A review comment's text, followed by the code that it is about.
    fn located(&self, text: Option<String>) -> Option<String> {
        let (lines, selected) = match (self.start_line, self.line.or(self.original_line)) {
            (Some(start), Some(end)) if start < end => (format!(":{start}-{end}"), end - start),
            (_, line) => (line.map(|line| format!(":{line}")).unwrap_or_default(), 0),
        };
        let (text, path) = (text.unwrap_or_default(), self.path.sanitise_line());
        let located = format!(
            "{text}\n\n(on {path}{lines}){}",
            quote_hunk(&self.diff_hunk, selected)
        );
        Some(located.trim_start_matches('\n').to_owned())
    }
}
