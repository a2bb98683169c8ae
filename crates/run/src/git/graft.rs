//! New trees, made from parts of others in a throwaway index.

use std::collections::HashSet;

use anyhow::Result;
use pullwright_protocol::Oid;

use super::Custody;

impl Custody {
    /// `base`, with `paths` as they are in `tree`.
    pub async fn graft(&self, base: &Oid, tree: &Oid, paths: &[&str]) -> Result<Oid> {
        let changes = self
            .git
            .bytes(
                &[
                    "diff-tree",
                    "-r",
                    "-z",
                    "--no-renames",
                    base.as_str(),
                    tree.as_str(),
                ],
                b"",
            )
            .await?;
        let (fields, paths) = (
            Vec::from_iter(changes.split(|&byte| byte == 0)),
            HashSet::<&str>::from_iter(paths.iter().copied()),
        );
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

    /// Forgives a hunk header with wrong counts.
    pub async fn apply(&self, tree: &Oid, patch: &str) -> Result<Oid> {
        let patch = format!("{}\n", patch.trim_end_matches('\n'));
        self.edit(
            tree,
            &["apply", "--cached", "--recount", "--whitespace=nowarn"],
            patch.as_bytes(),
        )
        .await
    }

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
