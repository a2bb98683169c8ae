//! The operator's TOML file.

use std::{
    collections::HashMap,
    io::ErrorKind,
    num::{NonZeroU16, NonZeroU32, NonZeroU64},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use pullwright_agent::model::{Price, Provider};
use pullwright_protocol::RepoName;
use pullwright_run::{Positive, RepoConfig, parse_toml};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub agent: Agent,
    pub sandbox: Sandbox,
    pub github: GitHub,
    pub server: Server,
    pub model: HashMap<String, Price>,
    pub repo: HashMap<RepoName, RepoConfig>,
    pub mcp: HashMap<String, McpServer>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub provider: Option<Provider>,
    pub model: Option<String>,
    pub max_turns: Option<NonZeroU32>,
    pub max_cost: Option<Positive>,
    pub max_minutes: Option<Positive>,
    pub context_tokens: Option<NonZeroU64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub read_only: Vec<PathBuf>,
    pub env: Vec<String>,
    pub network: Option<Network>,
    pub allow_hosts: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    Public,
    Listed,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitHub {
    pub approval: Option<ApprovalMode>,
    pub branch_prefix: Option<String>,
    pub trigger_keyword: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub workers: Option<NonZeroU16>,
    pub max_runs_per_hour: Option<NonZeroU32>,
    pub max_cost_per_day: Option<Positive>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMode {
    Auto,
    Required,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    pub command: Vec<String>,
    pub run_in: Option<McpPlace>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpPlace {
    Sandbox,
    Host,
}

impl File {
    /// Only a file that nobody named may be missing.
    pub fn read(path: &Path, was_named: bool) -> Result<Self> {
        match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !was_named => Ok(Self::default()),
            bytes => {
                let name = path.display().to_string();
                parse_toml(
                    &name,
                    &bytes.with_context(|| format!("Cannot read the configuration file {name}"))?,
                )
            }
        }
    }

    /// The settings that are made, and that nothing acts on.
    pub fn idle_keys(&self) -> Vec<&'static str> {
        let keys = [
            ("[sandbox] network", self.sandbox.network.is_some()),
            ("[sandbox] allow_hosts", !self.sandbox.allow_hosts.is_empty()),
            ("[mcp]", self.mcp.values().any(|server| !server.command.is_empty() || server.run_in.is_some())),
        ];
        keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key)).collect()
    }
}
