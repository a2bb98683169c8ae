//! Our comments.

use std::collections::{HashMap, HashSet};

use anyhow::Context;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use pullwright_protocol::IssueRef;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    GitHub, STATUS_MARKER,
    client::{found, pages},
    failure::Failure,
    outbound,
    transport::{field, parse},
};

/// Begins the key of a reply to a reviewer, which a later run reads, unlike a status comment.
pub const ANSWER: &str = "answer";

/// Where an answer goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub issue: IssueRef,
    /// The top comment of the review thread to reply in.
    pub review_thread: Option<u64>,
    /// No answer of ours is older than this.
    pub since: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Posted {
    pub id: u64,
    /// By GitHub's clock.
    pub updated_at: DateTime<Utc>,
}

impl GitHub {
    /// Posts once for each `key` and place: our comment that bears the key's marker is returned as it is.
    /// Where two processes posted at once, the oldest comment is kept.
    pub async fn post_comment(
        &self,
        place: &Place,
        key: &str,
        body: &str,
    ) -> anyhow::Result<Posted> {
        let comment = comment(key, body);
        let posted = found(
            self.patience
                .retry(|| self.find_or_post(place, key, &comment))
                .await,
        );
        let posted = posted.and_then(|posted| Ok(posted.ok_or(Failure::NoIssue)?));
        posted.with_context(|| format!("cannot comment on {}", place.issue))
    }

    /// Deletes all but the oldest of our comments that bear the key's marker.
    pub async fn remove_duplicates(&self, place: &Place, key: &str) -> anyhow::Result<()> {
        let remove = || async {
            self.keep_oldest(place, key, &self.comments(place).await?)
                .await
        };
        let kept = found(self.patience.retry(remove).await);
        kept.map(drop)
            .with_context(|| format!("cannot tidy the comments on {}", place.issue))
    }

    /// Answers review threads, each given by its top comment, once for each `key`. One that was deleted
    /// is skipped. No answer of ours under this key is older than `since`.
    pub async fn reply_in_threads(
        &self,
        pull: &IssueRef,
        since: DateTime<Utc>,
        key: &str,
        replies: &[(u64, String)],
    ) -> anyhow::Result<()> {
        let key = &format!("{ANSWER} {key}");
        let place = |top| Place {
            issue: pull.clone(),
            review_thread: Some(top),
            since,
        };
        let by_thread = || async {
            let mut threads = HashMap::<_, Vec<_>>::new();
            for comment in self.comments(&place(0)).await? {
                threads
                    .entry(comment["in_reply_to_id"].as_u64())
                    .or_default()
                    .push(comment);
            }
            anyhow::Ok(threads)
        };
        // One listing comes before all the writes, and one after them for duplicates.
        let reply = || async {
            for may_post in [true, false] {
                let threads = by_thread().await?;
                let mut seen = HashSet::new();
                for (top, text) in replies.iter().filter(|(top, _)| seen.insert(*top)) {
                    let comments = threads.get(&Some(*top)).map_or(&[][..], Vec::as_slice);
                    if self
                        .keep_oldest(&place(*top), key, comments)
                        .await?
                        .is_none()
                        && may_post
                    {
                        found(self.add_comment(&place(*top), &comment(key, text)).await)?;
                    }
                }
            }
            Ok(())
        };
        self.patience
            .retry(reply)
            .await
            .with_context(|| format!("cannot answer the reviews of {pull}"))
    }

    /// `None` where someone deleted the comment.
    pub async fn edit_comment(
        &self,
        place: &Place,
        id: u64,
        key: &str,
        body: &str,
    ) -> anyhow::Result<Option<Posted>> {
        let (path, comment) = (
            format!("/{}/comments/{id}", place.kind()),
            comment(key, body),
        );
        let edit = || self.write(&place.issue.repo, Method::PATCH, &path, &comment);
        let edited = found(self.patience.retry(edit).await)
            .with_context(|| format!("cannot edit the comment on {}", place.issue))?;
        Ok(edited.map(parse).transpose()?)
    }

    /// Looks before it writes, so it is safe to repeat after a reply was lost.
    async fn find_or_post(
        &self,
        place: &Place,
        key: &str,
        comment: &Value,
    ) -> anyhow::Result<Posted> {
        if let Some(ours) = self
            .keep_oldest(place, key, &self.comments(place).await?)
            .await?
        {
            return Ok(ours);
        }
        let posted = self.add_comment(place, comment).await?;
        Ok(self
            .keep_oldest(place, key, &self.comments(place).await?)
            .await?
            .unwrap_or(posted))
    }

    async fn add_comment(&self, place: &Place, comment: &Value) -> anyhow::Result<Posted> {
        let thread = place
            .review_thread
            .map(|top| format!("/{top}/replies"))
            .unwrap_or_default();
        let path = format!("{}{thread}", place.list());
        let posted = self
            .write(&place.issue.repo, Method::POST, &path, comment)
            .await?;
        // This saves asking who we are.
        self.own_id.set(field(&posted, "/user/id")?).ok();
        Ok(parse(posted)?)
    }

    /// Everyone's since `place.since`. For a review thread, those of the other threads too.
    async fn comments(&self, place: &Place) -> anyhow::Result<Vec<Value>> {
        // GitHub counts in whole seconds, and we may have answered within the same one.
        let since = place
            .since
            .checked_sub_signed(TimeDelta::seconds(1))
            .unwrap_or_default();
        let list = &format!(
            "{}?since={}",
            place.list(),
            since.to_rfc3339_opts(SecondsFormat::Secs, true)
        );
        let get = |page| async move {
            self.get_once(Some(&place.issue.repo), &format!("{list}&{page}"))
                .await
        };
        pages(10_000, get).await
    }

    async fn keep_oldest(
        &self,
        place: &Place,
        key: &str,
        comments: &[Value],
    ) -> anyhow::Result<Option<Posted>> {
        let mut ours = self.ours(comments, &marker(key)).await?;
        ours.retain(|it| it["in_reply_to_id"].as_u64() == place.review_thread);
        ours.sort_by_key(|it| it["id"].as_u64());
        for extra in ours.iter().skip(1) {
            let path = format!("/{}/comments/{}", place.kind(), field::<u64>(extra, "/id")?);
            // It is the process that lost its work that has most likely left a duplicate.
            found(
                self.unfenced()
                    .write(&place.issue.repo, Method::DELETE, &path, &Value::Null)
                    .await,
            )?;
        }
        Ok(ours.first().map(|oldest| field(oldest, "")).transpose()?)
    }
}

impl Place {
    fn list(&self) -> String {
        format!("/{}/{}/comments", self.kind(), self.issue.number)
    }

    fn kind(&self) -> &'static str {
        if self.review_thread.is_some() {
            "pulls"
        } else {
            "issues"
        }
    }
}

pub fn marker(key: &str) -> String {
    format!("{STATUS_MARKER} {key} -->")
}

fn comment(key: &str, body: &str) -> Value {
    let marker = marker(key);
    json!({ "body": format!("{marker}\n{}", outbound::fit_body(body, marker.len() + 1)) })
}
