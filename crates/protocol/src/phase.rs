//! Where a run is in its life. All of this is stored, so a change here needs a migration.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Approval, LimitSettings, Oid, RepoName, SandboxKind};

/// Where a run is. It holds all that a process needs to know to go on from there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It waits for a worker, which will begin with `stage`.
    Queued {
        stage: Stage,
        crashes: u32,
    },
    /// A process owns it. `crashes` counts the owners that died since it last made progress.
    Running {
        stage: Stage,
        crashes: u32,
    },
    /// It waits for a person, and lives in the database alone.
    Waiting {
        on: Wait,
        after_fault: bool,
    },
    Ended(End),
}

/// The five steps of the pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Getting the sandbox and the instruction ready: for the start, or for the text of a revision.
    Preparing {
        order: Order,
        revision: Option<String>,
    },
    /// An engine has the sandbox.
    Working(Order),
    /// The engine has stopped, and its change is tested.
    Proving(Order),
    /// A solution or a review is stored, and may need a person.
    Approving(Order),
    Publishing(Box<Publication>),
}

/// The terms of the work under way, which is a run's start or its latest revision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Order {
    /// Its result is approved in advance.
    pub approved: bool,
    /// Limits in place of those of the run's start.
    pub limits: LimitSettings,
    /// A sandbox in place of that of the run's start.
    pub sandbox: Option<SandboxKind>,
}

/// An approval that is being carried out, and how much of it is done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Publication {
    pub approval: Approval,
    pub pushed: Option<Pushed>,
    /// The pull request that has the pushed commit.
    pub pr_url: Option<String>,
}

/// A commit that has arrived on a branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pushed {
    pub branch: String,
    pub commit: Oid,
    /// The fork that has the branch, where the repository itself does not.
    pub fork: Option<RepoName>,
}

/// What a waiting run needs of a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// To approve or revise its solution.
    Solution,
    /// To approve or revise its review.
    Review,
    /// To mend a fault that keeps its saved work out of reach. Then it goes on with this stage.
    Resume(Stage),
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// With words and no change, so any solution that it had is withdrawn.
    Answered,
    /// Its solution, its review, or the proof that was all its work.
    Published,
    Failed,
    /// It failed for a fault in a flag or a setting.
    Misconfigured,
    Cancelled,
}

impl Phase {
    pub fn state(&self) -> State {
        match self {
            Self::Queued { .. } => State::Queued,
            Self::Running { .. } => State::Working,
            Self::Waiting { .. } => State::Waiting,
            Self::Ended(End::Answered | End::Published) => State::Done,
            Self::Ended(End::Failed | End::Misconfigured) => State::Failed,
            Self::Ended(End::Cancelled) => State::Cancelled,
        }
    }

    /// The stage that is under way, or that comes next.
    pub fn stage(&self) -> Option<&Stage> {
        match self {
            Self::Queued { stage, .. } | Self::Running { stage, .. } => Some(stage),
            Self::Waiting { .. } | Self::Ended(_) => None,
        }
    }

    /// Whether it is approved, and needs no more of a model or a sandbox.
    pub fn is_publishing(&self) -> bool {
        matches!(self.stage(), Some(Stage::Publishing(_)))
    }
}

impl Stage {
    pub fn order(&self) -> Option<Order> {
        match self {
            Self::Preparing { order, .. }
            | Self::Working(order)
            | Self::Proving(order)
            | Self::Approving(order) => Some(*order),
            Self::Publishing(_) => None,
        }
    }
}

/// A run's phase in one word, as lists and the API show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    Working,
    /// For a person.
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
