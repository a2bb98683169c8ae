//! What the three protocols share. Servers send anything, so every reader here accepts any value.

use pullwright_protocol::{Effort, Image};
use serde_json::{Map, Value, json};

use super::fault::Fault;
use super::{Reply, ToolCall};
use crate::images::label;

/// The parts of a request that stay the same, until a server refuses one.
#[derive(Clone)]
pub struct Options {
    pub model: String,
    pub output_tokens: u64,
    pub thinks: bool,
    pub effort: Option<Effort>,
    /// Whether a readable summary of the thinking is asked for.
    pub narrates: bool,
    pub fallbacks: Fallbacks,
    /// Whether the request marks what is to be cached.
    pub marks_cache: bool,
    /// What Chat Completions calls `output_tokens`.
    pub limit_name: &'static str,
}

/// Whether the provider is asked to let another model answer where this one declines.
#[derive(Clone, Copy, PartialEq)]
pub enum Fallbacks {
    Asked,
    /// Only once the model has declined. LiteLLM takes the field for its own, and loses its fail-over by it.
    AfterRefusal,
    Never,
}

/// Marks the end of what a provider is to cache.
pub fn mark_for_cache(part: &mut Value) {
    part["cache_control"] = json!({"type": "ephemeral"});
}

/// A reply that is being gathered from a stream's events.
pub trait ReplyBuilder: Send {
    /// Takes the next event, and returns the text that it adds, if any, for showing as it streams.
    fn push(&mut self, event: &Value) -> String;
    /// Whether the server has said that the reply is whole.
    fn is_whole(&self) -> bool;
    fn finish(self: Box<Self>) -> Result<Reply, Fault>;
}

/// A user's message as content parts: `text`, then each image after its label. `text_type` is the
/// protocol's name for a part that holds text.
pub fn parts(
    text: &str,
    text_type: &str,
    images: &[Image],
    image_part: fn(&Image) -> Value,
) -> Vec<Value> {
    let mut parts = vec![json!({"type": text_type, "text": non_empty(text)})];
    for image in images {
        parts.push(json!({"type": text_type, "text": label(image)}));
        parts.push(image_part(image));
    }
    parts
}

/// A user's message in OpenAI's protocols. They take plain text where there is no image, and some
/// servers take nothing else.
pub fn user(
    text: &str,
    text_type: &str,
    images: &[Image],
    image_part: fn(&Image) -> Value,
) -> Value {
    let mut message = json!({"role": "user"});
    message["content"] = if images.is_empty() {
        non_empty(text).into()
    } else {
        parts(text, text_type, images, image_part).into()
    };
    message
}

pub fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

/// A string, or an empty one for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A whole number, or zero for any other value.
pub fn count(value: &Value) -> u64 {
    // Capped, so that totals over a run cannot overflow.
    value.as_u64().unwrap_or_default().min(u32::MAX.into())
}

/// An array's items, or none for any other value.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An object's fields, or none for any other value.
pub fn fields(value: &Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}

/// `text`, or a stand-in where it is blank: providers refuse empty content.
pub fn non_empty(text: &str) -> &str {
    if text.trim().is_empty() {
        "(empty)"
    } else {
        text
    }
}

/// The parts that are not blank, with an empty line between them.
pub fn paragraphs<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    parts
        .filter(|part| !part.trim().is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// A tool call from its parts. Arguments come as JSON text, as a value, or not at all.
pub fn call(id: &str, name: &str, arguments: &Value) -> ToolCall {
    let input = match arguments {
        Value::Null => json!({}),
        Value::String(raw) if raw.trim().is_empty() => json!({}),
        Value::String(raw) => serde_json::from_str(raw).unwrap_or_else(|_| arguments.clone()),
        value => value.clone(),
    };
    let name = if name.is_empty() { "unnamed" } else { name };
    ToolCall {
        id: id.to_owned(),
        name: name.to_owned(),
        input,
    }
}

/// A call's input as it is sent back. Servers parse it, and refuse all but an object.
pub fn replayed_input(call: &ToolCall) -> Value {
    Value::Object(fields(&call.input))
}

/// A call's input as it is sent back in JSON text. It keeps the model's own spacing, on which a
/// server's cache depends.
pub fn replayed_arguments(call: &ToolCall, native: &Value) -> Value {
    match serde_json::from_str::<Value>(text(native)) {
        Ok(Value::Object(_)) => native.clone(),
        _ => replayed_input(call).to_string().into(),
    }
}
