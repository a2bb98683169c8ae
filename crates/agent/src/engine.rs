//! What the pipeline asks of an engine, and what it offers one.

use anyhow::Result;
use async_trait::async_trait;
use pullwright_protocol::{Event, Image, Plan, Question, Review, Submission};
use pullwright_sandbox::Sandbox;
use pullwright_secrets::{Mask, Secrets};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Meter, mcp::Toolbox};

/// An agent loop: ours, or a vendor's CLI.
#[async_trait]
pub trait Engine: Send + Sync {
    /// Works until there is an outcome. By then, the files and the engine's state are saved.
    async fn work(&self, job: Job<'_>) -> Result<Outcome>;
}

/// One stretch of work for an engine, with all that it needs.
pub struct Job<'a> {
    pub goal: Goal,
    pub dialogue: Dialogue,
    pub instruction: Instruction,
    /// All that the engine has saved for this run, in order.
    pub saved: Vec<Value>,
    pub sandbox: &'a dyn Sandbox,
    pub host: &'a dyn Host,
    pub toolbox: &'a Toolbox,
    pub meter: &'a mut Meter,
}

/// How the model may turn to a person. Its tools stay for a whole conversation, since signatures are bound to them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dialogue {
    /// How many more questions it may ask. `None` where nobody could answer.
    pub questions_left: Option<u32>,
    /// Whether the conversation began with a plan as its goal.
    pub plans_first: bool,
}

/// What the work is to end with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Change,
    /// A plan for a change. Once that is approved, the same conversation makes the change.
    Plan,
    /// A change, and replies to review threads.
    FollowUp,
    Review,
}

impl Goal {
    /// The name of the tool that ends the work.
    pub fn last_tool(self) -> &'static str {
        match self {
            Self::Change | Self::FollowUp => "submit",
            Self::Plan => "submit_plan",
            Self::Review => "submit_review",
        }
    }
}

/// What an engine is told to do next.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Instruction {
    Start {
        system: String,
        task: String,
        images: Vec<Image>,
    },
    /// More words for the same conversation.
    Continue(String),
    /// The same, for words that a compaction need not repeat.
    Notice(String),
    /// The last instruction is already saved, and its work was interrupted.
    Resume,
}

/// The run, as an engine sees it.
#[async_trait]
pub trait Host: Send + Sync {
    async fn emit(&self, event: Event) -> Result<()>;

    /// Appends to the engine's state. Where files were touched, a checkpoint is stored with it or
    /// not at all.
    async fn save(&self, entries: Vec<Value>, files: Files) -> Result<()>;

    /// Hears that the model has written the file at `path`, which it therefore means to be kept.
    async fn note_written(&self, path: &str) -> Result<()>;

    /// What the model has to mend before `submission` can be taken, given the files as they are now.
    async fn objection(&self, submission: &Submission) -> Result<Option<String>>;

    /// What the engine is to do next. Asked before each model call.
    async fn directive(&self) -> Result<Directive>;
}

/// The host's answer to an engine that is about to call the model.
pub enum Directive {
    Continue,
    /// A person's words or the host's, to add to the conversation.
    Guidance(String),
    /// The same, for words that a compaction need not repeat.
    Notice(String),
    /// A limit of the host's own: the cause and the remedy.
    Stop(String),
    Pause,
}

/// Whether the workspace may have changed since the last save.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Files {
    #[default]
    Untouched,
    Touched,
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Submitted(Submission),
    Reviewed(Review),
    Planned(Plan),
    Asked(Question),
    /// A reply with no tool call.
    Replied(String),
    /// A limit, or a model that cannot go on: the cause and the remedy.
    Stopped(String),
    /// The provider gave no reply, which says nothing of the model: the cause and the remedy.
    Unserved(String),
    /// Paused by the host, to be resumed.
    Paused,
}

impl Mask for Outcome {
    fn mask(&mut self, secrets: &Secrets) {
        match self {
            Self::Submitted(submission) => submission.mask(secrets),
            Self::Reviewed(review) => review.mask(secrets),
            Self::Planned(plan) => {
                plan.summary.mask(secrets);
                plan.items.mask(secrets);
            }
            Self::Asked(asked) => {
                asked.question.mask(secrets);
                asked.options.mask(secrets);
            }
            Self::Replied(text) | Self::Stopped(text) | Self::Unserved(text) => text.mask(secrets),
            Self::Paused => {}
        }
    }
}
