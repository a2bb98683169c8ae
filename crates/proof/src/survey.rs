//! What a new sandbox has, and whether that is enough for a repository.

use anyhow::Result;
use pullwright_sandbox::{Backend, Command, Sandbox};

use crate::setup::how_to_supply;

/// With less than this, package managers and compilers are killed.
const MIN_MEMORY_MIB: u64 = 1500;

const SURVEY: &str = "read -r _ kib _ 2>/dev/null </proc/meminfo; echo $((kib / 1024))
for tool in python3 pytest uv node npm pnpm yarn bun cargo go java mvn gradle ruby bundle php composer cc make cmake; do
    if hash $tool 2>/dev/null; then echo $tool; fi
done";

/// What a sandbox has before any set-up.
pub struct Survey {
    /// Those of the common tools that are installed, which saves the model a turn.
    pub tools: Vec<String>,
    /// Zero where it is not known.
    memory_mib: u64,
}

impl Survey {
    pub async fn of(sandbox: &dyn Sandbox) -> Result<Self> {
        let printed = sandbox.output(&Command::bash(SURVEY), b"", 1000).await?;
        let printed = String::from_utf8_lossy(&printed);
        let mut lines = printed.lines();
        let memory_mib = lines.next().and_then(|it| it.parse().ok()).unwrap_or(0);
        let tools = lines.map(String::from).collect();
        Ok(Self { tools, memory_mib })
    }

    /// Why a default image or template cannot run a project that needs `programs`, and what to set.
    pub fn shortfall(&self, backend: &Backend, programs: &[&str]) -> Option<String> {
        let place = match backend {
            Backend::Container(config) if config.image.is_none() => "The default image",
            Backend::E2b(config) if config.template.is_none() => "E2B's default template",
            _ => return None,
        };
        let is_missing = |program: &&&str| !self.tools.iter().any(|tool| tool == **program);
        if let Some(program) = programs.iter().find(is_missing) {
            let remedy = how_to_supply(backend);
            return Some(format!(
                "{place} has no `{program}`, which this repository needs. {remedy}"
            ));
        }
        let is_small = (1..MIN_MEMORY_MIB).contains(&self.memory_mib);
        (is_small && !programs.is_empty() && matches!(backend, Backend::E2b(_))).then(|| {
            format!(
                "{place} has {} MiB of memory, too little to install and test this repository. \
                 Set E2B_TEMPLATE to a template with 2 GiB or more, or to `base` to try anyway.",
                self.memory_mib
            )
        })
    }
}
