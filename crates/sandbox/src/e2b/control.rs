//! E2B's control plane, the only place that the key is sent to.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use reqwest::{Client, Method, RequestBuilder, Response, header::HeaderValue, redirect};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use url::{Url, form_urlencoded::byte_serialize};

use super::{Config, http};
use crate::{Existing, Gone};

pub(super) const DOMAIN: &str = "e2b.app";

/// How long a sandbox lives unless it is extended, and so how long it outlives a host that has
/// died.
const LIFE_SECONDS: u32 = 300;

/// A client of the API that creates, lists and kills sandboxes.
pub(super) struct Control {
    pub client: Client,
    url: String,
    key: HeaderValue,
    template: String,
}

/// A sandbox as the control plane describes it.
#[derive(Deserialize)]
pub(super) struct SandboxInfo {
    #[serde(rename = "sandboxID")]
    pub id: String,
    #[serde(rename = "envdAccessToken")]
    pub token: Option<String>,
    pub domain: Option<String>,
    metadata: Option<HashMap<String, String>>,
}

impl SandboxInfo {
    /// `None` for a sandbox that is not ours. The listing is filtered already, but the caller may
    /// kill what this returns.
    fn into_existing(self) -> Option<Existing> {
        let mut metadata = self.metadata?;
        if metadata.get("app")? != "pullwright" {
            return None;
        }
        Some(Existing {
            id: self.id,
            label: metadata.remove("label")?,
        })
    }
}

impl Control {
    pub fn new(config: &Config) -> Result<Self> {
        let mut key = HeaderValue::from_str(config.key.expose_secret())
            .context("E2B_API_KEY holds a character that no key has. Copy it again")?;
        key.set_sensitive(true);
        let url = match &config.api_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None => format!("https://api.{}", config.domain.as_deref().unwrap_or(DOMAIN)),
        };
        // A redirect would take the key along.
        let mut client = Client::builder()
            .redirect(redirect::Policy::none())
            .connect_timeout(http::TIMEOUT);
        let host = config.api_url.as_ref().and_then(Url::host_str);
        if matches!(host, Some("localhost" | "127.0.0.1" | "[::1]")) {
            client = client.no_proxy();
        }
        Ok(Self {
            client: client.build()?,
            url,
            key,
            template: config.template.as_deref().unwrap_or("base").into(),
        })
    }

    pub async fn create(
        &self,
        label: &str,
        network: &Value,
        env: Value,
        memory_mib: Option<u32>,
    ) -> Result<SandboxInfo> {
        let mut body = json!({
            "templateID": self.template,
            "timeout": LIFE_SECONDS,
            "secure": true,
            "autoPause": false,
            "metadata": {"app": "pullwright", "label": label},
            "envVars": env,
            "network": network,
        });
        if let Some(mib) = memory_mib {
            body["memoryMB"] = mib.into();
        }
        let mut created = self.post_once("/v2/sandboxes", &body).await;
        if created.as_ref().is_err_and(lacks_route) {
            // An older, self-hosted installation has only this one.
            created = self.post_once("/sandboxes", &body).await;
        }
        if let Err(error) = &created
            && lacks_template(error)
        {
            bail!(
                "E2B cannot use the template {:?}. Build it, or set E2B_TEMPLATE to another. {error}",
                self.template
            );
        }
        created?
            .json()
            .await
            .context("E2B's answer does not describe a sandbox")
    }

    /// Posts with an idempotency key, so that a retry has no second effect.
    async fn post_once(&self, path: &str, body: &Value) -> Result<Response> {
        let key = http::unique() + &http::unique();
        let request = self
            .request(Method::POST, path)
            .header("Idempotency-Key", key)
            .json(body);
        send(request).await
    }

    /// Gives a sandbox [`LIFE_SECONDS`] from now.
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

    /// All our sandboxes, page by page.
    pub async fn list(&self) -> Result<Vec<Existing>> {
        let mut existing = Vec::new();
        let mut cursor = String::new();
        loop {
            let path = format!("/v2/sandboxes?metadata=app%3Dpullwright{cursor}");
            let response = send(self.request(Method::GET, &path)).await?;
            let next = next_cursor(&response);
            let page: Vec<SandboxInfo> = response
                .json()
                .await
                .context("E2B's answer is not a list of sandboxes")?;
            existing.extend(page.into_iter().filter_map(SandboxInfo::into_existing));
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
    match http::send(request, http::Repeat::Safe).await {
        Err(error) if http::status(&error) == Some(401) => {
            bail!("E2B refused the key. Set E2B_API_KEY to one from your E2B dashboard.")
        }
        sent => sent,
    }
}

/// The query parameter that asks for the page after this one, if there is one.
fn next_cursor(response: &Response) -> Option<String> {
    let token = response.headers().get("x-next-token")?;
    if token.is_empty() {
        return None;
    }
    let token: String = byte_serialize(token.as_bytes()).collect();
    Some(format!("&nextToken={token}"))
}

fn lacks_template(error: &anyhow::Error) -> bool {
    let is_about_template = error.to_string().contains("template") && !is_about_memory(error);
    matches!(http::status(error), Some(400 | 403 | 404)) && is_about_template
}

fn is_about_memory(error: &anyhow::Error) -> bool {
    error.to_string().to_lowercase().contains("memory")
}

fn lacks_route(error: &anyhow::Error) -> bool {
    matches!(http::status(error), Some(400 | 404 | 405))
        && !lacks_template(error)
        && !is_about_memory(error)
}
