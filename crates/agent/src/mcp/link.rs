//! A server for the length of a job: started again after it hangs or dies.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use pullwright_sandbox::Sandbox;
use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, CallToolResult, Tool},
};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::timeout};

use super::{Guard, Server, connection::Connection};

/// The most that a server's tools may take to describe, since every request to the model carries
/// them.
const MAX_LIST_BYTES: usize = 100_000;
/// The largest result. It is cleaned whole, and only then cut.
const MAX_REPLY_BYTES: usize = 1_000_000;

/// One server with its guard, and its connection while it has one.
pub struct Link {
    pub server: Server,
    pub guard: Box<dyn Guard>,
    pub sandbox: Option<Arc<dyn Sandbox>>,
    pub connection: Mutex<Option<Connection>>,
}

/// A server's answer to a call.
pub struct Output {
    pub text: String,
    pub is_error: bool,
}

impl Link {
    /// Starts the server, and returns the tools that are allowed.
    pub async fn list(&self) -> Result<Vec<Tool>> {
        self.in_time(async {
            let connection = self.connect().await?;
            let mut tools = connection
                .client
                .list_all_tools()
                .await
                .map_err(described)?;
            tools.retain(|tool| self.allows(&tool.name));
            let size: usize = tools.iter().map(description_bytes).sum();
            ensure!(
                size <= MAX_LIST_BYTES,
                "its tools take over {MAX_LIST_BYTES} bytes to describe, so name fewer in `tools`"
            );
            *self.connection.lock().await = Some(connection);
            Ok(tools)
        })
        .await
    }

    fn allows(&self, tool: &str) -> bool {
        let is_listed = match &self.server.tools {
            Some(listed) => listed.iter().any(|name| name == tool),
            None => true,
        };
        is_listed && self.guard.offers(tool)
    }

    /// Calls a tool, with the guard before and after. Starts the server again if it has ended.
    pub async fn call(&self, tool: &str, input: &Value) -> Result<Output> {
        let arguments = input
            .as_object()
            .context("the arguments are not a valid JSON object")?;
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = Some(self.guard.admit(tool, arguments.clone())?);
        let mut slot = self.connection.lock().await;
        let call = async {
            // Only a server that answers gets its place back.
            let open = slot
                .take()
                .filter(|connection| !connection.client.is_transport_closed());
            let connection = match open {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            let reply = connection.client.call_tool(request).await;
            if matches!(reply, Ok(_) | Err(ServiceError::McpError(_))) {
                *slot = Some(connection);
            }
            reply.map_err(described)
        };
        let result = self.in_time(call).await?;
        let texts = texts(&result);
        let size: usize = texts.iter().map(String::len).sum();
        ensure!(
            size <= MAX_REPLY_BYTES,
            "the result has {size} bytes, so ask for less"
        );
        let cleaned: Vec<String> = texts.iter().map(|text| self.guard.clean(text)).collect();
        Ok(Output {
            text: cleaned.join("\n"),
            is_error: result.is_error == Some(true),
        })
    }

    async fn connect(&self) -> Result<Connection> {
        Connection::open(&self.server.location, &*self.guard, self.sandbox.as_deref()).await
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.server.timeout;
        timeout(limit, work)
            .await
            .map_err(|_| anyhow!("no answer in {} seconds", limit.as_secs()))?
    }
}

/// An error in our words. A transport's own message can hold the URL, and so a key.
fn described(error: ServiceError) -> anyhow::Error {
    match error {
        ServiceError::McpError(error) => anyhow!(error.message),
        ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
            anyhow!("the connection to its server broke")
        }
        error => anyhow!("{error}"),
    }
}

fn description_bytes(tool: &Tool) -> usize {
    json!([tool.description, tool.input_schema])
        .to_string()
        .len()
}

/// The text of each block of a result, or else its structured content.
fn texts(result: &CallToolResult) -> Vec<String> {
    if !result.content.is_empty() {
        return result
            .content
            .iter()
            .map(|block| block_text(&json!(block)))
            .collect();
    }
    match &result.structured_content {
        Some(content) => vec![content.to_string()],
        None => vec!["[No output.]".into()],
    }
}

fn block_text(block: &Value) -> String {
    let places = [&block["text"], &block["resource"]["text"], &block["uri"]];
    let text = places.into_iter().find_map(Value::as_str);
    text.unwrap_or("[Content that is not text is left out.]")
        .to_owned()
}
