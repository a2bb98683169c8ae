//! Finds the toolchains on the operator's `PATH`, and the parts of them that are safe to show.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use super::{Config, links, mounts::is_system, programs};
use crate::WORKSPACE;

/// The files that mark a toolchain, beside a folder on `PATH`. Without one, the folder is shown
/// alone: its neighbours may be anything.
const MARKERS: [&str; 9] = [
    "pyvenv.cfg",
    "conda-meta",
    "shims",
    "pkg/tool",
    "lib/node_modules",
    "lib/rustlib",
    "lib/ruby",
    "lib/modules",
    "Cellar",
];

/// The parts that a toolchain needs to run. Its settings, which hold tokens, are not among these.
const PARTS: [&str; 23] = [
    "bin",
    "sbin",
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "pyvenv.cfg",
    "shims",
    "versions",
    "version",
    "installs",
    "plugins",
    "pyenv.d",
    "rbenv.d",
    "pkg",
    "src",
    "VERSION",
    "go.env",
    "conf",
    "release",
    "Cellar",
    "opt",
];

/// The same for a virtual environment.
const VENV_PARTS: [&str; 6] = ["bin", "lib", "lib64", "include", "share", "pyvenv.cfg"];

/// Settings that can sit inside those parts.
const CREDENTIALS: [&str; 5] = [
    "conf/settings.xml",
    "pip.conf",
    "etc/npmrc",
    "lib/node_modules/npm/npmrc",
    ".condarc",
];

/// A version manager's marker, and the variable that names its root. Shims need that to find their
/// versions, since the sandbox has another home.
const ROOT_VARIABLES: [(&str, &str); 2] = [("pyenv.d", "PYENV_ROOT"), ("rbenv.d", "RBENV_ROOT")];

/// Where version managers keep each version of Python or Node, under the home folder.
const STORES: [&str; 9] = [
    ".pyenv/versions",
    ".local/share/uv/python",
    ".nvm/versions/node",
    ".local/share/fnm/node-versions",
    ".volta/tools/image/node",
    ".asdf/installs/python",
    ".asdf/installs/nodejs",
    ".local/share/mise/installs/python",
    ".local/share/mise/installs/node",
];

/// What a sandbox is given of the operator's toolchains.
#[derive(Default)]
pub struct Toolchains {
    /// Folders and single programs to show read-only, at the same path.
    pub folders: BTreeSet<PathBuf>,
    /// Files and folders in those to cover.
    pub credentials: BTreeSet<PathBuf>,
    pub env: Vec<(&'static str, OsString)>,
}

impl Toolchains {
    /// Looks through `PATH`. `private` has the real paths of the folders that must stay hidden.
    pub fn find(config: &Config, private: &[PathBuf]) -> Self {
        let mut found = Self::default();
        let mut path = usable_path(config, private);
        for folder in &path {
            if folder.join("rustup").exists() && is_safe(&config.rustup_home, private) {
                found.folders.insert(config.rustup_home.clone());
                found
                    .env
                    .push(("RUSTUP_HOME", config.rustup_home.clone().into()));
            }
            if is_shown_with_system(folder, private) {
                continue;
            }
            let root = folder.parent().unwrap_or(folder);
            let is_toolchains = is_toolchain(root, &config.home) && is_safe(root, private);
            if is_toolchains {
                found.add(root, private);
            }
            let shown = programs::sort(folder, is_toolchains);
            found.folders.extend(shown.paths);
            found.credentials.extend(shown.covered);
        }
        found.add_stores(&config.home, private);
        for folder in path
            .iter()
            .filter(|it| !is_system(it) || it.starts_with("/usr/local"))
        {
            found.add_link_targets(folder, &config.home, private);
        }
        path.extend(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from));
        if let Ok(path) = std::env::join_paths(path) {
            found.env.push(("PATH", path));
        }
        found
    }

    /// Adds the versions that are installed and not on `PATH`, for a repository that pins one.
    fn add_stores(&mut self, home: &Path, private: &[PathBuf]) {
        let mut programs = Vec::new();
        for store in STORES.map(|store| home.join(store)) {
            if !is_safe(&store, private) {
                continue;
            }
            for version in fs::read_dir(&store).into_iter().flatten().flatten() {
                for root in [version.path(), version.path().join("installation")] {
                    if root.join("bin").is_dir() {
                        self.add_credentials(&root);
                        programs.push(root.join("bin"));
                    }
                }
            }
            self.folders.insert(store);
        }
        if !programs.is_empty()
            && let Ok(list) = std::env::join_paths(programs)
        {
            self.env.push(("PULLWRIGHT_VERSIONS", list));
        }
    }

    /// Adds what the links in `folder` lead to: a whole toolchain or package where the program is in one.
    fn add_link_targets(&mut self, folder: &Path, home: &Path, private: &[PathBuf]) {
        let is_shown = |path: &Path| {
            is_system(path)
                || path.starts_with("/etc")
                || path.ancestors().any(|it| self.folders.contains(it))
        };
        for program in links::hidden_targets(folder, is_shown) {
            let Ok(real) = fs::canonicalize(&program) else {
                continue;
            };
            let real_home = fs::canonicalize(home).unwrap_or_default();
            let is_private = |path: &PathBuf| *path != real_home && real.starts_with(path);
            let mut folders = real.ancestors().take_while(|it| !real_home.starts_with(it));
            if program.starts_with(WORKSPACE)
                || private.iter().any(is_private)
                || folders.any(is_project)
            {
                continue;
            }
            let root = program
                .parent()
                .filter(|it| it.ends_with("bin"))
                .and_then(Path::parent);
            if let Some(root) = root.filter(|it| is_toolchain(it, home) && is_safe(it, private)) {
                self.add(root, private);
            } else {
                let package = links::package_of(&program).filter(|it| is_safe(it, private));
                self.folders.insert(package.unwrap_or(&program).into());
            }
        }
    }

    /// Adds the toolchain whose root folder is `root`.
    fn add(&mut self, root: &Path, private: &[PathBuf]) {
        let is_venv = root.join("pyvenv.cfg").exists();
        for part in PARTS {
            // Go needs its `src`. A virtual environment's holds checkouts of private repositories.
            let is_needed = part != "src" || root.join("pkg/tool").exists();
            // One that was made in a project's own folder has the project beside it.
            let is_needed = is_needed && (!is_venv || VENV_PARTS.contains(&part));
            let part = root.join(part);
            if is_needed && is_safe(&part, private) {
                self.folders.insert(part);
            }
        }
        self.add_credentials(root);
        if let Ok(versions) = fs::read_dir(root.join("versions")) {
            for version in versions.flatten() {
                self.add_credentials(&version.path());
            }
        }
        for (marker, variable) in ROOT_VARIABLES {
            if root.join(marker).exists() {
                self.env.push((variable, root.into()));
            }
        }
    }

    fn add_credentials(&mut self, prefix: &Path) {
        for name in CREDENTIALS {
            let file = prefix.join(name);
            if file.is_file() && !file.is_symlink() {
                self.credentials.insert(file);
            }
        }
    }
}

/// The real paths of the folders on `PATH` that a sandbox may see, in order.
fn usable_path(config: &Config, private: &[PathBuf]) -> Vec<PathBuf> {
    config
        .path
        .iter()
        .filter(|folder| folder.is_absolute())
        .flat_map(fs::canonicalize)
        .filter(|folder| is_safe(folder, private) && !is_project(folder))
        .collect()
}

/// Whether `path` exists, and has no private folder at or below it.
fn is_safe(path: &Path, private: &[PathBuf]) -> bool {
    let Ok(real) = fs::canonicalize(path) else {
        return false;
    };
    !private.iter().any(|private| private.starts_with(&real))
}

/// Whether `folder` is in the system's folders, and not in a private one that is covered there.
fn is_shown_with_system(folder: &Path, private: &[PathBuf]) -> bool {
    let is_covered = private
        .iter()
        .any(|path| is_system(path) && folder.starts_with(path));
    is_system(folder) && !is_covered
}

fn is_toolchain(root: &Path, home: &Path) -> bool {
    // Any program keeps its data, keyrings included, in `~/.local/share`.
    let is_dot_local = fs::canonicalize(home.join(".local")).is_ok_and(|real| real == root);
    !is_dot_local && MARKERS.iter().any(|marker| root.join(marker).exists())
}

/// Whether `folder` belongs to a project. A checkout on `PATH` has secrets of its own, and anything
/// under `/workspace` would land in the solution.
pub fn is_project(folder: &Path) -> bool {
    folder.starts_with(WORKSPACE)
        || [".git", ".env", ".envrc"]
            .iter()
            .any(|name| folder.join(name).exists())
}
