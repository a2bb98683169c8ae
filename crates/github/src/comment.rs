//! Our comments and reactions.

use anyhow::Context;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use http::Method;
use pullwright_protocol::IssueRef;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    GitHub, STATUS_MARKER,
    client::{found, pages},
    failure::Failure,
    outbound,
    transport::parse,
    webhook::{Source, Trigger},
};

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
    /// Shows that the trigger was seen. GitHub adds the same reaction only once.
    pub async fn react(&self, trigger: &Trigger) -> anyhow::Result<()> {
        let IssueRef { repo, number } = &trigger.place.issue;
        let path = match &trigger.source {
            Source::Comment(id) => format!("/issues/comments/{id}/reactions"),
            Source::ReviewComment(id) => format!("/pulls/comments/{id}/reactions"),
            Source::Opening | Source::Label => format!("/issues/{number}/reactions"),
            Source::Review(id) => {
                self.pace.wait().await;
                let mutation = include_str!("../queries/react.graphql");
                return self.graphql(repo, mutation, &json!({ "id": id })).await.map(drop);
            }
        };
        let eyes = json!({ "content": "eyes" });
        self.patience.retry(|| self.write(repo, Method::POST, &path, &eyes)).await.map(drop)
    }

    /// Posts once for each `key`: a bot's comment that bears the key's marker is returned as it is.
    pub async fn post_comment(&self, place: &Place, key: &str, body: &str) -> anyhow::Result<Posted> {
        let comment = comment(key, body);
        let posted = found(self.patience.retry(|| self.find_or_post(place, key, &comment)).await);
        let posted = posted.and_then(|posted| Ok(parse(posted.ok_or(Failure::NoIssue)?)?));
        posted.with_context(|| format!("cannot comment on {}", place.issue))
    }

    /// `None` where someone deleted the comment.
    pub async fn edit_comment(
        &self,
        place: &Place,
        id: u64,
        key: &str,
        body: &str,
    ) -> anyhow::Result<Option<Posted>> {
        let (path, comment) = (format!("/{}/comments/{id}", place.kind()), comment(key, body));
        let edit = || self.write(&place.issue.repo, Method::PATCH, &path, &comment);
        let edited = found(self.patience.retry(edit).await)
            .with_context(|| format!("cannot edit the comment on {}", place.issue))?;
        Ok(edited.map(parse).transpose()?)
    }

    /// Looks before it writes, so it is safe to repeat after a reply was lost.
    async fn find_or_post(&self, place: &Place, key: &str, comment: &Value) -> anyhow::Result<Value> {
        let repo = &place.issue.repo;
        let list = &format!("/{}/{}/comments", place.kind(), place.issue.number);
        // GitHub counts in whole seconds, and we may have answered within the same one.
        let since = place.since.checked_sub_signed(TimeDelta::seconds(1)).unwrap_or_default();
        let since = &since.to_rfc3339_opts(SecondsFormat::Secs, true);
        let get =
            |page| async move { self.get_once(Some(repo), &format!("{list}?since={since}&{page}")).await };
        let marker = marker(key);
        let ours = pages(10_000, get).await?.into_iter().find(|it| {
            it["user"]["type"] == "Bot" && it["body"].as_str().is_some_and(|body| body.starts_with(&marker))
        });
        if let Some(ours) = ours {
            return Ok(ours);
        }
        let thread = place.review_thread.map(|top| format!("/{top}/replies")).unwrap_or_default();
        self.write(repo, Method::POST, &format!("{list}{thread}"), comment).await
    }
}

impl Place {
    fn kind(&self) -> &'static str {
        if self.review_thread.is_some() { "pulls" } else { "issues" }
    }
}

fn marker(key: &str) -> String {
    format!("{STATUS_MARKER} {key} -->")
}

fn comment(key: &str, body: &str) -> Value {
    let marker = marker(key);
    json!({ "body": format!("{marker}\n{}", outbound::fit_body(body, marker.len() + 1)) })
}
