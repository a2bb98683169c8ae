//! The routes: check a request, then play the script's next turn.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::request::{Step, Verdict, require, text};
use crate::turn::{Ending, Instead};
use crate::{KEY, Request, Turn, anthropic, chat, responses};

pub type Shared = Arc<Mutex<State>>;

#[derive(Default)]
pub struct State {
    pub script: VecDeque<Turn>,
    pub requests: Vec<Request>,
    pub refused: Vec<String>,
    pub context: Option<u64>,
    pub truncate_at: Option<u64>,
    /// Requests that were answered with signed thinking and then a call.
    thought_on: Vec<Request>,
    /// Where in its conversation the last paused reply stands.
    paused_at: Option<usize>,
}

/// A turn about to be streamed.
pub struct Reply<'a> {
    pub turn: &'a Turn,
    /// The request's number, which keeps ids unique.
    pub number: usize,
    pub model: String,
    pub signature: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Messages,
    Responses,
    Chat,
}

pub fn routes(state: Shared) -> Router {
    let serving = |protocol| {
        let state = state.clone();
        post(move |headers: HeaderMap, raw: String| async move {
            let answer = state.lock().unwrap().answer(protocol, &headers, raw);
            match answer {
                Some(response) => response,
                None => std::future::pending().await,
            }
        })
    };
    Router::new()
        .route("/v1/messages", serving(Protocol::Messages))
        .route("/v1/responses", serving(Protocol::Responses))
        .route("/v1/chat/completions", serving(Protocol::Chat))
        .route("/v1/models", get(models))
        .layer(DefaultBodyLimit::disable())
}

async fn models(headers: HeaderMap) -> Response {
    let protocol =
        if headers.contains_key("anthropic-version") { Protocol::Messages } else { Protocol::Chat };
    protocol
        .refuse_key(&headers)
        .unwrap_or_else(|| Json(json!({"data": [{"id": "scripted"}]})).into_response())
}

impl State {
    fn answer(&mut self, protocol: Protocol, headers: &HeaderMap, raw: String) -> Option<Response> {
        let mut request =
            Request { body: serde_json::from_str(&raw).unwrap_or_default(), raw, ..Request::default() };
        request.follows_pause = self.paused_at == Some(request.history().len());
        let verdict = protocol.read(&mut request, headers).and_then(|()| self.check_thinking_kept(&request));
        self.requests.push(request.clone());
        let (number, size) = (self.requests.len(), request.raw.len() as u64 / 4);
        if let Some(response) = protocol.refuse_key(headers) {
            return Some(response);
        }
        if let (Ok(()), Some(limit)) = (&verdict, self.context.filter(|limit| size > *limit)) {
            return Some(protocol.overflow(size, limit));
        }
        let turn = match verdict.and_then(|()| self.script.pop_front().ok_or("the script has ended".into())) {
            Ok(turn) => turn,
            Err(complaint) => {
                self.refused.push(format!("request {number}: {complaint}"));
                return Some(protocol.error(400, "", &complaint));
            }
        };
        let mut response = match turn.instead.clone() {
            Some(Instead::Hang) => return None,
            Some(Instead::Status(status)) => protocol.error(status, "", &format!("Scripted error {status}")),
            Some(Instead::SpendingCap) => protocol.spending_cap(),
            Some(Instead::Raw { status, content_type, body }) => {
                (StatusCode::from_u16(status).unwrap(), [("content-type", content_type)], body)
                    .into_response()
            }
            None => self.play(protocol, &turn, request),
        };
        for (name, value) in turn.headers {
            response.headers_mut().insert(name, value.parse().unwrap());
        }
        Some(response)
    }

    fn play(&mut self, protocol: Protocol, turn: &Turn, request: Request) -> Response {
        let thinking = turn.thinking.as_deref().unwrap_or_default();
        let arguments: usize = turn.calls.iter().map(|(_, arguments)| arguments.len()).sum();
        let written = thinking.len() + turn.text.len() + arguments;
        let (input, output_tokens) =
            turn.tokens.unwrap_or((request.raw.len() as u64 / 4, written as u64 / 4 + 1));
        let reply = Reply {
            turn,
            number: self.requests.len(),
            model: text(&request.body["model"]).into(),
            signature: request.signature(request.history().len(), thinking),
            input_tokens: input.min(self.truncate_at.unwrap_or(u64::MAX)),
            output_tokens,
        };
        let events = match protocol {
            Protocol::Messages => anthropic::events(&reply),
            Protocol::Responses => responses::events(&reply),
            Protocol::Chat => chat::events(&reply, request.body["stream_options"]["include_usage"] == true),
        };
        if turn.ending == Ending::Reason("pause_turn") {
            self.paused_at = Some(request.history().len() + 1);
        }
        let is_signed = protocol != Protocol::Chat && turn.thinking.is_some();
        if is_signed && !turn.calls.is_empty() && turn.ending == Ending::Complete {
            self.thought_on.push(request);
        }
        let broken =
            (turn.ending == Ending::Disconnect).then(|| Err(io::Error::other("scripted disconnect")));
        // Yielding makes the server flush each event by itself.
        let pause = turn.pause;
        let chunks =
            stream::iter(events.into_iter().map(frame).map(Ok).chain(broken)).then(move |chunk| async move {
                match pause {
                    Some(pause) => tokio::time::sleep(pause).await,
                    None => tokio::task::yield_now().await,
                }
                chunk
            });
        ([("content-type", "text/event-stream; charset=utf-8")], Body::from_stream(chunks)).into_response()
    }

    /// A conversation that goes on from a call must bring back the thinking that led to it.
    fn check_thinking_kept(&self, request: &Request) -> Verdict {
        let is_dropped = self.thought_on.iter().any(|earlier| {
            request.history().starts_with(earlier.history())
                && matches!(request.steps.get(earlier.steps.len()), Some(Step::Said | Step::Call { .. }))
        });
        require(!is_dropped, "a call was sent back without the thinking that came before it")
    }
}

impl Protocol {
    fn read(self, request: &mut Request, headers: &HeaderMap) -> Verdict {
        match self {
            Self::Messages => {
                require(headers.contains_key("anthropic-version"), "anthropic-version: header is required")?;
                anthropic::read(request)?;
            }
            Self::Responses => responses::read(request)?,
            Self::Chat => chat::read(request)?,
        }
        require(!text(&request.body["model"]).is_empty(), "model: Field required")?;
        require(request.body["stream"] == true, "stream: this server only streams")?;
        require(!request.steps.is_empty(), "at least one message is required")?;
        request.check_pairs()
    }

    fn refuse_key(self, headers: &HeaderMap) -> Option<Response> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let bearer = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        match bearer.or(header("x-api-key").filter(|_| self == Self::Messages)) {
            Some(KEY) => None,
            None if self == Self::Chat => None,
            // Some servers do repeat the key.
            key => {
                Some(self.error(401, "invalid_api_key", &format!("Incorrect API key: {}", key.unwrap_or(""))))
            }
        }
    }

    fn overflow(self, size: u64, limit: u64) -> Response {
        let message = match self {
            Self::Messages => format!("prompt is too long: {size} tokens > {limit} maximum"),
            Self::Responses => "Your input exceeds the context window of this model.".to_owned(),
            Self::Chat => format!("This model's maximum context length is {limit} tokens. You sent {size}."),
        };
        self.error(400, "context_length_exceeded", &message)
    }

    fn spending_cap(self) -> Response {
        if self != Self::Messages {
            return self.error(429, "insufficient_quota", "You exceeded your current quota.");
        }
        let mut body = anthropic::error(429, "Your organization has reached its monthly limit.");
        body["error"]["details"] = json!({"error_code": "enforced_spend_limit_reached"});
        (StatusCode::TOO_MANY_REQUESTS, Json(body)).into_response()
    }

    /// Only OpenAI's errors have a `code`.
    fn error(self, status: u16, code: &str, message: &str) -> Response {
        let body = match self {
            Self::Messages => anthropic::error(status, message),
            Self::Responses | Self::Chat => chat::error(status, code, message),
        };
        (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
    }
}

fn frame(event: Value) -> String {
    match (event.as_str(), event["type"].as_str()) {
        (Some(word), _) => format!("data: {word}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    }
}

/// Cuts text into deltas: a few characters each, or more where it is long, so that tests stay quick.
pub fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    characters.chunks(7.max(characters.len() / 50)).map(String::from_iter).collect()
}
