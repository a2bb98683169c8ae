//! The one pipeline behind every door, with its store and its custody of git.

mod check;
mod files;
pub mod git;
mod housekeeping;
mod mcp;
mod pipeline;
mod prompt;
mod proof;
mod repo_config;
mod run;
mod runner;
mod setup;
mod source;
pub mod store;
mod workers;
mod workspace;

pub use check::Checked;
pub use files::explain;
pub use housekeeping::Retention;
pub use mcp::McpServer;
pub use pipeline::Rest;
pub use prompt::render;
pub use proof::proof_markdown;
pub use pullwright_protocol::State;
pub use repo_config::{Positive, RepoConfig, Requirement, decode, parse_toml};
pub use run::{Crew, Order, Run};
pub use runner::{Accounts, Asker, DEFAULT_BRANCH_PREFIX, Runner};

/// A fault that the person mends in a flag or a setting.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);

impl Misuse {
    pub fn caused_by(error: anyhow::Error) -> anyhow::Error {
        Self(format!("{error:#}")).into()
    }
}

/// An order that does not fit the state that its run is in.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OutOfTurn(pub String);
