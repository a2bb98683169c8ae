//! The providers, and where each is found.

use std::{fmt, str::FromStr};

use bstr::ByteSlice;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    /// Messages.
    Anthropic,
    /// Responses.
    Openai,
    /// Chat Completions.
    OpenaiCompatible,
    /// Claude Code, on Anthropic's API.
    Claude,
    /// The Codex CLI, on OpenAI's.
    Codex,
}

impl Provider {
    /// Those that have an endpoint of their own.
    pub const APIS: [Self; 3] = [Self::Anthropic, Self::Openai, Self::OpenaiCompatible];

    /// Whose key, URL and protocol it uses.
    pub fn api(self) -> Self {
        match self {
            Self::Claude => Self::Anthropic,
            Self::Codex => Self::Openai,
            api => api,
        }
    }

    pub fn default_model(self) -> Option<&'static str> {
        match self {
            Self::Anthropic | Self::Claude => Some("claude-sonnet-5-5"),
            Self::Openai | Self::Codex => Some("gpt-6.2-sol"),
            Self::OpenaiCompatible => None,
        }
    }

    pub fn default_url(self) -> Option<&'static str> {
        match self {
            Self::Anthropic | Self::Claude => Some("https://api.anthropic.com"),
            Self::Openai | Self::Codex => Some("https://api.openai.com/v1"),
            Self::OpenaiCompatible => None,
        }
    }

    pub fn key_variable(self) -> &'static str {
        if self.api() == Self::Anthropic {
            "ANTHROPIC_API_KEY"
        } else {
            "OPENAI_API_KEY"
        }
    }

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
        serde_json::from_value(name.into())
            .map_err(|_| format!("`{name}` is not a provider; use {known}"))
    }
}

#[derive(Clone)]
pub struct Endpoint {
    /// One of [`Provider::APIS`].
    pub provider: Provider,
    /// As in the provider's SDK: without `/v1` for Anthropic, with it for the others.
    pub url: Url,
    pub key: Option<SecretString>,
}

impl Endpoint {
    pub(super) fn route(&self, name: &str) -> Url {
        let version = if self.provider == Provider::Anthropic {
            "/v1"
        } else {
            ""
        };
        self.with_path(&format!("{}{version}/{name}", self.path()))
    }

    /// The URL for messages: without the password or query that it may hold.
    pub(super) fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.path())
    }

    /// What was probably meant, where the URL has a `/v1` too many or too few.
    pub(super) fn corrected(&self) -> Option<Self> {
        let path = match (self.provider, self.path()) {
            (Provider::Anthropic, path) => path.strip_suffix("/v1")?.to_owned(),
            (_, path) if path.contains("/v1") => return None,
            (_, path) => format!("{path}/v1"),
        };
        Some(Self {
            url: self.with_path(&path),
            ..self.clone()
        })
    }

    /// Some servers repeat the key in their errors.
    pub(super) fn without_key(&self, said: &[u8]) -> Vec<u8> {
        // Local servers get placeholders such as `x`, and hiding those would garble every word.
        let key = self
            .key
            .as_ref()
            .map(|key| key.expose_secret().trim())
            .filter(|key| key.len() > 4);
        key.map_or_else(|| said.to_vec(), |key| said.replace(key, "[key]"))
    }

    fn path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    fn with_path(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(path);
        url
    }
}
