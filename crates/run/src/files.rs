//! Files that several processes share.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;

/// Waits for other processes to finish with `path`, and keeps them out until the file is dropped.
pub async fn lock(path: PathBuf) -> Result<File> {
    let lock = move || File::create(path).and_then(|file| file.lock().map(|()| file));
    Ok(tokio::task::spawn_blocking(lock).await??)
}

pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

pub fn is_older(path: &Path, age: Duration) -> bool {
    path.metadata()
        .and_then(|it| it.modified())
        .is_ok_and(|time| time.elapsed().is_ok_and(|it| it > age))
}

/// An error in words, with the remedy for a full disk, wherever that struck.
pub fn explain(error: &anyhow::Error) -> String {
    let said = format!("{error:#}");
    match ["No space left on device", "disk is full", "disk I/O error"]
        .iter()
        .any(|sign| said.contains(sign))
    {
        true => format!(
            "{said}\nThe disk is full, or failing. Make room: `cache` in PULLWRIGHT_HOME can be deleted."
        ),
        false => said,
    }
}
