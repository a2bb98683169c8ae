//! Chat Completions, as the many compatible servers speak it.

mod calls;
mod reasoning;
mod reply;

use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde_json::{Value, json};

pub use self::reply::Builder;
use super::request_cache::{self, Turn};
use super::wire::{self, Options, fields, mark_for_cache, non_empty, paragraphs};
use super::{Message, Prompt, Reply, ToolCall, ToolResult};

/// What the model is made to say between its tools' results and a user's message.
const BRIDGE: &str = "I have the results.";
/// What goes before the images that tools have shown, since their own messages can hold none.
const SHOWN: &str = "Your calls showed these images.";

pub fn request(options: &Options, prompt: Prompt<'_>) -> Bytes {
    request_cache::body(
        prompt,
        || head(options, prompt),
        |turn| items(options, turn),
    )
}

/// A request with only its system message.
fn head(options: &Options, prompt: Prompt<'_>) -> Value {
    let mut body = json!({
        "model": options.model,
        options.limit_name: options.output_tokens,
        "stream": true,
        "stream_options": {"include_usage": true},
    });
    if let Some(effort) = options.effort {
        body["reasoning_effort"] = json!(effort);
    }
    if !prompt.tools.is_empty() {
        body["tools"] = prompt
            .tools
            .iter()
            .map(|tool| json!({"type": "function", "function": tool}))
            .collect();
    }
    let mut system = json!({"role": "system", "content": non_empty(prompt.system)});
    if options.marks_cache {
        mark(&mut system);
    }
    body["messages"] = json!([system]);
    body
}

/// A turn's messages. Strict servers refuse a user's message after another, or after a tool's.
fn items(options: &Options, turn: Turn<'_>) -> Vec<Value> {
    let mut items = Vec::new();
    let mut texts = Vec::new();
    let mut images = turn.images.to_vec();
    for message in turn.messages {
        match message {
            Message::Assistant(reply) => return vec![replay(reply)],
            Message::Results(results) => items.extend(results.iter().map(tool_message)),
            Message::User(text) => texts.push(text.as_str()),
        }
        images.extend(message.images().cloned());
    }
    if images.len() > turn.images.len() {
        texts.push(SHOWN);
    }
    if !texts.is_empty() {
        if !items.is_empty() {
            items.push(bridge(turn.after));
        }
        let text = paragraphs(texts.into_iter());
        items.push(wire::user(&text, "text", &images, image));
    }
    if options.marks_cache
        && let Some(last) = items.last_mut()
    {
        // In parts with or without its marker, so that it reads the same once that has moved on.
        into_parts(last);
        if turn.ends_request {
            mark(last);
        }
    }
    items
}

fn into_parts(message: &mut Value) {
    if let Some(text) = message["content"].as_str() {
        message["content"] = json!([text_part(text)]);
    }
}

/// Marks a message's last part for the cache, which is where OpenRouter and LiteLLM look.
fn mark(message: &mut Value) {
    into_parts(message);
    if let Some(last) = message["content"]
        .as_array_mut()
        .and_then(|parts| parts.last_mut())
    {
        mark_for_cache(last);
    }
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool_message(result: &ToolResult) -> Value {
    json!({"role": "tool", "tool_call_id": result.id, "content": non_empty(&result.output)})
}

fn image(image: &Image) -> Value {
    json!({"type": "image_url", "image_url": {"url": wire::data_url(image)}})
}

/// The reply that stands between the results of `reply` and a user's message.
fn bridge(reply: Option<&Reply>) -> Value {
    let mut message = json!({"role": "assistant", "content": BRIDGE});
    // DeepSeek wants the field on every reply.
    if reply.is_some_and(|reply| native(reply)["reasoning_content"].is_string()) {
        message["reasoning_content"] = "".into();
    }
    message
}

fn native(reply: &Reply) -> &Value {
    reply.native.first().unwrap_or(&Value::Null)
}

/// A reply as it is sent back, with its reasoning where the server had put it.
fn replay(reply: &Reply) -> Value {
    let native = native(reply);
    let content = match &native["content"] {
        Value::Null if reply.calls.is_empty() => non_empty(&reply.text).into(),
        Value::Null => reply.text.as_str().into(),
        with_thinking => with_thinking.clone(),
    };
    let mut message = json!({"role": "assistant", "content": content});
    for (name, value) in fields(native) {
        if reasoning::is_field(&name) {
            message[name] = value;
        }
    }
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().enumerate();
        message["tool_calls"] = calls
            .map(|(position, call)| tool_call(call, &native["tool_calls"][position]))
            .collect();
    }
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
