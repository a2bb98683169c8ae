//! The flags that every command takes. Their doc comments are the help text.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use pullwright_protocol::{Positive, Provider, SandboxKind};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Flags {
    /// Read variables from this file. No such file is read unless it is named
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) env_file: Option<PathBuf>,
    /// The operator's TOML file [env: PULLWRIGHT_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    /// Where runs are stored [default: SQLite in PULLWRIGHT_HOME]
    #[arg(long, global = true, value_name = "URL")]
    pub(super) database_url: Option<String>,
    /// anthropic, openai, openai-compatible, claude or codex [env: PROVIDER]
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) provider: Option<Provider>,
    /// The model's name. `fix` and `eval` take several [env: PULLWRIGHT_MODEL]
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) model: Vec<String>,
    /// How hard the model thinks: low, medium, high, xhigh or max [env: PULLWRIGHT_EFFORT] [default: medium]
    #[arg(long, global = true, value_name = "LEVEL")]
    pub(super) effort: Option<pullwright_protocol::Effort>,
    /// Where commands run [env: PULLWRIGHT_SANDBOX]
    #[arg(long, global = true, value_name = "KIND", ignore_case = true, value_parser = sandbox_parser())]
    pub(super) sandbox: Option<SandboxKind>,
    /// Stop after this many model calls [env: PULLWRIGHT_MAX_TURNS] [default: 150]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) max_turns: Option<u32>,
    /// Stop at this cost [env: PULLWRIGHT_MAX_COST] [default: 5]
    #[arg(long, global = true, value_name = "DOLLARS")]
    pub(super) max_cost: Option<Positive>,
    /// Stop after this long [env: PULLWRIGHT_MAX_MINUTES] [default: 60]
    #[arg(long, global = true, value_name = "N")]
    pub(super) max_minutes: Option<Positive>,
}

/// The parser of `--sandbox`. It lists the kinds, so that help and completions can show them.
fn sandbox_parser() -> impl TypedValueParser<Value = SandboxKind> {
    PossibleValuesParser::new(["local", "container", "e2b"])
        .try_map(|name| name.parse::<SandboxKind>())
}
