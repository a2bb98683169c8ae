//! The tools of the operator's MCP servers. A server's fault costs a warning or one call, never the
//! run.

mod connection;
mod link;
mod server;

use std::{collections::BTreeMap, sync::Arc};

use futures::future::join_all;
use pullwright_sandbox::{Sandbox, cut::shorten};
use rmcp::model::Tool;
use serde_json::{Value, json};

use self::link::{Link, Output};
pub use self::server::{Guard, Location, Server, Variables};
use crate::model::{ToolCall, ToolResult, ToolSpec};

/// The longest name for a tool that every provider takes.
const MAX_NAME_BYTES: usize = 64;
const MAX_FAULT_BYTES: usize = 2000;

/// The tools of all of a job's MCP servers. Dropping it ends the servers.
#[derive(Default)]
pub struct Toolbox {
    specs: Vec<ToolSpec>,
    /// By the model's name for the tool.
    routes: BTreeMap<String, Route>,
}

/// Where the calls of one tool go.
struct Route {
    link: Arc<Link>,
    /// The server's own name for the tool.
    tool: String,
}

impl Toolbox {
    /// Starts the servers side by side. Also returns a warning for each server or tool that is left
    /// out.
    pub async fn start(
        servers: Vec<(Server, Box<dyn Guard>)>,
        sandbox: Option<Arc<dyn Sandbox>>,
    ) -> (Self, Vec<String>) {
        let mut links = Vec::new();
        for (server, guard) in servers {
            links.push(Arc::new(Link {
                server,
                guard,
                sandbox: sandbox.clone(),
                connection: None.into(),
            }));
        }
        let lists = join_all(links.iter().map(|link| link.list())).await;
        let mut toolbox = Self::default();
        let mut warnings = Vec::new();
        for (link, list) in links.iter().zip(lists) {
            let faults = match list {
                Ok(tools) => toolbox.add(link, tools),
                Err(error) => vec![format!("did not start: {}", explain(link, error))],
            };
            let name = &link.server.name;
            for fault in faults {
                let fault = fault.trim_end_matches(['.', ' ']);
                warnings.push(format!(
                    "The MCP server {name} {fault}. Check [mcp.{name}]."
                ));
            }
        }
        toolbox.specs.sort_by(|a, b| a.name.cmp(&b.name));
        (toolbox, warnings)
    }

    /// The tools as the model is told of them, sorted by name.
    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    /// Runs a call on its server. `None` where the tool is not one of these.
    pub async fn call(&self, call: &ToolCall) -> Option<ToolResult> {
        let Route { link, tool } = self.routes.get(&call.name)?;
        let output = match link.call(tool, &call.input).await {
            Ok(output) => output,
            Err(error) => Output {
                text: format!("{} failed: {}", call.name, explain(link, error)),
                is_error: true,
            },
        };
        Some(ToolResult {
            image: None,
            id: call.id.clone(),
            output: output.text,
            is_error: output.is_error,
        })
    }

    /// Whether the tool's server runs in the sandbox, and so may change the workspace.
    pub fn touches_files(&self, name: &str) -> bool {
        self.routes
            .get(name)
            .is_some_and(|route| route.link.server.is_in_sandbox())
    }

    /// Adds a server's tools, and returns what is wrong with any of them.
    fn add(&mut self, link: &Arc<Link>, tools: Vec<Tool>) -> Vec<String> {
        let mut faults = Vec::new();
        for name in link.server.tools.iter().flatten() {
            if !tools.iter().any(|tool| tool.name == *name) {
                faults.push(format!("has no tool {name}"));
            }
        }
        for tool in tools {
            let name = format!("{}__{}", link.server.name, tool.name)
                .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            if name.len() > MAX_NAME_BYTES || self.routes.contains_key(&name) {
                faults.push(format!(
                    "has a tool whose name is taken or too long: {name:.100}"
                ));
                continue;
            }
            self.specs.push(spec(name.clone(), &tool));
            let route = Route {
                link: link.clone(),
                tool: tool.name.into(),
            };
            self.routes.insert(name, route);
        }
        faults
    }
}

/// An error as one short line that the guard has cleaned.
fn explain(link: &Link, error: anyhow::Error) -> String {
    let text = shorten(&link.guard.clean(&format!("{error:#}")), MAX_FAULT_BYTES);
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ")
}

/// A tool as the model is told of it. Providers refuse a whole request over one schema that is not
/// plainly an object's.
fn spec(name: String, tool: &Tool) -> ToolSpec {
    let mut schema = (*tool.input_schema).clone();
    schema.retain(|key, _| !["oneOf", "anyOf", "allOf", "not", "enum"].contains(&key.as_str()));
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert(json!({}));
    let description = tool.description.as_deref().unwrap_or(&tool.name).into();
    ToolSpec {
        name,
        description,
        parameters: Value::Object(schema),
    }
}
