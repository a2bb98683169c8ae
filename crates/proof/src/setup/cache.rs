//! What set-up made, as tar archives that the host stores and never opens, and what tests did on a base.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};
use pullwright_git::files::{entries, is_older};
use pullwright_sandbox::{Command, Process, Sandbox};
use serde::{Serialize, de::DeserializeOwned};
use tokio::io::{AsyncReadExt, BufReader, copy, copy_buf, sink};

/// Versions that no lock file pins, and the toolchains, move on.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);
const BUFFER_BYTES: usize = 1 << 20;

/// Empties the temporary folders. Our own files there start with a dot.
pub const CLEAR_TEMPORARY: &str = "rm -rf /tmp/* /var/tmp/* 2>/dev/null";

/// The folder of archives.
#[derive(Clone)]
pub struct SetupCache {
    folder: PathBuf,
    max_bytes: u64,
}

/// The place of one archive, which may not exist yet.
pub struct Entry {
    cache: SetupCache,
    path: PathBuf,
}

impl SetupCache {
    pub fn new(cache: &Path, max_bytes: u64) -> Self {
        let folder = cache.join("set-up");
        Self { folder, max_bytes }
    }

    pub(crate) fn entry(&self, name: &str) -> Entry {
        Entry {
            cache: self.clone(),
            path: self.folder.join(name),
        }
    }

    pub fn remove_expired(&self) -> io::Result<()> {
        for path in entries(&self.folder) {
            if is_older(&path, MAX_AGE) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    /// Brings the cache within its size, and keeps the archives that were used last.
    fn evict(&self) -> io::Result<()> {
        let mut files = Vec::new();
        for path in entries(&self.folder) {
            // Another process may have just removed it.
            if let Ok(about) = path.metadata() {
                files.push((about.accessed()?, about.len(), path));
            }
        }
        files.sort();
        let mut total = 0;
        for (_, length, path) in files.into_iter().rev() {
            total += length;
            if total > self.max_bytes {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

impl Entry {
    /// Opens the file, unless it is missing or too old, and notes that it was used.
    pub fn open(&self) -> Option<fs::File> {
        let file = fs::File::open(&self.path).ok()?;
        let used = fs::FileTimes::new().set_accessed(SystemTime::now());
        file.set_times(used).ok()?;
        (!is_older(&self.path, MAX_AGE)).then_some(file)
    }

    /// The value that was saved here, if it still is.
    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_reader(io::BufReader::new(self.open()?)).ok()
    }

    /// Saves a value. Where that fails, it is only worked out again.
    pub fn save(&self, value: &impl Serialize) {
        let write = || {
            fs::create_dir_all(&self.cache.folder)?;
            let draft = tempfile::NamedTempFile::new_in(&self.cache.folder)?;
            fs::write(&draft, serde_json::to_vec(value)?)?;
            draft.persist(&self.path)?;
            anyhow::Ok(self.cache.evict()?)
        };
        let _ = write();
    }

    /// Unpacks the archive in `sandbox`. Returns `false` where there is none, or it is damaged.
    pub async fn restore(&self, sandbox: &dyn Sandbox) -> Result<bool> {
        let Some(file) = self.open() else {
            return Ok(false);
        };
        let untar = Command::bash("exec tar -C / --extract --skip-old-files >/dev/null 2>&1");
        let Process {
            mut stdin, exit, ..
        } = sandbox.spawn(&untar).await?;
        let mut file = BufReader::with_capacity(BUFFER_BYTES, tokio::fs::File::from_std(file));
        let feed = async move { copy_buf(&mut file, &mut stdin).await };
        let (_, code) = tokio::join!(feed, exit);
        let is_whole = code? == 0;
        if !is_whole {
            forget(sandbox).await?;
        }
        Ok(is_whole)
    }

    /// Archives what set-up made. Nothing else may have run in the sandbox yet.
    pub async fn store(&self, sandbox: &dyn Sandbox) -> Result<()> {
        let SetupCache { folder, max_bytes } = &self.cache;
        fs::create_dir_all(folder)?;
        let (file, draft) = tempfile::NamedTempFile::new_in(folder)?.into_parts();
        let tar = Command::bash(include_str!("archive.sh")).without_input();
        let Process {
            stdout,
            mut stderr,
            exit,
            ..
        } = sandbox.spawn(&tar).await?;
        let write = async {
            let mut archive = BufReader::with_capacity(BUFFER_BYTES, stdout.take(*max_bytes));
            let length = copy_buf(&mut archive, &mut tokio::fs::File::from_std(file)).await?;
            ensure!(length < *max_bytes, "it is larger than [sandbox] cache_mib");
            Ok(())
        };
        let drain_errors = async { Ok(copy(&mut stderr, &mut sink()).await?) };
        let (_, _, code) = tokio::try_join!(write, drain_errors, exit)?;
        ensure!(
            code == 0,
            "it wrote in a submodule or a system folder, or GNU tar is missing"
        );
        draft.persist(&self.path)?;
        Ok(self.cache.evict()?)
    }
}

/// Takes all that was restored out of the sandbox again.
pub async fn forget(sandbox: &dyn Sandbox) -> Result<()> {
    let script =
        format!("{CLEAR_TEMPORARY}; find ~ -xdev -mindepth 1 -delete 2>/dev/null; git clean -dfxq");
    sandbox.output(&Command::bash(&script), b"", 0).await?;
    Ok(())
}
