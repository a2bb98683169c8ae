//! Anthropic's Messages protocol.

use std::collections::BTreeMap;

use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde_json::{Map, Value, json};

use super::fault::Fault;
use super::wire::{self, Options, ReplyBuilder, count, fields, non_empty, paragraphs, text};
use super::{
    Message, ModelError, Prompt, Reply, Stop, Tokens, ToolCall, ToolResult, request_cache,
};

pub fn request(options: &Options, prompt: Prompt<'_>) -> Bytes {
    request_cache::body(prompt, || head(options, prompt), messages)
}

/// A request without its messages. The top-level cache marker follows the conversation's end by
/// itself, so no message ever changes.
fn head(options: &Options, prompt: Prompt<'_>) -> Value {
    let cached = json!({"type": "ephemeral"});
    let mut body = json!({
        "model": options.model,
        "max_tokens": options.output_tokens,
        "stream": true,
        "cache_control": cached,
        "system": [{"type": "text", "text": non_empty(prompt.system), "cache_control": cached}],
    });
    if options.thinks {
        body["thinking"] = json!({"type": "adaptive"});
    }
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
        });
        body["tools"] = tools.collect();
    }
    body["messages"] = json!([]);
    body
}

/// A turn's messages, the first with the images. Empty ones are left out; the service joins the
/// user messages around them.
fn messages(turn: &[Message], mut images: &[Image]) -> Vec<Value> {
    let mut messages = Vec::new();
    for message in turn {
        let role = if message.is_assistant() {
            "assistant"
        } else {
            "user"
        };
        let content = match message {
            Message::User(text) => parts(text, images),
            Message::Assistant(reply) => replay(reply),
            Message::Results(results) => results.iter().map(tool_result).collect(),
        };
        if !content.is_empty() {
            messages.push(json!({"role": role, "content": content}));
        }
        images = &[];
    }
    messages
}

fn tool_result(result: &ToolResult) -> Value {
    json!({
        "type": "tool_result",
        "tool_use_id": result.id,
        "content": non_empty(&result.output),
        "is_error": result.is_error,
    })
}

fn image(image: &Image) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}})
}

/// The words and images of a user's message, as Claude Code reads them too.
pub fn parts(text: &str, images: &[Image]) -> Vec<Value> {
    wire::parts(text, "text", images, image)
}

/// A reply's blocks as they are sent back: its own, so that their signatures hold.
fn replay(reply: &Reply) -> Vec<Value> {
    let plain = [json!({"type": "text", "text": reply.text})];
    let native = if reply.native.is_empty() {
        &plain[..]
    } else {
        &reply.native
    };
    let mut calls = reply.calls.iter();
    let mut blocks = Vec::new();
    for block in native {
        match text(&block["type"]) {
            "tool_use" => {
                if let Some(call) = calls.next() {
                    blocks.push(tool_use(call, block));
                }
            }
            "text" if text(&block["text"]).trim().is_empty() => {}
            _ => blocks.push(block.clone()),
        }
    }
    for call in calls {
        blocks.push(tool_use(call, &Value::Null));
    }
    // A message may not end in thinking, and thinking that was cut off has no signature.
    while blocks.last().is_some_and(is_thinking) {
        blocks.pop();
    }
    blocks
}

fn is_thinking(block: &Value) -> bool {
    text(&block["type"]).ends_with("thinking")
}

fn tool_use(call: &ToolCall, native: &Value) -> Value {
    let mut block = Value::Object(fields(native));
    block["type"] = "tool_use".into();
    block["id"] = call.id.as_str().into();
    block["name"] = call.name.as_str().into();
    block["input"] = wire::replayed_input(call);
    block
}

/// A reply's content blocks so far, by their index.
#[derive(Default)]
pub struct Builder {
    blocks: BTreeMap<u64, Map<String, Value>>,
    usage: Map<String, Value>,
    stop_reason: String,
    stopped: bool,
}

impl Builder {
    /// Adds a piece of text to a field of a block.
    fn append(&mut self, index: u64, field: &str, piece: &Value) {
        let Some(block) = self.blocks.get_mut(&index) else {
            return;
        };
        match block.entry(field).or_insert(Value::Null) {
            Value::String(whole) => whole.push_str(text(piece)),
            _ if text(piece).is_empty() => {}
            placeholder => *placeholder = piece.clone(),
        }
    }

    /// Takes an event's counts. They are cumulative, and a later event may leave some out.
    fn note_usage(&mut self, usage: &Value) {
        for (name, count) in fields(usage) {
            if count.is_u64() {
                self.usage.insert(name, count);
            }
        }
    }

    fn tokens(&self) -> Option<Tokens> {
        if self.usage.is_empty() {
            return None;
        }
        let used = |name| self.usage.get(name).map_or(0, count);
        let cache_read = used("cache_read_input_tokens");
        let cache_write = used("cache_creation_input_tokens");
        Some(Tokens {
            input: used("input_tokens") + cache_read + cache_write,
            cache_read,
            cache_write,
            output: used("output_tokens"),
        })
    }
}

impl ReplyBuilder for Builder {
    fn push(&mut self, event: &Value) -> String {
        let index = count(&event["index"]);
        let delta = &event["delta"];
        match text(&event["type"]) {
            "message_start" => self.note_usage(&event["message"]["usage"]),
            "content_block_start" if event["content_block"].is_object() => {
                self.blocks.insert(index, fields(&event["content_block"]));
            }
            "content_block_delta" => match text(&delta["type"]) {
                "text_delta" => self.append(index, "text", &delta["text"]),
                "thinking_delta" => self.append(index, "thinking", &delta["thinking"]),
                "signature_delta" => self.append(index, "signature", &delta["signature"]),
                "input_json_delta" => self.append(index, "input", &delta["partial_json"]),
                _ => {}
            },
            "message_delta" => {
                self.note_usage(&event["usage"]);
                if let Some(reason) = delta["stop_reason"].as_str() {
                    self.stop_reason = reason.to_owned();
                }
            }
            "message_stop" => self.stopped = true,
            _ => {}
        }
        [text(&delta["thinking"]), text(&delta["text"])].concat()
    }

    fn is_whole(&self) -> bool {
        self.stopped
    }

    fn finish(self: Box<Self>) -> Result<Reply, Fault> {
        let stop = match self.stop_reason.as_str() {
            "max_tokens" => Stop::Truncated,
            "pause_turn" => Stop::Paused,
            "refusal" => Stop::Refused,
            "model_context_window_exceeded" => {
                return Err(Fault::Permanent(ModelError::ContextOverflow));
            }
            "schema_enforcement_failed" => {
                return Err(Fault::costly(
                    "The model's reply did not fit its tools' schemas.",
                ));
            }
            _ => Stop::Complete,
        };
        let tokens = self.tokens();
        let native: Vec<Value> = self.blocks.into_values().map(Value::Object).collect();
        let of_type = |kind| native.iter().filter(move |block| block["type"] == kind);
        Ok(Reply {
            text: paragraphs(of_type("text").map(|block| text(&block["text"]))),
            reasoning: paragraphs(of_type("thinking").map(|block| text(&block["thinking"]))),
            calls: of_type("tool_use")
                .map(|block| wire::call(text(&block["id"]), text(&block["name"]), &block["input"]))
                .collect(),
            stop,
            tokens,
            native,
        })
    }
}
