//! One run's git objects, on top of the mirror's.
//!
//! They have a folder of their own, filled from the database. So nothing that a sandbox sends reaches
//! the mirror, where the sandboxes of other runs could read it.

use std::{fs::File, path::Path};

use anyhow::{Context, Result};
use pullwright_protocol::{Identity, Oid};
use tempfile::TempDir;

use crate::{Git, Mirror, Remote};

/// The folder in the cache that holds each run's.
pub(crate) const OBJECTS: &str = "objects";

/// A mirror, with a private folder for new objects that is deleted when this is dropped.
pub struct Custody {
    pub(crate) git: Git,
    pub mirror: Mirror,
    pub(crate) objects: TempDir,
    /// Locked for as long as the folder is in use.
    _lock: File,
}

/// What a push does to its branch. Neither can take a commit off it.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    Create,
    FastForward,
}

/// The result of a three-way merge.
pub struct Merge {
    pub tree: Oid,
    /// The files that hold conflict markers.
    pub conflicts: Vec<String>,
}

impl Custody {
    pub fn new(mirror: Mirror, cache: &Path) -> Result<Self> {
        std::fs::create_dir_all(cache.join(OBJECTS))?;
        let objects = TempDir::new_in(cache.join(OBJECTS))?;
        let lock = File::open(objects.path())?;
        lock.lock()?;
        std::fs::create_dir(objects.path().join("info"))?;
        std::fs::write(
            objects.path().join("info/alternates"),
            mirror.objects().as_os_str().as_encoded_bytes(),
        )?;
        Ok(Self {
            git: mirror
                .git
                .clone()
                .env("GIT_OBJECT_DIRECTORY", objects.path()),
            mirror,
            objects,
            _lock: lock,
        })
    }

    /// Takes in a pack. It refuses malformed objects, links to missing ones, and paths like `.git` or `..`.
    pub async fn import(&self, pack: &[u8]) -> Result<()> {
        if !pack.is_empty() {
            self.git
                .bytes(&["unpack-objects", "-q", "--strict"], pack)
                .await
                .context("The files that came back from the sandbox were refused")?;
        }
        Ok(())
    }

    /// A pack of the objects of `tree` that `base` lacks.
    pub async fn pack(&self, base: &Oid, tree: &Oid) -> Result<Vec<u8>> {
        let revisions = format!("{tree}\n^{base}^{{tree}}\n");
        let pack = ["pack-objects", "-q", "--revs", "--stdout"];
        self.git.bytes(&pack, revisions.as_bytes()).await
    }

    /// `message`, with a `Signed-off-by` line.
    pub async fn sign_off(&self, message: &str, by: &Identity) -> Result<String> {
        let trailer = format!("Signed-off-by: {by}");
        let add = ["interpret-trailers", "--no-divider", "--trailer", &trailer];
        let signed = self.git.bytes(&add, message.as_bytes()).await?;
        Ok(String::from_utf8(signed)?)
    }

    pub async fn commit(
        &self,
        tree: &Oid,
        parent: &Oid,
        message: &str,
        by: &Identity,
    ) -> Result<Oid> {
        let git = self
            .git
            .clone()
            .env("GIT_AUTHOR_NAME", &by.name)
            .env("GIT_AUTHOR_EMAIL", &by.email)
            .env("GIT_COMMITTER_NAME", &by.name)
            .env("GIT_COMMITTER_EMAIL", &by.email);
        let make = ["commit-tree", tree.as_str(), "-p", parent.as_str()];
        let commit = git.bytes(&make, message.as_bytes()).await?;
        Ok(String::from_utf8(commit)?.trim().parse()?)
    }

    /// Makes on `head` the change that `tree` makes on `base`.
    pub async fn rebase(&self, tree: &Oid, base: &Oid, head: &Oid) -> Result<Merge> {
        let heads_tree = self.git.tree_of(head).await?;
        // Both sides get `base` as their parent, so that it is the merge base even after a forced push.
        let by = Identity::ours();
        let theirs = self.commit(&heads_tree, base, "The branch", &by).await?;
        let ours = self.commit(tree, base, "The change", &by).await?;
        let merge = [
            "merge-tree",
            "--write-tree",
            "-z",
            "--name-only",
            "--no-messages",
        ];
        let args = [&merge[..], &[theirs.as_str(), ours.as_str()]].concat();
        let output = self.git.run(&args, b"", &[0, 1]).await?;

        let output = String::from_utf8_lossy(&output);
        let mut fields = output.split('\0').filter(|field| !field.is_empty());
        Ok(Merge {
            tree: fields.next().unwrap_or_default().parse()?,
            conflicts: fields.map(String::from).collect(),
        })
    }

    /// Where a remote's branch is now, if it exists.
    pub async fn tip(&self, remote: &Remote, branch: &str) -> Result<Option<Oid>> {
        let name = format!("refs/heads/{branch}");
        let refs = remote
            .run(&self.git, &["ls-remote", "--heads"], &name)
            .await?;
        let tip = refs
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .find(|(_, found)| *found == name);
        Ok(tip.map(|(commit, _)| commit.parse()).transpose()?)
    }

    pub async fn push(
        &self,
        remote: &Remote,
        commit: &Oid,
        branch: &str,
        update: Update,
    ) -> Result<()> {
        let guard = match update {
            // An empty lease means: only if there is no such branch.
            Update::Create => &format!("--force-with-lease=refs/heads/{branch}:"),
            Update::FastForward => "--no-force",
        };
        let push = [
            "push",
            guard,
            "--quiet",
            "--no-follow-tags",
            "--no-signed",
            "--no-recurse-submodules",
        ];
        let refspec = format!("{commit}:refs/heads/{branch}");
        remote.run(&self.git, &push, &refspec).await?;
        Ok(())
    }
}
