//! An issue or pull request, with all that was said on it.

mod earlier;
mod fetch;
mod format;

use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, Oid, RepoName};
use serde::Deserialize;

pub use self::format::quote_hunk;
use self::{earlier::Earlier, fetch::Page};
use crate::{STATUS_MARKER, Untrusted, comment::ANSWER, review::FINDING};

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
    pub changed_files: u64,
    reviews: Vec<Post>,
    review_threads: Vec<ReviewThread>,
    files: Vec<File>,
    earlier: Earlier,
}

/// Anything that a person wrote: the opening text, a comment, a review or a review comment.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Post {
    id: String,
    viewer_did_author: bool,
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
    /// REST's id, in digits.
    full_database_id: Option<String>,
    pull_request_review: Option<Submission>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Submission {
    submitted_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Deserialize)]
pub struct Author {
    login: Untrusted,
    #[serde(rename = "__typename")]
    kind: String,
}

impl Author {
    /// As REST spells it. GraphQL gives a bot a name that a person could have.
    pub fn login(author: Option<&Self>) -> String {
        let suffix = |it: &Self| if it.kind == "Bot" { "[bot]" } else { "" };
        author.map_or("ghost".into(), |it| it.login.sanitise_line() + suffix(it))
    }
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
    /// The comment to reply to, which may itself be left out. `None` once we have answered.
    #[serde(skip)]
    top: Option<u64>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    path: Untrusted,
    change_type: Untrusted,
    additions: u64,
    deletions: u64,
}

impl Thread {
    /// The node id and the text of each post: the opening, and then the others from the newest.
    pub(crate) fn posts(&self) -> impl Iterator<Item = (&str, &Untrusted)> {
        let in_reviews = self.pull.iter().flat_map(|pull| {
            pull.reviews
                .iter()
                .chain(pull.review_threads.iter().flat_map(|it| &it.comments.nodes))
        });
        let mut others: Vec<_> = self.comments.iter().chain(in_reviews).collect();
        others.sort_by_key(|post| std::cmp::Reverse(post.time()));
        [&self.opening]
            .into_iter()
            .chain(others)
            .map(|post| (post.id.as_str(), &post.body))
    }
}

impl Pull {
    /// The unresolved review threads in which our answer is not the last word, each by its top comment, with
    /// who has spoken in it.
    pub fn open_threads(&self) -> Vec<(u64, Vec<String>)> {
        let speakers = |it: &ReviewThread| {
            it.comments
                .nodes
                .iter()
                .map(|post| Author::login(post.author.as_ref()))
                .collect()
        };
        self.review_threads
            .iter()
            .filter_map(|thread| Some((thread.open_id()?, speakers(thread))))
            .collect()
    }
}

impl ReviewThread {
    fn open_id(&self) -> Option<u64> {
        self.top
            .filter(|_| !self.is_resolved && !self.comments.nodes.is_empty())
    }

    /// Findings and our answers bear our marker, and still belong to the conversation.
    fn freeze(&mut self, frozen_at: DateTime<Utc>) {
        let (posts, answer) = (
            &mut self.comments.nodes,
            format!("{STATUS_MARKER} {ANSWER} "),
        );
        let is_answered = posts.last().is_some_and(|last| last.is_ours(&answer));
        self.top = posts
            .first()
            .filter(|_| !is_answered)
            .and_then(|top| top.full_database_id.as_ref()?.parse().ok());
        let is_marked = |post: &Post| post.body.starts_with(FINDING) || post.is_ours(&answer);
        posts.retain(|post| {
            post.belongs_in_prompt(frozen_at) || is_marked(post) && post.was_shown(frozen_at)
        });
    }
}

impl Post {
    /// When others could first read it. A review can be drafted long before.
    fn time(&self) -> DateTime<Utc> {
        let published = self
            .submitted_at
            .or(self.published_at)
            .unwrap_or(self.created_at);
        // A review's comments may be stamped a moment after it, and it is the review that freezes the thread.
        let review = self
            .pull_request_review
            .as_ref()
            .and_then(|review| review.submitted_at);
        review.map_or(published, |review| {
            published.min(review.max(self.created_at))
        })
    }

    /// Anyone can type a marker.
    fn is_ours(&self, marker: &str) -> bool {
        self.viewer_did_author && self.body.starts_with(marker)
    }

    fn was_shown(&self, frozen_at: DateTime<Utc>) -> bool {
        self.time().max(self.last_edited_at.unwrap_or_default()) <= frozen_at
            && self.state != "PENDING"
            && !self.is_minimized
    }

    fn belongs_in_prompt(&self, frozen_at: DateTime<Utc>) -> bool {
        self.was_shown(frozen_at) && !self.body.starts_with(STATUS_MARKER)
    }
}
