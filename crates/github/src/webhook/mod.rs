//! Which of GitHub's deliveries ask something of us.

mod command;
mod payload;
mod prose;
mod signature;

use chrono::{DateTime, Utc};
use pullwright_protocol::Oid;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use self::payload::Payload;
pub use self::signature::Signature;
use crate::{EVENTS, Place};

/// Adding this label is a trigger.
pub const LABEL: &str = "pullwright";

/// A person's request. Whether they may make it is still to be checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub place: Place,
    pub is_pull: bool,
    /// The pull request's head, which the payload of a plain comment lacks.
    pub head: Option<Oid>,
    pub sender: String,
    /// By GitHub's clock. The thread is frozen at this time.
    pub at: DateTime<Utc>,
    pub source: Source,
    pub command: Command,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Comment(u64),
    ReviewComment(u64),
    /// With its node id.
    Review(String),
    /// The body or title of a new issue or pull request.
    Opening,
    Label,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Approve,
    Cancel,
    Help,
    /// Sanitised. `None` for a bare keyword, a label or an opening, where the thread says it all.
    Work(Option<String>),
}

impl Trigger {
    /// The same for two deliveries of one comment, review, opening or labelling, and for no others.
    pub fn key(&self) -> String {
        let issue = &self.place.issue;
        match &self.source {
            Source::Comment(id) => format!("comment:{id}"),
            Source::ReviewComment(id) => format!("review-comment:{id}"),
            Source::Review(id) => format!("review:{id}"),
            Source::Opening => format!("opening:{issue}"),
            Source::Label => format!("label:{issue}:{}:{}", self.sender, self.at.timestamp_micros()),
        }
    }
}

/// Fails only where `body` is not JSON. Whatever is not a trigger is `None`, whatever its shape.
pub fn trigger(event: &str, body: &[u8], keyword: &str) -> Result<Option<Trigger>, serde_json::Error> {
    if EVENTS.contains(&event)
        && let Ok(payload) = serde_json::from_slice::<Payload>(body)
    {
        return Ok(payload.trigger(event, keyword.trim()));
    }
    serde_json::from_slice(body).map(|IgnoredAny| None)
}
