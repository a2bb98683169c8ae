//! New trees, made from parts of others in a throwaway index.

use std::collections::HashSet;

use anyhow::Result;
use pullwright_protocol::Oid;

use crate::Custody;

impl Custody {
    /// `base`, with `paths` as they are in `tree`.
    pub async fn graft(&self, base: &Oid, tree: &Oid, paths: &[&str]) -> Result<Oid> {
        let compare = [
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            base.as_str(),
            tree.as_str(),
        ];
        let changes = self.git.bytes(&compare, b"").await?;
        let fields = Vec::from_iter(changes.split(|&byte| byte == 0));
        let paths = HashSet::<&str>::from_iter(paths.iter().copied());
        let mut entries = Vec::new();
        for [about, path] in fields.as_chunks().0 {
            // A deleted file's new mode is zero, which removes it.
            if let [_, mode, _, id, _] = Vec::from_iter(about.split(|&byte| byte == b' '))[..]
                && paths.contains(&*String::from_utf8_lossy(path))
            {
                entries.extend([mode, b" ", id, b"\t", path, b"\0"].concat());
            }
        }
        self.edit(base, &["update-index", "-z", "--index-info"], &entries)
            .await
    }

    /// `tree`, with new content in `files`. Each keeps its mode.
    pub async fn rewrite(&self, tree: &Oid, files: &[(&str, Vec<u8>)]) -> Result<Oid> {
        if files.is_empty() {
            return Ok(tree.clone());
        }
        let mut entries = String::new();
        for (path, content) in files {
            let list = ["--literal-pathspecs", "ls-tree", tree.as_str(), "--", path];
            let entry = self.git.text(&list).await?;
            let mode = if entry.starts_with("100755") {
                "100755"
            } else {
                "100644"
            };
            let store = ["hash-object", "-w", "--no-filters", "--stdin"];
            let blob = String::from_utf8(self.git.bytes(&store, content).await?)?;
            entries += &format!("{mode} {}\t{path}\0", blob.trim());
        }
        let update = ["update-index", "-z", "--index-info"];
        self.edit(tree, &update, entries.as_bytes()).await
    }

    /// `tree`, with `patch` applied. A hunk header with wrong counts is forgiven.
    pub async fn apply(&self, tree: &Oid, patch: &str) -> Result<Oid> {
        self.patch(tree, patch, &[]).await
    }

    /// `tree`, with a patch that git has made, byte for byte.
    pub async fn apply_exact(&self, tree: &Oid, patch: &[u8]) -> Result<Oid> {
        let apply = ["apply", "--cached", "--allow-empty", "--whitespace=nowarn"];
        self.edit(tree, &apply, patch).await
    }

    /// `tree`, with `patch` taken back.
    pub async fn revert(&self, tree: &Oid, patch: &str) -> Result<Oid> {
        self.patch(tree, patch, &["--reverse", "-C1"]).await
    }

    async fn patch(&self, tree: &Oid, patch: &str, options: &[&str]) -> Result<Oid> {
        let patch = format!("{}\n", patch.trim_end_matches('\n'));
        let apply = ["apply", "--cached", "--recount", "--whitespace=nowarn"];
        let command = [&apply[..], options].concat();
        self.edit(tree, &command, patch.as_bytes()).await
    }

    /// The tree that `command` makes of an index that holds `tree`.
    async fn edit(&self, tree: &Oid, command: &[&str], input: &[u8]) -> Result<Oid> {
        let folder = tempfile::tempdir()?;
        let git = self
            .git
            .clone()
            .env("GIT_INDEX_FILE", folder.path().join("index"));
        git.text(&["read-tree", tree.as_str()]).await?;
        git.bytes(command, input).await?;
        Ok(git.text(&["write-tree"]).await?.parse()?)
    }
}
