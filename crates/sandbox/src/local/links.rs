//! Programs on `PATH` that are links into other folders, as installers leave them.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

const MAX_HOPS: usize = 8;

/// For each link to a program in `folder`, the first place on its way that a sandbox would not see.
pub fn hidden_targets(folder: &Path, is_shown: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut targets = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if !entry.file_type().is_ok_and(|kind| kind.is_symlink()) || !is_program(&entry.path()) {
            continue;
        }
        let hops = std::iter::successors(Some(entry.path()), |link| target_of(link));
        targets.extend(hops.skip(1).take(MAX_HOPS).find(|path| !is_shown(path)));
    }
    targets
}

pub fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0)
}

/// Where `link` points, as a whole path with no `..`.
fn target_of(link: &Path) -> Option<PathBuf> {
    let mut target = PathBuf::new();
    for part in link.parent()?.join(fs::read_link(link).ok()?).components() {
        match part {
            Component::ParentDir => drop(target.pop()),
            name => target.push(name),
        }
    }
    Some(target)
}

/// The installed npm package that holds `program`, which needs the rest of it to run.
pub fn package_of(program: &Path) -> Option<&Path> {
    let package = program
        .ancestors()
        .find(|folder| folder.join("package.json").is_file())?;
    package
        .iter()
        .any(|part| part == "node_modules")
        .then_some(package)
}
