//! The model's tools, written once on top of any sandbox. A failure is a result that says what to
//! do next.

mod arguments;
mod call;
mod edit;
mod files;
mod list;
mod patch;
mod search;
mod specs;
mod submit;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use pullwright_protocol::{Image, PlanItem, without_colours};
use pullwright_sandbox::{
    Gone, Sandbox,
    cut::cut,
    shell::{self, Exit},
};
use pullwright_secrets::REDACTED;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use self::call::Call;
pub use self::{call::plan_in, specs::specs};
use crate::{
    Dialogue, Goal, Host, Outcome,
    mcp::Toolbox,
    model::{Facts, Message, ToolCall, ToolResult, ToolSpec},
};

/// The most bytes in a result. It leaves room for a warning within the 40,000 characters that a
/// result may have.
const MAX_RESULT_BYTES: u64 = 39_500;
const DEFAULT_SECONDS: u64 = 300;
const MAX_SECONDS: u64 = 1800;
/// The longest that any call may take.
const MAX_TIME: Duration = Duration::from_secs(MAX_SECONDS + 30);

/// Answers calls that did not run.
pub fn not_run(calls: &[ToolCall], why: &str) -> Message {
    Message::Results(calls.iter().map(|call| skipped(call, why)).collect())
}

/// Answers one such call.
pub fn skipped(call: &ToolCall, why: &str) -> ToolResult {
    ToolResult {
        id: call.id.clone(),
        output: why.into(),
        is_error: true,
        image: None,
    }
}

/// What a call means for the run, besides its result.
pub enum Effect {
    None,
    Touched,
    Planned(Vec<PlanItem>),
    Ended(Outcome),
}

/// What a call shows the model.
struct Shown {
    text: String,
    image: Option<Image>,
}

impl From<String> for Shown {
    fn from(text: String) -> Self {
        Self { text, image: None }
    }
}

/// The tools of one job, bound to its sandbox and its deadline.
pub struct Tools<'a> {
    pub goal: Goal,
    dialogue: Dialogue,
    /// Our own tools, as the model is told of them.
    pub specs: Vec<ToolSpec>,
    sandbox: &'a dyn Sandbox,
    host: &'a dyn Host,
    toolbox: &'a Toolbox,
    /// The most bytes in a result.
    room: usize,
    deadline: Instant,
}

impl<'a> Tools<'a> {
    pub fn new(
        goal: Goal,
        dialogue: Dialogue,
        sandbox: &'a dyn Sandbox,
        host: &'a dyn Host,
        toolbox: &'a Toolbox,
        facts: Facts,
        deadline: Instant,
    ) -> Self {
        // A byte for each token of the window keeps one result to about a quarter of it.
        let room = facts.context_tokens.clamp(2000, MAX_RESULT_BYTES) as usize;
        Self {
            goal,
            dialogue,
            specs: specs(goal, dialogue, facts.family),
            sandbox,
            host,
            toolbox,
            room,
            deadline,
        }
    }

    /// Runs a call. Fails only where the sandbox is gone: the call is then for the next one.
    pub async fn call(&self, call: &ToolCall) -> Result<(ToolResult, Effect)> {
        // A call that fails or runs out of time may still have touched files.
        let mut effect = Effect::None;
        let deadline = self.deadline.min(Instant::now() + MAX_TIME);
        let (shown, is_error) = match timeout_at(deadline, self.dispatch(call, &mut effect)).await {
            Ok(Ok(shown)) => (shown, false),
            Ok(Err(error)) if error.is::<Gone>() => return Err(error),
            Ok(Err(error)) => (format!("{error:#}").into(), true),
            Err(_) => ("Stopped: out of time.".to_owned().into(), true),
        };
        let result = ToolResult {
            id: call.id.clone(),
            output: cut(&shown.text, self.room),
            is_error,
            image: shown.image,
        };
        Ok((result, effect))
    }

    /// A call's arguments as a person is shown them: under our names, and for a patch with its files.
    pub fn shown_input(&self, call: &ToolCall) -> Value {
        let spec = self.specs.iter().find(|spec| spec.name == call.name);
        let Some(Ok(mut input)) =
            spec.map(|spec| arguments::conform(&call.input, &spec.parameters))
        else {
            return call.input.clone();
        };
        if let Some(patch) = input["patch"].as_str() {
            input["path"] = patch::paths(patch).join(", ").into();
        }
        input
    }

    /// Hands a call to its MCP server, or to one of our own tools.
    async fn dispatch(&self, call: &ToolCall, effect: &mut Effect) -> Result<Shown> {
        ensure!(
            Instant::now() < self.deadline,
            "Not run: the run is out of time."
        );
        if self.toolbox.touches_files(&call.name) {
            *effect = Effect::Touched;
        }
        if let Some(result) = self.toolbox.call(call).await {
            ensure!(!result.is_error, result.output);
            return Ok(result.output.into());
        }
        let mut call = Call::parse(call, &self.specs, self.toolbox.specs())?;
        if let Some(path) = call.path() {
            *path = self.expand(path).await?;
        }
        self.run(call, effect).await
    }

    async fn run_command(&self, command: &str, seconds: Option<u64>) -> Result<String> {
        let seconds = seconds
            .filter(|&seconds| seconds > 0)
            .unwrap_or(DEFAULT_SECONDS)
            .min(MAX_SECONDS);
        let mut ran = shell::run(
            self.sandbox,
            command,
            Duration::from_secs(seconds),
            self.room / 2,
        )
        .await?;
        if ran.output.contains('\x1b') {
            // A colour may have split a secret.
            ran.output = self.sandbox.secrets().mask(&without_colours(&ran.output));
        }
        if ran.output.contains(REDACTED) {
            ran.output += &format!(
                "\n[{REDACTED} may stand for a secret. Never write it in a secret's place.]"
            );
        }
        match ran.exit {
            Exit::Code(0) => Ok(ran.to_string()),
            Exit::TimedOut(_) => {
                bail!("{ran} Run less, raise timeout_seconds, or start a server with &.")
            }
            _ => bail!("{ran}"),
        }
    }

    async fn run(&self, call: Call, effect: &mut Effect) -> Result<Shown> {
        if call.touches_files() {
            *effect = Effect::Touched;
        }
        let text = match call {
            Call::ReadFile {
                path,
                offset,
                limit,
            } => return self.read_file(&path, offset, limit).await,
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
                context,
            } => self.search_code(&pattern, path, glob, context).await,
            Call::ApplyPatch { patch } => self.apply_patch(&patch).await,
            Call::RunCommand {
                command,
                timeout_seconds,
            } => self.run_command(&command, timeout_seconds).await,
            Call::UpdatePlan { items } => {
                *effect = Effect::Planned(items);
                Ok("Plan shown.".into())
            }
            Call::Ask(question) => {
                ensure!(
                    self.dialogue.questions_left != Some(0),
                    "You have asked all that you may. Decide for yourself, go on, and say in your report what you assumed."
                );
                *effect = Effect::Ended(submit::question(question)?);
                Ok("Asked. Wait for the next message.".into())
            }
            Call::SubmitPlan(plan) => {
                ensure!(
                    self.goal == Goal::Plan,
                    "Your plan is approved already. Go on with the work, and show any change to it with update_plan."
                );
                *effect = Effect::Ended(submit::plan(plan)?);
                Ok("Submitted. The maintainer's word comes in the next message.".into())
            }
            Call::Submit(submission) => {
                ensure!(
                    self.goal != Goal::Plan,
                    "No plan is approved yet, so no change is taken. Call submit_plan."
                );
                if let Some(objection) = self.host.objection(&submission).await? {
                    bail!("{objection}\nMend that, and submit again.");
                }
                *effect = Effect::Ended(submit::change(submission)?);
                Ok("Submitted.".into())
            }
            Call::SubmitReview(review) => {
                *effect = Effect::Ended(submit::review(review)?);
                Ok("Submitted.".into())
            }
        };
        Ok(text?.into())
    }
}
