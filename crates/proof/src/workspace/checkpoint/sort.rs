//! A look at the whole workspace, which sorts every path into the tree or out of it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use pullwright_git::tree::{BaseTree, Edits, Mode, folders_of, split};

use super::{
    blobs::{Blobs, Source},
    files::{self, Stat, Survey},
    leftovers::{Caches, is_leftover, take_bulk},
};

/// How the workspace differs from the base.
#[derive(Default)]
pub struct Sorted {
    pub edits: Edits,
    /// What is new or changed, and is not in the tree.
    pub left_out: BTreeSet<BString>,
}

/// One whole look, while it is taken.
struct Sorting<'a> {
    source: Source<'a>,
    base: &'a BaseTree,
    blobs: &'a mut Blobs,
    survey: &'a Survey,
    caches: Caches<'a>,
    stats: BTreeMap<BString, Stat>,
    sorted: Sorted,
}

/// Sorts the workspace. `written` are the files that the model has written by name, and so has meant.
pub async fn sort(
    source: Source<'_>,
    base: &mut BaseTree,
    blobs: &mut Blobs,
    written: &BTreeSet<BString>,
) -> Result<Sorted> {
    let survey = files::survey(source.sandbox).await?;
    let not_in_base = || survey.untracked.iter().chain(&survey.ignored);
    let paths = not_in_base().chain(&survey.changed).chain(&survey.forced);
    base.load(source.custody, Vec::from_iter(paths.chain(written)))
        .await?;
    let mut sorting = Sorting {
        source,
        base,
        blobs,
        survey: &survey,
        caches: Caches::new(base, not_in_base()),
        stats: BTreeMap::new(),
        sorted: Sorted::default(),
    };
    let new = sorting.new_files();
    let ignored = sorting.newly_ignored();
    let mut to_stat = Vec::from_iter(survey.changed.iter().chain(written));
    to_stat.extend(new.iter().chain(&ignored));
    sorting.stats = files::stat(source.sandbox, &to_stat).await?;

    sorting.add_changed().await?;
    sorting.add_moved(&new, &ignored).await?;
    sorting.add_new(&new, written).await?;
    let ignored = sorting.open_those_in_use(ignored).await?;
    sorting.name_the_rest(&ignored, written);
    Ok(sorting.sorted)
}

impl<'a> Sorting<'a> {
    /// The files that the base lacks, and that are not ignored or were added by force. A cache is left out at once.
    fn new_files(&mut self) -> BTreeSet<&'a BString> {
        let mut new = BTreeSet::new();
        for path in self.survey.untracked.iter().chain(&self.survey.forced) {
            if let Some(cache) = self.caches.holding(path) {
                self.sorted.left_out.insert(cache.into());
            } else if !self.base.get(path).is_some_and(|it| it.mode.is_blob()) {
                new.insert(path);
            }
        }
        new
    }

    /// The ignored files and folders that have come since set-up, less what tools keep for themselves.
    fn newly_ignored(&self) -> BTreeSet<&'a BString> {
        let old = HashSet::<&[u8]>::from_iter(
            self.survey.ignored_at_setup.iter().map(|it| it.as_slice()),
        );
        let is_new = |path: &&BString| {
            let is_old = old.contains(path.as_slice())
                || folders_of(path).any(|it| old.contains(it.as_bytes()));
            !is_old && self.caches.holding(path).is_none()
        };
        self.survey.ignored.iter().filter(is_new).collect()
    }

    async fn read(&mut self, paths: Vec<&BString>) -> Result<()> {
        let reading = self
            .blobs
            .refresh(self.source, self.base, paths, &self.stats);
        reading.await
    }

    /// Puts a file that has been read into the tree, or else names it.
    fn keep(&mut self, path: &BString) {
        match self.blobs.get(path).and_then(|it| it.published.clone()) {
            Some(entry) => drop(self.sorted.edits.insert(path.clone(), Some(entry))),
            None => drop(self.sorted.left_out.insert(path.clone())),
        }
    }

    async fn add_changed(&mut self) -> Result<()> {
        let changed = &self.survey.changed;
        self.read(changed.iter().collect()).await?;
        for path in changed {
            let is_submodule = self
                .base
                .get(path)
                .is_some_and(|it| it.mode == Mode::Submodule);
            if self.survey.deleted.contains(path) {
                self.sorted.edits.insert(path.clone(), None);
            } else if self.stats.contains_key(path) {
                self.keep(path);
            } else if is_submodule {
                self.sorted
                    .left_out
                    .insert([path, &b"/"[..]].concat().into());
            } else {
                self.sorted.edits.insert(path.clone(), None);
            }
        }
        Ok(())
    }

    /// A file that was only moved stays, even where it would be ignored or left out as a new one.
    async fn add_moved(
        &mut self,
        new: &BTreeSet<&BString>,
        ignored: &BTreeSet<&BString>,
    ) -> Result<()> {
        let mut gone = HashSet::new();
        for path in &self.survey.deleted {
            gone.extend(self.base.get(path).map(|entry| (split(path).1, &entry.id)));
        }
        if gone.is_empty() {
            return Ok(());
        }
        let folders = Vec::from_iter(ignored.iter().copied().filter(|it| it.ends_with(b"/")));
        let in_ignored = files::files_in(self.source.sandbox, &folders).await?;
        let names = HashSet::<_>::from_iter(gone.iter().map(|(name, _)| *name));
        let mut alike = Vec::from_iter(new.iter().chain(ignored).copied().chain(&in_ignored));
        alike.retain(|path| names.contains(split(path).1) && self.caches.holding(path).is_none());
        // The base has no folder in an ignored one that git lists whole, so no more of it needs loading.
        let unmeasured = Vec::from_iter(
            alike
                .iter()
                .copied()
                .filter(|it| !self.stats.contains_key(*it)),
        );
        let stats = files::stat(self.source.sandbox, &unmeasured).await?;
        self.stats.extend(stats);
        alike.retain(|path| self.stats.get(*path).is_some_and(|stat| stat.size > 0));

        self.read(alike.clone()).await?;
        for path in alike {
            if let Some(blob) = self.blobs.get(path)
                && gone.contains(&(split(path).1, &blob.exact.id))
                && self
                    .source
                    .custody
                    .accepts(path.as_bstr(), &blob.exact)
                    .await?
            {
                self.sorted
                    .edits
                    .insert(path.clone(), Some(blob.exact.clone()));
            }
        }
        Ok(())
    }

    async fn add_new(
        &mut self,
        new: &BTreeSet<&BString>,
        written: &BTreeSet<BString>,
    ) -> Result<()> {
        let from_setup = HashSet::<&BString>::from_iter(&self.survey.from_setup);
        // What was edited as it moved along with others is no build's.
        let moved_into = self
            .sorted
            .edits
            .keys()
            .filter(|path| self.base.get(path).is_none());
        let moved_into = HashSet::<BString>::from_iter(moved_into.map(|path| split(path).0.into()));
        let mut meant = Vec::new();
        let mut sizes = BTreeMap::new();
        for &path in new {
            if self.sorted.edits.get(path).is_some_and(Option::is_some) {
                continue;
            }
            let size = self.stats.get(path).map(|stat| stat.size);
            if written.contains(path) && size.is_some() {
                meant.push(path);
            } else if from_setup.contains(path) || is_leftover(path) {
                self.sorted.left_out.insert(path.clone());
            } else if let Some(size) = size {
                if moved_into.contains(split(path).0) && size < 1 << 20 {
                    meant.push(path);
                } else {
                    sizes.insert(path, size);
                }
            }
        }
        let bulk = take_bulk(self.base, &mut sizes);
        self.sorted.left_out.extend(bulk.into_iter().cloned());

        meant.extend(sizes.into_keys());
        self.read(meant.clone()).await?;
        for path in meant {
            self.keep(path);
        }
        Ok(())
    }

    /// `ignored`, with the files of each folder in its place where one of them is in the tree.
    async fn open_those_in_use(&self, ignored: BTreeSet<&BString>) -> Result<Vec<BString>> {
        let kept = self.sorted.edits.keys();
        let in_use = HashSet::<_>::from_iter(kept.flat_map(|path| folders_of(path)));
        let (opened, closed): (Vec<_>, Vec<_>) = ignored
            .into_iter()
            .partition(|path| in_use.contains(path.as_bstr()));
        let mut paths = files::files_in(self.source.sandbox, &opened).await?;
        paths.retain(|path| self.caches.holding(path).is_none());
        paths.extend(closed.into_iter().cloned());
        Ok(paths)
    }

    /// Names what git hides and that may hold the model's work.
    fn name_the_rest(&mut self, ignored: &[BString], written: &BTreeSet<BString>) {
        let Sorted { edits, left_out } = &mut self.sorted;
        for path in ignored {
            let has_content = self.stats.get(path).is_none_or(|stat| stat.size > 0);
            let may_matter = path.ends_with(b"/") || has_content && !is_leftover(path);
            if may_matter && !edits.contains_key(path) {
                left_out.insert(path.clone());
            }
        }
        let entry = |path: &[u8]| match edits.get(path.as_bstr()) {
            Some(edited) => edited.as_ref(),
            None => self.base.get(path),
        };
        for path in written {
            let is_link = |folder: &[u8]| {
                entry(&folder[..folder.len() - 1]).is_some_and(|it| it.mode == Mode::Link)
            };
            let has_other_name = folders_of(path).any(|folder| is_link(folder));
            if self.stats.contains_key(path) && entry(path).is_none() && !has_other_name {
                left_out.insert(path.clone());
            }
        }
    }
}
