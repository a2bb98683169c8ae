//! Sends requests for a reply over HTTP.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use hyper::body::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response};
use secrecy::ExposeSecret;
use url::Url;

use super::fault::{Fault, url_remedy};
use super::protocol::Protocol;
use super::refusal::{ImageState, Refusal};
use super::retry::with_retries;
use super::wire::Options;
use super::{
    Endpoint, Model, ModelError, OnProgress, Prompt, Provider, Reply, Stop, ToolCall, facts,
    truncation,
};
use crate::http;

const IDLE_LIMIT: Duration = Duration::from_secs(300);
const CHECK_LIMIT: Duration = Duration::from_secs(15);

/// A client for one model at one endpoint.
pub struct Client {
    http: reqwest::Client,
    headers: HeaderMap,
    pub(super) endpoint: Endpoint,
    pub(super) protocol: Protocol,
    pub(super) options: Options,
}

impl Client {
    pub fn new(endpoint: Endpoint, model: &str, context_tokens: u64) -> anyhow::Result<Self> {
        let variable = endpoint.provider.url_variable();
        ensure!(
            matches!(endpoint.url.scheme(), "http" | "https"),
            "{variable} must start with http:// or https://."
        );
        let facts = facts(model);
        // Some servers refuse a request unless the prompt and the longest reply fit together.
        let output_tokens = facts.output_tokens.min(context_tokens / 5).max(256);
        let options = Options {
            model: model.to_owned(),
            output_tokens,
            thinks: facts.thinks,
        };
        let http = http::client(&endpoint.url, Some(IDLE_LIMIT))
            .context("Could not set up the model's HTTP client")?;
        Ok(Self {
            http,
            headers: headers(&endpoint)?,
            protocol: Protocol::of(endpoint.provider),
            endpoint,
            options,
        })
    }

    /// A request that carries the key.
    pub(super) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.http.request(method, url).headers(self.headers.clone())
    }

    /// Asks the provider's list of models, which costs nothing, whether the URL and the key work.
    /// A server without that route is not a fault.
    pub async fn check(&self) -> Result<(), ModelError> {
        let response = match self.list_models(&self.endpoint).await {
            Ok(response) => response,
            Err(error) => return Err(Fault::transport(&self.endpoint, error).into_error()),
        };
        let lacks_route = matches!(response.status().as_u16(), 404 | 405 | 501);
        if !lacks_route {
            let accepted = self.accept(response, ImageState::None).await;
            accepted.map_err(Fault::into_error)?;
            return Ok(());
        }
        if let Some(meant) = self.endpoint.corrected()
            && let Ok(response) = self.list_models(&meant).await
            && matches!(response.status().as_u16(), 200 | 401)
        {
            let address = self.endpoint.address();
            let remedy = url_remedy(&self.endpoint);
            return Err(ModelError::Fatal(format!(
                "There is no model API at {address}. {remedy}"
            )));
        }
        Ok(())
    }

    async fn list_models(&self, endpoint: &Endpoint) -> reqwest::Result<Response> {
        let request = self.request(Method::GET, endpoint.route("models"));
        request.timeout(CHECK_LIMIT).send().await
    }

    /// One try at a reply.
    async fn attempt(
        &self,
        body: &Bytes,
        images: ImageState,
        progress: &OnProgress<'_>,
    ) -> Result<Reply, Fault> {
        let response = self
            .request(Method::POST, self.endpoint.route(self.protocol.route()))
            .header(CONTENT_TYPE, "application/json")
            .body(body.clone())
            .send()
            .await
            .map_err(|error| Fault::transport(&self.endpoint, error))?;
        let response = self.accept(response, images).await?;
        if has_type(&response, "application/json") {
            return Err(Fault::wrong_server(
                &self.endpoint,
                "plain JSON instead of a stream",
            ));
        }
        self.read(response, images, progress).await
    }

    /// Passes a successful response from an API, and turns any other into its fault.
    async fn accept(&self, response: Response, images: ImageState) -> Result<Response, Fault> {
        if !response.status().is_success() {
            let refusal = Refusal::read(response).await;
            return Err(refusal.fault(&self.endpoint, images));
        }
        if has_type(&response, "text/html") {
            return Err(Fault::wrong_server(&self.endpoint, "an HTML page"));
        }
        Ok(response)
    }

    pub(super) fn is_chat(&self) -> bool {
        self.protocol == Protocol::ChatCompletions
    }
}

#[async_trait]
impl Model for Client {
    async fn reply(
        &self,
        prompt: Prompt<'_>,
        progress: &OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let images = image_state(prompt);
        let body = self.protocol.request(&self.options, prompt);
        let attempt = || self.attempt(&body, images, progress);
        let mut reply = with_retries(attempt, tokio::time::sleep, progress).await?;
        if self.is_chat() {
            truncation::check(prompt, body.len(), &reply)?;
        }
        if reply.stop == Stop::Refused {
            // A refusal can fall anywhere, even inside a call or its thinking.
            reply.calls.clear();
            reply.native.clear();
        }
        make_ids_unique(&mut reply.calls, prompt.messages.len());
        Ok(reply)
    }
}

fn image_state(prompt: Prompt<'_>) -> ImageState {
    if prompt.images.is_empty() {
        ImageState::None
    } else if prompt.messages.iter().any(|message| message.is_assistant()) {
        ImageState::Seen
    } else {
        ImageState::Untried
    }
}

/// Gives a new id to each call that has none, or an earlier call's. `turn` sets it apart from those
/// of other replies.
fn make_ids_unique(calls: &mut [ToolCall], turn: usize) {
    let mut taken = HashSet::new();
    for (position, call) in calls.iter_mut().enumerate() {
        while call.id.is_empty() || taken.contains(&call.id) {
            call.id += &format!("call_{turn}_{position}");
        }
        taken.insert(call.id.clone());
    }
}

/// The headers of every request: the key, and the protocol's version.
fn headers(endpoint: &Endpoint) -> anyhow::Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let (name, prefix) = if endpoint.provider == Provider::Anthropic {
        // Gateways know this version, and the newer one adds nothing that we use.
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        ("x-api-key", "")
    } else {
        ("authorization", "Bearer ")
    };
    if let Some(key) = &endpoint.key {
        let variable = endpoint.provider.key_variable();
        let mut value = HeaderValue::try_from(format!("{prefix}{}", key.expose_secret().trim()))
            .with_context(|| {
                format!("{variable} holds a line break or another character that no key has")
            })?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

fn has_type(response: &Response, media_type: &str) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(media_type.as_bytes()))
}
