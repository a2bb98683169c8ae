//! Where a provider is found, and with which key.

use bstr::ByteSlice;
use pullwright_protocol::Provider;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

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
