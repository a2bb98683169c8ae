//! One conversation format, and the clients that speak it to each provider.

mod anthropic;
mod chat;
mod client;
pub(crate) mod estimate;
mod facts;
mod fault;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod provider;
mod relay;
mod responses;
mod sent;
mod wire;

use async_trait::async_trait;
use pullwright_protocol::Image;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use anthropic::parts as anthropic_parts;
pub use client::Client;
pub use facts::{Facts, Price, facts};
pub(crate) use fault::Images;
pub use provider::Endpoint;
pub use pullwright_protocol::Provider;
pub(crate) use relay::{Relay, Setback};
pub use sent::Sent;

#[async_trait]
pub trait Model: Send + Sync {
    /// Asks for the next reply, trying again after passing faults.
    async fn reply(
        &self,
        prompt: Prompt<'_>,
        progress: &OnProgress<'_>,
    ) -> Result<Reply, ModelError>;
}

pub type OnProgress<'a> = dyn Fn(Progress) + Send + Sync + 'a;

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// Text or reasoning, as it streams.
    Text(String),
    /// What has streamed so far is dropped. Says what went wrong and how long the wait is.
    Retrying(String),
}

#[derive(Clone, Copy)]
pub struct Prompt<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// They go with the first message.
    pub images: &'a [Image],
    pub messages: &'a [Message],
    pub sent: &'a Sent,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema.
    pub parameters: Value,
}

/// Stored with the run, so a change here needs a migration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(String),
    Assistant(Reply),
    /// One for each call of the reply before, in order.
    Results(Vec<ToolResult>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    /// The readable part of the model's thinking.
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    /// Absent where the server does not count.
    pub tokens: Option<Tokens>,
    /// The reply in the provider's own form, to be sent back unchanged: it holds the signatures.
    pub native: Vec<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Complete,
    /// Cut off at the output limit: no call in it may run.
    Truncated,
    /// The provider paused the turn, and goes on when it is sent back.
    Paused,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Never empty, and unique in its reply.
    pub id: String,
    pub name: String,
    /// Arguments that are not JSON arrive as a string that holds them.
    pub input: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: String,
    pub output: String,
    pub is_error: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// All input: `cache_read` and `cache_write` are parts of it.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    #[error("The conversation does not fit the model's context window.")]
    ContextOverflow,
    /// What the server said. The same prompt may pass without its images.
    #[error("The model server refused the images ({0}).")]
    Blind(String),
    /// Names the cause and the remedy.
    #[error("{0}")]
    Fatal(String),
}
