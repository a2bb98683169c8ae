//! Anthropic's Messages protocol.

use std::collections::BTreeMap;

use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde_json::{Map, Value, json};

use super::fault::Fault;
use super::wire::{self, Fold, Options, count, fields, filled, paragraphs, text};
use super::{Message, ModelError, Prompt, Reply, Stop, Tokens, ToolCall, sent};

pub fn request(options: &Options, prompt: Prompt<'_>) -> Bytes {
    sent::body(
        prompt,
        || head(options, prompt),
        |turn, images| {
            wire::illustrated(turn, images)
                .filter_map(message)
                .collect()
        },
    )
}

/// The top-level cache marker follows the conversation's end by itself, so no message ever changes.
fn head(options: &Options, prompt: Prompt<'_>) -> Value {
    let cached = json!({"type": "ephemeral"});
    let mut body = json!({
        "model": options.model,
        "max_tokens": options.output_tokens,
        "stream": true,
        "cache_control": cached,
        "system": [{"type": "text", "text": filled(prompt.system), "cache_control": cached}],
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

/// Empty messages are left out; the service joins the user messages around them.
fn message((message, images): (&Message, &[Image])) -> Option<Value> {
    let (role, content) = match message {
        Message::User(said) => ("user", parts(said, images)),
        Message::Assistant(reply) => ("assistant", replay(reply)),
        Message::Results(results) => {
            let blocks = results.iter().map(|result| {
                let (id, content, is_error) = (&result.id, filled(&result.output), result.is_error);
                json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error})
            });
            ("user", blocks.collect())
        }
    };
    (!content.is_empty()).then(|| json!({"role": role, "content": content}))
}

fn image(image: &Image) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}})
}

/// The words and images of a user's message, as Claude Code reads them too.
pub fn parts(said: &str, images: &[Image]) -> Vec<Value> {
    wire::parts(said, "text", images, image)
}

fn replay(reply: &Reply) -> Vec<Value> {
    let plain = [json!({"type": "text", "text": reply.text})];
    let native = if reply.native.is_empty() {
        &plain[..]
    } else {
        &reply.native
    };
    let mut calls = reply.calls.iter();
    let mut blocks: Vec<Value> = (native.iter())
        .filter_map(|block| match text(&block["type"]) {
            "tool_use" => calls.next().map(|call| tool_use(call, block)),
            "text" if text(&block["text"]).trim().is_empty() => None,
            _ => Some(block.clone()),
        })
        .collect();
    blocks.extend(calls.map(|call| tool_use(call, &Value::Null)));
    // A message may not end in thinking, and thinking that was cut off has no signature.
    while blocks
        .pop_if(|block| text(&block["type"]).ends_with("thinking"))
        .is_some()
    {}
    blocks
}

fn tool_use(call: &ToolCall, sent: &Value) -> Value {
    let mut block = Value::Object(fields(sent));
    block["type"] = "tool_use".into();
    block["id"] = call.id.as_str().into();
    block["name"] = call.name.as_str().into();
    block["input"] = wire::replayed_input(call);
    block
}

#[derive(Default)]
pub struct Stream {
    blocks: BTreeMap<u64, Map<String, Value>>,
    usage: Map<String, Value>,
    stop_reason: String,
    stopped: bool,
}

impl Stream {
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

    /// Counts are cumulative, and a later event may leave some out.
    fn note_usage(&mut self, usage: &Value) {
        self.usage.extend(
            fields(usage)
                .into_iter()
                .filter(|(_, count)| count.is_u64()),
        );
    }
}

impl Fold for Stream {
    fn push(&mut self, event: &Value) -> String {
        let (index, delta) = (count(&event["index"]), &event["delta"]);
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

    fn finish(self) -> Result<Reply, Fault> {
        let stop = match self.stop_reason.as_str() {
            "max_tokens" => Stop::Truncated,
            "pause_turn" => Stop::Paused,
            "refusal" => Stop::Refused,
            "model_context_window_exceeded" => {
                return Err(Fault::Lasting(ModelError::ContextOverflow));
            }
            "schema_enforcement_failed" => {
                return Err(Fault::costly(
                    "The model's reply did not fit its tools' schemas.",
                ));
            }
            _ => Stop::Complete,
        };
        let native: Vec<Value> = self.blocks.into_values().map(Value::Object).collect();
        let of_type = |kind| native.iter().filter(move |block| block["type"] == kind);
        let used = |name| self.usage.get(name).map_or(0, count);
        let (cache_read, cache_write) = (
            used("cache_read_input_tokens"),
            used("cache_creation_input_tokens"),
        );
        Ok(Reply {
            text: paragraphs(of_type("text").map(|block| text(&block["text"]))),
            reasoning: paragraphs(of_type("thinking").map(|block| text(&block["thinking"]))),
            calls: of_type("tool_use")
                .map(|block| wire::call(text(&block["id"]), text(&block["name"]), &block["input"]))
                .collect(),
            stop,
            tokens: (!self.usage.is_empty()).then(|| Tokens {
                input: used("input_tokens") + cache_read + cache_write,
                cache_read,
                cache_write,
                output: used("output_tokens"),
            }),
            native,
        })
    }
}
