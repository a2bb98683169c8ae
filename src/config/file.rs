//! The operator's TOML file.

use std::{
    collections::{BTreeMap, HashMap},
    io::ErrorKind,
    num::{NonZeroU32, NonZeroU64},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use pullwright_agent::model::{Provider, Stated};
use pullwright_protocol::{
    AttemptCount, Effort, Positive, RepoConfig, RepoName, Requirement, SandboxKind, parse_toml,
};
use pullwright_sandbox::network::{HostRule, Reach};
use serde::{Deserialize, Deserializer, de::Error};

/// The whole file. `docs/settings.md` describes each key.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub require: Option<Requirement>,
    pub agent: Agent,
    pub sandbox: Sandbox,
    pub github: GitHub,
    pub server: Server,
    pub model: HashMap<String, Stated>,
    #[serde(deserialize_with = "each_repo_once")]
    pub repo: HashMap<RepoName, RepoConfig>,
    pub mcp: BTreeMap<String, super::mcp::Table>,
}

/// The `[agent]` table: the model, and a run's limits.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub provider: Option<Provider>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub attempts: Option<AttemptCount>,
    pub max_turns: Option<NonZeroU32>,
    pub max_cost: Option<Positive>,
    pub max_minutes: Option<Positive>,
    pub context_tokens: Option<NonZeroU64>,
}

/// The `[sandbox]` table: where commands run, and what they may use.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub read_only: Vec<PathBuf>,
    pub env: Variables,
    pub kind: Option<SandboxKind>,
    pub image: Option<String>,
    pub network: Reach,
    pub allow_hosts: Vec<HostRule>,
    pub max_memory_mib: Option<NonZeroU32>,
    pub max_processes: Option<NonZeroU32>,
    pub max_disk_mib: Option<NonZeroU32>,
    pub cache_mib: Option<u32>,
}

/// The variables that `[sandbox] env` passes in.
#[derive(Default, Deserialize)]
#[serde(from = "TypedVariables")]
pub struct Variables {
    /// The names of those that have the host's value.
    pub from_host: Vec<String>,
    pub stated: BTreeMap<String, String>,
}

/// The two ways to type them.
#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a list such as [\"NAME\", \"NAME=value\"], or a table"
)]
enum TypedVariables {
    List(Vec<String>),
    Table(BTreeMap<String, String>),
}

impl From<TypedVariables> for Variables {
    fn from(typed: TypedVariables) -> Self {
        let mut variables = Self::default();
        match typed {
            TypedVariables::Table(stated) => variables.stated = stated,
            TypedVariables::List(entries) => {
                for entry in entries {
                    match entry.split_once('=') {
                        Some((name, value)) => drop(
                            variables
                                .stated
                                .insert(name.trim().into(), value.trim_start().into()),
                        ),
                        None => variables.from_host.push(entry.trim().into()),
                    }
                }
            }
        }
        variables
    }
}

/// Reads the `[repo]` tables. Two spellings of one name would have the second replace the first.
fn each_repo_once<'de, D: Deserializer<'de>>(
    tables: D,
) -> Result<HashMap<RepoName, RepoConfig>, D::Error> {
    let mut repos = HashMap::new();
    for (name, config) in BTreeMap::<String, RepoConfig>::deserialize(tables)? {
        let repo: RepoName = name.parse().map_err(D::Error::custom)?;
        if repos.insert(repo, config).is_some() {
            return Err(D::Error::custom(format!(
                "{name} has two tables. Make them one."
            )));
        }
    }
    Ok(repos)
}

/// The `[github]` table: how the App is called, and how it publishes.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitHub {
    pub approval: Option<ApprovalMode>,
    pub branch_prefix: Option<String>,
    pub trigger_keyword: Option<Vec<String>>,
}

/// The `[server]` table: workers, retention and caps.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub workers: Option<u16>,
    pub keep_runs_days: Option<u16>,
    pub keep_mirrors_days: Option<u16>,
    pub max_runs_per_hour: Option<NonZeroU32>,
    pub max_cost_per_day: Option<Positive>,
}

/// Whether the App's runs are approved in advance, or wait for a person.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMode {
    Auto,
    Required,
}

impl File {
    /// The names of the host's variables that go to a sandbox or to an MCP server.
    pub fn variables_passed_on(&self) -> Vec<&str> {
        let for_sandboxes = self.sandbox.env.from_host.iter();
        let for_servers = self.mcp.values().flat_map(super::mcp::Table::variables);
        for_sandboxes
            .chain(for_servers)
            .map(String::as_str)
            .collect()
    }

    /// Reads the file at `path`. It may be missing only if no flag or variable named it.
    pub fn read(path: &Path, was_named: bool) -> Result<Self> {
        let name = path.display().to_string();
        match std::fs::read(path) {
            Ok(bytes) => parse_toml(&name, &bytes),
            Err(error) if error.kind() == ErrorKind::NotFound && !was_named => Ok(Self::default()),
            Err(error) => Err(error).context(format!("Cannot read the configuration file {name}")),
        }
    }
}
