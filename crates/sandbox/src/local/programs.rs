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
const SETTINGS: [&str; 9] = [
    "env", "yml", "yaml", "toml", "ini", "cfg", "conf", "pem", "key",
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
        if !is_needed(&entry, MAX_DEPTH) || !is_toolchains && may_hold_secret(&entry) {
            others.push(entry.path());
            continue;
        }
        programs.push(entry.path());
        if !is_toolchains {
            find_settings(&entry, MAX_DEPTH, &mut others);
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
            is_library || is_program(&entry.path()) || is_shell_library(entry)
        }
    }
}

/// Whether it is a file of functions, for scripts to source.
fn is_shell_library(entry: &DirEntry) -> bool {
    let defines = |text: String| {
        text.contains("() {") || text.contains("(){") || text.contains("\nfunction ")
    };
    has_extension(entry, &["sh", "bash"]) && short_text(entry).is_some_and(defines)
}

/// Whether it is a script with a token, or a text under the name of a program's data.
fn may_hold_secret(entry: &DirEntry) -> bool {
    short_text(entry).is_some_and(|text| {
        has_extension(entry, &["dat", "bin"])
            || !Secrets::default().find_real(text.as_bytes()).is_empty()
    })
}

/// Adds the settings files in `folder`, which is shown for the sake of a program in it. A library's are its own.
fn find_settings(folder: &DirEntry, depth: usize, found: &mut Vec<PathBuf>) {
    let is_library = LIBRARY_FOLDERS
        .iter()
        .any(|name| folder.file_name() == *name);
    if depth == 0 || is_library || !folder.file_type().is_ok_and(|kind| kind.is_dir()) {
        return;
    }
    for entry in fs::read_dir(folder.path())
        .into_iter()
        .flatten()
        .flatten()
        .take(MAX_PATHS)
    {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        if !is_link && (is_hidden || has_extension(&entry, &SETTINGS)) {
            found.push(entry.path());
        } else {
            find_settings(&entry, depth - 1, found);
        }
    }
}

fn has_extension(entry: &DirEntry, extensions: &[&str]) -> bool {
    let path = entry.path();
    path.extension()
        .is_some_and(|own| extensions.iter().any(|it| own == *it))
}

fn short_text(entry: &DirEntry) -> Option<String> {
    let about = entry.metadata().ok()?;
    if !about.is_file() || about.len() > MAX_SCRIPT_BYTES {
        return None;
    }
    let bytes = fs::read(entry.path()).ok()?;
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into())
}
