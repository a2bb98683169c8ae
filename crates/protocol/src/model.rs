//! Which model a run works with.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// A model and its provider. A run keeps both, since its conversation means nothing to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelChoice {
    pub provider: Provider,
    pub model: String,
    /// `None` where the person has named none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
}

/// How hard a model thinks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Low,
    /// What both vendors advise for coding agents.
    #[default]
    Medium,
    High,
    Xhigh,
    Max,
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Effort {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        serde_json::from_value(name.to_lowercase().into())
            .map_err(|_| format!("`{name}` is not an effort; use low, medium, high, xhigh or max"))
    }
}

/// The API or the vendor's CLI through which a model is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    /// Anthropic's Messages API.
    Anthropic,
    /// OpenAI's Responses API.
    Openai,
    /// Any server with a Chat Completions API.
    #[serde(alias = "openai_compatible")]
    OpenaiCompatible,
    /// Claude Code, on Anthropic's API.
    #[serde(alias = "claude-code")]
    Claude,
    /// The Codex CLI, on OpenAI's API.
    Codex,
}

impl Provider {
    /// The providers that have an endpoint of their own.
    pub const APIS: [Self; 3] = [Self::Anthropic, Self::Openai, Self::OpenaiCompatible];

    /// The provider whose key, URL and protocol this one uses.
    pub fn api(self) -> Self {
        match self {
            Self::Claude => Self::Anthropic,
            Self::Codex => Self::Openai,
            api => api,
        }
    }

    /// The model to use where the operator names none.
    pub fn default_model(self) -> Option<&'static str> {
        match self {
            Self::Anthropic | Self::Claude => Some("claude-sonnet-5-6"),
            Self::Openai | Self::Codex => Some("gpt-6.2-sol"),
            Self::OpenaiCompatible => None,
        }
    }

    /// The API's base URL where the operator sets none.
    pub fn default_url(self) -> Option<&'static str> {
        match self {
            Self::Anthropic | Self::Claude => Some("https://api.anthropic.com"),
            Self::Openai | Self::Codex => Some("https://api.openai.com/v1"),
            Self::OpenaiCompatible => None,
        }
    }

    /// The name of the variable that holds the API's key.
    pub fn key_variable(self) -> &'static str {
        if self.api() == Self::Anthropic {
            "ANTHROPIC_API_KEY"
        } else {
            "OPENAI_API_KEY"
        }
    }

    /// The name of the variable that holds the API's base URL.
    pub fn url_variable(self) -> &'static str {
        if self.api() == Self::Anthropic {
            "ANTHROPIC_BASE_URL"
        } else {
            "OPENAI_BASE_URL"
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Provider {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = "anthropic, openai, openai-compatible, claude or codex";
        let plain = name.to_lowercase().replace(['_', ' '], "-");
        serde_json::from_value(plain.into())
            .map_err(|_| format!("`{name}` is not a provider; use {known}"))
    }
}
