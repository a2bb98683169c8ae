//! A model's call of one of our own tools, with its arguments checked.

use anyhow::{Result, anyhow, bail};
use pullwright_protocol::{Plan, PlanItem, Question, Review, Submission};
use serde::Deserialize;
use serde_json::json;

use super::{arguments::conform, specs};
use crate::{
    Dialogue, Goal,
    model::{Family, ToolCall, ToolSpec},
};

/// A tool and its arguments, as `prompts/tools.toml` describes them.
#[derive(Deserialize)]
#[serde(tag = "name", content = "input", rename_all = "snake_case")]
pub enum Call {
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
        context: Option<usize>,
    },
    ApplyPatch {
        patch: String,
    },
    RunCommand {
        command: String,
        timeout_seconds: Option<u64>,
    },
    UpdatePlan {
        items: Vec<PlanItem>,
    },
    Ask(Question),
    SubmitPlan(Plan),
    Submit(Submission),
    SubmitReview(Review),
}

impl Call {
    /// Fails with words for the model, which name `mcp_tools` among those that it may use.
    pub fn parse(call: &ToolCall, ours: &[ToolSpec], mcp_tools: &[ToolSpec]) -> Result<Self> {
        let ToolCall { name, input, .. } = call;
        let Some(spec) = ours.iter().find(|tool| tool.name == *name) else {
            let names = Vec::from_iter(ours.iter().chain(mcp_tools).map(|tool| tool.name.as_str()));
            bail!(
                "There is no tool {name:?}. Use one of: {}.",
                names.join(", ")
            );
        };
        let parsed = conform(input, &spec.parameters).and_then(|input| {
            Ok(serde_json::from_value(
                json!({"name": name, "input": input}),
            )?)
        });
        parsed
            .map_err(|error| anyhow!("Wrong arguments: {error:#}. Nothing ran. Call {name} again."))
    }

    pub fn touches_files(&self) -> bool {
        matches!(
            self,
            Self::EditFile { .. }
                | Self::WriteFile { .. }
                | Self::ApplyPatch { .. }
                | Self::RunCommand { .. }
        )
    }

    /// The file or folder that it names.
    pub fn path(&mut self) -> Option<&mut String> {
        match self {
            Self::ReadFile { path, .. }
            | Self::EditFile { path, .. }
            | Self::WriteFile { path, .. } => Some(path),
            Self::ListFiles { path } | Self::SearchCode { path, .. } => path.as_mut(),
            _ => None,
        }
    }
}

/// The plan that `call` shows, if it shows one.
pub fn plan_in(call: &ToolCall) -> Option<Vec<PlanItem>> {
    if call.name != "update_plan" {
        return None;
    }
    match Call::parse(
        call,
        &specs(Goal::Change, Dialogue::default(), Family::Other),
        &[],
    ) {
        Ok(Call::UpdatePlan { items }) => Some(items),
        _ => None,
    }
}
