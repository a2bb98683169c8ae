//! The first answer to a trigger.

use pullwright_protocol::IssueRef;
use reqwest::Method;
use serde_json::json;

use super::{Source, WebhookEvent};
use crate::GitHub;

impl GitHub {
    /// Shows that the trigger was seen. GitHub adds the same reaction only once.
    pub async fn react(&self, trigger: &WebhookEvent) -> anyhow::Result<()> {
        let IssueRef { repo, number } = &trigger.place.issue;
        let path = match &trigger.source {
            // Nobody asked, and most of these come to nothing.
            _ if trigger.command.is_automatic() => return Ok(()),
            Source::Ready | Source::Check => return Ok(()),
            Source::Comment(id) => format!("/issues/comments/{id}/reactions"),
            Source::ReviewComment(id) => format!("/pulls/comments/{id}/reactions"),
            Source::Opening | Source::Label => format!("/issues/{number}/reactions"),
            Source::Review(id) => {
                let mutation = include_str!("../../queries/react.graphql");
                return self
                    .graphql(repo, mutation, &json!({ "id": id }))
                    .await
                    .map(drop);
            }
        };
        let eyes = json!({ "content": "eyes" });
        self.patience
            .retry(|| self.write(repo, Method::POST, &path, &eyes))
            .await
            .map(drop)
    }
}
