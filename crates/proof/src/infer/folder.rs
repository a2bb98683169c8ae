//! A commit's paths, and the text of the files that say how it is built.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use pullwright_git::Git;
use pullwright_protocol::{Oid, decode};
use regex::{Regex, regex};
use serde_json::Value;

use crate::words::word;

/// How many folders deep a project may lie.
const MAX_DEPTH: usize = 3;
/// The most files that are read, the outermost first.
const MAX_FILES: usize = 400;

/// The files that mark a project's folder.
const MARKERS: [&str; 15] = [
    "pyproject.toml",
    "setup.py",
    "requirements.txt",
    "Pipfile",
    "package.json",
    "Cargo.toml",
    "go.mod",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "Gemfile",
    "composer.json",
    "CMakeLists.txt",
    "Makefile",
    "GNUmakefile",
];

/// The other files that are read.
const SETTINGS: [&str; 15] = [
    "setup.cfg",
    "tox.ini",
    "tox.toml",
    "hatch.toml",
    "pdm.lock",
    "pnpm-lock.yaml",
    ".yarnrc.yml",
    "go.work",
    "Rakefile",
    ".python-version",
    ".node-version",
    ".nvmrc",
    ".tool-versions",
    "devcontainer.json",
    ".devcontainer.json",
];

/// Whether the file at `path` decides what set-up installs.
pub fn is_manifest(path: &str) -> bool {
    let name = name_of(path);
    let others = regex!(
        r"(?x) \.lockb?$ | requirements | ^patches/
             | (^|/) ( package-lock\.json | npm-shrinkwrap\.json | pnpm-workspace\.yaml | \.npmrc | go\.sum
                     | rust-toolchain\.toml | settings\.gradle(\.kts)? | libs\.versions\.toml | \.gitmodules ) $"
    );
    MARKERS.contains(&name) || SETTINGS.contains(&name) || others.is_match(path)
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn depth_of(path: &str) -> usize {
    path.matches('/').count()
}

/// Whether `path` lies in a folder of samples or others' code, whose manifests are no project of the repository's.
fn is_aside(path: &str) -> bool {
    regex!(
        r"(?ix) (^|/) ( \.[^/]+ | _*(tests?|fixtures?|mocks)_* | testdata | e2e | examples? | samples? | demos?
                      | docs? | website | bench(es|marks?)? | fuzz | templates? | playgrounds? | scripts
                      | node_modules | vendor | third[_-]?party | external | deps | contrib ) /"
    )
    .is_match(path)
}

fn is_read(path: &str) -> bool {
    let name = name_of(path);
    let is_known = MARKERS.contains(&name) || SETTINGS.contains(&name);
    is_known && depth_of(path) <= MAX_DEPTH && !is_aside(path)
        || regex!(r"^\.github/workflows/[^/]+\.ya?ml$|^\.devcontainer/devcontainer\.json$|^tests?/CMakeLists\.txt$")
            .is_match(path)
}

/// What inference knows of one commit.
pub struct Tree {
    pub(super) paths: BTreeSet<String>,
    pub(super) texts: HashMap<String, String>,
}

impl Tree {
    pub async fn read(git: &Git, commit: &Oid, paths: &[String]) -> Result<Self> {
        let paths = BTreeSet::from_iter(paths.iter().cloned());
        let mut wanted = Vec::from_iter(paths.iter().map(String::as_str).filter(|it| is_read(it)));
        wanted.sort_by_key(|path| (!path.starts_with('.'), depth_of(path)));
        wanted.truncate(MAX_FILES);
        let mut texts = HashMap::new();
        for (path, bytes) in git.files(commit, &wanted).await? {
            texts.insert(path.into(), decode(&bytes).replace("\r\n", "\n"));
        }
        Ok(Self { paths, texts })
    }

    pub fn top(&self) -> Folder<'_> {
        Folder {
            tree: self,
            prefix: "",
        }
    }

    /// The sub-folders that may hold a project, the outermost first.
    pub fn project_folders(&self) -> Vec<Folder<'_>> {
        let mut prefixes = BTreeSet::new();
        for path in self.texts.keys().filter(|path| !is_aside(path)) {
            let name = name_of(path);
            if MARKERS.contains(&name) && name != path {
                prefixes.insert((depth_of(path), &path[..path.len() - name.len()]));
            }
        }
        let folder = |(_, prefix)| Folder { tree: self, prefix };
        prefixes.into_iter().map(folder).collect()
    }
}

/// One folder of a tree. Names are relative to it.
#[derive(Clone, Copy)]
pub struct Folder<'a> {
    tree: &'a Tree,
    /// Empty at the top, and else ending in a slash.
    pub prefix: &'a str,
}

impl<'a> Folder<'a> {
    /// The path of `name` from the top.
    pub fn path(self, name: &str) -> String {
        format!("{}{}", self.prefix, name.trim_start_matches("./"))
    }

    pub fn has(self, name: &str) -> bool {
        self.tree.paths.contains(&self.path(name))
    }

    pub fn has_folder(self, name: &str) -> bool {
        let name = format!("{}/", name.trim_end_matches('/'));
        self.names_under(&name).next().is_some()
    }

    /// Whether `name` is a file of its own that is named like a script which runs tests.
    pub fn has_test_script(self, name: &str) -> bool {
        let usual = regex!(
            r"(?i)(^|/)(run[ _-]?|unit[_-]?|all[_-]?)?tests?([_.-][\w.-]*|/(run|index|all)[\w.-]*)?$"
        );
        usual.is_match(name) && self.has(name)
    }

    /// Whether a file anywhere below it matches `pattern`.
    pub fn has_match(self, pattern: &Regex) -> bool {
        self.names_under("").any(|name| pattern.is_match(name))
    }

    /// The files whose name begins with `start`.
    pub fn names_under(self, start: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let start = self.path(start);
        self.tree
            .paths
            .range(start.clone()..)
            .take_while(move |path| path.starts_with(&start))
            .map(move |path| &path[self.prefix.len()..])
    }

    /// A file's text. Empty where there is no such file.
    pub fn text(self, name: &str) -> &'a str {
        self.tree
            .texts
            .get(&self.path(name))
            .map_or("", String::as_str)
    }

    /// A JSON file's value. Null where it is missing or malformed, which its own tool will then report.
    pub fn json(self, name: &str) -> Value {
        serde_json::from_str(self.text(name)).unwrap_or_default()
    }

    /// The same, for TOML.
    pub fn toml(self, name: &str) -> Value {
        toml::from_str(self.text(name)).unwrap_or_default()
    }

    /// Whether `other` lies below it.
    pub fn holds(self, other: Folder) -> bool {
        other.prefix.starts_with(self.prefix) && other.prefix != self.prefix
    }

    /// The folders below it that may hold a project.
    pub fn members(self) -> Vec<Self> {
        let mut members = self.tree.project_folders();
        members.retain(|member| self.holds(*member));
        members
    }

    /// `lines`, as lines that run in this folder from the top.
    pub fn inside(self, lines: &[String]) -> Vec<String> {
        lines
            .iter()
            .map(|line| in_folder(self.prefix, line))
            .collect()
    }
}

/// `line`, to be run in the folder `prefix`.
pub fn in_folder(prefix: &str, line: &str) -> String {
    match prefix.trim_end_matches('/') {
        "" => line.into(),
        folder if line.contains("||") => format!("(cd {} && {{ {line}; }})", word(folder)),
        folder => format!("(cd {} && {line})", word(folder)),
    }
}

/// The strings in `value`, which is one or a list.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    }
}
