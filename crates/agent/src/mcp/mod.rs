//! The tools of the operator's MCP servers. A server's fault costs a warning or one call, never the run.

mod connection;
mod link;
mod server;

use std::{collections::BTreeMap, sync::Arc};

use futures::future::join_all;
use pullwright_sandbox::{Sandbox, cut::shorten};
use rmcp::model::Tool;
use serde_json::{Value, json};

use self::link::Link;
pub use self::server::{Guard, Location, Server, Variables};
use crate::model::{ToolCall, ToolResult, ToolSpec};

/// The most that every provider takes.
const MAX_NAME_BYTES: usize = 64;
const MAX_FAULT_BYTES: usize = 2000;

/// Dropping it ends its servers.
#[derive(Default)]
pub struct Toolbox {
    specs: Vec<ToolSpec>,
    /// From the model's name for a tool to its server, and that server's name for it.
    routes: BTreeMap<String, (Arc<Link>, String)>,
}

impl Toolbox {
    /// Also returns a warning for each server or tool that is left out.
    pub async fn start(
        servers: Vec<(Server, Box<dyn Guard>)>,
        sandbox: Option<Arc<dyn Sandbox>>,
    ) -> (Self, Vec<String>) {
        let links = Vec::from_iter(servers.into_iter().map(|(server, guard)| {
            Arc::new(Link {
                server,
                guard,
                sandbox: sandbox.clone(),
                connection: None.into(),
            })
        }));
        let lists = join_all(links.iter().map(|link| link.list())).await;
        let (mut toolbox, mut warnings) = (Self::default(), Vec::new());
        for (link, list) in links.iter().zip(lists) {
            let faults = match list {
                Ok(tools) => toolbox.add(link, tools),
                Err(error) => vec![format!("did not start: {}", explain(link, error))],
            };
            let name = &link.server.name;
            warnings.extend(faults.iter().map(|fault| {
                format!(
                    "The MCP server {name} {}. Check [mcp.{name}].",
                    fault.trim_end_matches(['.', ' '])
                )
            }));
        }
        toolbox.specs.sort_by(|a, b| a.name.cmp(&b.name));
        (toolbox, warnings)
    }

    /// Sorted by name.
    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    /// `None` where the tool is not one of these.
    pub async fn call(&self, call: &ToolCall) -> Option<ToolResult> {
        let (link, tool) = self.routes.get(&call.name)?;
        let (output, is_error) = (link.call(tool, &call.input).await).unwrap_or_else(|error| {
            (
                format!("{} failed: {}", call.name, explain(link, error)),
                true,
            )
        });
        Some(ToolResult {
            id: call.id.clone(),
            output,
            is_error,
        })
    }

    pub fn touches_files(&self, name: &str) -> bool {
        self.routes
            .get(name)
            .is_some_and(|(link, _)| link.server.is_in_sandbox())
    }

    fn add(&mut self, link: &Arc<Link>, tools: Vec<Tool>) -> Vec<String> {
        let missing = link
            .server
            .tools
            .iter()
            .flatten()
            .filter(|name| tools.iter().all(|it| it.name != **name));
        let mut faults = Vec::from_iter(missing.map(|name| format!("has no tool {name}")));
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
            self.routes.insert(name, (link.clone(), tool.name.into()));
        }
        faults
    }
}

fn explain(link: &Link, error: anyhow::Error) -> String {
    let text = shorten(&link.guard.clean(&format!("{error:#}")), MAX_FAULT_BYTES);
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// Providers refuse a whole request over one schema that is not plainly an object's.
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
