//! Where a provider is found, and with which key.

use bstr::ByteSlice;
use pullwright_protocol::Provider;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

/// A provider's API, and the key for it.
#[derive(Clone)]
pub struct Endpoint {
    /// One of [`Provider::APIS`].
    pub provider: Provider,
    /// The base URL, as in the provider's SDK: without `/v1` for Anthropic, with it for the others.
    pub url: Url,
    pub key: Option<SecretString>,
}

impl Endpoint {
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

    /// `text` with the key hidden. Some servers repeat it in their errors.
    pub(super) fn without_key(&self, text: &[u8]) -> Vec<u8> {
        let key = self.key.as_ref().map(|key| key.expose_secret().trim());
        match key {
            // Local servers get placeholders such as `x`, and hiding those would garble every word.
            Some(key) if key.len() > 4 => text.replace(key, "[key]"),
            _ => text.to_vec(),
        }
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
