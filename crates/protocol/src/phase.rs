//! Where a run is in its life. All of this is stored, so a change here needs a migration.

use std::{fmt, str::FromStr};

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

/// The steps of the pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Getting the sandbox and the instruction ready: for the start, or for a revision.
    Preparing {
        order: Order,
        revision: Option<Revision>,
    },
    /// Several candidates work and are proved side by side, and then one is chosen.
    Attempting(Order),
    /// An engine has the sandbox.
    Working(Order),
    /// The engine has stopped, and its change is tested.
    Proving(Order),
    /// A solution or a review is stored, and may need a person.
    Approving(Order),
    Publishing(Box<Publication>),
}

/// What a person has told a waiting run, so that it goes back to work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Revision {
    /// To its question.
    Answer(String),
    /// To carry out its plan. With no braces it would be stored like a request for changes.
    PlanApproved {},
    ByHand(Handiwork),
    /// To its solution, its review or its plan.
    #[serde(untagged)]
    Changes(String),
}

/// A person's own commits, whose files are the candidate's latest checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handiwork {
    /// Those since the run's base, the newest first.
    pub commits: Vec<Oid>,
    /// The subject of the newest.
    pub subject: String,
    /// What the model is to do next. With none, the files are only proved.
    pub text: Option<String>,
}

impl Revision {
    /// The person's own words.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Answer(text) | Self::Changes(text) => Some(text),
            Self::ByHand(work) => work.text.as_deref(),
            Self::PlanApproved {} => None,
        }
    }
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

impl Order {
    /// These terms, added to those of an order that is not yet fulfilled.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            approved: self.approved || earlier.approved,
            limits: self.limits.or(earlier.limits),
            sandbox: self.sandbox.or(earlier.sandbox),
        }
    }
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
    /// To approve or revise its plan. Then it goes on with this order.
    Plan(Order),
    /// To answer its question. Then it goes on with this order.
    Answer(Order),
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
    /// Whether a model may be called. A person's own commits are only proved.
    pub fn needs_model(&self) -> bool {
        !matches!(
            self,
            Self::Preparing {
                revision: Some(Revision::ByHand(Handiwork { text: None, .. })),
                ..
            } | Self::Publishing(_)
        )
    }

    pub fn order(&self) -> Option<Order> {
        match self {
            Self::Preparing { order, .. }
            | Self::Attempting(order)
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

impl FromStr for State {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(name.to_lowercase().into())
    }
}
