//! Files in the cache, which several processes share.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;

/// Waits for other processes to finish with `path`, and keeps them out until the file is dropped.
pub async fn lock(path: PathBuf) -> Result<File> {
    let lock = move || {
        let file = File::create(path)?;
        file.lock()?;
        Ok(file)
    };
    tokio::task::spawn_blocking(lock).await?
}

/// The paths in a folder. One that cannot be read has none.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

/// Whether `path` was last written longer ago than `age`.
pub fn is_older(path: &Path, age: Duration) -> bool {
    let Ok(written) = path.metadata().and_then(|it| it.modified()) else {
        return false;
    };
    written.elapsed().is_ok_and(|elapsed| elapsed > age)
}
