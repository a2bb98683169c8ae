//! The routes: check a request, then play the script's next turn.

use std::collections::{HashMap, VecDeque};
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

use crate::cache::{Cache, Cached};
use crate::request::{Step, Verdict, require, text};
use crate::turn::{Ending, Instead};
use crate::{KEY, Request, Turn, anthropic, chat, responses};

/// Of the requests, since a benchmark makes more than memory holds.
const KEPT: usize = 1000;

pub type Shared = Arc<Mutex<State>>;
pub type Responder = Arc<dyn Fn(&Request) -> Turn + Send + Sync>;

/// Locked only for moments: requests are read, and replies made, side by side.
#[derive(Default)]
pub struct State {
    pub script: VecDeque<Turn>,
    pub responder: Option<Responder>,
    pub count: usize,
    /// As text, which takes a fraction of the room.
    pub requests: VecDeque<(Protocol, Arc<str>)>,
    pub refused: Vec<String>,
    pub is_blind: bool,
    pub context: Option<u64>,
    pub truncate_at: Option<u64>,
    pub output_limit: Option<u64>,
    pub cache: Option<Cache>,
    pub models: Vec<&'static str>,
    pub headers: HeaderMap,
    /// Histories that were answered with signed thinking and then a call, and the steps in each.
    thought_on: HashMap<u64, usize>,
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
    /// The thinking, as far as the request asks to see it.
    pub shown_thinking: &'a str,
    pub input_tokens: u64,
    pub cached: Cached,
    pub output_tokens: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Messages,
    Responses,
    Chat,
}

pub fn routes(state: Shared) -> Router {
    let serving = |protocol| {
        let state = state.clone();
        post(move |headers: HeaderMap, raw: String| async move {
            answer(&state, protocol, &headers, raw).await
        })
    };
    Router::new()
        .route("/v1/messages", serving(Protocol::Messages))
        .route("/v1/responses", serving(Protocol::Responses))
        .route("/v1/chat/completions", serving(Protocol::Chat))
        .route("/v1/models", get(move |headers| models(state, headers)))
        .layer(DefaultBodyLimit::disable())
}

async fn models(state: Shared, headers: HeaderMap) -> Response {
    let names = state.lock().unwrap().models.clone();
    let list = Vec::from_iter(names.iter().map(|name| json!({"id": name})));
    let protocol = if headers.contains_key("anthropic-version") {
        Protocol::Messages
    } else {
        Protocol::Chat
    };
    protocol
        .refuse_key(&headers)
        .unwrap_or_else(|| Json(json!({"data": list})).into_response())
}

async fn answer(state: &Shared, protocol: Protocol, headers: &HeaderMap, raw: String) -> Response {
    let kept = Arc::from(&*raw);
    let paused_at = state.lock().unwrap().paused_at;
    let (request, well_formed) = protocol.read(raw, paused_at);
    let size = request.tokens();
    let verdict = check_request(state, protocol, headers, &request, well_formed);
    let number;
    let responder;
    let mut scripted = None;
    {
        let mut state = state.lock().unwrap();
        state.count += 1;
        state.headers = headers.clone();
        state.requests.push_back((protocol, kept));
        if state.requests.len() > KEPT {
            state.requests.pop_front();
        }
        if let Some(response) = protocol.refuse_key(headers) {
            return response;
        }
        if verdict.is_ok() {
            if let Err(complaint) = request.check_images(state.is_blind) {
                return protocol.error(400, "invalid_image", &complaint);
            }
            if let Some(limit) = state.output_limit
                && request.body["max_tokens"].as_u64() > Some(limit)
            {
                let complaint =
                    format!("Invalid max_tokens value, the valid range is [1, {limit}]");
                return protocol.error(400, "", &complaint);
            }
            if let Some(limit) = state.context
                && size > limit
            {
                return protocol.overflow(size, limit);
            }
            scripted = state.script.pop_front();
        }
        number = state.count;
        responder = state.responder.clone();
    }
    let turn = match (verdict, scripted, responder) {
        (Err(complaint), _, _) => Err(complaint),
        (Ok(()), Some(turn), _) => Ok(turn),
        (Ok(()), None, Some(responder)) => Ok(responder(&request)),
        (Ok(()), None, None) => Err("the script has ended".into()),
    };
    let turn = match turn {
        Ok(turn) => turn,
        Err(complaint) => {
            state
                .lock()
                .unwrap()
                .refused
                .push(format!("request {number}: {complaint}"));
            return protocol.error(400, "", &complaint);
        }
    };
    if let Some(delay) = turn.delay {
        tokio::time::sleep(delay).await;
    }
    let mut response = match turn.instead.clone() {
        Some(Instead::Hang) => std::future::pending().await,
        Some(Instead::Status(status)) => {
            protocol.error(status, "", &format!("Scripted error {status}"))
        }
        Some(Instead::SpendingCap) => protocol.spending_cap(),
        Some(Instead::Raw {
            status,
            content_type,
            body,
        }) => (
            StatusCode::from_u16(status).unwrap(),
            [("content-type", content_type)],
            body,
        )
            .into_response(),
        None if turn.fallback.is_some() && request.body["fallbacks"] != "default" => play(
            state,
            protocol,
            &crate::refusal().category("cyber"),
            &request,
            number,
        ),
        None => play(state, protocol, &turn, &request, number),
    };
    for (name, value) in turn.headers {
        response.headers_mut().insert(name, value.parse().unwrap());
    }
    response
}

fn play(
    state: &Shared,
    protocol: Protocol,
    turn: &Turn,
    request: &Request,
    number: usize,
) -> Response {
    let thinking = turn.thinking.as_deref();
    let length = request.history().len();
    let arguments: usize = turn
        .calls
        .iter()
        .map(|(_, arguments)| arguments.len())
        .sum();
    let written = thinking.map_or(0, str::len) + turn.text.len() + arguments;
    let (input, output_tokens) = turn
        .tokens
        .unwrap_or((request.tokens(), written as u64 / 4 + 1));
    let truncate_at = state.lock().unwrap().truncate_at;
    let cached = state
        .lock()
        .unwrap()
        .cache
        .as_mut()
        .map(|cache| cache.serve(request));
    // A model that is asked to think shows none of it unless asked.
    let is_hidden = [("thinking", "display"), ("reasoning", "summary")]
        .iter()
        .any(|(field, choice)| {
            request.body[field].is_object() && request.body[field][choice].is_null()
        });
    let shown_thinking = thinking.filter(|_| !is_hidden).unwrap_or_default();
    let reply = Reply {
        shown_thinking,
        cached: cached.unwrap_or_default(),
        turn,
        number,
        model: text(&request.body["model"]).into(),
        signature: thinking
            .map(|_| request.signature(length, shown_thinking))
            .unwrap_or_default(),
        input_tokens: input.min(truncate_at.unwrap_or(u64::MAX)),
        output_tokens,
    };
    let events = match protocol {
        Protocol::Messages => anthropic::events(&reply),
        Protocol::Responses => responses::events(&reply),
        Protocol::Chat => chat::events(
            &reply,
            request.body["stream_options"]["include_usage"] == true,
        ),
    };
    if turn.ending == Ending::Reason("pause_turn") {
        state.lock().unwrap().paused_at = Some(length + 1);
    }
    let is_signed = protocol != Protocol::Chat && thinking.is_some();
    if is_signed && !turn.calls.is_empty() && turn.ending == Ending::Complete {
        let history = request.beginnings().pop().unwrap();
        state
            .lock()
            .unwrap()
            .thought_on
            .insert(history, request.steps.len());
    }
    let mut broken = None;
    if turn.ending == Ending::Disconnect {
        broken = Some(Err(io::Error::other("scripted disconnect")));
    }
    // Yielding makes the server flush each event by itself.
    let pause = turn.pause;
    let chunks = stream::iter(events.into_iter().map(frame).map(Ok).chain(broken)).then(
        move |chunk| async move {
            match pause {
                Some(pause) => tokio::time::sleep(pause).await,
                None => tokio::task::yield_now().await,
            }
            chunk
        },
    );
    (
        [("content-type", "text/event-stream; charset=utf-8")],
        Body::from_stream(chunks),
    )
        .into_response()
}

/// The first thing that a provider would refuse in a request. `well_formed` is the verdict on its
/// body.
fn check_request(
    state: &Shared,
    protocol: Protocol,
    headers: &HeaderMap,
    request: &Request,
    well_formed: Verdict,
) -> Verdict {
    well_formed?;
    protocol.check_version(headers)?;
    let mut betas = headers.get_all("anthropic-beta").into_iter();
    let has_beta = betas.any(|it| {
        it.to_str()
            .is_ok_and(|it| it.contains("server-side-fallback"))
    });
    require(
        has_beta || request.body["fallbacks"].is_null(),
        "fallbacks: Extra inputs are not permitted",
    )?;
    check_thinking_kept(state, request)
}

/// A conversation that goes on from a call must bring back the thinking that led to it.
fn check_thinking_kept(state: &Shared, request: &Request) -> Verdict {
    if state.lock().unwrap().thought_on.is_empty() {
        return Ok(());
    }
    let beginnings = request.beginnings();
    let state = state.lock().unwrap();
    let mut after = beginnings
        .iter()
        .filter_map(|history| request.steps.get(*state.thought_on.get(history)?));
    let is_dropped = after.any(|step| matches!(step, Step::Said | Step::Call { .. }));
    require(
        !is_dropped,
        "a call was sent back without the thinking that came before it",
    )
}

impl Protocol {
    /// The request as far as it could be read, and why it would be refused.
    pub fn read(self, raw: String, paused_at: Option<usize>) -> (Request, Verdict) {
        let mut request = Request {
            body: serde_json::from_str(&raw).unwrap_or_default(),
            raw,
            ..Request::default()
        };
        request.follows_pause = paused_at == Some(request.history().len());
        let verdict = self.check(&mut request);
        (request, verdict)
    }

    fn check_version(self, headers: &HeaderMap) -> Verdict {
        let holds = self != Self::Messages || headers.contains_key("anthropic-version");
        require(holds, "anthropic-version: header is required")
    }

    fn check(self, request: &mut Request) -> Verdict {
        match self {
            Self::Messages => anthropic::read(request)?,
            Self::Responses => responses::read(request)?,
            Self::Chat => chat::read(request)?,
        }
        require(
            !text(&request.body["model"]).is_empty(),
            "model: Field required",
        )?;
        require(
            // A script can answer a chat in one piece, with `raw`.
            request.body["stream"] == true || self == Self::Chat,
            "stream: this server only streams",
        )?;
        require(
            !request.steps.is_empty(),
            "at least one message is required",
        )?;
        request.check_pairs()
    }

    fn refuse_key(self, headers: &HeaderMap) -> Option<Response> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let bearer = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        match bearer.or(header("x-api-key").filter(|_| self == Self::Messages)) {
            Some(KEY) => None,
            None if self == Self::Chat => None,
            // Some servers do repeat the key.
            key => Some(self.error(
                401,
                "invalid_api_key",
                &format!("Incorrect API key: {}", key.unwrap_or("")),
            )),
        }
    }

    fn overflow(self, size: u64, limit: u64) -> Response {
        let message = match self {
            Self::Messages => format!("prompt is too long: {size} tokens > {limit} maximum"),
            Self::Responses => "Your input exceeds the context window of this model.".to_owned(),
            Self::Chat => {
                format!("This model's maximum context length is {limit} tokens. You sent {size}.")
            }
        };
        self.error(400, "context_length_exceeded", &message)
    }

    fn spending_cap(self) -> Response {
        if self != Self::Messages {
            return self.error(
                429,
                "insufficient_quota",
                "You exceeded your current quota.",
            );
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
    characters
        .chunks(7.max(characters.len() / 50))
        .map(String::from_iter)
        .collect()
}
