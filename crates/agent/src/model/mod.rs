//! One conversation format, and the clients that speak it to each provider.

mod admission;
mod anthropic;
mod chat;
mod check;
mod client;
mod concession;
mod endpoint;
pub(crate) mod estimate;
mod facts;
mod fault;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod price;
mod protocol;
mod refusal;
mod relay;
mod reply_stream;
mod request_cache;
mod responses;
mod retry;
mod sse;
mod truncation;
mod unique_keys;
mod wire;

use async_trait::async_trait;
use pullwright_protocol::Image;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use anthropic::parts as anthropic_parts;
pub use check::Listing;
pub use client::Client;
pub use endpoint::{Endpoint, KeyKind};
pub use facts::{Catalog, Facts, Family, Stated};
pub use price::Price;
pub use pullwright_protocol::Provider;
pub(crate) use refusal::ImageState;
pub(crate) use relay::{Relay, RelayError};
pub use request_cache::RequestCache;

/// A language model that can call tools.
#[async_trait]
pub trait Model: Send + Sync {
    /// Asks for the next reply, trying again after transient faults.
    async fn reply(
        &self,
        prompt: Prompt<'_>,
        progress: &OnProgress<'_>,
    ) -> Result<Reply, ModelError>;
}

/// The callback that hears of a reply while it is on its way.
pub type OnProgress<'a> = dyn Fn(Progress) + Send + Sync + 'a;

/// News of a reply that is on its way.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// Text or reasoning, as it streams.
    Text(String),
    /// A retry, with what went wrong and how long the wait is. What has streamed so far is dropped.
    Retrying(String),
}

/// All that a model is sent in one request.
#[derive(Clone, Copy)]
pub struct Prompt<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// The images that go with the first message.
    pub images: &'a [Image],
    pub messages: &'a [Message],
    pub cache: &'a RequestCache,
}

/// A tool as the model is told of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema.
    pub parameters: Value,
}

/// One message of a conversation. It is stored with the run, so a change here needs a migration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(String),
    Assistant(Reply),
    /// One for each call of the reply before, in order.
    Results(Vec<ToolResult>),
}

impl Message {
    /// The images that tools have shown in it.
    pub(crate) fn images(&self) -> impl Iterator<Item = &Image> {
        let results = match self {
            Self::Results(results) => &results[..],
            Self::User(_) | Self::Assistant(_) => &[],
        };
        results.iter().filter_map(|result| result.image.as_ref())
    }

    pub(crate) fn is_assistant(&self) -> bool {
        matches!(self, Self::Assistant(_))
    }
}

/// A model's whole answer to one request.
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
    /// The category of a refusal, where the provider names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Box<Fallback>>,
}

impl Reply {
    /// What the user is told of a refusal.
    pub(crate) fn refusal(&self) -> String {
        format!(
            "The model refused to go on{}. Reword the task, or choose another model.",
            in_category(self.category.as_deref())
        )
    }
}

/// Another model's answer, which the provider gives where the model that was asked declines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fallback {
    pub model: String,
    /// Whether it took over in this reply. It then stays for a while.
    pub is_new: bool,
    pub category: Option<String>,
    /// What the declining model had used when it stopped, and is paid for.
    pub declined: Vec<Tokens>,
}

impl Fallback {
    pub(crate) fn note(&self) -> String {
        let category = in_category(self.category.as_deref());
        format!(
            "The model declined{category}, so {} goes on in its place.",
            self.model
        )
    }
}

fn in_category(category: Option<&str>) -> String {
    category.map_or(String::new(), |name| format!(" (category: {name})"))
}

/// Why a reply ended.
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

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Never empty, and unique in its reply.
    pub id: String,
    pub name: String,
    /// Arguments that are not JSON arrive as a string that holds them.
    pub input: Value,
}

/// The answer to the [`ToolCall`] with the same id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: String,
    pub output: String,
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
}

/// What one request and its reply have used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// All input: `cache_read` and `cache_write` are parts of it.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

/// Why there is no reply, when trying the same request again will not help.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    #[error("The conversation does not fit the model's context window.")]
    ContextOverflow,
    /// A refusal, in the server's words. The same prompt may pass without its images.
    #[error("The model server refused the images ({0}).")]
    ImagesRefused(String),
    /// Signatures are bound to the tools and to the account, and either may have changed since.
    #[error("The model server no longer accepts the conversation's earlier thinking.")]
    StaleThinking,
    /// Anything else, with the cause and the remedy.
    #[error("{0}")]
    Fatal(String),
}
