use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Oid, Proof, Review, RunId, Solution};

/// An event with its place in a run's journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Record {
    #[serde(flatten)]
    pub event: Event,
    pub run_id: RunId,
    /// Absent on events that are not stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<i64>,
    pub at: DateTime<Utc>,
}

/// Something that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Queued,
    Status {
        step: Step,
        message: String,
        /// Set where the run now waits for a person.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        waiting: Option<Waiting>,
        /// Set where `waiting_confirm` is passed with no wait.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        approved_in_advance: bool,
    },
    /// Something that the person should know, and that does not stop the run.
    Note {
        message: String,
    },
    /// The model's text as it streams. Not stored.
    Delta {
        content: String,
    },
    Thinking {
        content: String,
    },
    /// A person's words: guidance, or a request for changes.
    Guidance {
        content: String,
    },
    ToolCall {
        id: String,
        name: String,
        #[cfg_attr(test, ts(type = "unknown"))]
        input: Value,
    },
    ToolResult {
        id: String,
        output: String,
        is_error: bool,
    },
    Plan {
        items: Vec<PlanItem>,
    },
    Usage(Usage),
    Proof(Box<Proof>),
    Solution {
        data: Box<Solution>,
    },
    /// In place of a solution, for the pull request as of `commit`.
    Review {
        commit: Oid,
        data: Review,
    },
    Diff {
        data: String,
    },
    Done {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        branch: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pr_url: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        review_url: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answer: Option<String>,
    },
    Error {
        message: String,
    },
    Cancelled,
}

impl Event {
    pub fn status(step: Step, message: impl Into<String>) -> Self {
        Self::Status {
            step,
            message: message.into(),
            waiting: None,
            approved_in_advance: false,
        }
    }

    pub fn note(message: impl Into<String>) -> Self {
        Self::Note {
            message: message.into(),
        }
    }
}

/// What a run waits for, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Waiting {
    pub on: Awaited,
    /// What holds the solution, or what went wrong. Empty where it only needs its approval.
    pub reasons: Vec<String>,
}

/// What a waiting run needs: approval of its solution or review, or to be resumed after a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    Solution,
    Review,
    Resume,
}

/// A run's progress, as `status` events name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Cloning,
    Analyzing,
    Proposing,
    WaitingConfirm,
    Implementing,
    Pushing,
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PlanItem {
    pub text: String,
    #[serde(default)]
    pub done: bool,
}

/// A run's totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Usage {
    /// All input, the cached part included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// Absent where the model's price is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// The cost, as people read it.
    pub fn cost(&self) -> String {
        match self.cost_usd {
            Some(dollars) => format!("${dollars:.2}"),
            None if self.input_tokens == 0 => "$0.00".into(),
            None => "unknown".into(),
        }
    }
}
