//! Brings files from a sandbox into the host's git objects, each version once.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use pullwright_git::{
    Custody,
    tree::{BaseTree, Entry, Mode},
};
use pullwright_sandbox::Sandbox;

use super::{
    files::{self, Content, Restless, Stat},
    leftovers::is_program,
};

/// GitHub refuses a larger file.
const MAX_FILE_BYTES: u64 = 100 << 20;
/// How much is read at once, unless one file is larger.
const BATCH_BYTES: u64 = 8 << 20;
/// Room for a file's header in an archive, with a long name.
const HEADER_BYTES: u64 = 2 << 10;

/// One version of a file, as it was read.
#[derive(Clone)]
pub struct Blob {
    /// Its very bytes.
    pub exact: Entry,
    /// What it is in the tree, if it belongs there by itself. A new file follows the rules for line ends.
    pub published: Option<Entry>,
    version: Option<BString>,
}

/// All that one look at a sandbox needs.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub sandbox: &'a dyn Sandbox,
    pub custody: &'a Custody,
    pub restless: Restless,
}

/// The latest version of each file that has been read.
#[derive(Default)]
pub struct Blobs(HashMap<BString, Blob>);

impl Blobs {
    pub fn get(&self, path: &BString) -> Option<&Blob> {
        self.0.get(path)
    }

    /// Reads those of `paths` that have changed. One that is too large or cannot be read has no blob afterwards.
    pub async fn refresh(
        &mut self,
        source: Source<'_>,
        base: &BaseTree,
        paths: impl IntoIterator<Item = &BString>,
        stats: &BTreeMap<BString, Stat>,
    ) -> Result<()> {
        let mut batches = vec![(Vec::new(), 0)];
        for path in paths {
            let Some(stat) = stats.get(path) else {
                continue;
            };
            let known = self.0.get(path).and_then(|blob| blob.version.as_ref());
            if known.is_some() && known == stat.version.as_ref() {
                continue;
            }
            self.0.remove(path);
            if stat.size > MAX_FILE_BYTES {
                continue;
            }
            if batches
                .last()
                .is_some_and(|(_, bytes)| *bytes > BATCH_BYTES)
            {
                batches.push((Vec::new(), 0));
            }
            if let Some((batch, bytes)) = batches.last_mut() {
                batch.push(path);
                *bytes += stat.size + HEADER_BYTES;
            }
        }
        for (batch, bytes) in batches {
            // A file may have grown since it was measured.
            self.read(source, base, &batch, bytes + BATCH_BYTES).await?;
            for path in batch {
                if let Some(blob) = self.0.get_mut(path) {
                    blob.version = stats.get(path).and_then(|stat| stat.version.clone());
                }
            }
        }
        Ok(())
    }

    /// Reads `paths`, whose sizes are not known. It fails where they are large.
    pub async fn read_small(
        &mut self,
        source: Source<'_>,
        base: &BaseTree,
        paths: &[&BString],
    ) -> Result<()> {
        for path in paths {
            self.0.remove(*path);
        }
        self.read(source, base, paths, BATCH_BYTES).await
    }

    async fn read(
        &mut self,
        source: Source<'_>,
        base: &BaseTree,
        paths: &[&BString],
        max_bytes: u64,
    ) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let archive =
            files::read(source.sandbox, paths, max_bytes as usize, source.restless).await?;
        let contents = files::unpack(&archive)?;
        drop(archive);
        for file in contents {
            if !files::is_plain(&file.path) {
                continue;
            }
            let is_new = !base.get(&file.path).is_some_and(|it| it.mode.is_blob());
            let blob = store(source, &file, is_new).await?;
            self.0.insert(file.path, blob);
        }
        Ok(())
    }
}

async fn store(source: Source<'_>, file: &Content, is_new: bool) -> Result<Blob> {
    let Source {
        sandbox, custody, ..
    } = source;
    let exact = Entry {
        mode: file.mode,
        id: custody.write_blob(&file.bytes)?,
    };
    let is_new_file = is_new && file.mode != Mode::Link;
    let mut entry = exact.clone();
    if is_new_file && file.bytes.contains_str("\r\n") && !file.bytes.contains(&0) {
        entry.id = custody.write_blob(&files::convert(sandbox, file).await?)?;
    }
    let is_built = is_new_file && is_program(&file.bytes);
    let belongs = !is_built && custody.accepts(file.path.as_bstr(), &entry).await?;
    Ok(Blob {
        exact,
        published: belongs.then_some(entry),
        version: None,
    })
}
