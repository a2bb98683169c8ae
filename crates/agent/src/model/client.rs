//! Sends requests over HTTP, reads their streams, and tries again after passing faults.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use eventsource_stream::{EventStreamError, Eventsource};
use futures::{StreamExt, stream};
use hyper::body::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response};
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use super::fault::{Fault, Images, error_body, header, url_remedy};
use super::wire::{Fold, Options};
use super::{
    Endpoint, Message, Model, ModelError, OnProgress, Progress, Prompt, Provider, Reply, Stop,
};
use super::{anthropic, chat, facts, responses};
use crate::http;

const IDLE_LIMIT: Duration = Duration::from_secs(300);
const CHECK_LIMIT: Duration = Duration::from_secs(15);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// For all the waits before one reply.
const PATIENCE: Duration = Duration::from_secs(300);
/// A token costs some hundred bytes on the wire, so the longest real reply is well below this.
const STREAM_BYTES: usize = 32 << 20;

pub struct Client {
    http: reqwest::Client,
    headers: HeaderMap,
    pub(super) endpoint: Endpoint,
    pub(super) options: Options,
}

impl Client {
    pub fn new(endpoint: Endpoint, model: &str, context_tokens: u64) -> anyhow::Result<Self> {
        let (scheme, variable) = (endpoint.url.scheme(), endpoint.provider.url_variable());
        ensure!(
            matches!(scheme, "http" | "https"),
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
            endpoint,
            options,
        })
    }

    pub(super) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.http.request(method, url).headers(self.headers.clone())
    }

    /// Asks the provider's list of models, which costs nothing, whether the URL and the key work.
    /// A server without that route is not a fault.
    pub async fn check(&self) -> Result<(), ModelError> {
        let list = |endpoint: &Endpoint| {
            self.request(Method::GET, endpoint.route("models"))
                .timeout(CHECK_LIMIT)
                .send()
        };
        let response = list(&self.endpoint)
            .await
            .map_err(|error| self.broken(error).into_error())?;
        if !matches!(response.status().as_u16(), 404 | 405 | 501) {
            return self
                .accept(response, Images::None)
                .await
                .map(drop)
                .map_err(Fault::into_error);
        }
        if let Some(meant) = self.endpoint.corrected()
            && let Ok(response) = list(&meant).await
            && matches!(response.status().as_u16(), 200 | 401)
        {
            let (address, remedy) = (self.endpoint.address(), url_remedy(&self.endpoint));
            return Err(ModelError::Fatal(format!(
                "There is no model API at {address}. {remedy}"
            )));
        }
        Ok(())
    }

    async fn ask<F: Fold>(
        &self,
        route: &str,
        body: Bytes,
        images: Images,
        progress: &OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let (mut tries, mut waited) = (0, Duration::ZERO);
        loop {
            let (cause, remedy, retries, wait) =
                match self.attempt::<F>(route, &body, images, progress).await {
                    Ok(reply) => return Ok(reply),
                    Err(Fault::Lasting(error)) => return Err(error),
                    Err(Fault::Passing {
                        cause,
                        remedy,
                        retries,
                        wait,
                    }) => (cause, remedy, retries, wait),
                };
            let wait = wait.unwrap_or(FIRST_BACKOFF * (1 << tries));
            let seconds = wait.as_secs_f64();
            tries += 1;
            waited = waited.saturating_add(wait);
            if tries > retries {
                return Err(ModelError::Fatal(format!(
                    "{cause} Gave up after {tries} tries. {remedy}"
                )));
            } else if waited > PATIENCE {
                return Err(ModelError::Fatal(format!(
                    "{cause} A wait of {seconds:.0} s more is too long. {remedy}"
                )));
            }
            progress(Progress::Retrying(format!(
                "{cause} Trying again in {seconds:.1} s."
            )));
            tokio::time::sleep(wait).await;
        }
    }

    async fn attempt<F: Fold>(
        &self,
        route: &str,
        body: &Bytes,
        images: Images,
        progress: &OnProgress<'_>,
    ) -> Result<Reply, Fault> {
        let request = self.request(Method::POST, self.endpoint.route(route));
        let sent = request
            .header(CONTENT_TYPE, "application/json")
            .body(body.clone())
            .send()
            .await;
        let response = self
            .accept(sent.map_err(|error| self.broken(error))?, images)
            .await?;
        if has_type(&response, "application/json") {
            return Err(Fault::wrong_server(
                &self.endpoint,
                "plain JSON instead of a stream",
            ));
        }
        self.read::<F>(response, images, progress).await
    }

    async fn accept(&self, mut response: Response, images: Images) -> Result<Response, Fault> {
        if !response.status().is_success() {
            let body = error_body(&mut response).await;
            let (status, body) = (response.status().as_u16(), String::from_utf8_lossy(&body));
            return Err(Fault::refusal(
                &self.endpoint,
                status,
                response.headers(),
                &body,
                images,
            ));
        }
        if has_type(&response, "text/html") {
            return Err(Fault::wrong_server(&self.endpoint, "an HTML page"));
        }
        Ok(response)
    }

    pub(super) async fn read<F: Fold>(
        &self,
        response: Response,
        images: Images,
        progress: &OnProgress<'_>,
    ) -> Result<Reply, Fault> {
        let mut size = 0;
        let chunks = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(|error| self.broken(error))?;
            let has_mark = size == 0 && chunk.starts_with("\u{feff}".as_bytes());
            size += chunk.len();
            if size > STREAM_BYTES {
                let what = format!("a reply of more than {} MB", STREAM_BYTES >> 20);
                return Err(Fault::wrong_server(&self.endpoint, &what));
            }
            Ok(if has_mark { chunk.slice(3..) } else { chunk })
        });
        // The parser panics where a byte order mark comes first, so a blank line does.
        let mut events = pin!(stream::iter([Ok("\n".into())]).chain(chunks).eventsource());
        let garbled = || Fault::costly("The model server sent a garbled stream.");
        let mut fold = F::default();
        while let Some(event) = events.next().await {
            let data = match event {
                Ok(event) => event.data,
                Err(_) if fold.is_whole() => break,
                Err(EventStreamError::Transport(fault)) => return Err(fault),
                Err(_) => return Err(garbled()),
            };
            let event: Value = match data.trim() {
                "" => continue,
                "[DONE]" if fold.is_whole() || self.is_compatible() => return fold.finish(),
                "[DONE]" => break,
                data => serde_json::from_str(data).map_err(|_| garbled())?,
            };
            if let Some(fault) = Fault::in_event(&self.endpoint, &event, images) {
                return Err(fault);
            }
            let text = fold.push(&event);
            if !text.is_empty() {
                progress(Progress::Text(text));
            }
            // Only Chat Completions sends something of use, its usage, after the reply's end.
            if fold.is_whole() && !self.is_compatible() {
                break;
            }
        }
        if !fold.is_whole() {
            return Err(Fault::passing(
                "The model server closed the connection before the reply was whole.",
            ));
        }
        fold.finish()
    }

    fn is_compatible(&self) -> bool {
        self.endpoint.provider == Provider::OpenaiCompatible
    }

    fn broken(&self, error: reqwest::Error) -> Fault {
        Fault::transport(&self.endpoint, error)
    }
}

#[async_trait]
impl Model for Client {
    async fn reply(
        &self,
        prompt: Prompt<'_>,
        progress: &OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let images = match prompt.images {
            [] => Images::None,
            _ if prompt
                .messages
                .iter()
                .any(|message| matches!(message, Message::Assistant(_))) =>
            {
                Images::Seen
            }
            _ => Images::Untried,
        };
        let mut reply = match self.endpoint.provider {
            Provider::Anthropic | Provider::Claude => {
                let body = anthropic::request(&self.options, prompt);
                self.ask::<anthropic::Stream>("messages", body, images, progress)
                    .await?
            }
            Provider::Openai | Provider::Codex => {
                let body = responses::request(&self.options, prompt);
                self.ask::<responses::Stream>("responses", body, images, progress)
                    .await?
            }
            Provider::OpenaiCompatible => {
                let body = chat::request(&self.options, prompt);
                let reply = self
                    .ask::<chat::Stream>("chat/completions", body.clone(), images, progress)
                    .await?;
                chat::check_nothing_dropped(prompt, body.len(), &reply)?;
                reply
            }
        };
        if reply.stop == Stop::Refused {
            // A refusal can fall anywhere, even inside a call or its thinking.
            reply.calls.clear();
            reply.native.clear();
        }
        let mut ids = HashSet::new();
        for (position, call) in reply.calls.iter_mut().enumerate() {
            while call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id = format!("{}call_{}_{position}", call.id, prompt.messages.len());
            }
        }
        Ok(reply)
    }
}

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
    header(response.headers(), "content-type").is_some_and(|value| value.starts_with(media_type))
}
