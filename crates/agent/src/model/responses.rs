//! OpenAI's Responses protocol, with nothing stored at the provider.

use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde_json::{Value, json};

use super::fault::Fault;
use super::request_cache::{self, Turn};
use super::wire::{self, Options, ReplyBuilder, count, fields, list, non_empty, paragraphs, text};
use super::{Message, Prompt, Reply, Stop, Tokens, ToolCall, ToolResult};

pub fn request(options: &Options, prompt: Prompt<'_>) -> Bytes {
    request_cache::body(prompt, || head(options, prompt), items)
}

/// A request without its input.
fn head(options: &Options, prompt: Prompt<'_>) -> Value {
    let mut body = json!({
        "model": options.model,
        "max_output_tokens": options.output_tokens,
        "stream": true,
        "store": false,
        "instructions": prompt.system,
    });
    if options.thinks {
        // Older deployments withhold the encrypted form unless asked.
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(effort) = options.effort {
        body["reasoning"]["effort"] = json!(effort);
    }
    if options.narrates {
        body["reasoning"]["summary"] = "auto".into();
    }
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| {
            // Strict mode would make every optional argument a required one.
            json!({
                "type": "function", "name": tool.name, "description": tool.description,
                "parameters": tool.parameters, "strict": false,
            })
        });
        body["tools"] = tools.collect();
    }
    body["input"] = json!([]);
    body
}

/// A turn's input items, the first with the images.
fn items(turn: Turn<'_>) -> Vec<Value> {
    let mut images = turn.images;
    let mut items = Vec::new();
    for message in turn.messages {
        match message {
            Message::User(text) => items.push(wire::user(text, "input_text", images, image)),
            Message::Assistant(reply) => items.extend(replay(reply)),
            Message::Results(results) => items.extend(results.iter().map(function_call_output)),
        }
        images = &[];
    }
    items
}

fn function_call_output(result: &ToolResult) -> Value {
    let text = non_empty(&result.output);
    let output = match &result.image {
        Some(shown) => json!([{"type": "input_text", "text": text}, image(shown)]),
        None => text.into(),
    };
    json!({"type": "function_call_output", "call_id": result.id, "output": output})
}

fn image(image: &Image) -> Value {
    json!({"type": "input_image", "image_url": wire::data_url(image), "detail": "auto"})
}

/// A reply's items as they are sent back: its own where the provider would take them.
fn replay(reply: &Reply) -> Vec<Value> {
    let has_text = !reply.text.trim().is_empty();
    if !has_text && reply.calls.is_empty() {
        return Vec::new();
    }
    let native = native_items(reply);
    if !native.is_empty() && !native.iter().any(is_bare_reasoning) {
        return native;
    }
    let mut items = Vec::new();
    if has_text {
        items.push(json!({"role": "assistant", "content": reply.text}));
    }
    for call in &reply.calls {
        items.push(function_call(call, &Value::Null));
    }
    items
}

fn native_items(reply: &Reply) -> Vec<Value> {
    let mut calls = reply.calls.iter();
    let mut items = Vec::new();
    for item in &reply.native {
        if item["type"] != "function_call" {
            items.push(item.clone());
        } else if let Some(call) = calls.next() {
            items.push(function_call(call, item));
        }
    }
    // Reasoning is refused without the item that it led to.
    while items.last().is_some_and(|item| item["type"] == "reasoning") {
        items.pop();
    }
    items
}

/// Whether `item` is reasoning with only an id, which the provider cannot look up. The items after
/// it are tied to it by their own ids.
fn is_bare_reasoning(item: &Value) -> bool {
    item["type"] == "reasoning"
        && item["encrypted_content"].is_null()
        && list(&item["content"]).is_empty()
}

fn function_call(call: &ToolCall, native: &Value) -> Value {
    let mut item = Value::Object(fields(native));
    item["type"] = "function_call".into();
    item["call_id"] = call.id.as_str().into();
    item["name"] = call.name.as_str().into();
    item["arguments"] = wire::replayed_arguments(call, &native["arguments"]);
    item
}

/// A reply's finished items so far.
#[derive(Default)]
pub struct Builder {
    items: Vec<Value>,
    last_event: Option<Value>,
}

impl ReplyBuilder for Builder {
    fn push(&mut self, event: &Value) -> String {
        match text(&event["type"]) {
            "response.output_text.delta"
            | "response.reasoning_text.delta"
            | "response.reasoning_summary_text.delta" => return text(&event["delta"]).to_owned(),
            "response.output_item.done" if event["item"].is_object() => {
                self.items.push(event["item"].clone())
            }
            "response.completed" | "response.incomplete" => self.last_event = Some(event.clone()),
            _ => {}
        }
        String::new()
    }

    fn is_whole(&self) -> bool {
        self.last_event.is_some()
    }

    fn finish(self: Box<Self>) -> Result<Reply, Fault> {
        let last_event = self.last_event.unwrap_or_default();
        let response = &last_event["response"];
        let mut native = self.items;
        // An item that was cut off may have had no event of its own.
        native.extend(list(&response["output"]).iter().skip(native.len()).cloned());
        let of_type = |kind| native.iter().filter(move |item| item["type"] == kind);
        let parts = |kind| {
            of_type(kind)
                .flat_map(|item| list(&item["summary"]).iter().chain(list(&item["content"])))
        };
        let stop = match text(&response["incomplete_details"]["reason"]) {
            "content_filter" => Stop::Refused,
            _ if parts("message").any(|part| part["type"] == "refusal") => Stop::Refused,
            "" if last_event["type"] == "response.completed" => Stop::Complete,
            _ => Stop::Truncated,
        };
        Ok(Reply {
            text: paragraphs(
                parts("message").flat_map(|part| [text(&part["text"]), text(&part["refusal"])]),
            ),
            reasoning: paragraphs(parts("reasoning").map(|part| text(&part["text"]))),
            calls: of_type("function_call")
                .map(|item| {
                    wire::call(
                        text(&item["call_id"]),
                        text(&item["name"]),
                        &item["arguments"],
                    )
                })
                .collect(),
            stop,
            tokens: tokens(&response["usage"]),
            native,
            ..Reply::default()
        })
    }
}

fn tokens(usage: &Value) -> Option<Tokens> {
    if !usage.is_object() {
        return None;
    }
    let details = &usage["input_tokens_details"];
    Some(Tokens {
        input: count(&usage["input_tokens"]),
        cache_read: count(&details["cached_tokens"]),
        cache_write: count(&details["cache_write_tokens"]),
        output: count(&usage["output_tokens"]),
    })
}
