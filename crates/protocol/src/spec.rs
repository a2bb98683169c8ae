//! What a run is asked to do.

use std::{fmt, path::PathBuf};

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Approval, AttemptCount, AttemptId, Branch, IssueRef, ModelChoice, Oid, RepoConfig, RepoName,
    Requirement, RunId,
};

/// All that was asked of a run. A door fills it in, it is stored at the start, and it never changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSpec {
    /// Shown and searched by. What differs between doors is in `policy`.
    pub door: Door,
    pub repository: Repository,
    /// The thread to read.
    pub issue: Option<IssueRef>,
    /// The branch to start from and to merge into, in place of the default one.
    #[serde(default)]
    pub base: Option<String>,
    /// The person's own words.
    pub task: Option<String>,
    #[serde(default)]
    pub purpose: Purpose,
    /// What was written in the thread after this time is left out.
    pub frozen_at: Option<DateTime<Utc>>,
    /// A pull request's head when the person asked.
    pub head: Option<Oid>,
    /// The login of whoever asked in a comment.
    pub sender: Option<String>,
    /// How to publish, where the approval does not say otherwise.
    pub publish: Approval,
    /// `None` for a proof alone, and for an `init` or an update where no key is set.
    #[serde(flatten)]
    pub model: Option<ModelChoice>,
    /// More models of the same provider. The attempts take them all in turn.
    #[serde(default)]
    pub other_models: Vec<String>,
    /// The operator's number of attempts, for a repository that names none.
    #[serde(default)]
    pub default_attempts: Option<AttemptCount>,
    /// Whether a plan was asked for, whatever the repository's settings say.
    #[serde(default)]
    pub plan_first: bool,
    /// Whether a folder's `head` is a commit of its working tree, which only the store has.
    #[serde(default)]
    pub uncommitted: bool,
    #[serde(default)]
    pub origin: Option<Origin>,
    #[serde(default)]
    pub proof: ProofSpec,
    pub sandbox: SandboxKind,
    /// The GitHub server that `repository` and `issue` are on.
    pub github: Option<String>,
    #[serde(default)]
    pub limits: LimitSettings,
    /// Settings that beat the repository's own file.
    #[serde(default)]
    pub overrides: RepoConfig,
    pub policy: Policy,
    /// The operator's file, where a terminal's command named one. A later command reads it again.
    #[serde(default)]
    pub config_file: Option<PathBuf>,
}

impl RunSpec {
    /// The thread that its change is about. An `init` only happens to be asked for in one.
    pub fn subject(&self) -> Option<&IssueRef> {
        self.issue
            .as_ref()
            .filter(|_| self.purpose != Purpose::Init)
    }

    /// Whether its model may ask a person. A wrong guess wastes no review.
    pub fn may_ask(&self) -> bool {
        self.policy.is_attended && self.purpose != Purpose::Review
    }

    /// The model of an attempt, for work that needs one.
    pub fn model_of(&self, attempt: AttemptId) -> Result<ModelChoice> {
        let mut choice = self
            .model
            .clone()
            .context("The run began with no model. Set a key, and start another.")?;
        let turn = attempt.0.saturating_sub(1) as usize % (self.other_models.len() + 1);
        if let Some(other) = turn.checked_sub(1) {
            choice.model.clone_from(&self.other_models[other]);
        }
        Ok(choice)
    }

    /// The same request, for a run that comes of `origin` through another door, or the same.
    pub fn again(&self, origin: Origin, door: Door, policy: Policy) -> Self {
        let policy = Policy {
            approved_in_advance: policy.approved_in_advance,
            thread_order: policy.thread_order,
            is_capped_hourly: policy.is_capped_hourly,
            drops_unposted_review: policy.drops_unposted_review,
            ..self.policy
        };
        Self {
            door,
            policy,
            origin: Some(origin),
            ..self.clone()
        }
    }
}

/// The ended run that a run comes of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// It failed or was cancelled. This one has its files, and a new conversation.
    Retry(RunId),
    /// It answered or published. This one has its conversation, and works on its branch.
    Sequel(RunId),
}

impl Origin {
    pub fn run(&self) -> &RunId {
        match self {
            Self::Retry(id) | Self::Sequel(id) => id,
        }
    }
}

/// What is asked of a run that only proves a change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProofSpec {
    /// For a folder, the branch that its `HEAD` would merge into.
    pub base: Option<Branch>,
    /// The narrow command. Without one, it is made from the changed tests.
    pub command: Option<String>,
    /// Whether the proof is posted on its pull request.
    pub is_posted: bool,
}

/// The rules that a door sets for its runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// The first solution is published with no person, unless something holds it.
    pub approved_in_advance: bool,
    /// The operator's weakest verdict. A repository can raise it, and not lower it.
    pub require: Option<Requirement>,
    pub thread_order: ThreadOrder,
    /// The run, and each revision, counts towards its repository's hourly cap.
    pub is_capped_hourly: bool,
    /// The task is the whole instruction, and may be a question. Otherwise it adds to the issue.
    pub task_stands_alone: bool,
    /// While a pull request of ours for the same issue is open, the commit goes there.
    pub adds_to_own_pull: bool,
    /// A review that cannot be posted fails, since nobody would come back to approve it again.
    pub drops_unposted_review: bool,
    /// A commit with no named author is by the App, where the App pushes it.
    pub commits_as_app: bool,
    /// Someone is there to answer a question, or to approve a plan.
    pub is_attended: bool,
    /// Its sandboxes see no commit after its base, and no network once they are set up.
    pub is_sealed: bool,
}

/// How a run takes turns with the other runs on its issue or pull request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThreadOrder {
    /// It waits for none, and holds none up.
    #[default]
    Free,
    /// It starts once earlier runs have stopped working.
    AfterWork,
    /// It starts once earlier runs have ended, so that "approve" in the thread means one change.
    AfterApproval,
}

/// The limits that someone has set. Those that nobody has set have defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LimitSettings {
    pub turns: Option<u32>,
    pub dollars: Option<f64>,
    pub minutes: Option<f64>,
}

impl LimitSettings {
    /// These limits, with those of `other` where none is set.
    pub fn or(self, other: Self) -> Self {
        Self {
            turns: self.turns.or(other.turns),
            dollars: self.dollars.or(other.dollars),
            minutes: self.minutes.or(other.minutes),
        }
    }
}

/// Where a run's commands run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxKind {
    Local,
    Container,
    E2b,
}

impl SandboxKind {
    pub const ALL: [Self; 3] = [Self::Local, Self::Container, Self::E2b];
}

impl fmt::Display for SandboxKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for SandboxKind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.to_string().eq_ignore_ascii_case(name))
            .ok_or("use local, container or e2b")
    }
}

/// What a run is for.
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
    /// Proves someone's change, with no model: a pull request, or a folder's `HEAD`.
    Proof,
    /// Writes the repository's settings, with a model only where inference is not enough.
    Init,
    /// Merges a pull request's base into it, with a model only where they conflict.
    Update,
}

/// The way in through which a run was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Door {
    Terminal,
    App,
    Web,
    Action,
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

/// The repository that a run works on.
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
