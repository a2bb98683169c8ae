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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Queued,
    Status {
        step: Step,
        message: String,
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
        }
    }

    pub fn note(message: impl Into<String>) -> Self {
        Self::Note {
            message: message.into(),
        }
    }
}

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
    /// For people to read.
    pub fn cost(&self) -> String {
        match self.cost_usd {
            Some(dollars) => format!("${dollars:.2}"),
            None if self.input_tokens == 0 => "$0.00".into(),
            None => "unknown".into(),
        }
    }
}
