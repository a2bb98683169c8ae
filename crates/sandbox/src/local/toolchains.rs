//! Finds the toolchains on the operator's `PATH`, and the parts of them that are safe to show.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use super::{Config, mounts::is_system};
use crate::WORKSPACE;

/// One of these beside a folder on `PATH` marks a toolchain. Without one, the folder is shown alone:
/// its neighbours may be anything.
const MARKERS: &str =
    "pyvenv.cfg conda-meta shims pkg/tool lib/node_modules lib/rustlib lib/ruby lib/modules Cellar";

/// What a toolchain needs to run. Its settings, which hold tokens, are not among these.
const PARTS: &str = "bin sbin lib lib64 libexec include share pyvenv.cfg shims versions version installs plugins \
    pyenv.d rbenv.d pkg src VERSION go.env conf release Cellar opt";

/// Settings that can sit inside those parts.
const CREDENTIALS: [&str; 4] = [
    "pip.conf",
    "etc/npmrc",
    "lib/node_modules/npm/npmrc",
    ".condarc",
];

/// Shims find their versions through these, since the sandbox has another home.
const ROOT_VARIABLES: [(&str, &str); 2] = [("pyenv.d", "PYENV_ROOT"), ("rbenv.d", "RBENV_ROOT")];

#[derive(Default)]
pub struct Toolchains {
    pub folders: BTreeSet<PathBuf>,
    /// Files in those folders to cover.
    pub credentials: BTreeSet<PathBuf>,
    pub env: Vec<(&'static str, OsString)>,
}

impl Toolchains {
    pub fn find(config: &Config, private: &[PathBuf]) -> Self {
        let is_safe = |path: &Path| {
            fs::canonicalize(path)
                .is_ok_and(|real| !private.iter().any(|private| private.starts_with(&real)))
        };
        // Any program keeps its data, keyrings included, in `~/.local/share`.
        let dot_local = fs::canonicalize(config.home.join(".local")).ok();
        let is_toolchain = |root: &Path| {
            Some(root) != dot_local.as_deref()
                && MARKERS
                    .split_whitespace()
                    .any(|marker| root.join(marker).exists())
                && is_safe(root)
        };

        let (mut found, mut path) = (Self::default(), Vec::new());
        let absolute = config.path.iter().filter(|folder| folder.is_absolute());
        for folder in absolute
            .flat_map(fs::canonicalize)
            .filter(|folder| is_safe(folder) && !is_project(folder))
        {
            if folder.join("rustup").exists() && is_safe(&config.rustup_home) {
                found.folders.insert(config.rustup_home.clone());
                found
                    .env
                    .push(("RUSTUP_HOME", config.rustup_home.clone().into()));
            }
            if !is_system(&folder)
                || private
                    .iter()
                    .any(|path| is_system(path) && folder.starts_with(path))
            {
                found.folders.insert(folder.clone());
                if let Some(root) = folder.parent().filter(|root| is_toolchain(root)) {
                    found.add(root, is_safe);
                }
            }
            path.push(folder);
        }
        path.extend(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from));
        found
            .env
            .extend(std::env::join_paths(path).map(|path| ("PATH", path)));
        found
    }

    fn add(&mut self, root: &Path, is_safe: impl Fn(&Path) -> bool) {
        self.folders.extend(
            PARTS
                .split_whitespace()
                .map(|part| root.join(part))
                .filter(|part| is_safe(part)),
        );
        let versions = fs::read_dir(root.join("versions"))
            .into_iter()
            .flatten()
            .flatten();
        for prefix in versions
            .map(|version| version.path())
            .chain([root.to_owned()])
        {
            let files = CREDENTIALS.map(|file| prefix.join(file)).into_iter();
            self.credentials
                .extend(files.filter(|file| file.is_file() && !file.is_symlink()));
        }
        let variables = ROOT_VARIABLES
            .iter()
            .filter(|(marker, _)| root.join(marker).exists());
        self.env
            .extend(variables.map(|(_, name)| (*name, root.into())));
    }
}

/// A checkout on `PATH` has secrets of its own, and anything under `/workspace` would land in the solution.
fn is_project(folder: &Path) -> bool {
    folder.starts_with(WORKSPACE)
        || [".git", ".env", ".envrc"]
            .iter()
            .any(|name| folder.join(name).exists())
}
