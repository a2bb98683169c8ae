//! Our tools and the operator's, for a CLI: MCP over streamable HTTP, with no state and no streams.

use anyhow::Result;
use pullwright_protocol::Event;
use serde_json::{Value, json};

use super::{
    Ending, SERVER, Work,
    server::{Response, refuse, respond},
    text,
};
use crate::{
    Outcome,
    model::{ToolCall, ToolResult, ToolSpec},
    tools::{Effect, specs},
};

/// The CLIs bring their own tools for files and commands.
const OURS: [&str; 3] = ["update_plan", "submit", "submit_review"];
const VERSION: &str = "2025-06-18";

impl Work<'_> {
    pub(super) async fn answer_mcp(&self, body: &[u8]) -> Response {
        let Ok(request) = serde_json::from_slice::<Value>(body) else {
            return refuse(400, "This is not JSON.");
        };
        let Some(id) = request.get("id") else {
            return respond(202, "");
        };
        let result = match request["method"].as_str() {
            Some("initialize") => Ok(json!({
                "protocolVersion": VERSION,
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": env!("CARGO_PKG_VERSION")},
            })),
            Some("ping") => Ok(json!({})),
            Some("tools/list") => {
                let tools = self.offered().map(|tool| {
                    json!({"name": tool.name, "description": tool.description, "inputSchema": tool.parameters})
                });
                Ok(json!({"tools": Vec::from_iter(tools)}))
            }
            Some("tools/call") => match self.call(&request["params"]).await {
                Ok(Some(ToolResult {
                    output, is_error, ..
                })) => {
                    Ok(json!({"content": [{"type": "text", "text": output}], "isError": is_error}))
                }
                Ok(None) => Err((-32602, "Unknown tool")),
                Err(error) => {
                    self.end(Ending::Outcome(Outcome::Stopped(format!("{error:#}"))));
                    Err((-32603, "Internal error"))
                }
            },
            _ => Err((-32601, "Method not found")),
        };
        let answer = match result {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err((code, message)) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            }
        };
        respond(200, answer.to_string())
    }

    fn offered(&self) -> impl Iterator<Item = &ToolSpec> {
        specs(self.tools.goal)
            .iter()
            .filter(|tool| OURS.contains(&&*tool.name))
            .chain(self.toolbox.specs())
    }

    async fn call(&self, params: &Value) -> Result<Option<ToolResult>> {
        let input = params
            .get("arguments")
            .cloned()
            .unwrap_or_else(|| json!({}));
        let call = ToolCall {
            id: SERVER.into(),
            name: text(&params["name"]),
            input,
        };
        if !self.offered().any(|tool| tool.name == call.name) {
            return Ok(None);
        }
        let (result, effect) = self.tools.call(&call).await?;
        match effect {
            Effect::Planned(items) => self.host.emit(Event::Plan { items }).await?,
            Effect::Ended(outcome) => self.end(Ending::Outcome(outcome)),
            _ => {}
        }
        Ok(Some(result))
    }
}
