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

/// Every request to the model carries the list.
const MAX_LIST_BYTES: usize = 100_000;
/// A result is cleaned whole, and only then cut.
const MAX_REPLY_BYTES: usize = 1_000_000;

pub struct Link {
    pub server: Server,
    pub guard: Box<dyn Guard>,
    pub sandbox: Option<Arc<dyn Sandbox>>,
    pub connection: Mutex<Option<Connection>>,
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
            let is_listed = |name: &str| {
                self.server
                    .tools
                    .as_ref()
                    .is_none_or(|all| all.iter().any(|it| it == name))
            };
            tools.retain(|tool| is_listed(&tool.name) && self.guard.offers(&tool.name));
            let size = |tool: &Tool| {
                json!([tool.description, tool.input_schema])
                    .to_string()
                    .len()
            };
            ensure!(
                tools.iter().map(size).sum::<usize>() <= MAX_LIST_BYTES,
                "its tools take over {MAX_LIST_BYTES} bytes to describe, so name fewer in `tools`"
            );
            *self.connection.lock().await = Some(connection);
            Ok(tools)
        })
        .await
    }

    /// The result's text, and whether the server calls it an error.
    pub async fn call(&self, tool: &str, input: &Value) -> Result<(String, bool)> {
        let arguments = input
            .as_object()
            .context("the arguments are not a valid JSON object")?;
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = Some(self.guard.admit(tool, arguments.clone())?);
        let mut slot = self.connection.lock().await;
        let call = async {
            // Only a server that answers gets its place back.
            let connection = match slot.take().filter(|it| !it.client.is_transport_closed()) {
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
        let texts = Vec::from_iter(texts.iter().map(|text| self.guard.clean(text)));
        Ok((texts.join("\n"), result.is_error == Some(true)))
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

/// A transport's own message can hold the URL, and so a key.
fn described(error: ServiceError) -> anyhow::Error {
    match error {
        ServiceError::McpError(error) => anyhow!(error.message),
        ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
            anyhow!("the connection to its server broke")
        }
        error => anyhow!("{error}"),
    }
}

fn texts(result: &CallToolResult) -> Vec<String> {
    if result.content.is_empty() {
        return vec![
            result
                .structured_content
                .as_ref()
                .map_or("[No output.]".into(), Value::to_string),
        ];
    }
    let text = |block: Value| {
        let text = ["/text", "/resource/text", "/uri"]
            .iter()
            .find_map(|at| block.pointer(at)?.as_str());
        text.unwrap_or("[Content that is not text is left out.]")
            .to_owned()
    };
    result
        .content
        .iter()
        .map(|block| text(json!(block)))
        .collect()
}
