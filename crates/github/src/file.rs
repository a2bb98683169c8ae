//! Reads one file without a clone.

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use pullwright_protocol::{Oid, RepoName};

use crate::{GitHub, client::found, transport::field};

impl GitHub {
    /// `None` where the commit has no file at `path`, which must be fit for a URL. One over 1 MB is an error.
    pub async fn file(
        &self,
        repo: &RepoName,
        commit: &Oid,
        path: &'static str,
    ) -> anyhow::Result<Option<Vec<u8>>> {
        let read = async {
            let reply = found(
                self.get(Some(repo), &format!("/contents/{path}?ref={commit}"))
                    .await,
            )?;
            let Some(file) = reply.filter(|it| it["type"] == "file") else {
                return Ok(None);
            };
            ensure!(
                file["encoding"] == "base64",
                "it is over 1 MB: make it smaller"
            );
            Ok(Some(BASE64_STANDARD.decode(
                field::<String>(&file, "/content")?.replace('\n', ""),
            )?))
        };
        read.await
            .with_context(|| format!("cannot read {path} in {repo}"))
    }
}
