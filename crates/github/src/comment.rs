//! Posts and edits our comments. Each begins with a hidden marker, by which it is posted only once.

use std::collections::HashSet;

use anyhow::Context;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use pullwright_protocol::IssueRef;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    GitHub, STATUS_MARKER,
    client::{found, on_issue, pages},
    outbound,
    rest::RestAccount,
    transport::parse,
};

/// The first word in the key of a reply to a reviewer, which a later run reads, unlike a status comment.
pub const ANSWER: &str = "answer";

/// Where an answer goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub issue: IssueRef,
    /// The top comment of the review thread to reply in.
    pub review_thread: Option<u64>,
    /// A time that no answer of ours is older than, which bounds the search for one.
    pub since: DateTime<Utc>,
}

/// A comment of ours on GitHub.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Posted {
    pub id: u64,
    /// When it was last written, by GitHub's clock.
    pub updated_at: DateTime<Utc>,
}

/// Anyone's comment or review comment.
#[derive(Deserialize)]
struct RestComment {
    id: u64,
    /// `None` where the account was deleted.
    user: Option<RestAccount>,
    body: Option<String>,
    updated_at: DateTime<Utc>,
    /// For a reply in a review thread, the thread's top comment.
    in_reply_to_id: Option<u64>,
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
        let post = || self.find_or_post(place, key, body);
        let posted = self.patience.retry(post).await;
        on_issue(posted).with_context(|| format!("cannot comment on {}", place.issue))
    }

    /// Deletes all but the oldest of our comments that bear the key's marker.
    pub async fn remove_duplicates(&self, place: &Place, key: &str) -> anyhow::Result<()> {
        let kept = self.patience.retry(|| self.find_comment(place, key)).await;
        found(kept).with_context(|| format!("cannot tidy the comments on {}", place.issue))?;
        Ok(())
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
        let key = format!("{ANSWER} {key}");
        self.patience
            .retry(|| self.find_or_reply(pull, since, &key, replies))
            .await
            .with_context(|| format!("cannot answer the reviews of {pull}"))
    }

    /// Replaces the text of our comment. `None` where someone deleted it.
    pub async fn edit_comment(
        &self,
        place: &Place,
        id: u64,
        key: &str,
        body: &str,
    ) -> anyhow::Result<Option<Posted>> {
        let path = place.comment_path(id);
        let request = comment_request(key, body);
        let edit = || self.write(&place.issue.repo, Method::PATCH, &path, &request);
        let edited = found(self.patience.retry(edit).await)
            .with_context(|| format!("cannot edit the comment on {}", place.issue))?;
        match edited {
            Some(comment) => Ok(Some(parse(comment)?)),
            None => Ok(None),
        }
    }

    /// Makes one try at [`Self::post_comment`]. It looks before it writes, so it is safe to repeat after
    /// a reply was lost.
    async fn find_or_post(&self, place: &Place, key: &str, body: &str) -> anyhow::Result<Posted> {
        if let Some(ours) = self.find_comment(place, key).await? {
            return Ok(ours);
        }
        let posted = self.add_comment(place, key, body).await?;
        // Another process may have posted since we looked.
        let oldest = self.find_comment(place, key).await?;
        Ok(oldest.unwrap_or(posted))
    }

    /// Makes one try at [`Self::reply_in_threads`]. However many the replies, one listing comes before
    /// all the writes, and one after them for duplicates.
    async fn find_or_reply(
        &self,
        pull: &IssueRef,
        since: DateTime<Utc>,
        key: &str,
        replies: &[(u64, String)],
    ) -> anyhow::Result<()> {
        let in_thread = |top| Place {
            issue: pull.clone(),
            review_thread: Some(top),
            since,
        };
        // The listing of any one thread holds the comments of all.
        let any_thread = in_thread(0);

        let comments = self.list_comments(&any_thread).await?;
        let mut answered = HashSet::new();
        for (top, text) in replies {
            if !answered.insert(*top) {
                continue;
            }
            let place = in_thread(*top);
            let ours = self.keep_oldest(&place, key, &comments).await?;
            if ours.is_none() {
                found(self.add_comment(&place, key, text).await)?;
            }
        }

        let comments = self.list_comments(&any_thread).await?;
        for top in answered {
            self.keep_oldest(&in_thread(top), key, &comments).await?;
        }
        Ok(())
    }

    /// Our oldest comment with the key's marker. Any later ones are deleted.
    async fn find_comment(&self, place: &Place, key: &str) -> anyhow::Result<Option<Posted>> {
        let comments = self.list_comments(place).await?;
        self.keep_oldest(place, key, &comments).await
    }

    async fn add_comment(&self, place: &Place, key: &str, body: &str) -> anyhow::Result<Posted> {
        let path = match place.review_thread {
            Some(top) => format!("{}/{top}/replies", place.list_path()),
            None => place.list_path(),
        };
        let request = comment_request(key, body);
        let reply = self
            .write(&place.issue.repo, Method::POST, &path, &request)
            .await?;
        let comment: RestComment = parse(reply)?;
        if let Some(author) = &comment.user {
            // This saves asking who we are.
            self.own_id.set(author.id).ok();
        }
        Ok(comment.posted())
    }

    /// Everyone's comments since `place.since`. For a review thread, those of the other threads too.
    async fn list_comments(&self, place: &Place) -> anyhow::Result<Vec<RestComment>> {
        // GitHub counts in whole seconds, and we may have answered within the same one.
        let since = place
            .since
            .checked_sub_signed(TimeDelta::seconds(1))
            .unwrap_or_default()
            .to_rfc3339_opts(SecondsFormat::Secs, true);
        let list = &format!("{}?since={since}", place.list_path());
        let get = |page| async move {
            let path = format!("{list}&{page}");
            self.get_once(Some(&place.issue.repo), &path).await
        };
        pages(10_000, get).await
    }

    /// Of our `comments` in that place with the key's marker, returns the oldest and deletes the rest.
    async fn keep_oldest(
        &self,
        place: &Place,
        key: &str,
        comments: &[RestComment],
    ) -> anyhow::Result<Option<Posted>> {
        let marker = marker(key);
        let mut ours = Vec::new();
        for comment in comments {
            if comment.in_reply_to_id != place.review_thread {
                continue;
            }
            let author = comment.user.as_ref();
            if self
                .is_own_post(author, comment.body.as_deref(), &marker)
                .await?
            {
                ours.push(comment.posted());
            }
        }
        ours.sort_by_key(|comment| comment.id);
        let Some((oldest, duplicates)) = ours.split_first() else {
            return Ok(None);
        };
        for duplicate in duplicates {
            self.delete_duplicate(place, duplicate.id).await?;
        }
        Ok(Some(*oldest))
    }

    /// Deletes a comment in spite of the fence: it is the process that lost its work that has most
    /// likely left the duplicate.
    async fn delete_duplicate(&self, place: &Place, id: u64) -> anyhow::Result<()> {
        let path = place.comment_path(id);
        let deleted = self
            .unfenced()
            .write(&place.issue.repo, Method::DELETE, &path, &Value::Null)
            .await;
        found(deleted)?;
        Ok(())
    }
}

impl RestComment {
    fn posted(&self) -> Posted {
        Posted {
            id: self.id,
            updated_at: self.updated_at,
        }
    }
}

impl Place {
    fn list_path(&self) -> String {
        format!("/{}/{}/comments", self.collection(), self.issue.number)
    }

    fn comment_path(&self, id: u64) -> String {
        format!("/{}/comments/{id}", self.collection())
    }

    /// Where REST keeps this kind of comment. A pull request's plain ones are below `issues` too.
    fn collection(&self) -> &'static str {
        if self.review_thread.is_some() {
            "pulls"
        } else {
            "issues"
        }
    }
}

/// The hidden first line of the comment or review that has `key`.
pub fn marker(key: &str) -> String {
    format!("{STATUS_MARKER} {key} -->")
}

/// The JSON that creates or edits a comment.
fn comment_request(key: &str, body: &str) -> Value {
    let first_line = marker(key) + "\n";
    let body = outbound::fit_body(body, first_line.len());
    json!({ "body": first_line + &body })
}
