//! The change that a run offers, and the snapshots of the work that leads to it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Oid, Proof};

/// A git tree on a base commit. What is shown, approved and published is this tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Solution {
    pub title: String,
    pub summary: String,
    pub commit_message: String,
    /// The commit that its diff and its proof are against.
    pub base: Oid,
    /// For a merge of `base` into a pull request, that one's head. The commit has both as its parents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merges_into: Option<Oid>,
    pub tree: Oid,
    pub changes: Vec<Change>,
    /// What is in the workspace and not in the tree: output, caches, and files that git ignores or refuses.
    pub left_out: Vec<String>,
    pub diff: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_command: Option<String>,
    /// What stopped the work before the model was done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<String>,
    pub proof: Proof,
    /// What has changed since the last solution that had other files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interdiff: Option<Interdiff>,
}

/// The difference between two solutions, without what their base gained meanwhile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Interdiff {
    pub changes: Vec<Change>,
    pub diff: String,
}

impl Solution {
    /// The commit that its own follows on its branch.
    pub fn first_parent(&self) -> &Oid {
        self.merges_into.as_ref().unwrap_or(&self.base)
    }

    /// How many lines it adds, and how many it deletes.
    pub fn lines(&self) -> (u64, u64) {
        let additions = self.changes.iter().map(|it| it.additions).sum();
        let deletions = self.changes.iter().map(|it| it.deletions).sum();
        (additions, deletions)
    }

    pub fn parents(&self) -> Vec<&Oid> {
        self.merges_into.iter().chain([&self.base]).collect()
    }
}

/// What a solution does to one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Change {
    pub path: String,
    /// The path that a renamed file had before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_path: Option<String>,
    pub status: ChangeStatus,
    pub additions: u64,
    pub deletions: u64,
}

impl Change {
    /// The paths that it touches: two for a rename.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.old_path.iter().chain([&self.path]).map(String::as_str)
    }

    pub fn touches_workflow(&self) -> bool {
        self.paths()
            .any(|path| path.starts_with(".github/workflows/"))
    }
}

/// The kind of change to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum ChangeStatus {
    Added,
    Modified,
    Deleted,
    Renamed,
}

/// The state of a workspace's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: Oid,
    /// New files that are not part of the tree.
    pub left_out: Vec<String>,
    /// The commit of the base branch that has been merged in, or is being merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<Oid>,
}

impl Snapshot {
    /// One that no sandbox has had a part in.
    pub fn of(tree: Oid, merged: Option<Oid>) -> Self {
        Self {
            tree,
            left_out: Vec::new(),
            merged,
        }
    }
}

/// A snapshot, with the git objects that are new since the checkpoint before.
pub struct Checkpoint {
    pub snapshot: Snapshot,
    pub pack: Vec<u8>,
}
