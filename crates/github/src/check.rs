//! The check run that shows a verdict on its commit. Only an App can make one.

use pullwright_protocol::{Oid, Proof, RepoName, Verdict};
use reqwest::Method;
use serde_json::json;

use crate::GitHub;

pub const NAME: &str = "Pullwright";

impl GitHub {
    /// Looks before it writes, so a commit gets one. `summary` is Markdown.
    pub async fn post_check(
        &self,
        repo: &RepoName,
        commit: &Oid,
        proof: &Proof,
        summary: &str,
    ) -> anyhow::Result<()> {
        let conclusion = match proof.verdict {
            Verdict::Failing => "failure",
            Verdict::Proven if proof.warnings.is_empty() => "success",
            _ => "neutral",
        };
        let check = json!({
            "name": NAME,
            "head_sha": commit,
            "status": "completed",
            "conclusion": conclusion,
            "output": { "title": proof.verdict, "summary": summary },
        });
        let post = || async {
            let existing = self
                .get_once(
                    Some(repo),
                    &format!("/commits/{commit}/check-runs?check_name={NAME}"),
                )
                .await?;
            if existing["total_count"] == 0 {
                self.write(repo, Method::POST, "/check-runs", &check)
                    .await?;
            }
            Ok(())
        };
        self.patience.retry(post).await
    }
}
