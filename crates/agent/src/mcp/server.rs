//! A server as the operator describes it, and the rules that a run lays on it.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use secrecy::SecretString;
use serde_json::{Map, Value};
use url::Url;

pub type Variables = BTreeMap<String, SecretString>;

#[derive(Clone)]
pub struct Server {
    pub name: String,
    pub location: Location,
    /// `None` allows them all.
    pub tools: Option<Vec<String>>,
    /// For starting, and for each call.
    pub timeout: Duration,
}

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

#[async_trait]
pub trait Guard: Send + Sync {
    /// More variables for a process on the host, asked for at each start.
    async fn env(&self) -> Result<Variables>;

    fn offers(&self, tool: &str) -> bool;

    /// The arguments to send, or why the call is refused.
    fn admit(&self, tool: &str, arguments: Map<String, Value>) -> Result<Map<String, Value>>;

    /// What the model may read of a text from the server.
    fn clean(&self, text: &str) -> String;
}
