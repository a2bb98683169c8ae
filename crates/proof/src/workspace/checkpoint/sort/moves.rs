//! Finds where deleted files have gone, so that a move is never published as a deletion.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};
use pullwright_git::tree::{folders_of, split};

use super::{Sorting, files};

/// A larger file is not taken for an edited one.
const MAX_EDITED_BYTES: u64 = 1 << 20;
/// More new files are not read to find a renamed one.
const MAX_COMPARED: usize = 200;

impl Sorting<'_> {
    /// Keeps each file that was only moved, even where it would be ignored or left out as a new one.
    ///
    /// Returns those that were edited as they moved.
    pub(super) async fn add_moved(
        &mut self,
        new: &BTreeSet<&BString>,
        ignored: &BTreeSet<&BString>,
    ) -> Result<BTreeSet<BString>> {
        let (base, survey) = (self.base, self.survey);
        let gone = survey
            .deleted
            .iter()
            .filter_map(|path| Some((&base.get(path)?.id, path)));
        let gone = HashMap::<_, _>::from_iter(gone);
        if gone.is_empty() {
            return Ok(BTreeSet::new());
        }
        let places = self.possible_places(new, ignored).await?;
        let with_content = places
            .iter()
            .filter(|path| self.stats.get(*path).is_some_and(|it| it.size > 0));
        let with_content = Vec::from_iter(with_content);
        self.read(with_content.clone()).await?;

        let mut moved_folders = BTreeMap::new();
        for path in with_content {
            let Some(blob) = self.blobs.get(path) else {
                continue;
            };
            if let Some(from) = gone.get(&blob.exact.id)
                && self
                    .source
                    .custody
                    .accepts(path.as_bstr(), &blob.exact)
                    .await?
            {
                self.sorted
                    .edits
                    .insert(path.clone(), Some(blob.exact.clone()));
                let (from, to) = differing_starts(from, path);
                moved_folders.insert(to, from);
            }
        }

        let names = HashSet::<_>::from_iter(survey.deleted.iter().map(|path| split(path).1));
        let came_along = |path: &BString| {
            folders_of(path).any(|to| {
                let origin = moved_folders
                    .get(to)
                    .map(|from| [from.as_bytes(), &path[to.len()..]].concat());
                origin.is_some_and(|origin| survey.deleted.contains(origin.as_bstr()))
            })
        };
        let is_edited = |path: &&BString| {
            let is_small = self
                .stats
                .get(*path)
                .is_some_and(|it| it.size < MAX_EDITED_BYTES);
            let has_name = new.contains(path)
                && names.contains(split(path).1)
                && !survey.from_setup.contains(path);
            is_small && !self.sorted.edits.contains_key(*path) && (has_name || came_along(path))
        };
        Ok(places.iter().filter(is_edited).cloned().collect())
    }

    /// The files that the base lacks and that a deleted one may have become, measured.
    async fn possible_places(
        &mut self,
        new: &BTreeSet<&BString>,
        ignored: &BTreeSet<&BString>,
    ) -> Result<BTreeSet<BString>> {
        let survey = self.survey;
        let mut folders = Vec::from_iter(ignored.iter().copied());
        let mut places = BTreeSet::from_iter(new.iter().chain(ignored).copied());
        // A fixture may look like a cache, and still does where it goes.
        let mut origins = survey.deleted.iter().flat_map(|path| folders_of(path));
        let was_like_cache = origins.any(|folder| self.caches.is_like_one(folder));
        if was_like_cache {
            places.extend(&survey.untracked);
            folders.extend(
                survey
                    .ignored
                    .iter()
                    .filter(|it| !survey.ignored_at_setup.contains(it)),
            );
        }
        folders.retain(|path| path.ends_with(b"/"));
        // The base has no folder in an ignored one that git lists whole, so no more of it needs loading.
        let in_ignored = files::files_in(self.source.sandbox, &folders).await?;
        places.extend(&in_ignored);

        let names = HashSet::<_>::from_iter(survey.deleted.iter().map(|path| split(path).1));
        places.retain(|path| {
            names.contains(split(path).1) && (was_like_cache || self.caches.holding(path).is_none())
        });
        if new.len() <= MAX_COMPARED {
            let sizes = new
                .iter()
                .filter_map(|path| Some((*path, self.stats.get(*path)?.size)));
            places.extend(
                sizes
                    .filter(|(_, size)| *size < 16 * MAX_EDITED_BYTES)
                    .map(|(path, _)| path),
            );
        }
        let unmeasured = places
            .iter()
            .copied()
            .filter(|it| !self.stats.contains_key(*it));
        let stats = files::stat(self.source.sandbox, &Vec::from_iter(unmeasured)).await?;
        self.stats.extend(stats);
        Ok(places.into_iter().cloned().collect())
    }
}

/// The folders in which two paths differ: `a/` and `b/c/` for `a/x/y` and `b/c/x/y`.
fn differing_starts<'a>(from: &'a [u8], to: &'a [u8]) -> (&'a BStr, &'a BStr) {
    let (mut from, mut to) = (split(from).0, split(to).0);
    while let (Some(ours), Some(theirs)) = (from.strip_suffix(b"/"), to.strip_suffix(b"/"))
        && split(ours).1 == split(theirs).1
        && !split(theirs).0.is_empty()
    {
        (from, to) = (split(ours).0, split(theirs).0);
    }
    (from, to)
}
