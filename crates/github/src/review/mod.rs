//! Posts a review once.

mod fingerprint;
mod text;

use std::{collections::HashMap, ops::RangeInclusive};

use anyhow::Context;
use pullwright_protocol::{IssueRef, Oid, Review, ReviewFinding};
use reqwest::Method;
use serde_json::{Value, json};

pub use self::{
    fingerprint::Fingerprints,
    text::{FINDING, record},
};
use crate::{
    GitHub,
    client::{found, pages},
    comment::marker,
    failure::Failure,
    transport::field,
};

/// For each path, the lines of each hunk in the pull request's version, with three lines of context.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DiffLines(pub HashMap<String, Vec<RangeInclusive<u32>>>);

impl DiffLines {
    /// A comment on several lines must stay within one hunk.
    fn holds(&self, finding: &ReviewFinding) -> bool {
        let (first, last) = lines(finding);
        let mut hunks = self.0.get(&finding.path).into_iter().flatten();
        hunks.any(|hunk| hunk.contains(&first) && hunk.contains(&last))
    }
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
        let request = |diff: &DiffLines, commit_id: Option<&Oid>| {
            let (on_lines, in_body): (Vec<_>, Vec<_>) =
                review.findings.iter().partition(|it| diff.holds(it));
            let footer = match commit_id {
                Some(_) => footer.to_owned(),
                None => format!("This is a review of commit {commit}.\n\n{footer}"),
            };
            let body = text::body(key, commit, &review.summary, &on_lines, &in_body, &footer);
            let comments = Value::from_iter(on_lines.into_iter().map(comment));
            let mut request = json!({ "event": "COMMENT", "body": body, "comments": comments });
            if let Some(commit) = commit_id {
                request["commit_id"] = json!(commit);
            }
            request
        };
        let post = |request: Value| async move {
            found(
                self.patience
                    .retry(|| self.find_or_review(pull, key, &request))
                    .await,
            )
        };
        let mut posted = post(request(diff, Some(commit))).await;
        // GitHub's diff can differ from ours, and a forced push can take the commit away.
        for commit_id in [Some(commit), None] {
            if posted
                .as_ref()
                .is_err_and(|error| matches!(Failure::of(error), Some(Failure::Refused(_))))
            {
                posted = post(request(&DiffLines::default(), commit_id)).await;
            }
        }
        let url = posted.and_then(|url| Ok(url.ok_or(Failure::NoIssue)?));
        url.with_context(|| format!("cannot review {pull}"))
    }

    /// Looks before it writes, so it is safe to repeat after a reply was lost.
    async fn find_or_review(
        &self,
        pull: &IssueRef,
        key: &str,
        request: &Value,
    ) -> anyhow::Result<String> {
        let list = &format!("/pulls/{}/reviews", pull.number);
        let get = |page| async move {
            self.get_once(Some(&pull.repo), &format!("{list}?{page}"))
                .await
        };
        let reviews = pages(10_000, get).await?;
        Ok(match self.ours(&reviews, &marker(key)).await?.first() {
            Some(ours) => field(ours, "/html_url")?,
            None => field(
                &self.write(&pull.repo, Method::POST, list, request).await?,
                "/html_url",
            )?,
        })
    }
}

fn comment(finding: &ReviewFinding) -> Value {
    let (first, last) = lines(finding);
    let mut comment = json!({ "path": finding.path, "line": last, "side": "RIGHT", "body": text::on_line(finding) });
    if first < last {
        comment["start_line"] = first.into();
        comment["start_side"] = "RIGHT".into();
    }
    comment
}

/// The first and the last.
fn lines(finding: &ReviewFinding) -> (u32, u32) {
    (finding.start_line.unwrap_or(finding.line), finding.line)
}
