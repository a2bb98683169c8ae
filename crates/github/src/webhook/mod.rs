//! Which of GitHub's deliveries ask something of us.

mod ci;
mod command;
mod flags;
mod own_words;
mod payload;
mod reaction;
mod signature;

use chrono::{DateTime, Utc};
use pullwright_protocol::Oid;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use self::{
    ci::{CheckPayload, StatusPayload},
    payload::Payload,
};
pub use self::{flags::Flags, signature::Signature};
use crate::{EVENTS, Place};

/// The label that asks for a run when it is added.
pub const LABEL: &str = "pullwright";

/// A person's request, or an event that may call for a run. Whether it is allowed is still to be checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WebhookEvent {
    pub place: Place,
    pub is_pull: bool,
    /// The pull request's head, which the payload of a plain comment lacks.
    pub head: Option<Oid>,
    pub sender: String,
    /// When it happened, by GitHub's clock. The thread is frozen at this time.
    pub at: DateTime<Utc>,
    pub source: Source,
    pub command: Command,
    #[serde(default)]
    pub flags: Flags,
}

/// The thing on GitHub that an event comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Comment(u64),
    ReviewComment(u64),
    /// A review, by its node id.
    Review(String),
    /// The body or title of a new issue or pull request.
    Opening,
    Label,
    /// A pull request that is ready for review.
    Ready,
    /// A pull request's new head.
    Push,
    /// A check or a commit status that failed.
    Check,
}

/// What an event asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Approve,
    Cancel,
    /// Start the last run anew, where it failed or was cancelled.
    Retry,
    Help,
    /// Work on a sanitised task. `None` for a bare keyword, a label or an opening, where the thread says
    /// it all.
    Work(Option<String>),
    /// Review a pull request, with a sanitised focus.
    Review(Option<String>),
    /// Prove a pull request.
    Prove,
    /// Merge a pull request's base into it.
    Update,
    /// Write the repository's settings.
    Init,
    /// Someone requested changes on a pull request, whoever opened it.
    FollowUp,
    /// A person's pull request is ready for review.
    AutoReview,
    /// A person's pull request has a new head.
    AutoProve,
    /// A check failed on a pull request's head, whoever made that.
    Repair,
}

impl Command {
    /// Whether it comes from an event, and not from someone who addressed us.
    pub fn is_automatic(&self) -> bool {
        matches!(self, Self::FollowUp | Self::Repair) || self.is_quiet()
    }

    /// Whether its run, or its refusal, gets no comment.
    pub fn is_quiet(&self) -> bool {
        matches!(self, Self::AutoReview | Self::AutoProve)
    }
}

impl WebhookEvent {
    /// The key that tells repeats: the same for two deliveries of one comment, review, opening or
    /// labelling, and for no others. All the checks of one commit share theirs.
    pub fn key(&self) -> String {
        let issue = &self.place.issue;
        let head = self.head.as_ref().map_or("", Oid::as_str);
        match &self.source {
            Source::Comment(id) => format!("comment:{id}"),
            Source::ReviewComment(id) => format!("review-comment:{id}"),
            Source::Review(id) => format!("review:{id}"),
            Source::Opening => format!("opening:{issue}"),
            Source::Ready => format!("ready:{issue}:{head}"),
            Source::Push => format!("push:{issue}:{head}"),
            Source::Check => format!("checks:{}:{head}", issue.repo),
            Source::Label => format!(
                "label:{issue}:{}:{}",
                self.sender,
                self.at.timestamp_micros()
            ),
        }
    }
}

/// Reads what a delivery of the kind `event` asks of us. That may be two things, as for a new pull request, or
/// nothing, whatever its shape: this fails only where `body` is not JSON.
///
/// `keywords` is a list with commas or spaces.
pub fn triggers(
    event: &str,
    body: &[u8],
    keywords: &str,
) -> Result<Vec<WebhookEvent>, serde_json::Error> {
    use serde_json::from_slice;
    let events = match event {
        "check_run" => from_slice(body).map(|it: CheckPayload| Vec::from_iter(it.into_event())),
        "status" => from_slice(body).map(|it: StatusPayload| Vec::from_iter(it.into_event())),
        _ if EVENTS.contains(&event) => {
            from_slice(body).map(|it: Payload| it.events(event, keywords))
        }
        _ => from_slice(body).map(|_: IgnoredAny| Vec::new()),
    };
    events.or_else(|_| from_slice(body).map(|_: IgnoredAny| Vec::new()))
}

/// The words of a list of keywords.
pub fn keywords(list: &str) -> impl Iterator<Item = &str> {
    let words = list.split(|letter: char| letter == ',' || letter.is_whitespace());
    words.filter(|word| !word.is_empty())
}
