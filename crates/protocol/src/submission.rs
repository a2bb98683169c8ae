//! What a model says of its change.

use serde::{Deserialize, Serialize};

/// The arguments of the `submit` tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub title: String,
    pub summary: String,
    pub commit_message: String,
    pub test_command: Option<String>,
    pub test_files: Option<Vec<String>>,
    pub test_patch: Option<String>,
    /// What the proof's sandboxes need, beyond the repository's own set-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup_command: Option<String>,
    /// The suite, where none is known that can start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite_command: Option<String>,
    /// Only in a follow-up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replies: Vec<ThreadReply>,
}

/// The answer to one review thread, which is named by its top comment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadReply {
    pub thread: u64,
    pub body: String,
}
