//! Anthropic's Messages protocol.

use std::collections::BTreeMap;

use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde_json::{Map, Value, json};

use super::fault::Fault;
use super::request_cache::{self, Turn};
use super::wire::{
    self, Options, ReplyBuilder, count, fields, list, mark_for_cache, non_empty, paragraphs, text,
};
use super::{Fallback, Message, ModelError, Prompt, Reply, Stop, Tokens, ToolCall, ToolResult};

pub fn request(options: &Options, prompt: Prompt<'_>) -> Bytes {
    request_cache::body(
        prompt,
        || head(options, prompt),
        |turn| messages(options, turn),
    )
}

/// A request without its messages.
fn head(options: &Options, prompt: Prompt<'_>) -> Value {
    let mut body = json!({
        "model": options.model,
        "max_tokens": options.output_tokens,
        "stream": true,
        "system": [{"type": "text", "text": non_empty(prompt.system)}],
    });
    if options.marks_cache {
        mark_for_cache(&mut body["system"][0]);
    }
    if options.thinks {
        body["thinking"] = json!({"type": "adaptive"});
    }
    if options.narrates {
        // Newer models put their notes between calls in thinking, which is empty by default.
        body["thinking"]["display"] = "summarized".into();
    }
    if let Some(effort) = options.effort {
        body["output_config"] = json!({"effort": effort});
    }
    if options.fallbacks == wire::Fallbacks::Asked {
        body["fallbacks"] = "default".into();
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

/// A turn as one message, or as none where it is empty. The cache marker is on a block, since gateways
/// drop one for the whole request.
fn messages(options: &Options, turn: Turn<'_>) -> Vec<Value> {
    let mut role = "user";
    let mut images = turn.images;
    let mut content = Vec::new();
    for message in turn.messages {
        match message {
            Message::User(text) => content.extend(parts(text, std::mem::take(&mut images))),
            Message::Results(results) => content.extend(results.iter().map(tool_result)),
            Message::Assistant(reply) => {
                role = "assistant";
                content.extend(replay(reply));
            }
        }
    }
    let Some(last) = content.last_mut() else {
        return Vec::new();
    };
    if options.marks_cache && turn.ends_request {
        mark_for_cache(last);
    }
    vec![json!({"role": role, "content": content})]
}

fn tool_result(result: &ToolResult) -> Value {
    let output = non_empty(&result.output);
    let content = match &result.image {
        Some(shown) => json!([{"type": "text", "text": output}, image(shown)]),
        None => output.into(),
    };
    json!({
        "type": "tool_result",
        "tool_use_id": result.id,
        "content": content,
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
    /// The usage of each model that has had a try at the reply.
    iterations: Vec<Value>,
    stop_reason: String,
    category: Option<String>,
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
        if usage["iterations"].is_array() {
            self.iterations = list(&usage["iterations"]).to_vec();
        }
    }

    /// The model that has answered in place of the one that was asked, if any.
    fn fallback(&self, blocks: &[Value]) -> Option<Fallback> {
        let handover = blocks.iter().rfind(|block| is_handover(block));
        let of_type = |kind| self.iterations.iter().filter(move |it| it["type"] == kind);
        let served = of_type("fallback_message")
            .next_back()
            .map(|it| &it["model"]);
        let model = served.or(handover.map(|block| &block["to"]["model"]))?;
        // A model that declines before it writes anything costs nothing.
        let declined = of_type("message").map(tokens).filter(|it| it.output > 0);
        Some(Fallback {
            model: text(model).into(),
            is_new: handover.is_some(),
            category: handover
                .and_then(|block| block["trigger"]["category"].as_str().map(Into::into)),
            declined: declined.collect(),
        })
    }
}

fn tokens(usage: &Value) -> Tokens {
    let cache_read = count(&usage["cache_read_input_tokens"]);
    let cache_write = count(&usage["cache_creation_input_tokens"]);
    Tokens {
        input: count(&usage["input_tokens"]) + cache_read + cache_write,
        cache_read,
        cache_write,
        output: count(&usage["output_tokens"]),
    }
}

/// Whether `block` marks where a fall-back model took over.
fn is_handover(block: &Value) -> bool {
    block["type"] == "fallback"
}

/// A reply's blocks, less the calls and the thinking of a model that then declined.
fn without_declined(mut blocks: Vec<Value>) -> Vec<Value> {
    let handover = blocks.iter().rposition(is_handover).unwrap_or(0);
    let served = blocks.split_off(handover);
    blocks.retain(|block| block["type"] == "text" || is_handover(block));
    blocks.extend(served);
    blocks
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
                    self.category = delta["stop_details"]["category"].as_str().map(Into::into);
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

    fn finish(mut self: Box<Self>) -> Result<Reply, Fault> {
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
        let blocks = std::mem::take(&mut self.blocks).into_values();
        let native = without_declined(blocks.map(Value::Object).collect());
        let fallback = self.fallback(&native).map(Box::new);
        let tokens = (!self.usage.is_empty()).then(|| tokens(&self.usage.clone().into()));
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
            category: self.category,
            fallback,
        })
    }
}
