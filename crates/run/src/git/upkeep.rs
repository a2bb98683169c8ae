//! Git's folders in the cache are mended and cleared by deleting them.

use std::{fs::File, os::unix::fs::MetadataExt, path::Path, time::Duration};

use anyhow::Result;

use super::{Custody, GitFailed, Mirror, custody::OBJECTS, mirror::MIRRORS};
use crate::files::{entries, is_older, lock};

impl Mirror {
    /// Whether it has been deleted or damaged, so that `error` may be its fault.
    pub async fn explains(&self, error: &anyhow::Error) -> bool {
        // Before its first fetch, it holds nothing to be at fault.
        if self.is_deleted() || !error.is::<GitFailed>() || !self.folder.join("HEAD").exists() {
            return self.is_deleted();
        }
        // A power cut can leave one of git's lock files, which no check reports.
        let is_locked = format!("{error:#}").contains(".lock': File exists");
        let Ok(_alone) = lock(self.folder.join("lock")).await else {
            return false;
        };
        is_locked
            || self
                .git
                .text(&["fsck", "--no-dangling", "--no-progress", "--no-reflogs"])
                .await
                .is_err()
    }

    /// Another run may have found the same fault, and made a new mirror by now.
    pub async fn discard(&self) -> Result<()> {
        let _alone = lock(self.folder.join("lock")).await;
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

    pub async fn remove_unused(cache: &Path, life: Duration) -> Result<()> {
        // Every use writes the lock file.
        for folder in
            entries(&cache.join(MIRRORS)).filter(|folder| is_older(&folder.join("lock"), life))
        {
            tokio::fs::remove_dir_all(folder).await?;
        }
        Ok(())
    }
}

impl Custody {
    /// The folders of processes that were killed.
    pub async fn remove_abandoned(cache: &Path) {
        // A new one is not locked yet.
        for folder in
            entries(&cache.join(OBJECTS)).filter(|folder| is_older(folder, Duration::from_secs(5)))
        {
            if File::open(&folder).is_ok_and(|folder| folder.try_lock().is_ok()) {
                let _ = tokio::fs::remove_dir_all(folder).await;
            }
        }
    }
}
