use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{IssueRef, Oid, RepoName};

/// What a door asks the pipeline to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub door: Door,
    pub repository: Repository,
    /// The thread to read.
    pub issue: Option<IssueRef>,
    /// The person's own words.
    pub task: Option<String>,
    /// How to publish, where the approval does not say otherwise.
    pub publish: Approval,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Door {
    Terminal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repository {
    /// The run ends in a pull request.
    Github(RepoName),
    /// The run starts from `head` and ends in a local branch.
    Local { path: PathBuf, head: Oid },
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Github(name) => name.fmt(f),
            Self::Local { path, .. } => path.display().fmt(f),
        }
    }
}

/// A person's choices for publishing a solution.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approval {
    /// The tree that the person saw. The approval is refused if it is no longer the solution.
    pub tree: Option<Oid>,
    pub branch: Option<String>,
    pub draft: bool,
    pub signoff: bool,
    pub author: Option<Identity>,
}

impl Approval {
    /// These choices, with `earlier` ones where none was made.
    pub fn or(self, earlier: &Self) -> Self {
        Self {
            branch: self.branch.or_else(|| earlier.branch.clone()),
            draft: self.draft || earlier.draft,
            signoff: self.signoff || earlier.signoff,
            author: earlier.author.clone().or(self.author),
            ..self
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub email: String,
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <{}>", self.name, self.email)
    }
}
