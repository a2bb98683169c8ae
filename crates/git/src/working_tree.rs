//! Makes a commit of a person's working tree. It writes nothing in their repository.

use std::{fs, io::ErrorKind, path::Path};

use anyhow::{Context, Result, ensure};
use pullwright_protocol::{Identity, Oid, Refusal::Misuse};

use crate::Git;

const MESSAGE: &str = "Work in progress";
const MAX_PACK_MIB: usize = 128;

impl Git {
    /// A commit on `head` of every file that git does not ignore, and a pack of what `head` lacks.
    ///
    /// `None` where the files are those of `head`.
    pub async fn commit_working_tree(
        &self,
        head: &Oid,
        by: &Identity,
    ) -> Result<Option<(Oid, Vec<u8>)>> {
        let scratch = tempfile::tempdir()?;
        let git = self.writing_in(scratch.path()).await?;
        let added = git.text(&["add", "--all"]).await;
        added.context("Cannot read the working tree")?;
        let tree: Oid = git.text(&["write-tree"]).await?.parse()?;
        if tree == git.tree_of(head).await? {
            return Ok(None);
        }
        let make = [
            "commit-tree",
            "--no-gpg-sign",
            "-m",
            MESSAGE,
            "-p",
            head.as_str(),
            tree.as_str(),
        ];
        let commit: Oid = git.clone().by(by).text(&make).await?.parse()?;
        let pack = git.pack_of(&format!("{commit}\n^{head}\n")).await?;
        ensure!(
            pack.len() <= MAX_PACK_MIB << 20,
            Misuse(format!(
                "The uncommitted work is over {MAX_PACK_MIB} MiB. Have git ignore what is not part of it."
            ))
        );
        Ok(Some((commit, pack)))
    }

    /// A git with an index and a folder for new objects of its own, in `scratch`.
    async fn writing_in(&self, scratch: &Path) -> Result<Self> {
        let own_index = scratch.join("index");
        copy_index(self.git_path("index").await?.as_ref(), &own_index)?;
        let own_objects = scratch.join("objects");
        fs::create_dir_all(own_objects.join("info"))?;
        fs::write(
            own_objects.join("info/alternates"),
            self.git_path("objects").await?,
        )?;
        Ok(self
            .clone()
            .env("GIT_INDEX_FILE", own_index)
            .env("GIT_OBJECT_DIRECTORY", own_objects)
            .config("core.splitIndex", "false")
            .config("core.safecrlf", "false")
            .config("core.hooksPath", "/dev/null"))
    }

    async fn git_path(&self, name: &str) -> Result<String> {
        self.text(&["rev-parse", "--path-format=absolute", "--git-path", name])
            .await
    }
}

/// Copies an index with its time, by which git knows the files that changed as it was written.
fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let written = match fs::metadata(from) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        about => about?.modified()?,
    };
    fs::copy(from, to)?;
    Ok(fs::File::open(to)?.set_modified(written)?)
}
