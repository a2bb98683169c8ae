//! Which of GitHub's deliveries ask something of us.

mod check_run;
mod command;
mod own_words;
mod payload;
mod reaction;
mod signature;

use chrono::{DateTime, Utc};
use pullwright_protocol::Oid;
use serde::{Deserialize, Serialize, de::IgnoredAny};

pub use self::signature::Signature;
use self::{check_run::CheckPayload, payload::Payload};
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
    /// A check that failed.
    Check,
}

/// What an event asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Approve,
    Cancel,
    Help,
    /// Work on a sanitised task. `None` for a bare keyword, a label or an opening, where the thread says
    /// it all.
    Work(Option<String>),
    /// Review a pull request, with a sanitised focus.
    Review(Option<String>),
    /// Prove a pull request.
    Prove,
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
pub fn triggers(
    event: &str,
    body: &[u8],
    keyword: &str,
) -> Result<Vec<WebhookEvent>, serde_json::Error> {
    if event == "check_run" {
        if let Ok(payload) = serde_json::from_slice::<CheckPayload>(body) {
            return Ok(payload.into_event().into_iter().collect());
        }
    } else if EVENTS.contains(&event)
        && let Ok(payload) = serde_json::from_slice::<Payload>(body)
    {
        return Ok(payload.events(event, keyword.trim()));
    }
    serde_json::from_slice::<IgnoredAny>(body)?;
    Ok(Vec::new())
}
