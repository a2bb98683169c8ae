//! Where a provider is found, and with which key.

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use pullwright_protocol::Provider;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

/// A provider's API, and the key for it.
#[derive(Clone)]
pub struct Endpoint {
    /// One of [`Provider::APIS`].
    pub provider: Provider,
    /// The base URL, as in the provider's SDK: without `/v1` for Anthropic, with it for the others.
    pub url: Url,
    pub key: Option<SecretString>,
    pub key_kind: KeyKind,
    /// The operator's own headers, which beat ours. Any of them may be a credential.
    custom_headers: HeaderMap,
}

/// Which variable a key is from, and so how it is sent.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyKind {
    ApiKey,
    /// Anthropic's name for a gateway's bearer token.
    AuthToken,
}

impl Endpoint {
    pub fn new(provider: Provider, url: Url, key: Option<SecretString>) -> Self {
        Self {
            provider,
            url,
            key,
            key_kind: KeyKind::ApiKey,
            custom_headers: HeaderMap::new(),
        }
    }

    /// Adds the headers of `lines`, each `Name: value`. An error repeats no value.
    pub fn add_headers(&mut self, lines: &str) -> Result<()> {
        let lines = lines.lines().filter(|line| !line.trim().is_empty());
        for (number, line) in (1..).zip(lines) {
            let (name, value) = line.split_once(':').unwrap_or_default();
            let name = HeaderName::try_from(name.trim());
            let (Ok(name), Ok(mut value)) = (name, HeaderValue::try_from(value.trim())) else {
                bail!("line {number} is no header. Write each on its own line, as Name: value");
            };
            value.set_sensitive(true);
            self.custom_headers.insert(name, value);
        }
        Ok(())
    }

    /// Whether a key, a header or a password in the URL goes with each request.
    pub fn has_credential(&self) -> bool {
        self.key.is_some() || !self.custom_headers.is_empty() || self.url.password().is_some()
    }

    /// Whether the server is on this machine, also as a container sees it.
    pub fn is_local(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
            Some(Host::Ipv6(ip)) => ip.is_loopback(),
            Some(Host::Domain(name)) => [
                "localhost",
                "host.docker.internal",
                "host.containers.internal",
            ]
            .contains(&name),
            None => false,
        }
    }

    /// Whether this is the vendor's own API, and no gateway.
    pub(super) fn is_vendors(&self) -> bool {
        matches!(
            self.url.host_str(),
            Some("api.anthropic.com" | "api.openai.com")
        )
    }

    /// The variable that holds the key, or should.
    pub(super) fn key_variable(&self) -> &'static str {
        match self.key_kind {
            KeyKind::ApiKey => self.provider.key_variable(),
            KeyKind::AuthToken => "ANTHROPIC_AUTH_TOKEN",
        }
    }

    /// The headers of every request.
    pub(super) fn headers(&self) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let is_anthropic = self.provider == Provider::Anthropic;
        if is_anthropic {
            // Gateways know this version, and the newer one adds nothing that we use.
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if let Some(key) = &self.key {
            let key = key.expose_secret().trim();
            let (name, value) = match self.key_kind {
                KeyKind::ApiKey if is_anthropic => ("x-api-key", key.to_owned()),
                KeyKind::ApiKey | KeyKind::AuthToken => ("authorization", format!("Bearer {key}")),
            };
            let mut value = HeaderValue::try_from(value).with_context(|| {
                let variable = self.key_variable();
                format!("{variable} holds a line break or another character that no key has")
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        headers.extend(self.custom_headers.clone());
        Ok(headers)
    }

    /// The URL of the route `name`, such as `models`.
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
        let path = self.path();
        let path = if self.provider == Provider::Anthropic {
            path.strip_suffix("/v1")?.to_owned()
        } else if path.contains("/v1") {
            return None;
        } else {
            format!("{path}/v1")
        };
        Some(Self {
            url: self.with_path(&path),
            ..self.clone()
        })
    }

    /// `text` with the key and the headers' values hidden. Some servers repeat them in their errors.
    pub(super) fn without_key(&self, text: &[u8]) -> Vec<u8> {
        let key = self.key.iter().map(|key| key.expose_secret().as_bytes());
        let values = self.custom_headers.values().map(HeaderValue::as_bytes);
        let mut text = text.to_vec();
        for secret in key.chain(values) {
            let secret = secret.trim();
            let secret = secret.strip_prefix(b"Bearer ").unwrap_or(secret);
            // Local servers get placeholders such as `x`, and hiding those would garble every word.
            if secret.len() > 4 {
                text = text.replace(secret, "[key]");
            }
        }
        text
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
