//! Sends requests for a reply over HTTP.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use pullwright_protocol::ModelChoice;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder, Response};
use url::Url;

use super::fault::Fault;
use super::protocol::Protocol;
use super::refusal::{ImageState, Refusal};
use super::retry::with_retries;
use super::wire::{Fallbacks, Options};
use super::{
    Catalog, Endpoint, Family, Message, Model, ModelError, OnProgress, Progress, Prompt, Reply,
    Stop, ToolCall, truncation,
};
use crate::http;

const IDLE_LIMIT: Duration = Duration::from_secs(300);
/// How often one request is changed to suit the server.
const MAX_CONCESSIONS: usize = 8;
const FALLBACK_BETA: &str = "server-side-fallback-2026-07-01";

/// A client for one model at one endpoint.
pub struct Client {
    http: reqwest::Client,
    pub(super) headers: HeaderMap,
    pub(super) endpoint: Endpoint,
    pub(super) protocol: Protocol,
    pub(crate) catalog: Catalog,
    /// A CLI has names of its own for models, such as `sonnet`.
    pub(super) is_for_cli: bool,
    options: Mutex<Options>,
}

impl Client {
    pub fn new(endpoint: Endpoint, choice: &ModelChoice, catalog: Catalog) -> anyhow::Result<Self> {
        let variable = endpoint.provider.url_variable();
        ensure!(
            matches!(endpoint.url.scheme(), "http" | "https"),
            "{variable} must start with http:// or https://."
        );
        let protocol = Protocol::of(endpoint.provider);
        let options = first_options(&endpoint, choice, &catalog);
        let http = http::client(&endpoint.url, Some(IDLE_LIMIT))
            .context("Could not set up the model's HTTP client")?;
        Ok(Self {
            http,
            headers: endpoint.headers()?,
            is_for_cli: choice.provider != choice.provider.api(),
            protocol,
            endpoint,
            options: Mutex::new(options),
            catalog,
        })
    }

    pub(super) fn options(&self) -> MutexGuard<'_, Options> {
        self.options.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A request that carries the key.
    pub(super) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.http.request(method, url).headers(self.headers.clone())
    }

    /// One try at a reply. A request that is refused for something that it can do without goes again.
    async fn attempt(&self, prompt: Prompt<'_>, progress: &OnProgress<'_>) -> Result<Reply, Fault> {
        let images = image_state(prompt);
        let mut concessions = 0;
        loop {
            let options = self.options().clone();
            let body = self.protocol.request(&options, prompt);
            let request_bytes = body.len();
            let mut request =
                self.request(Method::POST, self.endpoint.route(self.protocol.route()));
            if options.fallbacks == Fallbacks::Asked {
                request = request.header("anthropic-beta", FALLBACK_BETA);
            }
            let sent = request
                .header(CONTENT_TYPE, "application/json")
                .body(body)
                .send();
            let response = sent
                .await
                .map_err(|error| Fault::transport(&self.endpoint, error))?;
            if response.status().is_success() {
                let reply = self
                    .read(self.stream_of(response)?, images, progress)
                    .await?;
                if self.is_chat() {
                    truncation::check(prompt, request_bytes, &reply).map_err(Fault::Permanent)?;
                }
                return Ok(reply);
            }
            let refusal = Refusal::read(response).await;
            let note = self.options().concede(&refusal);
            let Some(note) = note.filter(|_| concessions < MAX_CONCESSIONS) else {
                return Err(refusal.fault(&self.endpoint, images));
            };
            concessions += 1;
            prompt.cache.clear();
            progress(Progress::Retrying(note));
        }
    }

    /// Asks for fall-backs from now on. Returns whether that is new.
    fn ask_for_fallbacks(&self, prompt: Prompt<'_>) -> bool {
        let mut options = self.options();
        let is_new = options.fallbacks == Fallbacks::AfterRefusal;
        if is_new {
            options.fallbacks = Fallbacks::Asked;
            prompt.cache.clear();
        }
        is_new
    }

    /// Passes a response that an API would send.
    pub(super) fn unless_html(&self, response: Response) -> Result<Response, Fault> {
        if has_type(&response, "text/html") {
            return Err(Fault::wrong_server(&self.endpoint, "an HTML page"));
        }
        Ok(response)
    }

    fn stream_of(&self, response: Response) -> Result<Response, Fault> {
        if has_type(&response, "application/json") {
            return Err(Fault::wrong_server(
                &self.endpoint,
                "plain JSON instead of a stream",
            ));
        }
        self.unless_html(response)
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
        let attempt = || self.attempt(prompt, progress);
        // Only a request that asks for fall-backs may hold a fall-back model's reply.
        let has_fallen_back = |message: &Message| matches!(message, Message::Assistant(reply) if reply.fallback.is_some());
        if prompt.messages.iter().any(has_fallen_back) {
            self.ask_for_fallbacks(prompt);
        }
        let mut reply = with_retries(attempt, tokio::time::sleep, progress).await?;
        if reply.category.is_some() && self.ask_for_fallbacks(prompt) {
            progress(Progress::Retrying(
                "The model declined. Asking for a fall-back model.".into(),
            ));
            // Where that fails, the refusal is the cause to report.
            if let Ok(mut second) = with_retries(attempt, tokio::time::sleep, progress).await {
                if let Some(fallback) = &mut second.fallback {
                    fallback
                        .declined
                        .extend(reply.tokens.filter(|it| it.output > 0));
                }
                reply = second;
            }
        }
        if reply.stop == Stop::Refused {
            // A refusal can fall anywhere, even inside a call or its signed thinking.
            reply.calls.clear();
            if !self.is_chat() {
                reply.native.clear();
            }
        }
        make_ids_unique(&mut reply.calls, prompt.messages.len());
        Ok(reply)
    }
}

/// All that a model is asked for, until its server objects.
fn first_options(endpoint: &Endpoint, choice: &ModelChoice, catalog: &Catalog) -> Options {
    let protocol = Protocol::of(endpoint.provider);
    let facts = catalog.facts(&choice.model);
    let is_claude = facts.family == Family::Claude;
    // OpenAI's reasoning models refuse the old name, and Ollama reads no other.
    let limit_name = if facts.family == Family::Gpt {
        "max_completion_tokens"
    } else {
        "max_tokens"
    };
    Options {
        model: choice.model.clone(),
        // Some servers refuse a request unless the prompt and the longest reply fit together.
        output_tokens: facts.output_tokens.min(facts.context_tokens / 5).max(256),
        thinks: facts.thinks,
        effort: choice.effort.or(facts.thinks.then(Default::default)),
        narrates: facts.thinks && protocol != Protocol::ChatCompletions,
        fallbacks: match protocol {
            Protocol::Messages if endpoint.is_vendors() && facts.thinks => Fallbacks::Asked,
            Protocol::Messages if is_claude => Fallbacks::AfterRefusal,
            _ => Fallbacks::Never,
        },
        marks_cache: match protocol {
            Protocol::Messages => true,
            Protocol::Responses => false,
            Protocol::ChatCompletions => is_claude,
        },
        limit_name,
    }
}

fn image_state(prompt: Prompt<'_>) -> ImageState {
    let has_image = |message: &Message| message.images().next().is_some();
    let last_reply = prompt.messages.iter().rposition(Message::is_assistant);
    let answered = &prompt.messages[..last_reply.unwrap_or(0)];
    let has_first = !prompt.images.is_empty();
    if last_reply.is_some() && (has_first || answered.iter().any(has_image)) {
        ImageState::Seen
    } else if has_first || prompt.messages.iter().any(has_image) {
        ImageState::Untried
    } else {
        ImageState::None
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

fn has_type(response: &Response, media_type: &str) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(media_type.as_bytes()))
}
