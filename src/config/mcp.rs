//! The `[mcp.NAME]` tables.

use std::{num::NonZeroU32, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use pullwright_agent::mcp::{Location, Server};
use pullwright_run::McpServer;
use serde::Deserialize;
use url::Url;

use super::{env::Env, file::File};

const DEFAULT_SECONDS: u32 = 60;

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

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RunIn {
    Sandbox,
    Host,
}

pub fn servers(env: &Env, file: &File) -> Result<Vec<McpServer>> {
    let read = |(name, table): (&String, &Table)| {
        table
            .read(name, env)
            .with_context(|| format!("Mend [mcp.{name}] in the configuration file"))
    };
    file.mcp.iter().map(read).collect()
}

impl Table {
    fn read(&self, name: &str, env: &Env) -> Result<McpServer> {
        ensure!(
            !name.is_empty()
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)),
            "its name takes only letters, digits, - and _"
        );
        let command = self.command.clone();
        let location = match (&self.url, command.is_empty(), self.run_in) {
            (None, false, None | Some(RunIn::Sandbox)) => Location::Sandbox { command },
            (None, false, Some(RunIn::Host)) => {
                let names = ["PATH", "HOME"]
                    .into_iter()
                    .chain(self.env.iter().map(String::as_str));
                Location::Host {
                    command,
                    env: names
                        .filter_map(|name| Some((name.into(), env.secret(name)?)))
                        .collect(),
                }
            }
            (Some(_), true, Some(RunIn::Sandbox)) => {
                bail!("a url is reached from the host, so remove run_in")
            }
            (Some(url), true, _) => {
                ensure!(
                    matches!(url.scheme(), "http" | "https"),
                    "url must start with https:// or http://"
                );
                Location::Http {
                    url: url.clone(),
                    bearer: self.token_env.as_ref().and_then(|name| env.secret(name)),
                }
            }
            _ => bail!("give it either a command or a url"),
        };
        ensure!(
            matches!(location, Location::Host { .. }) || self.env.is_empty() && !self.github,
            "env and github need a command with run_in = \"host\", since no credential may enter a sandbox"
        );
        ensure!(
            self.url.is_some() || self.token_env.is_none(),
            "token_env is for a url"
        );
        if let Some(tool) = self
            .tools
            .iter()
            .flatten()
            .find(|it| self.github && !McpServer::is_github_tool(it))
        {
            bail!(
                "remove {tool} from tools: a GitHub server may only read the run's repository, and comment"
            );
        }
        let timeout = Duration::from_secs(
            self.timeout_seconds
                .map_or(DEFAULT_SECONDS, NonZeroU32::get)
                .into(),
        );
        let server = Server {
            name: name.into(),
            location,
            tools: self.tools.clone(),
            timeout,
        };
        Ok(McpServer {
            server,
            github: self.github,
        })
    }
}
