//! What a repository says about itself: its settings, its instructions, and how it writes commits.

use std::collections::HashMap;

use anyhow::Result;
use pullwright_git::Git;
use pullwright_proof::infer::{Inferred, infer};
use pullwright_protocol::{Oid, RepoConfig, decode};

use crate::instructions::{Instructions, Quote};

/// In each of these lists, the first file that exists counts.
pub const PULL_TEMPLATES: &[&str] = &[
    ".github/pull_request_template.md",
    ".github/PULL_REQUEST_TEMPLATE.md",
    "pull_request_template.md",
    "PULL_REQUEST_TEMPLATE.md",
    "docs/pull_request_template.md",
    "docs/PULL_REQUEST_TEMPLATE.md",
    ".github/PULL_REQUEST_TEMPLATE",
];
pub const GUIDES: &[&str] = &[
    "CONTRIBUTING.md",
    ".github/CONTRIBUTING.md",
    "docs/CONTRIBUTING.md",
    "CONTRIBUTING.rst",
    "CONTRIBUTING",
    "contributing.md",
    "docs/contributing.md",
    "docs/contributing.rst",
];

/// The files in which a repository sets its rules, as one commit has them.
pub struct HouseRules {
    files: HashMap<&'static str, Vec<u8>>,
    pub instructions: Instructions,
    /// Those of its latest commits.
    pub subjects: Vec<String>,
    /// What its manifests and workflows suggest.
    pub inferred: Inferred,
}

impl HouseRules {
    pub async fn read(git: &Git, commit: &Oid) -> Result<Self> {
        let others = &[RepoConfig::FILE, ".gitattributes", ".gitmodules"];
        let paths = [PULL_TEMPLATES, GUIDES, others].concat();
        let from_all_paths = async {
            let all = git.paths(commit).await?;
            tokio::try_join!(
                Instructions::read(git, commit, &all),
                infer(git, commit, &all)
            )
        };
        let (files, subjects, (instructions, inferred)) = tokio::try_join!(
            git.files(commit, &paths),
            git.subjects(commit),
            from_all_paths
        )?;
        Ok(Self {
            files,
            instructions,
            subjects,
            inferred,
        })
    }

    /// Its `.pullwright.toml`. Empty where it has none.
    pub fn settings_file(&self) -> &[u8] {
        self.files.get(RepoConfig::FILE).map_or(&[], Vec::as_slice)
    }

    /// The settings in that file.
    pub fn config(&self) -> Result<RepoConfig> {
        RepoConfig::read(self.settings_file())
    }

    pub fn has_submodules(&self) -> bool {
        self.files.contains_key(".gitmodules")
    }

    pub fn uses_lfs(&self) -> bool {
        let attributes = self.files.get(".gitattributes");
        attributes.is_some_and(|file| decode(file).contains("filter=lfs"))
    }

    /// The first of `paths` that exists.
    pub fn first(&self, paths: &[&'static str]) -> Option<&'static str> {
        paths
            .iter()
            .copied()
            .find(|path| self.files.contains_key(path))
    }

    /// Up to `max_bytes` of the first of `paths` that exists.
    pub fn quote(&self, paths: &[&'static str], max_bytes: usize) -> Option<Quote> {
        let path = self.first(paths)?;
        Some(Quote::new(path, &self.files[path]).cut(max_bytes))
    }
}
