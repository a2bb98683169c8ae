//! The tools of the operator's MCP servers.

use crate::model::{ToolCall, ToolResult, ToolSpec};

#[derive(Default)]
pub struct Toolbox {
    specs: Vec<ToolSpec>,
}

impl Toolbox {
    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    /// `None` where the tool is not one of these.
    pub async fn call(&self, _: &ToolCall) -> Option<ToolResult> {
        None
    }
}
