//! One run's git objects, on top of the mirror's.
//!
//! They have a folder of their own, filled from the database. So nothing that a sandbox sends reaches
//! the mirror, where the sandboxes of other runs could read it.

use std::{fs::File, path::Path};

use anyhow::{Context, Result};
use pullwright_protocol::{Identity, Oid};
use tempfile::TempDir;

use super::{Git, Mirror, Remote};

pub(super) const OBJECTS: &str = "objects";

pub struct Custody {
    pub(super) git: Git,
    pub mirror: Mirror,
    _objects: TempDir,
    /// Locked for as long as the folder is in use.
    _lock: File,
}

/// Neither can take a commit off a branch.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    Create,
    FastForward,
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
            _objects: objects,
            _lock: lock,
        })
    }

    /// Refuses malformed objects, links to missing ones, and paths like `.git` or `..`.
    pub async fn import(&self, pack: &[u8]) -> Result<()> {
        if !pack.is_empty() {
            let unpacked = self
                .git
                .bytes(&["unpack-objects", "-q", "--strict"], pack)
                .await;
            unpacked.context("The files that came back from the sandbox were refused")?;
        }
        Ok(())
    }

    /// The objects of `tree` that `base` lacks.
    pub async fn pack(&self, base: &Oid, tree: &Oid) -> Result<Vec<u8>> {
        let revisions = format!("{tree}\n^{base}^{{tree}}\n");
        self.git
            .bytes(
                &["pack-objects", "-q", "--revs", "--stdout"],
                revisions.as_bytes(),
            )
            .await
    }

    pub async fn sign_off(&self, message: &str, by: &Identity) -> Result<String> {
        let args = [
            "interpret-trailers",
            "--no-divider",
            "--trailer",
            &format!("Signed-off-by: {by}"),
        ];
        Ok(String::from_utf8(
            self.git.bytes(&args, message.as_bytes()).await?,
        )?)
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
            .env("GIT_AUTHOR_EMAIL", &by.email);
        let git = git
            .env("GIT_COMMITTER_NAME", &by.name)
            .env("GIT_COMMITTER_EMAIL", &by.email);
        let commit = git
            .bytes(
                &["commit-tree", tree.as_str(), "-p", parent.as_str()],
                message.as_bytes(),
            )
            .await?;
        Ok(String::from_utf8(commit)?.trim().parse()?)
    }

    /// What `tree` changes on `base`, made on `head` instead. The files that are named hold conflict markers.
    pub async fn carry(&self, tree: &Oid, base: &Oid, head: &Oid) -> Result<(Oid, Vec<String>)> {
        // Both sides get `base` as their parent, so that it is the merge base even after a forced push.
        let heads_tree = self
            .git
            .text(&["rev-parse", &format!("{head}^{{tree}}")])
            .await?
            .parse()?;
        let theirs = self
            .commit(&heads_tree, base, "The branch", &Identity::ours())
            .await?;
        let ours = self
            .commit(tree, base, "The change", &Identity::ours())
            .await?;
        let merge = [
            "merge-tree",
            "--write-tree",
            "-z",
            "--name-only",
            "--no-messages",
            theirs.as_str(),
            ours.as_str(),
        ];
        let output = self.git.run(&merge, b"", &[0, 1]).await?;
        let output = String::from_utf8_lossy(&output);
        let mut fields = output.split('\0').filter(|field| !field.is_empty());
        Ok((
            fields.next().unwrap_or_default().parse()?,
            fields.map(String::from).collect(),
        ))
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
        // An empty lease means: only if there is no such branch.
        let only_if_new = format!("--force-with-lease=refs/heads/{branch}:");
        let guard = if update == Update::Create {
            &only_if_new
        } else {
            "--no-force"
        };
        let refspec = format!("{commit}:refs/heads/{branch}");
        let plain = [
            "--quiet",
            "--no-follow-tags",
            "--no-signed",
            "--no-recurse-submodules",
        ];
        remote
            .run(
                &self.git,
                &[&["push", guard], &plain[..]].concat(),
                &refspec,
            )
            .await
            .map(drop)
    }
}
