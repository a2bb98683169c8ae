//! The check run that shows a verdict on its commit. Only an App can make one.

use pullwright_protocol::{Oid, Proof, RepoName, Verdict};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::GitHub;

/// The name of our check run.
pub const NAME: &str = "Pullwright";

/// The size of a list of check runs.
#[derive(Deserialize)]
struct RestCount {
    total_count: u64,
}

impl GitHub {
    /// Posts the verdict as a check run, unless the commit has ours already. `summary` is Markdown.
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
        let post = || self.find_or_post_check(repo, commit, &check);
        self.patience.retry(post).await
    }

    /// Makes one try at [`Self::post_check`]. It looks before it writes, so it is safe to repeat.
    async fn find_or_post_check(
        &self,
        repo: &RepoName,
        commit: &Oid,
        check: &Value,
    ) -> anyhow::Result<()> {
        let path = format!("/commits/{commit}/check-runs?check_name={NAME}");
        let existing: RestCount = self.get_once(Some(repo), &path).await?;
        if existing.total_count == 0 {
            self.write(repo, Method::POST, "/check-runs", check).await?;
        }
        Ok(())
    }
}
