//! E2B's control plane, the only place that the key is sent to.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use reqwest::{Client, Method, RequestBuilder, Response, header::HeaderValue, redirect};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use url::{Url, form_urlencoded::byte_serialize};

use super::{Config, http};
use crate::{Existing, Gone};

pub(super) const DOMAIN: &str = "e2b.app";

/// How long a sandbox outlives a host that has died.
const LIFE_SECONDS: u32 = 300;

pub(super) struct Control {
    pub client: Client,
    url: String,
    key: HeaderValue,
    template: String,
}

#[derive(Deserialize)]
pub(super) struct Described {
    #[serde(rename = "sandboxID")]
    pub id: String,
    #[serde(rename = "envdAccessToken")]
    pub token: Option<String>,
    pub domain: Option<String>,
    metadata: Option<HashMap<String, String>>,
}

impl Control {
    pub fn new(config: &Config) -> Result<Self> {
        let mut key = HeaderValue::from_str(config.key.expose_secret())
            .context("E2B_API_KEY holds a character that no key has. Copy it again")?;
        key.set_sensitive(true);
        let default = || format!("https://api.{}", config.domain.as_deref().unwrap_or(DOMAIN));
        // A redirect would take the key along.
        let mut client = Client::builder()
            .redirect(redirect::Policy::none())
            .connect_timeout(http::TIMEOUT);
        if matches!(
            config.api_url.as_ref().and_then(Url::host_str),
            Some("localhost" | "127.0.0.1" | "[::1]")
        ) {
            client = client.no_proxy();
        }
        Ok(Self {
            client: client.build()?,
            url: config
                .api_url
                .as_ref()
                .map_or_else(default, |url| url.as_str().trim_end_matches('/').into()),
            key,
            template: config.template.as_deref().unwrap_or("base").into(),
        })
    }

    pub async fn create(&self, label: &str, network: Value, env: Value) -> Result<Described> {
        let body = json!({
            "templateID": self.template, "timeout": LIFE_SECONDS, "secure": true, "autoPause": false,
            "metadata": {"app": "pullwright", "label": label}, "envVars": env, "network": network,
        });
        let create = |path| {
            let key = http::unique() + &http::unique();
            send(
                self.request(Method::POST, path)
                    .header("Idempotency-Key", key)
                    .json(&body),
            )
        };
        let lacks_template = |error: &anyhow::Error| {
            matches!(http::status(error), Some(400 | 403 | 404))
                && error.to_string().contains("template")
        };
        let created = match create("/v2/sandboxes").await {
            // An older, self-hosted installation lacks that route.
            Err(error)
                if matches!(http::status(&error), Some(400 | 404 | 405))
                    && !lacks_template(&error) =>
            {
                create("/sandboxes").await
            }
            created => created,
        };
        match created {
            Err(error) if lacks_template(&error) => Err(anyhow!(
                "E2B cannot use the template {:?}. Build it, or set E2B_TEMPLATE to another. {error}",
                self.template
            )),
            created => created?
                .json()
                .await
                .context("E2B's answer does not describe a sandbox"),
        }
    }

    pub async fn extend(&self, id: &str) -> Result<()> {
        let request = self.request(Method::POST, &format!("/sandboxes/{id}/timeout"));
        match send(request.json(&json!({"timeout": LIFE_SECONDS}))).await {
            Err(error) if http::status(&error) == Some(404) => Err(Gone.into()),
            sent => sent.map(drop),
        }
    }

    pub async fn kill(&self, id: &str) -> Result<()> {
        match send(self.request(Method::DELETE, &format!("/sandboxes/{id}"))).await {
            Err(error) if http::status(&error) == Some(404) => Ok(()),
            sent => sent.map(drop),
        }
    }

    pub async fn list(&self) -> Result<Vec<Existing>> {
        let (mut existing, mut cursor) = (Vec::new(), String::new());
        loop {
            let path = format!("/v2/sandboxes?metadata=app%3Dpullwright{cursor}");
            let response = send(self.request(Method::GET, &path)).await?;
            let token = response
                .headers()
                .get("x-next-token")
                .filter(|token| !token.is_empty());
            let token = token.map(|token| String::from_iter(byte_serialize(token.as_bytes())));
            let next = token.map(|token| format!("&nextToken={token}"));
            let page: Vec<Described> = response
                .json()
                .await
                .context("E2B's answer is not a list of sandboxes")?;
            existing.extend(page.into_iter().filter_map(|sandbox| {
                // Checked again, because the caller may kill what this returns.
                let mut ours = sandbox
                    .metadata
                    .filter(|data| data.get("app").is_some_and(|app| app == "pullwright"))?;
                Some(Existing {
                    id: sandbox.id,
                    label: ours.remove("label")?,
                })
            }));
            match next {
                Some(next) if next != cursor => cursor = next,
                _ => return Ok(existing),
            }
        }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        request
            .header("X-API-Key", &self.key)
            .timeout(http::TIMEOUT)
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    http::send(request, true)
        .await
        .map_err(|error| match http::status(&error) {
            Some(401) => {
                anyhow!("E2B refused the key. Set E2B_API_KEY to one from your E2B dashboard.")
            }
            _ => error,
        })
}
