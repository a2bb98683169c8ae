//! Chat Completions, as the many compatible servers speak it.

use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::fault::Fault;
use super::wire::{self, Options, ReplyBuilder, count, fields, list, non_empty, paragraphs, text};
use super::{Message, Prompt, Reply, Stop, Tokens, ToolCall, ToolResult, request_cache};

pub fn request(options: &Options, prompt: Prompt<'_>) -> Bytes {
    request_cache::body(prompt, || head(options, prompt), items)
}

/// A request with only its system message.
fn head(options: &Options, prompt: Prompt<'_>) -> Value {
    // OpenAI's reasoning models refuse the old name, and Ollama reads no other.
    let is_openai = options.thinks && options.model.starts_with("gpt-");
    let limit = if is_openai {
        "max_completion_tokens"
    } else {
        "max_tokens"
    };
    let mut body = json!({
        "model": options.model,
        limit: options.output_tokens,
        "stream": true,
        "stream_options": {"include_usage": true},
    });
    if !prompt.tools.is_empty() {
        body["tools"] = prompt
            .tools
            .iter()
            .map(|tool| json!({"type": "function", "function": tool}))
            .collect();
    }
    body["messages"] = json!([{"role": "system", "content": non_empty(prompt.system)}]);
    body
}

/// A turn's messages.
fn items(turn: &[Message], images: &[Image]) -> Vec<Value> {
    match turn {
        [Message::Assistant(reply)] => vec![replay(reply)],
        [Message::Results(results)] => results.iter().map(tool_message).collect(),
        _ => {
            // Many chat templates refuse two user messages in a row.
            let text = paragraphs(turn.iter().filter_map(user_text));
            vec![wire::user(&text, "text", images, image)]
        }
    }
}

fn tool_message(result: &ToolResult) -> Value {
    json!({"role": "tool", "tool_call_id": result.id, "content": non_empty(&result.output)})
}

fn user_text(message: &Message) -> Option<&str> {
    match message {
        Message::User(text) => Some(text),
        _ => None,
    }
}

fn image(image: &Image) -> Value {
    json!({"type": "image_url", "image_url": {"url": wire::data_url(image)}})
}

/// A reply as it is sent back.
fn replay(reply: &Reply) -> Value {
    if reply.calls.is_empty() {
        return json!({"role": "assistant", "content": non_empty(&reply.text)});
    }
    let native = reply.native.first().unwrap_or(&Value::Null);
    let mut message = json!({"role": "assistant", "content": reply.text});
    // Servers that reason across tool calls need it back, under the name that they gave it.
    for name in REASONING_FIELDS {
        if native[name].is_string() {
            message[name] = native[name].clone();
        }
    }
    let mut calls = Vec::new();
    for (position, call) in reply.calls.iter().enumerate() {
        calls.push(tool_call(call, &native["tool_calls"][position]));
    }
    message["tool_calls"] = calls.into();
    message
}

fn tool_call(call: &ToolCall, native: &Value) -> Value {
    let arguments = wire::replayed_arguments(call, &native["function"]["arguments"]);
    let mut item = Value::Object(fields(native));
    item["id"] = call.id.as_str().into();
    item["type"] = "function".into();
    item["function"] = json!({"name": call.name, "arguments": arguments});
    item
}

/// The names under which servers send a model's reasoning.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

/// A reply's text and calls so far.
#[derive(Default)]
pub struct Builder {
    content: String,
    reasoning: String,
    reasoning_field: Option<&'static str>,
    refusal: String,
    calls: Vec<PartialCall>,
    finish_reason: String,
    tokens: Option<Tokens>,
}

/// A tool call so far, or one streamed piece of it.
#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Where Gemini puts its signature.
    extra_content: Option<Value>,
}

impl PartialCall {
    fn parse(piece: &Value) -> Self {
        let arguments = match &piece["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(raw) => raw.clone(),
            value => value.to_string(),
        };
        Self {
            index: piece["index"].as_u64(),
            id: text(&piece["id"]).to_owned(),
            name: text(&piece["function"]["name"]).to_owned(),
            arguments,
            extra_content: piece.get("extra_content").cloned(),
        }
    }

    /// Whether `piece` is more of this call, and not the start of another.
    fn is_continued_by(&self, piece: &Self) -> bool {
        let differs = |new: &str, old: &str| !new.is_empty() && !old.is_empty() && new != old;
        let has_other_name = differs(&piece.name, &self.name);
        let has_other_id = !piece.name.is_empty() && differs(&piece.id, &self.id);
        let starts_again = piece.arguments.trim_start().starts_with('{')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok();
        !has_other_name && !has_other_id && !starts_again
    }

    fn append(&mut self, piece: Self) {
        if self.id.is_empty() {
            self.id = piece.id;
        }
        if self.name.is_empty() {
            self.name = piece.name;
        }
        if self.extra_content.is_none() {
            self.extra_content = piece.extra_content;
        }
        self.arguments.push_str(&piece.arguments);
    }

    /// The call as the server would have sent it in one piece.
    fn native(&self) -> Value {
        let function = json!({"name": self.name, "arguments": self.arguments});
        let mut item = json!({"id": self.id, "type": "function", "function": function});
        if let Some(extra) = &self.extra_content {
            item["extra_content"] = extra.clone();
        }
        item
    }
}

impl Builder {
    /// Adds a piece to its call, or starts a new call with it. Servers repeat or omit both `index`
    /// and `id`, so neither alone tells where a call starts.
    fn push_call(&mut self, mut piece: PartialCall) {
        if let Some(position) = self.closest_call(&piece) {
            let call = &mut self.calls[position];
            if call.is_continued_by(&piece) {
                call.append(piece);
                return;
            }
            if piece.name.is_empty() {
                piece.name.clone_from(&call.name);
            }
        }
        self.calls.push(piece);
    }

    /// The position of the latest call at the piece's index, and if possible with its id.
    fn closest_call(&self, piece: &PartialCall) -> Option<usize> {
        let has_index = |call: &PartialCall| piece.index.is_none() || call.index == piece.index;
        let has_id = |call: &PartialCall| !piece.id.is_empty() && call.id == piece.id;
        let with_id = self
            .calls
            .iter()
            .rposition(|call| has_index(call) && has_id(call));
        with_id.or_else(|| self.calls.iter().rposition(has_index))
    }
}

impl ReplyBuilder for Builder {
    fn push(&mut self, event: &Value) -> String {
        let usage = &event["usage"];
        let choice = &event["choices"][0];
        if count(&usage["prompt_tokens"]) > 0 {
            self.tokens = Some(Tokens {
                input: count(&usage["prompt_tokens"]),
                cache_read: count(&usage["prompt_tokens_details"]["cached_tokens"]),
                cache_write: count(&usage["prompt_tokens_details"]["cache_write_tokens"]),
                output: count(&usage["completion_tokens"]),
            });
        }
        if self.finish_reason.is_empty() {
            self.finish_reason = text(&choice["finish_reason"]).to_owned();
        }
        let delta = &choice["delta"];
        for piece in list(&delta["tool_calls"]) {
            self.push_call(PartialCall::parse(piece));
        }
        // Some servers send the same reasoning under both names.
        let field = REASONING_FIELDS
            .into_iter()
            .find(|name| !text(&delta[name]).is_empty());
        let reasoning = field.map_or("", |name| text(&delta[name]));
        let content = text(&delta["content"]);
        self.reasoning_field = self.reasoning_field.or(field);
        self.reasoning.push_str(reasoning);
        self.content.push_str(content);
        self.refusal.push_str(text(&delta["refusal"]));
        [reasoning, content].concat()
    }

    fn is_whole(&self) -> bool {
        !self.finish_reason.is_empty()
    }

    fn finish(self: Box<Self>) -> Result<Reply, Fault> {
        let stop = match self.finish_reason.as_str() {
            "length" => Stop::Truncated,
            "content_filter" => Stop::Refused,
            "error" | "abort" => {
                return Err(Fault::transient("The model server gave up on its reply."));
            }
            _ if !self.refusal.is_empty() => Stop::Refused,
            _ => Stop::Complete,
        };
        let native_calls: Value = self.calls.iter().map(PartialCall::native).collect();
        let mut native = json!({"tool_calls": native_calls});
        if let Some(name) = self.reasoning_field {
            native[name] = self.reasoning.as_str().into();
        }
        let mut calls = Vec::new();
        for call in self.calls {
            calls.push(wire::call(&call.id, &call.name, &call.arguments.into()));
        }
        let (thinking, answer) = split_thinking(&self.content);
        Ok(Reply {
            text: paragraphs([answer, &self.refusal].into_iter()),
            reasoning: paragraphs([&self.reasoning, thinking].into_iter()),
            calls,
            stop,
            tokens: self.tokens,
            native: vec![native],
        })
    }
}

/// Splits content into its leading `<think>` text and the answer.
fn split_thinking(content: &str) -> (&str, &str) {
    if let Some(rest) = content.trim_start().strip_prefix("<think>") {
        let (thinking, answer) = rest.split_once("</think>").unwrap_or((rest, ""));
        return (thinking.trim(), answer.trim_start());
    }
    // Some templates write the opening tag themselves.
    if let Some((thinking, answer)) = content.split_once("\n</think>")
        && !thinking.contains("<think>")
    {
        return (thinking.trim(), answer.trim_start());
    }
    ("", content)
}
