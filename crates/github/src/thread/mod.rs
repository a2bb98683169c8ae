//! An issue or pull request, with all that was said on it.

mod earlier;
mod fetch;
mod format;
mod memory;

use std::{cmp::Reverse, iter};

use chrono::{DateTime, Utc};
use pullwright_protocol::{IssueRef, Oid, RepoName};
use serde::Deserialize;

pub use self::format::quote_hunk;
use self::{earlier::Earlier, fetch::Page};
use crate::{STATUS_MARKER, Untrusted, comment::ANSWER, review::FINDING};

/// An issue or a pull request, with its conversation.
#[derive(Debug)]
pub struct Thread {
    /// Its reference, under the repository's present name. After a rename that is not the one asked for.
    pub issue: IssueRef,
    pub title: Untrusted,
    /// `None` where the repository has no commits.
    pub default_branch: Option<String>,
    pub pull: Option<Pull>,
    state: Untrusted,
    opening: Post,
    comments: Vec<Post>,
}

/// What a pull request has beyond an issue.
#[derive(Debug)]
pub struct Pull {
    pub url: String,
    pub open: bool,
    pub merged: bool,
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
#[derive(Debug, Default, Deserialize)]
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
    /// The run of ours whose words these are.
    #[serde(skip)]
    run: Option<String>,
}

/// The review that a review comment belongs to.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Submission {
    submitted_at: Option<DateTime<Utc>>,
}

/// Who wrote a post, as GraphQL describes them.
#[derive(Debug, Deserialize)]
pub struct Author {
    login: Untrusted,
    #[serde(rename = "__typename")]
    kind: String,
}

impl Author {
    /// The sanitised login, as REST spells it. GraphQL gives a bot a name that a person could have.
    pub fn login(author: Option<&Self>) -> String {
        match author {
            Some(bot) if bot.kind == "Bot" => format!("{}[bot]", bot.login.sanitise_line()),
            Some(person) => person.login.sanitise_line(),
            None => "ghost".into(),
        }
    }
}

/// A review comment on some lines, with the replies to it.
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

/// A file that a pull request changes.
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
        let mut others: Vec<_> = self
            .comments
            .iter()
            .filter(|post| post.run.is_none())
            .collect();
        if let Some(pull) = &self.pull {
            others.extend(&pull.reviews);
            for thread in &pull.review_threads {
                others.extend(&thread.comments.nodes);
            }
        }
        others.sort_by_key(|post| Reverse(post.time()));
        iter::once(&self.opening)
            .chain(others)
            .map(|post| (post.id.as_str(), &post.body))
    }
}

impl Pull {
    /// The unresolved review threads in which our answer is not the last word, each by its top comment, with
    /// who has spoken in it.
    pub fn open_threads(&self) -> Vec<(u64, Vec<String>)> {
        let mut open = Vec::new();
        for thread in &self.review_threads {
            if let Some(id) = thread.open_id() {
                let speakers = thread.comments.nodes.iter().map(Post::login).collect();
                open.push((id, speakers));
            }
        }
        open
    }
}

impl ReviewThread {
    /// The comment to reply to, if the thread still waits for our answer.
    fn open_id(&self) -> Option<u64> {
        if self.is_resolved || self.comments.nodes.is_empty() {
            return None;
        }
        self.top
    }

    /// Notes which comment to reply to, and drops those that the model must not read.
    fn freeze(&mut self, frozen_at: DateTime<Utc>) {
        let answer = format!("{STATUS_MARKER} {ANSWER} ");
        let posts = &mut self.comments.nodes;
        let is_answered = posts.last().is_some_and(|last| last.is_ours(&answer));
        if !is_answered {
            self.top = posts.first().and_then(Post::rest_id);
        }
        posts.retain(|post| {
            // Findings and our answers bear our marker, and still belong to the conversation.
            if post.body.starts_with(FINDING) || post.is_ours(&answer) {
                post.was_shown(frozen_at)
            } else {
                post.belongs_in_prompt(frozen_at)
            }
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
        if let Some(review) = &self.pull_request_review
            && let Some(submitted) = review.submitted_at
        {
            return published.min(submitted.max(self.created_at));
        }
        published
    }

    fn rest_id(&self) -> Option<u64> {
        self.full_database_id.as_ref()?.parse().ok()
    }

    /// Whether it begins with `marker`, and this account wrote it: anyone can type a marker.
    fn is_ours(&self, marker: &str) -> bool {
        self.viewer_did_author && self.body.starts_with(marker)
    }

    /// Whether the page showed it, with its present text, at `frozen_at`.
    fn was_shown(&self, frozen_at: DateTime<Utc>) -> bool {
        let last_change = self.time().max(self.last_edited_at.unwrap_or_default());
        last_change <= frozen_at && self.state != "PENDING" && !self.is_minimized
    }

    /// Whether it was shown, and is not a status comment.
    fn belongs_in_prompt(&self, frozen_at: DateTime<Utc>) -> bool {
        self.was_shown(frozen_at) && !self.body.starts_with(STATUS_MARKER)
    }
}
