//! Tells what tools have left behind from what the model meant, and names it briefly.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bstr::{BStr, BString, ByteSlice};
use pullwright_git::tree::{BaseTree, folders_of, split};

/// Folders that tools make for themselves, by their name.
const CACHES: [&str; 11] = [
    "__pycache__/",
    "node_modules/",
    ".pytest_cache/",
    ".hypothesis/",
    ".tox/",
    ".nox/",
    ".gradle/",
    ".nyc_output/",
    ".pnpm-store/",
    ".next/",
    ".turbo/",
];
/// The same, by a file in them.
const CACHE_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
const LEFTOVER_ENDS: [&str; 6] = [
    ".pyc",
    ".class",
    ".tsbuildinfo",
    "/.coverage",
    "/.eslintcache",
    "/nohup.out",
];
/// How ELF, Mach-O and Windows programs start, and static libraries.
const PROGRAM_STARTS: [&[u8]; 4] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ\x90\0", b"!<ar"];

/// Names that people give a folder of source too. With many files, it is a build's.
const OUTPUTS: [&str; 9] = [
    "dist/",
    "build/",
    "_build/",
    "out/",
    "target/",
    "coverage/",
    "htmlcov/",
    "_site/",
    "obj/",
];
const MAX_FILES_IN_OUTPUT: usize = 50;

/// The most that is believed of one new file, of one group of them, and of all.
const MAX_FILE_BYTES: u64 = 20 << 20;
const MAX_GROUP_FILES: usize = 2000;
const MAX_GROUP_BYTES: u64 = 64 << 20;
const MAX_TOTAL_BYTES: u64 = 128 << 20;

/// More files of one kind in one folder are named by a pattern.
const MAX_NAMED_ALIKE: usize = 10;
const MAX_NAMED: usize = 200;

/// The folders of a workspace that tools have made for themselves.
pub struct Caches<'a> {
    base: &'a BaseTree,
    marked: HashSet<&'a BStr>,
}

impl<'a> Caches<'a> {
    /// `paths` are all that have come or gone.
    pub fn new(base: &'a BaseTree, paths: impl Iterator<Item = &'a BString>) -> Self {
        let places = paths.map(|path| split(path));
        let markers = places.filter(|(_, name)| CACHE_MARKERS.iter().any(|it| it == name));
        let marked = markers.map(|(folder, _)| folder).collect();
        Self { base, marked }
    }

    /// The outermost of them that holds `path`. One that the base has is a fixture, or vendored code.
    pub fn holding<'p>(&self, path: &'p [u8]) -> Option<&'p BStr> {
        folders_of(path).find(|folder| self.is_like_one(folder) && self.base.get(folder).is_none())
    }

    pub fn is_like_one(&self, folder: &BStr) -> bool {
        is_named(folder, &CACHES) || folder.ends_with(b".egg-info/") || self.marked.contains(folder)
    }
}

fn is_named(folder: &BStr, names: &[&str]) -> bool {
    let (parent, _) = split(&folder[..folder.len() - 1]);
    names.iter().any(|name| folder[parent.len()..] == *name)
}

/// Whether a new file is a leftover by its name. A folder, here, is a repository of its own.
pub fn is_leftover(path: &[u8]) -> bool {
    let rooted = [b"/", path].concat();
    path.ends_with(b"/") || LEFTOVER_ENDS.iter().any(|end| rooted.ends_with_str(end))
}

/// Whether a folder that set-up has made is one of packages or of a compiler's, by its name.
pub fn is_installed(path: &[u8]) -> bool {
    path.ends_with(b"/") && is_named(path.as_bstr(), &[".venv/", "venv/", "target/"])
}

pub fn is_program(content: &[u8]) -> bool {
    PROGRAM_STARTS
        .iter()
        .any(|start| content.starts_with(start))
}

/// The pattern for the files in the folder of `path` that have its extension, such as `data/*.json`.
fn pattern_of(path: &[u8]) -> BString {
    let (folder, name) = split(path);
    let extension = name.rfind_byte(b'.').map_or(&b""[..], |dot| &name[dot..]);
    [folder, &b"*"[..], extension].concat().into()
}

/// Takes out of `sizes` the new files that come in such bulk that a build must have made them, and returns them.
pub fn take_bulk<'a>(base: &BaseTree, sizes: &mut BTreeMap<&'a BString, u64>) -> Vec<&'a BString> {
    let mut groups = BTreeMap::<BString, Vec<&BString>>::new();
    for &path in sizes.keys() {
        let new_folders = folders_of(path).filter(|folder| base.get(folder).is_none());
        let mut names = Vec::from_iter(new_folders.map(BString::from));
        if names.is_empty() {
            names.push(pattern_of(path));
        }
        for name in names {
            groups.entry(name).or_default().push(path);
        }
    }
    let mut bulk = Vec::new();
    let is_output = |name: &BString| name.ends_with(b"/") && is_named(name.as_bstr(), &OUTPUTS);
    // Then the innermost first, so that a new package loses what it generated and keeps its source.
    let outputs = groups.iter().filter(|(name, _)| is_output(name));
    for (name, paths) in outputs.chain(groups.iter().rev()) {
        let left = Vec::from_iter(paths.iter().filter_map(|path| sizes.get(path)));
        let most = if is_output(name) {
            MAX_FILES_IN_OUTPUT
        } else {
            MAX_GROUP_FILES
        };
        let believed = left.iter().copied().filter(|&&size| size <= MAX_FILE_BYTES);
        if left.len() > most || believed.sum::<u64>() > MAX_GROUP_BYTES {
            bulk.extend(paths.iter().filter(|path| sizes.remove(*path).is_some()));
        }
    }

    let mut by_size = Vec::from_iter(sizes.iter().map(|(&path, &size)| (size, path)));
    by_size.sort();
    let mut total = 0;
    for (size, path) in by_size {
        total = size.saturating_add(total);
        if size > MAX_FILE_BYTES || total > MAX_TOTAL_BYTES {
            sizes.remove(path);
            bulk.push(path);
        }
    }
    bulk
}

/// Few names for the paths that are `left_out`: a new folder stands for all in it, where none is `kept`.
pub fn names<'a>(
    base: &BaseTree,
    left_out: &BTreeSet<BString>,
    kept: impl Iterator<Item = &'a BString>,
) -> Vec<String> {
    let in_use = HashSet::<&BStr>::from_iter(kept.flat_map(|path| folders_of(path)));
    let mut groups = HashMap::<BString, Vec<&BString>>::new();
    for path in left_out {
        let is_all_left_out =
            |folder: &&BStr| base.get(folder).is_none() && !in_use.contains(folder);
        let group = match folders_of(path).find(is_all_left_out) {
            Some(folder) => folder.into(),
            None => pattern_of(path),
        };
        groups.entry(group).or_default().push(path);
    }
    let mut names = BTreeSet::new();
    for (group, paths) in &groups {
        let most = if group.ends_with(b"/") {
            1
        } else {
            MAX_NAMED_ALIKE
        };
        if paths.len() > most {
            names.insert(group.to_string());
        } else {
            names.extend(paths.iter().map(|path| path.to_string()));
        }
    }
    let more = names.len().saturating_sub(MAX_NAMED);
    let mut names = Vec::from_iter(names.into_iter().take(MAX_NAMED));
    if more > 0 {
        names.push(format!("and {more} more"));
    }
    names
}
