//! Our tools and the operator's, for a CLI: MCP over streamable HTTP, with no state and no streams.

use anyhow::Result;
use pullwright_protocol::Event;
use serde_json::{Value, json};

use super::{
    Invocation, SERVER, Shutdown,
    server::{Response, refuse, respond},
    vendor::text,
};
use crate::{
    model::{ToolCall, ToolResult, ToolSpec},
    tools::Effect,
};

/// The tools of ours that a CLI is offered. It brings its own for files and commands.
const OURS: [&str; 5] = [
    "update_plan",
    "ask",
    "submit_plan",
    "submit",
    "submit_review",
];
const VERSION: &str = "2025-06-18";

/// A JSON-RPC error.
struct RpcError {
    code: i32,
    message: &'static str,
}

const UNKNOWN_METHOD: RpcError = RpcError {
    code: -32601,
    message: "Method not found",
};
const UNKNOWN_TOOL: RpcError = RpcError {
    code: -32602,
    message: "Unknown tool",
};
const INTERNAL_ERROR: RpcError = RpcError {
    code: -32603,
    message: "Internal error",
};

impl Invocation<'_> {
    /// Answers one JSON-RPC message.
    pub(super) async fn answer_mcp(&self, body: &[u8]) -> Response {
        let Ok(request) = serde_json::from_slice::<Value>(body) else {
            return refuse(400, "This is not JSON.");
        };
        let Some(id) = request.get("id") else {
            // A notification gets no answer.
            return respond(202, "");
        };
        let result = match request["method"].as_str() {
            Some("initialize") => Ok(json!({
                "protocolVersion": VERSION,
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": env!("CARGO_PKG_VERSION")},
            })),
            Some("ping") => Ok(json!({})),
            Some("tools/list") => Ok(self.list_tools()),
            Some("tools/call") => self.call_tool(&request["params"]).await,
            _ => Err(UNKNOWN_METHOD),
        };
        let answer = match result {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(RpcError { code, message }) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            }
        };
        respond(200, answer.to_string())
    }

    fn list_tools(&self) -> Value {
        let mut tools = Vec::new();
        for tool in self.offered() {
            tools.push(json!({
                "name": tool.name,
                "description": tool.description,
                "inputSchema": tool.parameters,
            }));
        }
        json!({"tools": tools})
    }

    pub(super) fn own_tools(&self) -> impl Iterator<Item = &ToolSpec> {
        let all = self.tools.specs.iter();
        all.filter(|tool| OURS.contains(&&*tool.name))
    }

    fn offered(&self) -> impl Iterator<Item = &ToolSpec> {
        self.own_tools().chain(self.toolbox.specs())
    }

    async fn call_tool(&self, params: &Value) -> Result<Value, RpcError> {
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
            return Err(UNKNOWN_TOOL);
        }
        match self.run_tool(&call).await {
            Ok(result) => Ok(json!({
                "content": [{"type": "text", "text": result.output}],
                "isError": result.is_error,
            })),
            Err(error) => {
                self.stop(format!("{error:#}"));
                Err(INTERNAL_ERROR)
            }
        }
    }

    async fn run_tool(&self, call: &ToolCall) -> Result<ToolResult> {
        let (result, effect) = self.tools.call(call).await?;
        match effect {
            Effect::Planned(items) => self.host.emit(Event::checklist(items)).await?,
            Effect::Ended(outcome) => self.shut_down(Shutdown::Finish(outcome)),
            // Every save of a CLI's work looks at the files.
            Effect::None | Effect::Touched => {}
        }
        Ok(result)
    }
}
