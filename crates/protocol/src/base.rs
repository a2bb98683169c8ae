//! What a run found when it was prepared. All of this is stored, so a change here needs a migration.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Demands, IssueRef, Oid, RepoConfig, RepoName, Repository};

/// The commit that a run works on, the settings that hold there, and where its work will go.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Base {
    /// Under its present name, which whoever asked may not know.
    pub repository: Repository,
    pub commit: Oid,
    /// The repository's settings, as the base branch had them.
    pub config: RepoConfig,
    pub destination: Destination,
    /// For a pull request, the branch that it would merge into.
    pub target: Option<Branch>,
    pub has_submodules: bool,
    /// The versions of toolchains that the base branch asks for.
    #[serde(default)]
    pub pins: Vec<Pin>,
    /// The review threads that a follow-up answers, each named by its top comment.
    #[serde(default)]
    pub threads: Vec<u64>,
    /// The fingerprints of the findings that our earlier reviews posted.
    #[serde(default)]
    pub findings: BTreeSet<String>,
    #[serde(default)]
    pub demands: Demands,
    /// Whether its thread is a pull request into another branch, which the new one must not close.
    #[serde(default)]
    pub is_backport: bool,
    /// Whether a check objects to the title of a pull request of ours, which the model's title then replaces.
    #[serde(default)]
    pub mends_title: bool,
    /// The solution of which a person has heard that it conflicts with the base branch, by its tree.
    #[serde(default)]
    pub known_conflict: Option<Oid>,
    /// The base branch's instructions for some paths alone.
    #[serde(default)]
    pub instructions: Vec<InstructionFile>,
    /// Whether a person approves a plan before the work starts.
    #[serde(default)]
    pub plans_first: bool,
    /// In a folder, the branch that `commit` was taken from.
    #[serde(default)]
    pub started_on: Option<String>,
}

/// A file of instructions, which the model is shown when it first works on a path that they are for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstructionFile {
    pub path: String,
    /// As in `.gitignore`.
    pub patterns: Vec<String>,
}

impl Base {
    pub fn new(repository: Repository, commit: Oid, destination: Destination) -> Self {
        Self {
            repository,
            commit,
            destination,
            config: RepoConfig::default(),
            target: None,
            has_submodules: false,
            pins: Vec::new(),
            started_on: None,
            threads: Vec::new(),
            findings: BTreeSet::new(),
            demands: Demands::default(),
            is_backport: false,
            mends_title: false,
            known_conflict: None,
            instructions: Vec::new(),
            plans_first: false,
        }
    }

    /// The number of `issue`, where a new pull request resolves it.
    pub fn closes(&self, issue: Option<&IssueRef>) -> Option<u32> {
        match self.destination {
            Destination::NewPull { fork: false, .. } if !self.is_backport => {
                issue.map(|issue| issue.number)
            }
            _ => None,
        }
    }

    /// The branch that the work is to be merged into.
    pub fn base_branch(&self) -> Option<&str> {
        match (&self.target, &self.destination) {
            (Some(target), _) => Some(&target.name),
            (None, Destination::NewPull { base, .. }) => Some(base),
            (None, _) => None,
        }
    }

    /// The commit whose settings and instructions count. A pull request must not write its own rules.
    pub fn trusted_commit(&self) -> &Oid {
        match &self.target {
            Some(target) => &target.commit,
            None => &self.commit,
        }
    }
}

/// The versions of a toolchain that a repository's file allows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    pub toolchain: Toolchain,
    /// A series such as `3.12`, or a range.
    pub wanted: String,
    pub file: String,
}

/// A toolchain whose pin is honoured.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Toolchain {
    Python,
    Node,
}

/// A branch, and where it was.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branch {
    pub name: String,
    pub commit: Oid,
}

/// What publishing makes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    LocalBranch,
    /// `fork` is set where it would republish a fork's commits, in a repository whose CI has secrets.
    NewPull {
        base: String,
        fork: bool,
    },
    /// One more commit on an open pull request.
    Pull {
        repo: RepoName,
        branch: String,
        url: String,
    },
    /// A review or a proof of this pull request, and no commit.
    Review {
        url: String,
    },
}
