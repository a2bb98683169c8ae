//! The first answer to a command.

use pullwright_protocol::IssueRef;
use reqwest::Method;
use serde_json::json;

use super::{Source, WebhookEvent};
use crate::GitHub;

impl GitHub {
    /// Reacts with eyes, to show that the command was seen. GitHub adds the same reaction only once.
    pub async fn react(&self, event: &WebhookEvent) -> anyhow::Result<()> {
        // Nobody asked, and most of these come to nothing.
        if event.command.is_automatic() {
            return Ok(());
        }
        let IssueRef { repo, number } = &event.place.issue;
        let path = match &event.source {
            Source::Ready | Source::Push | Source::Check => return Ok(()),
            Source::Comment(id) => format!("/issues/comments/{id}/reactions"),
            Source::ReviewComment(id) => format!("/pulls/comments/{id}/reactions"),
            Source::Opening | Source::Label => format!("/issues/{number}/reactions"),
            // REST has no reactions to a review.
            Source::Review(id) => {
                let mutation = include_str!("../../queries/react.graphql");
                self.graphql(repo, mutation, &json!({ "id": id })).await?;
                return Ok(());
            }
        };
        let eyes = json!({ "content": "eyes" });
        let react = || self.write(repo, Method::POST, &path, &eyes);
        self.patience.retry(react).await?;
        Ok(())
    }
}
