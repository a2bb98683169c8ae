//! Commits that GitHub makes itself, through its Git Data API. It signs those that a bot asks for with no author.

use std::collections::HashMap;

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use pullwright_protocol::{Oid, RepoName};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{GitHub, endpoints::in_path, transport::field};

/// How much goes into one request for a tree. GitHub gives up on one after ten seconds.
const BATCH_ENTRIES: usize = 500;
const BATCH_BYTES: usize = 4 << 20;

/// What becomes of one path in a tree.
pub struct TreeEdit {
    pub path: String,
    /// As git has it, such as `0o100644`.
    pub mode: u32,
    pub object: TreeObject,
}

/// What a path comes to hold.
pub enum TreeObject {
    Deleted,
    /// One that GitHub has, or a submodule's commit.
    Known(Oid),
    New(Vec<u8>),
}

impl GitHub {
    /// Makes a tree from the tree `base`, and returns its id. Making an object twice does no harm.
    pub async fn make_tree(
        &self,
        repo: &RepoName,
        base: &Oid,
        edits: &[TreeEdit],
    ) -> anyhow::Result<Oid> {
        let mut tree = base.clone();
        let mut blobs = HashMap::new();
        let mut batch = Vec::new();
        let mut bytes = 0;
        for (place, edit) in edits.iter().enumerate() {
            let entry = self.entry(repo, edit, &mut blobs).await?;
            bytes += entry["content"].as_str().map_or(0, str::len);
            batch.push(entry);
            if batch.len() == BATCH_ENTRIES || bytes > BATCH_BYTES || place + 1 == edits.len() {
                let request = json!({ "base_tree": tree, "tree": std::mem::take(&mut batch) });
                tree = self.make(repo, "/git/trees", &request).await?;
                bytes = 0;
            }
        }
        Ok(tree)
    }

    /// A tree's entry. Text goes in it, and anything else takes a request of its own, which `blobs` remembers.
    async fn entry<'a>(
        &self,
        repo: &RepoName,
        edit: &'a TreeEdit,
        blobs: &mut HashMap<&'a [u8], Oid>,
    ) -> anyhow::Result<Value> {
        let kind = if edit.mode == 0o160000 {
            "commit"
        } else {
            "blob"
        };
        let mut entry =
            json!({ "path": edit.path, "mode": format!("{:o}", edit.mode), "type": kind });
        let bytes = match &edit.object {
            TreeObject::New(bytes) => bytes.as_slice(),
            TreeObject::Known(id) => {
                entry["sha"] = json!(id);
                return Ok(entry);
            }
            TreeObject::Deleted => {
                entry["sha"] = Value::Null;
                return Ok(entry);
            }
        };
        let fits = (1..BATCH_BYTES).contains(&bytes.len()) && !bytes.contains(&0);
        if let Some(text) = str::from_utf8(bytes).ok().filter(|_| fits) {
            entry["content"] = json!(text);
            return Ok(entry);
        }
        if !blobs.contains_key(bytes) {
            let request = json!({ "content": BASE64_STANDARD.encode(bytes), "encoding": "base64" });
            blobs.insert(bytes, self.make(repo, "/git/blobs", &request).await?);
        }
        entry["sha"] = json!(blobs.get(bytes));
        Ok(entry)
    }

    /// Makes a commit by this client's bot, which is on no branch yet.
    pub async fn make_commit(
        &self,
        repo: &RepoName,
        tree: &Oid,
        parents: &[&Oid],
        message: &str,
    ) -> anyhow::Result<Oid> {
        let request = json!({ "tree": tree, "parents": parents, "message": message });
        self.make(repo, "/git/commits", &request).await
    }

    async fn make(&self, repo: &RepoName, path: &str, request: &Value) -> anyhow::Result<Oid> {
        let send = || self.write(repo, Method::POST, path, request);
        let made = self
            .patience
            .retry(send)
            .await
            .context("cannot make the commit")?;
        Ok(field(&made, "/sha")?)
    }

    /// Makes a branch. It fails where there is one of that name.
    pub async fn create_branch(
        &self,
        repo: &RepoName,
        branch: &str,
        commit: &Oid,
    ) -> anyhow::Result<()> {
        let request = json!({ "ref": format!("refs/heads/{branch}"), "sha": commit });
        let send = || self.write(repo, Method::POST, "/git/refs", &request);
        self.patience
            .retry(send)
            .await
            .with_context(|| format!("cannot make the branch {branch}"))?;
        Ok(())
    }

    /// Moves a branch on. It fails where that would take a commit off it.
    pub async fn advance_branch(
        &self,
        repo: &RepoName,
        branch: &str,
        commit: &Oid,
    ) -> anyhow::Result<()> {
        let path = format!("/git/refs/heads/{}", in_path(branch));
        let request = json!({ "sha": commit, "force": false });
        let send = || self.write(repo, Method::PATCH, &path, &request);
        self.patience
            .retry(send)
            .await
            .with_context(|| format!("cannot add to the branch {branch}"))?;
        Ok(())
    }
}
