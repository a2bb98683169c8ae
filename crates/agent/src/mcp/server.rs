//! A server as the operator describes it, and the rules that a run lays on it.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use secrecy::SecretString;
use serde_json::{Map, Value};
use url::Url;

/// Environment variables, whose values may be secrets.
pub type Variables = BTreeMap<String, SecretString>;

/// An MCP server's settings.
#[derive(Clone)]
pub struct Server {
    pub name: String,
    pub location: Location,
    /// The tools that may be used. `None` allows them all.
    pub tools: Option<Vec<String>>,
    /// The time allowed for starting, and for each call.
    pub timeout: Duration,
}

/// Where a server runs, and how it is reached.
#[derive(Clone)]
pub enum Location {
    Sandbox {
        command: Vec<String>,
    },
    Host {
        command: Vec<String>,
        env: Variables,
    },
    Http {
        url: Url,
        bearer: Option<SecretString>,
    },
}

impl Server {
    pub fn is_in_sandbox(&self) -> bool {
        matches!(self.location, Location::Sandbox { .. })
    }
}

/// A run's rules for one server: what it is given, what may be asked of it, and what may be read.
#[async_trait]
pub trait Guard: Send + Sync {
    /// More variables for a process on the host, asked for at each start.
    async fn env(&self) -> Result<Variables>;

    /// Whether the model is offered `tool`.
    fn offers(&self, tool: &str) -> bool;

    /// The arguments to send, or why the call is refused.
    fn admit(&self, tool: &str, arguments: Map<String, Value>) -> Result<Map<String, Value>>;

    /// What the model may read of a text from the server.
    fn clean(&self, text: &str) -> String;
}
