//! The model's tools, written once on top of any sandbox. A failure is a result that says what to do next.

mod edit;
mod files;
mod search;
mod specs;
mod submit;

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use pullwright_protocol::{PlanItem, Review};
use pullwright_sandbox::{
    Gone, Sandbox,
    cut::cut,
    shell::{self, Exit},
};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

pub use self::specs::specs;
use crate::{
    Goal, Outcome, Submission,
    mcp::Toolbox,
    model::{Message, ToolCall, ToolResult, ToolSpec},
};

/// Leaves room for a warning within the 40,000 characters that a result may have.
const MAX_RESULT_BYTES: u64 = 39_500;
const DEFAULT_SECONDS: u64 = 300;
const MAX_SECONDS: u64 = 1800;
const MAX_TIME: Duration = Duration::from_secs(MAX_SECONDS + 30);

/// Answers calls that did not run.
pub fn not_run(calls: &[ToolCall], why: &str) -> Message {
    let answer = |call: &ToolCall| ToolResult {
        id: call.id.clone(),
        output: why.into(),
        is_error: true,
    };
    Message::Results(calls.iter().map(answer).collect())
}

#[derive(Deserialize)]
#[serde(tag = "name", content = "input", rename_all = "snake_case")]
enum Call {
    ReadFile {
        path: String,
        offset: Option<usize>,
        limit: Option<usize>,
    },
    EditFile {
        path: String,
        old: String,
        new: String,
        all: Option<bool>,
    },
    WriteFile {
        path: String,
        content: String,
    },
    ListFiles {
        path: Option<String>,
    },
    SearchCode {
        pattern: String,
        path: Option<String>,
        glob: Option<String>,
    },
    RunCommand {
        command: String,
        timeout_seconds: Option<u64>,
    },
    UpdatePlan {
        items: Vec<PlanItem>,
    },
    Submit(Submission),
    SubmitReview(Review),
}

impl Call {
    fn parse(
        ToolCall { name, input, .. }: &ToolCall,
        goal: Goal,
        others: &[ToolSpec],
    ) -> Result<Self> {
        let names = Vec::from_iter(
            specs(goal)
                .iter()
                .chain(others)
                .map(|tool| tool.name.as_str()),
        );
        ensure!(
            names.contains(&name.as_str()),
            "There is no tool {name:?}. Use one of: {}.",
            names.join(", ")
        );
        ensure!(
            input.is_object(),
            "The arguments are not a valid JSON object. Call {name} again."
        );
        serde_json::from_value(json!({ "name": name, "input": input }))
            .map_err(|error| anyhow!("Wrong arguments: {error}. Call {name} again."))
    }
}

/// What a call means for the run, besides its result.
pub enum Effect {
    None,
    Touched,
    Planned(Vec<PlanItem>),
    Ended(Outcome),
}

pub struct Tools<'a> {
    pub goal: Goal,
    sandbox: &'a dyn Sandbox,
    toolbox: &'a Toolbox,
    /// The most bytes in a result.
    room: usize,
    deadline: Instant,
}

impl<'a> Tools<'a> {
    pub fn new(
        goal: Goal,
        sandbox: &'a dyn Sandbox,
        toolbox: &'a Toolbox,
        context_tokens: u64,
        deadline: Instant,
    ) -> Self {
        // A byte for each token of the window keeps one result to about a quarter of it.
        Self {
            goal,
            sandbox,
            toolbox,
            room: context_tokens.clamp(2000, MAX_RESULT_BYTES) as usize,
            deadline,
        }
    }

    /// Fails only where the sandbox is gone: the call is then for the next one.
    pub async fn call(&self, call: &ToolCall) -> Result<(ToolResult, Effect)> {
        let mut effect = Effect::None;
        let run = async {
            ensure!(
                Instant::now() < self.deadline,
                "Not run: the run is out of time."
            );
            if self.toolbox.touches_files(&call.name) {
                effect = Effect::Touched;
            }
            match self.toolbox.call(call).await {
                Some(ToolResult {
                    output,
                    is_error: true,
                    ..
                }) => bail!(output),
                Some(result) => Ok(result.output),
                None => {
                    self.run(
                        Call::parse(call, self.goal, self.toolbox.specs())?,
                        &mut effect,
                    )
                    .await
                }
            }
        };
        let result = timeout_at(self.deadline.min(Instant::now() + MAX_TIME), run).await;
        let (output, is_error) =
            match result.unwrap_or_else(|_| Err(anyhow!("Stopped: out of time."))) {
                Ok(output) => (output, false),
                Err(error) if error.is::<Gone>() => return Err(error),
                Err(error) => (format!("{error:#}"), true),
            };
        Ok((
            ToolResult {
                id: call.id.clone(),
                output: cut(&output, self.room),
                is_error,
            },
            effect,
        ))
    }

    async fn run_command(&self, command: &str, seconds: Option<u64>) -> Result<String> {
        let seconds = seconds
            .filter(|&seconds| seconds > 0)
            .unwrap_or(DEFAULT_SECONDS)
            .min(MAX_SECONDS);
        let ran = shell::run(
            self.sandbox,
            command,
            Duration::from_secs(seconds),
            self.room / 2,
        )
        .await?;
        match ran.exit {
            Exit::Code(0) => Ok(ran.to_string()),
            Exit::TimedOut(_) => {
                bail!("{ran} Run less, raise timeout_seconds, or start a server with &.")
            }
            _ => bail!("{ran}"),
        }
    }

    async fn run(&self, call: Call, effect: &mut Effect) -> Result<String> {
        if matches!(
            call,
            Call::EditFile { .. } | Call::WriteFile { .. } | Call::RunCommand { .. }
        ) {
            *effect = Effect::Touched;
        }
        match call {
            Call::ReadFile {
                path,
                offset,
                limit,
            } => self.read_file(&path, offset, limit).await,
            Call::EditFile {
                path,
                old,
                new,
                all,
            } => self.edit_file(&path, &old, &new, all == Some(true)).await,
            Call::WriteFile { path, content } => self.write_file(&path, content).await,
            Call::ListFiles { path } => self.list_files(path).await,
            Call::SearchCode {
                pattern,
                path,
                glob,
            } => self.search_code(&pattern, path, glob).await,
            Call::RunCommand {
                command,
                timeout_seconds,
            } => self.run_command(&command, timeout_seconds).await,
            Call::UpdatePlan { items } => {
                *effect = Effect::Planned(items);
                Ok("Plan shown.".into())
            }
            Call::Submit(submission) => {
                *effect = Effect::Ended(submit::change(submission, self.goal)?);
                Ok("Submitted.".into())
            }
            Call::SubmitReview(review) => {
                *effect = Effect::Ended(submit::review(review)?);
                Ok("Submitted.".into())
            }
        }
    }
}
