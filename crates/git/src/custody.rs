//! One run's git objects, on top of the mirror's.
//!
//! They have a folder of their own, filled from the database. So nothing that a sandbox sends reaches
//! the mirror, where the sandboxes of other runs could read it.

use std::{fs::File, path::Path};

use anyhow::{Context, Result};
use pullwright_protocol::{Identity, Oid, Signing};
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

/// A commit to make.
pub struct NewCommit<'a> {
    pub tree: &'a Oid,
    pub parents: &'a [&'a Oid],
    pub message: &'a str,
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

    /// A pack of the objects of `tree` that the trees of `known` lack.
    pub async fn pack(&self, tree: &Oid, known: impl IntoIterator<Item = &Oid>) -> Result<Vec<u8>> {
        self.git.pack(tree, known).await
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
        commit: &NewCommit<'_>,
        by: &Identity,
        signing: Option<&Signing>,
    ) -> Result<Oid> {
        let mut git = self.git.clone().by(by);
        let mut make = vec!["commit-tree", commit.tree.as_str()];
        for parent in commit.parents {
            make.extend(["-p", parent.as_str()]);
        }
        if let Some(Signing(settings)) = signing {
            make.push("-S");
            git = git.in_foreground();
            for (key, value) in settings {
                git = git.config(key, value);
            }
        }
        let commit = git.bytes(&make, commit.message.as_bytes()).await?;
        Ok(String::from_utf8(commit)?.trim().parse()?)
    }

    /// Fails where the server would refuse any push with this credential. It sends nothing.
    pub async fn try_push(&self, remote: &Remote, commit: &Oid, branch: &str) -> Result<()> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        remote
            .run(&self.git, &["push", "--dry-run", "--no-signed"], &refspec)
            .await?;
        Ok(())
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

    /// A branch beside which git cannot make `branch`, as `swe` is to `swe/x`, and the other way round.
    pub async fn branch_in_the_way(&self, remote: &Remote, branch: &str) -> Result<Option<String>> {
        let first = branch.split('/').next().unwrap_or(branch);
        let pattern = format!("refs/heads/{first}*");
        let refs = remote
            .run(&self.git, &["ls-remote", "--heads"], &pattern)
            .await?;
        let is_under = |name: &str, folder: &str| name.starts_with(&format!("{folder}/"));
        let names = refs
            .lines()
            .filter_map(|line| line.split_once("\trefs/heads/"));
        let mut names = names.map(|(_, name)| name);
        let found = names.find(|name| is_under(name, branch) || is_under(branch, name));
        Ok(found.map(Into::into))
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
