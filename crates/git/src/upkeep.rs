//! Keeps git's folders in the cache small and sound. A damaged one is mended by deleting it.

use std::{fs::File, os::unix::fs::MetadataExt, path::Path, time::Duration};

use anyhow::Result;

use crate::{
    Custody, GitError, GitErrorKind, Mirror,
    custody::OBJECTS,
    files::{entries, is_older},
    mirror::MIRRORS,
};

/// Git spreads loose objects over 256 folders, so this many folders are about as many objects.
const MAX_LOOSE_FOLDERS: usize = 16;
/// A pack and its indexes are up to three files.
const MAX_PACK_FILES: usize = 48;

impl Mirror {
    /// Rolls loose objects and small packs into one pack, once there are many.
    ///
    /// Large packs are left alone, so the cost follows what was fetched. No object is dropped, and a git
    /// that is reading finds one that has moved, so runs that borrow the objects are not disturbed.
    pub(crate) async fn repack_if_due(&self) -> Result<()> {
        let is_due = entries(&self.objects()).count() > MAX_LOOSE_FOLDERS
            || entries(&self.objects().join("pack")).count() > MAX_PACK_FILES;
        if is_due {
            let repack = ["repack", "-d", "-n", "--quiet", "--geometric=2"];
            self.git.text(&repack).await?;
            self.git.text(&["pack-refs", "--all"]).await?;
        }
        Ok(())
    }

    /// Whether the mirror has been deleted or damaged, so that `error` may be its fault.
    pub async fn is_at_fault(&self, error: &anyhow::Error) -> bool {
        if self.is_deleted() {
            return true;
        }
        // Before its first fetch, it holds nothing to be at fault.
        if !self.is_initialised() {
            return false;
        }
        match GitError::kind_of(error) {
            // Only a fetch takes git's locks here, and ours keeps other fetches out.
            Some(GitErrorKind::Locked) => true,
            Some(GitErrorKind::Other | GitErrorKind::NotARepository) => !self.is_readable().await,
            _ => false,
        }
    }

    /// Reads every object that a ref reaches. Unlike `git fsck`, it does not mind a malformed old commit,
    /// which a new copy would have too.
    async fn is_readable(&self) -> bool {
        let read = [
            "rev-list",
            "--all",
            "--objects",
            "--verify-objects",
            "--quiet",
        ];
        self.git.text(&read).await.is_ok()
    }

    /// Deletes the mirror, unless another run has found the same fault and made a new one by now.
    pub async fn discard(&self) -> Result<()> {
        let _alone = self.lock().await;
        if !self.is_deleted() {
            tokio::fs::remove_dir_all(&self.folder).await?;
        }
        Ok(())
    }

    fn is_deleted(&self) -> bool {
        self.handle
            .metadata()
            .is_ok_and(|folder| folder.nlink() == 0)
    }

    /// Deletes the mirrors that no run has used for `life`.
    pub async fn remove_unused(cache: &Path, life: Duration) -> Result<()> {
        for folder in entries(&cache.join(MIRRORS)) {
            if is_older(&folder.join("lock"), life) {
                tokio::fs::remove_dir_all(folder).await?;
            }
        }
        Ok(())
    }
}

impl Custody {
    /// Deletes the folders of processes that were killed.
    pub async fn remove_abandoned(cache: &Path) {
        for folder in entries(&cache.join(OBJECTS)) {
            // A new one is not locked yet.
            let is_abandoned = is_older(&folder, Duration::from_secs(5))
                && File::open(&folder).is_ok_and(|folder| folder.try_lock().is_ok());
            if is_abandoned {
                let _ = tokio::fs::remove_dir_all(folder).await;
            }
        }
    }
}
