//! A model's call of one of our own tools, with its arguments checked.

use anyhow::{Result, anyhow, ensure};
use pullwright_protocol::{PlanItem, Review, Submission};
use serde::Deserialize;
use serde_json::json;

use super::specs;
use crate::{
    Goal,
    model::{ToolCall, ToolSpec},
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
    /// Fails with words for the model, which name `mcp_tools` among those that it may use.
    pub fn parse(call: &ToolCall, goal: Goal, mcp_tools: &[ToolSpec]) -> Result<Self> {
        let ToolCall { name, input, .. } = call;
        let offered = specs(goal).iter().chain(mcp_tools);
        let names: Vec<&str> = offered.map(|tool| tool.name.as_str()).collect();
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

    pub fn touches_files(&self) -> bool {
        matches!(
            self,
            Self::EditFile { .. } | Self::WriteFile { .. } | Self::RunCommand { .. }
        )
    }
}
