use std::{fmt, path::PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{IssueRef, Oid, RepoName, Review};

/// What a door asks the pipeline to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub door: Door,
    pub repository: Repository,
    /// The thread to read.
    pub issue: Option<IssueRef>,
    /// The person's own words.
    pub task: Option<String>,
    /// What was written in the thread after this is left out.
    pub frozen_at: Option<DateTime<Utc>>,
    /// A pull request's head when the person asked.
    pub head: Option<Oid>,
    /// How to publish, where the approval does not say otherwise.
    pub publish: Approval,
    #[serde(default)]
    pub purpose: Purpose,
    /// The login of whoever asked through the App.
    #[serde(default)]
    pub sender: Option<String>,
}

impl Request {
    pub fn new(
        door: Door,
        repository: Repository,
        issue: Option<IssueRef>,
        task: Option<String>,
    ) -> Self {
        let (frozen_at, head, publish, purpose, sender) = Default::default();
        Self {
            door,
            repository,
            issue,
            task,
            frozen_at,
            head,
            publish,
            purpose,
            sender,
        }
    }
}

/// All but the first are for a pull request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    #[default]
    Change,
    Review,
    /// Takes up the changes that a reviewer requested.
    FollowUp,
    /// Mends the checks that failed on `head`.
    Repair,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Door {
    Terminal,
    App,
    Web,
}

/// Whose credential a run uses on GitHub.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    /// `GITHUB_TOKEN`, or else the App's.
    Operator,
    App,
    /// Someone who signed in, by their id on GitHub.
    Person(u64),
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
    /// The same, for a review.
    pub review: Option<Review>,
    pub branch: Option<String>,
    pub draft: Option<bool>,
    pub signoff: bool,
    pub author: Option<Identity>,
    /// These three replace the solution's own.
    pub title: Option<String>,
    pub summary: Option<String>,
    pub commit_message: Option<String>,
}

impl Approval {
    /// These choices, with `earlier` ones where none was made.
    pub fn or(self, earlier: &Self) -> Self {
        Self {
            branch: self.branch.or_else(|| earlier.branch.clone()),
            draft: self.draft.or(earlier.draft),
            signoff: self.signoff || earlier.signoff,
            // The author is whoever asked, not whoever approves.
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

impl Identity {
    pub fn ours() -> Self {
        Self {
            name: "Pullwright".into(),
            email: "pullwright@noreply.invalid".into(),
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <{}>", self.name, self.email)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    Working,
    /// For a person. It has no owner, and lives in the database alone.
    Waiting,
    Done,
    Failed,
    Cancelled,
}

impl State {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
