//! Posts a review once.

mod fingerprint;
mod text;

use std::{collections::HashMap, ops::RangeInclusive};

use anyhow::Context;
use pullwright_protocol::{IssueRef, Oid, Review, ReviewFinding};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::{
    fingerprint::Fingerprints,
    text::{FINDING, record},
};
use crate::{
    GitHub,
    client::{on_issue, pages},
    comment::marker,
    failure::Failure,
    rest::RestAccount,
    transport::parse,
};

/// The lines that can take a review comment: for each path, those of each hunk in the pull request's
/// version, with three lines of context.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DiffLines(pub HashMap<String, Vec<RangeInclusive<u32>>>);

impl DiffLines {
    /// Whether a finding can be a comment on its lines, which must all be within one hunk.
    fn holds(&self, finding: &ReviewFinding) -> bool {
        let (first, last) = lines(finding);
        let mut hunks = self.0.get(&finding.path).into_iter().flatten();
        hunks.any(|hunk| hunk.contains(&first) && hunk.contains(&last))
    }
}

/// Anyone's review.
#[derive(Deserialize)]
struct RestReview {
    html_url: String,
    /// `None` where the account was deleted.
    user: Option<RestAccount>,
    body: Option<String>,
}

impl GitHub {
    /// Posts once for each `key`, and returns the review's URL. It neither approves nor requests changes.
    /// `footer` is Markdown of our own, and is posted as it is.
    pub async fn post_review(
        &self,
        pull: &IssueRef,
        key: &str,
        commit: &Oid,
        review: &Review,
        diff: &DiffLines,
        footer: &str,
    ) -> anyhow::Result<String> {
        let new = NewReview {
            key,
            commit,
            review,
            footer,
        };
        let mut posted = self.submit_review(pull, key, &new.on_commit(diff)).await;
        // GitHub's diff can differ from ours, so that it takes no comment on those lines.
        if was_refused(&posted) {
            let request = new.on_commit(&DiffLines::default());
            posted = self.submit_review(pull, key, &request).await;
        }
        // A forced push can take the commit away.
        if was_refused(&posted) {
            posted = self.submit_review(pull, key, &new.without_commit()).await;
        }
        on_issue(posted).with_context(|| format!("cannot review {pull}"))
    }

    /// Posts one form of a review, with retries, and returns its URL.
    async fn submit_review(
        &self,
        pull: &IssueRef,
        key: &str,
        request: &Value,
    ) -> anyhow::Result<String> {
        self.patience
            .retry(|| self.find_or_review(pull, key, request))
            .await
    }

    /// Makes one try at [`Self::submit_review`]. It looks before it writes, so it is safe to repeat
    /// after a reply was lost.
    async fn find_or_review(
        &self,
        pull: &IssueRef,
        key: &str,
        request: &Value,
    ) -> anyhow::Result<String> {
        let list = &format!("/pulls/{}/reviews", pull.number);
        let get = |page| async move {
            let path = format!("{list}?{page}");
            self.get_once(Some(&pull.repo), &path).await
        };
        let reviews: Vec<RestReview> = pages(10_000, get).await?;
        let marker = marker(key);
        for review in reviews {
            let author = review.user.as_ref();
            if self
                .is_own_post(author, review.body.as_deref(), &marker)
                .await?
            {
                return Ok(review.html_url);
            }
        }
        let reply = self.write(&pull.repo, Method::POST, list, request).await?;
        let posted: RestReview = parse(reply)?;
        Ok(posted.html_url)
    }
}

/// Whether GitHub refused the request itself, so that another form of it may pass.
fn was_refused(outcome: &anyhow::Result<String>) -> bool {
    match outcome {
        Ok(_) => false,
        Err(error) => matches!(Failure::of(error), Some(Failure::Refused(_))),
    }
}

/// A review to post.
struct NewReview<'a> {
    key: &'a str,
    commit: &'a Oid,
    review: &'a Review,
    footer: &'a str,
}

impl NewReview<'_> {
    /// The request for a review of the commit, with a comment for each finding that `diff` holds.
    fn on_commit(&self, diff: &DiffLines) -> Value {
        let mut request = self.request(diff, self.footer);
        request["commit_id"] = json!(self.commit);
        request
    }

    /// The request for a review that names its commit only in words, with every finding in its body.
    fn without_commit(&self) -> Value {
        let footer = format!(
            "This is a review of commit {}.\n\n{}",
            self.commit, self.footer
        );
        self.request(&DiffLines::default(), &footer)
    }

    fn request(&self, diff: &DiffLines, footer: &str) -> Value {
        let Review {
            summary, findings, ..
        } = self.review;
        let (on_lines, in_body): (Vec<_>, Vec<_>) =
            findings.iter().partition(|finding| diff.holds(finding));
        let body = text::body(self.key, self.commit, summary, &on_lines, &in_body, footer);
        let comments: Vec<_> = on_lines.into_iter().map(comment).collect();
        json!({ "event": "COMMENT", "body": body, "comments": comments })
    }
}

/// A finding as a comment on its lines.
fn comment(finding: &ReviewFinding) -> Value {
    let (first, last) = lines(finding);
    let mut comment = json!({
        "path": finding.path,
        "line": last,
        "side": "RIGHT",
        "body": text::on_line(finding),
    });
    if first < last {
        comment["start_line"] = first.into();
        comment["start_side"] = "RIGHT".into();
    }
    comment
}

/// A finding's first and last line.
fn lines(finding: &ReviewFinding) -> (u32, u32) {
    (finding.start_line.unwrap_or(finding.line), finding.line)
}
