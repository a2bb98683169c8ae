//! Which of another program's requests may go on to the provider.

use serde_json::Value;

use super::Client;
use super::wire::{list, text};

impl Client {
    /// Why a request may not go on: we could not price it, or it would get round the network policy.
    pub fn objection(&self, body: &[u8]) -> Option<&'static str> {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        if body["model"] != self.options.model || body["stream"] != true {
            return Some("Only streamed requests for the run's model are passed on.");
        }
        if has_hosted_tool(&body)
            || list(&body["input"]).iter().any(has_hosted_tool)
            || !list(&body["mcp_servers"]).is_empty()
        {
            return Some("Tools that run at the provider are not passed on.");
        }
        None
    }
}

fn has_hosted_tool(holder: &Value) -> bool {
    list(&holder["tools"]).iter().any(|tool| {
        let is_local = matches!(
            text(&tool["type"]),
            "" | "custom" | "function" | "namespace" | "tool_search"
        );
        !is_local || has_hosted_tool(tool)
    })
}
