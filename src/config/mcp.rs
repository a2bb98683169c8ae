//! The `[mcp.NAME]` tables.

use std::{num::NonZeroU32, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use pullwright_agent::mcp::{Location, Server, Variables};
use pullwright_run::McpServer;
use serde::Deserialize;
use url::Url;

use super::{env::Env, file::File};

const DEFAULT_SECONDS: u32 = 60;

/// One `[mcp.NAME]` table, as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    #[serde(default)]
    command: Vec<String>,
    run_in: Option<RunIn>,
    #[serde(default)]
    env: Vec<String>,
    url: Option<Url>,
    token_env: Option<String>,
    tools: Option<Vec<String>>,
    #[serde(default)]
    github: bool,
    timeout_seconds: Option<NonZeroU32>,
}

/// Where a server's command runs.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RunIn {
    Sandbox,
    Host,
}

/// The MCP servers that the operator's file sets up.
pub fn servers(env: &Env, file: &File) -> Result<Vec<McpServer>> {
    let mut servers = Vec::new();
    for (name, table) in &file.mcp {
        let server = table
            .to_server(name, env)
            .with_context(|| format!("Mend [mcp.{name}] in the configuration file"))?;
        servers.push(server);
    }
    Ok(servers)
}

impl Table {
    /// The names of the host's variables that the server gets.
    pub fn variables(&self) -> impl Iterator<Item = &String> {
        self.env.iter().chain(&self.token_env)
    }

    /// Checks the table, and gives the server that it describes.
    fn to_server(&self, name: &str, env: &Env) -> Result<McpServer> {
        ensure!(
            is_valid_name(name),
            "its name takes only letters, digits, - and _"
        );
        let location = self.location(env)?;
        self.check_credentials(&location)?;
        self.check_tools()?;
        let seconds = self
            .timeout_seconds
            .map_or(DEFAULT_SECONDS, NonZeroU32::get);
        let server = Server {
            name: name.into(),
            location,
            tools: self.tools.clone(),
            timeout: Duration::from_secs(seconds.into()),
        };
        Ok(McpServer {
            server,
            github: self.github,
        })
    }

    /// Where the server runs, or is reached.
    fn location(&self, env: &Env) -> Result<Location> {
        let has_command = !self.command.is_empty();
        match &self.url {
            None if has_command => Ok(self.command_location(env)),
            Some(url) if !has_command => self.url_location(url, env),
            _ => bail!("give it either a command or a url"),
        }
    }

    fn command_location(&self, env: &Env) -> Location {
        let command = self.command.clone();
        if self.run_in != Some(RunIn::Host) {
            return Location::Sandbox { command };
        }
        let command = Vec::from_iter(command.iter().map(|word| shellexpand::tilde(word).into()));
        let listed = self.env.iter().map(String::as_str);
        let mut variables = Variables::new();
        for name in ["PATH", "HOME"].into_iter().chain(listed) {
            if let Some(value) = env.secret(name) {
                variables.insert(name.into(), value);
            }
        }
        Location::Host {
            command,
            env: variables,
        }
    }

    fn url_location(&self, url: &Url, env: &Env) -> Result<Location> {
        ensure!(
            self.run_in != Some(RunIn::Sandbox),
            "a url is reached from the host, so remove run_in"
        );
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "url must start with https:// or http://"
        );
        let bearer = self.token_env.as_ref().and_then(|name| env.secret(name));
        Ok(Location::Http {
            url: url.clone(),
            bearer,
        })
    }

    /// Refuses a credential that a server at `location` must not get, or cannot use.
    fn check_credentials(&self, location: &Location) -> Result<()> {
        let gets_variables = !self.env.is_empty() || self.github;
        let is_on_host = matches!(location, Location::Host { .. });
        if gets_variables && !is_on_host {
            bail!(
                "env and github need a command with run_in = \"host\", since no credential may enter a sandbox"
            );
        }
        if self.token_env.is_some() && self.url.is_none() {
            bail!("token_env is for a url");
        }
        Ok(())
    }

    /// Refuses a tool that no run may use on a GitHub server.
    fn check_tools(&self) -> Result<()> {
        if !self.github {
            return Ok(());
        }
        for tool in self.tools.iter().flatten() {
            ensure!(
                McpServer::is_github_tool(tool),
                "remove {tool} from tools: a GitHub server may only read the run's repository, and comment"
            );
        }
        Ok(())
    }
}

fn is_valid_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    !name.is_empty() && name.bytes().all(is_allowed)
}
