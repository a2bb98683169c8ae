//! The events of a run, as they are stored and sent.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Attempt, AttemptId, Excerpt, Oid, Proof, Review, RunId, Solution};

/// An event with its place in a run's journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Record {
    #[serde(flatten)]
    pub event: Event,
    pub run_id: RunId,
    /// The event's number in the journal. Absent on events that are not stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<i64>,
    pub at: DateTime<Utc>,
    /// In a run with several attempts, the one that it is about. Absent where it is about them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<AttemptId>,
}

/// Something that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The run waits for a worker.
    Queued,
    /// The run has reached a step.
    Status {
        step: Step,
        message: String,
        /// What the run now waits for, if it waits for a person.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        waiting: Option<Waiting>,
        /// Whether the run passes `waiting_confirm` with no wait.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        approved_in_advance: bool,
    },
    /// Something that the person should know, and that does not stop the run.
    Note { message: String },
    /// The model's text as it streams. Not stored.
    Delta { content: String },
    /// A finished piece of the model's reasoning or text.
    Thinking { content: String },
    /// A person's words: guidance, or a request for changes.
    Guidance { content: String },
    /// The model calls a tool.
    ToolCall {
        id: String,
        name: String,
        #[cfg_attr(test, ts(type = "unknown"))]
        input: Value,
    },
    /// The output of the tool call with the same `id`.
    ToolResult {
        id: String,
        output: String,
        is_error: bool,
    },
    /// The model's whole plan, in place of any before it.
    Plan {
        items: Vec<PlanItem>,
        /// Only a plan that is offered for approval has one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        summary: Option<String>,
    },
    /// The model asks the person something, and may name some answers.
    Question {
        content: String,
        #[serde(default)]
        options: Vec<String>,
    },
    /// All the attempts as they stand, and the one that an approval or a revision means unless it names another.
    Attempts {
        items: Vec<Attempt>,
        chosen: AttemptId,
    },
    /// The run's totals so far.
    Usage(Usage),
    /// The result of testing a change.
    Proof(Box<Proof>),
    /// The change that the run offers.
    Solution { data: Box<Solution> },
    /// The review that the run offers in place of a solution, of the pull request as of `commit`.
    Review {
        commit: Oid,
        data: Review,
        /// The code of each finding, in their order, where its file could be read.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        excerpts: Vec<Option<Excerpt>>,
    },
    /// The solution's unified diff.
    Diff { data: String },
    /// The run has ended, with what it published or answered.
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
    /// A fault that stopped the run.
    Error { message: String },
    /// The run was cancelled.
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

    /// The checklist of the work under way.
    pub fn checklist(items: Vec<PlanItem>) -> Self {
        let summary = None;
        Self::Plan { items, summary }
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
    /// Whether the reasons tell of a fault. Whatever held the solution before still does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub after_fault: bool,
}

impl Waiting {
    /// A wait with nothing amiss.
    pub fn on(on: Awaited) -> Self {
        Self {
            on,
            reasons: Vec::new(),
            after_fault: false,
        }
    }
}

/// What a waiting run needs: approval of its solution, review or plan, an answer, or to be resumed after a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    Solution,
    Review,
    Plan,
    Answer,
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

/// What the model means to do, for a person to approve before it starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Plan {
    pub summary: String,
    pub items: Vec<PlanItem>,
}

/// What the model needs to know from a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub question: String,
    #[serde(default)]
    pub options: Vec<String>,
}

impl From<Plan> for Event {
    fn from(Plan { summary, items }: Plan) -> Self {
        let summary = Some(summary);
        Self::Plan { items, summary }
    }
}

impl From<Question> for Event {
    fn from(Question { question, options }: Question) -> Self {
        let content = question;
        Self::Question { content, options }
    }
}

/// One step of the model's plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PlanItem {
    pub text: String,
    #[serde(default)]
    pub done: bool,
}

/// The tokens that a run has used, and their cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Usage {
    /// All input tokens, the cached ones included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// The cost in dollars. Absent where the model's price is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Both together. The cost is unknown where either has used a model whose price is.
    pub fn plus(self, other: Self) -> Self {
        if self == Self::default() {
            return other;
        }
        if other == Self::default() {
            return self;
        }
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            cached_tokens: self.cached_tokens.saturating_add(other.cached_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd: self.cost_usd.zip(other.cost_usd).map(|(a, b)| a + b),
        }
    }

    /// The cost, as people read it.
    pub fn cost(&self) -> String {
        match self.cost_usd {
            Some(dollars) => format!("${dollars:.2}"),
            None if self.input_tokens == 0 => "$0.00".into(),
            None => "unknown".into(),
        }
    }
}
