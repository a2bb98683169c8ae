//! What set-up made, as tar archives that the host stores and never opens.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};
use pullwright_sandbox::{Command, Process, Sandbox};
use tokio::io::{AsyncReadExt, copy, sink};

use crate::files::{entries, is_older};

pub const FOLDER: &str = "set-up";

/// Versions that no lock file pins, and the toolchains, move on.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

/// Our own files there start with a dot.
pub const CLEAR_TEMPORARY: &str = "rm -rf /tmp/* /var/tmp/* 2>/dev/null";

pub struct Entry {
    pub path: PathBuf,
    /// For the whole cache.
    pub max_bytes: u64,
}

impl Entry {
    /// `false` where there is nothing to restore, or it is damaged.
    pub async fn restore(&self, sandbox: &dyn Sandbox) -> Result<bool> {
        let Ok(file) = fs::File::open(&self.path) else {
            return Ok(false);
        };
        if is_older(&self.path, MAX_AGE) {
            return Ok(false);
        }
        file.set_times(fs::FileTimes::new().set_accessed(SystemTime::now()))?;
        let untar = Command::bash("exec tar -C / --extract --skip-old-files >/dev/null 2>&1");
        let Process {
            mut stdin, exit, ..
        } = sandbox.spawn(&untar).await?;
        let mut file =
            tokio::io::BufReader::with_capacity(1 << 20, tokio::fs::File::from_std(file));
        let (_, code) = tokio::join!(
            async move { tokio::io::copy_buf(&mut file, &mut stdin).await },
            exit
        );
        let is_whole = code? == 0;
        if !is_whole {
            forget(sandbox).await?;
        }
        Ok(is_whole)
    }

    /// Must come before anything but set-up has run in the sandbox.
    pub async fn store(&self, sandbox: &dyn Sandbox) -> Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder)?;
        let (file, draft) = tempfile::NamedTempFile::new_in(folder)?.into_parts();
        let Process {
            stdout,
            mut stderr,
            exit,
            ..
        } = sandbox
            .spawn(&Command::bash(include_str!("archive.sh")).without_input())
            .await?;
        let write = async {
            let mut archive =
                tokio::io::BufReader::with_capacity(1 << 20, stdout.take(self.max_bytes));
            let length =
                tokio::io::copy_buf(&mut archive, &mut tokio::fs::File::from_std(file)).await?;
            ensure!(
                length < self.max_bytes,
                "it is larger than [sandbox] cache_mib"
            );
            Ok(())
        };
        let (_, _, code) = tokio::try_join!(
            write,
            async { Ok(copy(&mut stderr, &mut sink()).await?) },
            exit
        )?;
        ensure!(
            code == 0,
            "it wrote in a submodule or a system folder, or GNU tar is missing"
        );
        draft.persist(&self.path)?;
        Ok(evict(folder, self.max_bytes)?)
    }
}

/// Takes all that was restored out of the sandbox again.
pub async fn forget(sandbox: &dyn Sandbox) -> Result<()> {
    let script =
        format!("{CLEAR_TEMPORARY}; find ~ -xdev -mindepth 1 -delete 2>/dev/null; git clean -dfxq");
    sandbox
        .output(&Command::bash(&script), b"", 0)
        .await
        .map(drop)
}

pub fn remove_expired(cache: &Path) -> std::io::Result<()> {
    entries(&cache.join(FOLDER))
        .filter(|path| is_older(path, MAX_AGE))
        .try_for_each(fs::remove_file)
}

/// Keeps those that were used last.
fn evict(folder: &Path, max_bytes: u64) -> std::io::Result<()> {
    let mut files = Vec::new();
    for file in fs::read_dir(folder)?.flatten() {
        files.extend(
            file.metadata()
                .and_then(|about| Ok((about.accessed()?, about.len(), file.path()))),
        );
    }
    files.sort();
    let mut total = 0;
    for (_, length, path) in files.into_iter().rev() {
        total += length;
        if total > max_bytes {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
