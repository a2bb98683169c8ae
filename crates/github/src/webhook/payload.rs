//! The few fields that we read of the events that people cause. The rest is skipped, not held.

use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, Oid, RepoName};
use serde::{Deserialize, de::IgnoredAny};

use super::{Command, Flags, LABEL, Source, WebhookEvent, command};
use crate::{Place, STATUS_MARKER, Untrusted, thread::quote_hunk};

/// The body of a delivery about an issue, a pull request, or something said on one.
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

/// An issue or a pull request.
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
    /// A review's verdict.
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

/// What a payload asks of us.
struct Request {
    source: Source,
    command: Command,
    flags: Flags,
    at: DateTime<Utc>,
    /// The top comment of the review thread that it was made in.
    review_thread: Option<u64>,
}

impl Request {
    /// A request that was not made in a review thread.
    fn new(source: Source, mut command: Command, at: DateTime<Utc>) -> Self {
        Self {
            source,
            flags: Flags::take(&mut command),
            command,
            at,
            review_thread: None,
        }
    }
}

impl Payload {
    /// What it asks of us. `name` is GitHub's name for its kind.
    pub fn events(&self, name: &str, keywords: &str) -> Vec<WebhookEvent> {
        if self.sender.is_bot() {
            return Vec::new();
        }
        let requests = [self.read(name, keywords), self.read_push(name)];
        requests
            .into_iter()
            .flatten()
            .map(|request| self.event(request))
            .collect()
    }

    fn read(&self, name: &str, keywords: &str) -> Option<Request> {
        match (name, self.action.as_str()) {
            ("issue_comment", "created") => self.read_comment(keywords),
            ("pull_request_review", "submitted") => self.read_review(keywords),
            ("pull_request_review_comment", "created") => self.read_review_comment(keywords),
            ("issues" | "pull_request", "opened") | ("pull_request", "ready_for_review") => {
                self.read_opening(keywords)
            }
            ("issues" | "pull_request", "labeled") => self.read_label(),
            _ => None,
        }
    }

    /// Reads a pull request's first head, or a later one.
    fn read_push(&self, name: &str) -> Option<Request> {
        let is_new_head = matches!(
            (name, self.action.as_str()),
            ("pull_request", "opened" | "reopened" | "synchronize")
        );
        is_new_head.then(|| Request::new(Source::Push, Command::AutoProve, self.issue.updated_at))
    }

    fn event(&self, request: Request) -> WebhookEvent {
        let issue = IssueRef {
            repo: self.repository.full_name.clone(),
            number: self.issue.number,
        };
        WebhookEvent {
            place: Place {
                issue,
                review_thread: request.review_thread,
                since: request.at,
            },
            is_pull: self.issue.is_pull(),
            head: self.issue.head.as_ref().map(|head| head.sha.clone()),
            sender: self.sender.login.clone(),
            at: request.at,
            source: request.source,
            command: request.command,
            flags: request.flags,
        }
    }

    fn read_comment(&self, keywords: &str) -> Option<Request> {
        let comment = self.comment.as_ref()?;
        let command = self.command_in(comment, keywords)?;
        Some(Request::new(
            Source::Comment(comment.id),
            command,
            comment.created_at,
        ))
    }

    fn read_review(&self, keywords: &str) -> Option<Request> {
        let review = self.comment.as_ref()?;
        let command = self.command_in(review, keywords)?;
        let source = Source::Review(review.node_id.clone());
        Some(Request::new(source, command, review.created_at))
    }

    fn read_review_comment(&self, keywords: &str) -> Option<Request> {
        let comment = self.comment.as_ref()?;
        let mut command = self.command_in(comment, keywords)?;
        let flags = Flags::take(&mut command);
        let command = match command {
            Command::Work(text) => Command::Work(Some(comment.with_code(text))),
            Command::Review(text) => Command::Review(Some(comment.with_code(text))),
            command => command,
        };
        let at = match command {
            // A review's comments are drafted first, and updated when they are published.
            Command::Work(_) | Command::Review(_) => {
                comment.updated_at.unwrap_or(comment.created_at)
            }
            _ => comment.created_at,
        };
        Some(Request {
            source: Source::ReviewComment(comment.id),
            command,
            flags,
            at,
            review_thread: Some(comment.in_reply_to_id.unwrap_or(comment.id)),
        })
    }

    /// Reads a new issue or pull request, or one that is no longer a draft.
    fn read_opening(&self, keywords: &str) -> Option<Request> {
        let issue = &self.issue;
        let author = issue.user.as_ref()?;
        let texts = [&issue.title, issue.body.as_deref().unwrap_or_default()];
        if author.is_bot() || texts.iter().any(|text| text.contains(STATUS_MARKER)) {
            return None;
        }
        let is_new = self.action == "opened";
        let at = if is_new {
            issue.created_at
        } else {
            issue.updated_at
        };
        let command = texts
            .iter()
            .find_map(|text| command::read(text, keywords, issue.is_pull()));
        let Some(command) = command else {
            if issue.is_pull() && issue.draft != Some(true) {
                return Some(Request::new(Source::Ready, Command::AutoReview, at));
            }
            return None;
        };
        if !is_new || !self.is_sender(author) {
            return None;
        }
        let mut request = Request::new(Source::Opening, command, at);
        if !matches!(request.command, Command::Review(_) | Command::Prove) {
            request.command = Command::Work(None);
        }
        Some(request)
    }

    fn read_label(&self) -> Option<Request> {
        let label = self.label.as_ref()?;
        if !label.name.eq_ignore_ascii_case(LABEL) {
            return None;
        }
        Some(Request::new(
            Source::Label,
            Command::Work(None),
            self.issue.updated_at,
        ))
    }

    /// What a comment or a review asks for, in words or by requesting changes.
    fn command_in(&self, comment: &Comment, keywords: &str) -> Option<Command> {
        let text = comment.body.as_deref().unwrap_or_default();
        if !self.is_sender(&comment.user) || text.starts_with(STATUS_MARKER) {
            return None;
        }
        match command::read(text, keywords, self.issue.is_pull()) {
            None if comment.requests_changes() => Some(Command::FollowUp),
            command => command,
        }
    }

    /// Whether `author` caused this event. It is the sender whose permission is checked, so the words of
    /// a command must be theirs.
    fn is_sender(&self, author: &User) -> bool {
        author.login == self.sender.login
    }
}

impl Issue {
    fn is_pull(&self) -> bool {
        self.head.is_some() || self.pull_request.is_some()
    }
}

impl User {
    fn is_bot(&self) -> bool {
        self.r#type.as_deref() == Some("Bot") || self.login.ends_with("[bot]")
    }
}

impl Comment {
    fn requests_changes(&self) -> bool {
        let state = self.state.as_deref().unwrap_or_default();
        state.eq_ignore_ascii_case("changes_requested")
    }

    /// A review comment's text, followed by the code that it is about.
    fn with_code(&self, text: Option<String>) -> String {
        let mut place = self.path.sanitise_line();
        let mut more_lines = 0;
        match (self.start_line, self.line.or(self.original_line)) {
            (Some(first), Some(last)) if first < last => {
                place += &format!(":{first}-{last}");
                more_lines = last - first;
            }
            (_, Some(line)) => place += &format!(":{line}"),
            (_, None) => {}
        }
        let text = text.unwrap_or_default();
        let code = quote_hunk(&self.diff_hunk, more_lines);
        let with_code = format!("{text}\n\n(on {place}){code}");
        with_code.trim_start_matches('\n').to_owned()
    }
}
