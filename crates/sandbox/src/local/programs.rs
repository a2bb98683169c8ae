//! Tells the programs and libraries in a folder on `PATH` from the settings that people keep beside them.

use std::{
    fs::{self, DirEntry},
    path::{Path, PathBuf},
};

use pullwright_secrets::Secrets;

use super::{links::is_program, toolchains::is_project};

/// What a program may need beside it, by the end of its name. The last two are Maven's and Codex's.
const LIBRARIES: [&str; 10] = [
    ".so",
    ".jar",
    ".node",
    ".wasm",
    ".dll",
    ".pak",
    ".dat",
    ".bin",
    "m2.conf",
    "-package.json",
];
const LIBRARY_FOLDERS: [&str; 3] = ["lib", "include", "share"];
/// How deep another folder is searched for a program, which makes it part of an installation.
const MAX_DEPTH: usize = 3;

/// Each costs a mount.
const MAX_PATHS: usize = 200;
const MAX_SCRIPT_BYTES: u64 = 64 << 10;

/// What a sandbox sees of one folder.
pub struct Shown {
    pub paths: Vec<PathBuf>,
    /// What is hidden inside those.
    pub covered: Vec<PathBuf>,
}

/// Sorts a folder. Scripts are the operator's own, and may hold a token, unless the folder `is_toolchains`.
pub fn sort(folder: &Path, is_toolchains: bool) -> Shown {
    let mut programs = Vec::new();
    let mut others = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if is_needed(&entry, MAX_DEPTH) && (is_toolchains || !holds_secret(&entry)) {
            programs.push(entry.path());
        } else {
            others.push(entry.path());
        }
    }
    if others.len() <= MAX_PATHS {
        return Shown {
            paths: vec![folder.into()],
            covered: others,
        };
    }
    // It is mostly a place for other things, as `~/Downloads` is.
    programs.retain(|path| is_program(path));
    programs.truncate(MAX_PATHS);
    Shown {
        paths: programs,
        covered: Vec::new(),
    }
}

fn is_needed(entry: &DirEntry, depth: usize) -> bool {
    let name = entry.file_name();
    let name = name.to_string_lossy();
    match entry.file_type() {
        // What it leads to is shown or hidden by itself.
        Ok(kind) if kind.is_symlink() => depth == MAX_DEPTH,
        // On a shared drive, these have the right to run too.
        _ if name.starts_with('.') || name.ends_with(".env") => false,
        Ok(kind) if kind.is_dir() => {
            let mut inner = fs::read_dir(entry.path())
                .into_iter()
                .flatten()
                .flatten()
                .take(MAX_PATHS);
            let is_installed = LIBRARY_FOLDERS.contains(&&*name)
                || depth > 0 && inner.any(|it| is_needed(&it, depth - 1));
            is_installed && !is_project(&entry.path())
        }
        _ => {
            let is_library =
                name.contains(".so.") || LIBRARIES.iter().any(|end| name.ends_with(end));
            is_library || is_program(&entry.path())
        }
    }
}

fn holds_secret(entry: &DirEntry) -> bool {
    let is_small = entry
        .metadata()
        .is_ok_and(|about| about.is_file() && about.len() <= MAX_SCRIPT_BYTES);
    is_small
        && fs::read(entry.path())
            .is_ok_and(|text| !text.contains(&0) && !Secrets::default().find(&text).is_empty())
}
