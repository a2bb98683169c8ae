//! An issue or pull request, with all that was said on it.

mod budget;
mod fetch;
mod format;

use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, Oid, RepoName};
use serde::Deserialize;

use self::fetch::Page;
pub use self::format::quote_hunk;
use crate::{STATUS_MARKER, Untrusted};

#[derive(Debug)]
pub struct Thread {
    /// Under the repository's present name, which differs from the one asked for after a rename.
    pub issue: IssueRef,
    pub title: Untrusted,
    /// `None` where the repository has no commits.
    pub default_branch: Option<String>,
    pub pull: Option<Pull>,
    state: Untrusted,
    opening: Post,
    comments: Vec<Post>,
}

#[derive(Debug)]
pub struct Pull {
    pub url: String,
    pub open: bool,
    pub base_branch: String,
    pub head_branch: String,
    pub head: Oid,
    /// `None` where the fork was deleted.
    pub head_repo: Option<RepoName>,
    pub maintainer_can_modify: bool,
    additions: u64,
    deletions: u64,
    commits: u64,
    changed_files: u64,
    reviews: Vec<Post>,
    review_threads: Vec<ReviewThread>,
    files: Vec<File>,
}

/// Anything that a person wrote: the opening text, a comment, a review or a review comment.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Post {
    /// `None` where the account was deleted.
    author: Option<Author>,
    body: Untrusted,
    created_at: DateTime<Utc>,
    published_at: Option<DateTime<Utc>>,
    submitted_at: Option<DateTime<Utc>>,
    last_edited_at: Option<DateTime<Utc>>,
    #[serde(default)]
    is_minimized: bool,
    #[serde(default)]
    state: String,
    #[serde(default)]
    diff_hunk: Untrusted,
}

#[derive(Debug, Deserialize)]
struct Author {
    login: Untrusted,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewThread {
    id: String,
    path: Untrusted,
    line: Option<u64>,
    original_line: Option<u64>,
    is_resolved: bool,
    is_outdated: bool,
    comments: Page<Post>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    path: Untrusted,
    change_type: Untrusted,
    additions: u64,
    deletions: u64,
}

impl Post {
    /// When others could first read it. A review can be drafted long before.
    fn time(&self) -> DateTime<Utc> {
        self.submitted_at.or(self.published_at).unwrap_or(self.created_at)
    }

    fn belongs_in_prompt(&self, frozen_at: DateTime<Utc>) -> bool {
        self.time().max(self.last_edited_at.unwrap_or_default()) <= frozen_at
            && self.state != "PENDING"
            && !self.is_minimized
            && !self.body.starts_with(STATUS_MARKER)
    }
}
