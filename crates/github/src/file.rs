//! Reads one file without a clone.

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use pullwright_protocol::{Oid, RepoName};
use serde::Deserialize;
use serde_json::Value;

use crate::{GitHub, client::found, transport::parse};

/// What a path holds, unless it is a folder.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum RestEntry {
    File {
        encoding: String,
        content: String,
    },
    /// A symbolic link or a submodule.
    #[serde(other)]
    Other,
}

impl GitHub {
    /// The content of the file at `path`, which must be fit for a URL. `None` where the commit has no
    /// such file. One over 1 MB is an error.
    pub async fn file(
        &self,
        repo: &RepoName,
        commit: &Oid,
        path: &'static str,
    ) -> anyhow::Result<Option<Vec<u8>>> {
        self.read_file(repo, commit, path)
            .await
            .with_context(|| format!("cannot read {path} in {repo}"))
    }

    async fn read_file(
        &self,
        repo: &RepoName,
        commit: &Oid,
        path: &str,
    ) -> anyhow::Result<Option<Vec<u8>>> {
        let path = format!("/contents/{path}?ref={commit}");
        let Some(reply) = found(self.get::<Value>(Some(repo), &path).await)? else {
            return Ok(None);
        };
        // A folder comes as the list of its entries.
        if reply.is_array() {
            return Ok(None);
        }
        let RestEntry::File { encoding, content } = parse(reply)? else {
            return Ok(None);
        };
        ensure!(encoding == "base64", "it is over 1 MB: make it smaller");
        let bytes = BASE64_STANDARD.decode(content.replace('\n', ""))?;
        Ok(Some(bytes))
    }
}
