//! The words that go out with a solution: as proposed, as a person has edited them, and as published.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Oid;

/// What approving the latest solution publishes, where the approval changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Proposed {
    pub tree: Oid,
    pub title: String,
    /// The model's summary, made so that it mentions nobody, closes nothing and loads nothing.
    pub summary: String,
    pub commit_message: String,
    /// The branch, where its name is settled already.
    pub branch: Option<String>,
    pub draft: bool,
}

/// A person's changes to those words, kept until they approve. They publish nothing by themselves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct Edits {
    pub title: Option<Edit>,
    pub summary: Option<Edit>,
    pub commit_message: Option<Edit>,
    /// Empty for the default name.
    pub branch: Option<String>,
    pub draft: Option<bool>,
}

/// A person's text for one field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Edit {
    pub text: String,
    /// The model's text that it replaces. Where the model has written another since, the person chooses.
    pub original: String,
}

/// A run's edits, as they are stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct StoredEdits {
    /// How often they were saved, which tells the newer of two answers.
    pub version: i64,
    pub fields: Edits,
}

/// What has gone out. It is stored, so a change here needs a migration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Published {
    pub tree: Oid,
    pub branch: String,
    pub commit_message: String,
    /// The words of the pull request that the run opened, once it has.
    pub pull: Option<PullWords>,
}

/// What a pull request was opened with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PullWords {
    pub title: String,
    /// The part of its body that stands before the proof.
    pub summary: String,
    pub draft: bool,
}

impl Published {
    /// Whether the commit has this message, apart from a sign-off.
    pub fn has_message(&self, message: &str) -> bool {
        let rest = self.commit_message.strip_prefix(message.trim());
        rest.is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with("Signed-off-by:"))
    }
}
