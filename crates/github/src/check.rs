//! The check run that shows a verdict on its commit. Only an App can make one.

use pullwright_protocol::{LineRange, Oid, Proof, RepoName, Verdict};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{GitHub, outbound};

/// The name of our check run.
pub const NAME: &str = "Pullwright";

/// GitHub takes no more in one request.
const MAX_ANNOTATIONS: usize = 50;
const MAX_TITLE_BYTES: usize = 250;
const UNTESTED: &str = "The fixed tests still pass without this part of the change.";

/// A list of check runs.
#[derive(Deserialize)]
struct RestChecks {
    check_runs: Vec<RestCheck>,
}

#[derive(Deserialize)]
struct RestCheck {
    external_id: Option<String>,
}

impl GitHub {
    /// Posts the verdict as a check run, unless the commit has one with this `key`. `summary` is Markdown.
    pub async fn post_check(
        &self,
        repo: &RepoName,
        commit: &Oid,
        key: &str,
        proof: &Proof,
        summary: &str,
    ) -> anyhow::Result<()> {
        let conclusion = match proof.verdict {
            Verdict::Failing => "failure",
            Verdict::Proven if proof.warnings.is_empty() => "success",
            _ => "neutral",
        };
        let annotation = |lines: &LineRange| {
            json!({
                "path": lines.path,
                "start_line": lines.start_line,
                "end_line": lines.end_line,
                "annotation_level": "notice",
                "title": "Untested change",
                "message": UNTESTED,
            })
        };
        let annotations = Vec::from_iter(
            proof
                .untested_changes
                .iter()
                .take(MAX_ANNOTATIONS)
                .map(annotation),
        );
        let headline = outbound::plain(&proof.headline(), None);
        let title = &headline[..headline.floor_char_boundary(MAX_TITLE_BYTES)];
        let check = json!({
            "name": NAME,
            "head_sha": commit,
            "external_id": key,
            "status": "completed",
            "conclusion": conclusion,
            "output": { "title": title, "summary": summary, "annotations": annotations },
        });
        let post = || self.find_or_post_check(repo, commit, key, &check);
        self.patience.retry(post).await
    }

    /// Makes one try at [`Self::post_check`]. It looks before it writes, so it is safe to repeat.
    async fn find_or_post_check(
        &self,
        repo: &RepoName,
        commit: &Oid,
        key: &str,
        check: &Value,
    ) -> anyhow::Result<()> {
        let path =
            format!("/commits/{commit}/check-runs?check_name={NAME}&filter=all&per_page=100");
        let existing: RestChecks = self.get_once(Some(repo), &path).await?;
        let may_be_ours = |check: &RestCheck| {
            check
                .external_id
                .as_deref()
                .is_none_or(|id| id == key || id.is_empty())
        };
        if !existing.check_runs.iter().any(may_be_ours) {
            self.write(repo, Method::POST, "/check-runs", check).await?;
        }
        Ok(())
    }
}
