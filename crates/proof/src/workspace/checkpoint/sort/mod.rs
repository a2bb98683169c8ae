//! A look at the whole workspace, which sorts every path into the tree or out of it.

mod moves;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use pullwright_git::tree::{BaseTree, Edits, Entry, Mode, folders_of};

use super::{
    blobs::{Blobs, Source},
    files::{self, Stat, Survey},
    leftovers::{Caches, is_installed, is_leftover, take_bulk},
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
    meant: &'a Meant,
    caches: Caches<'a>,
    stats: BTreeMap<BString, Stat>,
    sorted: Sorted,
}

/// The new files that are known to be meant.
#[derive(Default)]
pub struct Meant {
    /// Those that the model has written by name.
    pub written: BTreeSet<BString>,
    /// Those in the tree that the sandbox was restored from.
    pub restored: BTreeSet<BString>,
}

/// Sorts the workspace.
pub async fn sort(
    source: Source<'_>,
    base: &mut BaseTree,
    blobs: &mut Blobs,
    meant: &Meant,
) -> Result<Sorted> {
    let written = &meant.written;
    let survey = files::survey(source.sandbox).await?;
    let not_in_base = || survey.untracked.iter().chain(&survey.ignored);
    let mut paths = Vec::from_iter(not_in_base().chain(&survey.changed));
    paths.extend(survey.forced.iter().chain(written));
    paths.extend(survey.submodules.iter().map(|(path, _)| path));
    base.load(source.custody, paths).await?;
    let mut sorting = Sorting {
        source,
        base,
        blobs,
        survey: &survey,
        caches: Caches::new(base, not_in_base().chain(&survey.deleted)),
        meant,
        stats: BTreeMap::new(),
        sorted: Sorted::default(),
    };
    let new = sorting.new_files();
    let ignored = sorting.newly_ignored();
    let mut to_stat = Vec::from_iter(survey.changed.iter().chain(written));
    to_stat.extend(new.iter().chain(&ignored));
    sorting.stats = files::stat(source.sandbox, &to_stat).await?;

    sorting.add_changed().await?;
    sorting.add_submodules();
    let moved = sorting.add_moved(&new, &ignored).await?;
    sorting.add_new(&new, &moved).await?;
    let mut ignored = sorting.open_those_in_use(ignored).await?;
    ignored.extend(sorting.rewritten_since_setup().await?);
    sorting.name_the_rest(&ignored, written);
    Ok(sorting.sorted)
}

impl<'a> Sorting<'a> {
    /// The files that the base lacks, and that are not ignored or were added by force. A cache is left out at once.
    fn new_files(&mut self) -> BTreeSet<&'a BString> {
        let mut new = BTreeSet::from_iter(&self.survey.forced);
        for path in &self.survey.untracked {
            if let Some(cache) = self.caches.holding(path)
                && !self.meant.restored.contains(path)
            {
                self.sorted.left_out.insert(cache.into());
            } else {
                new.insert(path);
            }
        }
        new.retain(|path| !self.base.get(path).is_some_and(|it| it.mode.is_blob()));
        new
    }

    /// What git ignored when set-up had ended, and has been written to since, less what tools keep for themselves.
    async fn rewritten_since_setup(&self) -> Result<Vec<BString>> {
        let mut paths = Vec::from_iter(&self.survey.ignored_at_setup);
        paths.retain(|path| self.caches.holding(path).is_none() && !is_installed(path));
        files::changed_since_setup(self.source.sandbox, &paths).await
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

    /// A submodule can be moved. Any other change to one would name a commit that may exist nowhere else.
    fn add_submodules(&mut self) {
        let Self {
            base,
            survey,
            sorted,
            ..
        } = self;
        for (path, commit) in &survey.submodules {
            let entry = commit.clone().map(|id| Entry {
                mode: Mode::Submodule,
                id,
            });
            let is_at = |place: &BString| entry.is_some() && base.get(place) == entry.as_ref();
            if is_at(path) {
                continue;
            }
            let folder = BString::from([path, &b"/"[..]].concat());
            if survey.deleted.iter().any(is_at) && !path.to_ascii_lowercase().contains_str(".git/")
            {
                sorted.edits.insert(path.clone(), entry);
            } else {
                sorted.left_out.insert(folder);
            }
        }
    }

    /// Sorts the `new` files. Those that are `moved` were edited on the way, and are no build's.
    async fn add_new(&mut self, new: &BTreeSet<&BString>, moved: &BTreeSet<BString>) -> Result<()> {
        let from_setup = HashSet::<&BString>::from_iter(&self.survey.from_setup);
        let forced = HashSet::<&BString>::from_iter(&self.survey.forced);
        let Meant { written, restored } = self.meant;
        let mut meant = Vec::from_iter(moved);
        let mut sizes = BTreeMap::new();
        for &path in new {
            let place = path.strip_suffix(b"/").unwrap_or(path).as_bstr();
            if self.sorted.edits.get(place).is_some_and(Option::is_some) || moved.contains(path) {
                continue;
            }
            let size = self.stats.get(path).map(|stat| stat.size);
            if size.is_some() && (written.contains(path) || restored.contains(path)) {
                meant.push(path);
            } else if !forced.contains(path) && (from_setup.contains(path) || is_leftover(path)) {
                self.sorted.left_out.insert(path.clone());
            } else if let Some(size) = size {
                sizes.insert(path, size);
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
            let may_matter = path.ends_with(b"/") || !is_leftover(path);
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
