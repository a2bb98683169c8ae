//! What the three protocols share. Servers send anything, so every reader here accepts any value.

use pullwright_protocol::Image;
use serde_json::{Map, Value, json};

use super::fault::Fault;
use super::{Message, Reply, ToolCall};
use crate::images::label;

/// The parts of a request that stay the same for a whole run.
pub struct Options {
    pub model: String,
    pub output_tokens: u64,
    pub thinks: bool,
}

/// Gathers a stream's events into a reply.
pub trait Fold: Default {
    /// Returns the text that the event adds, if any, for showing as it streams.
    fn push(&mut self, event: &Value) -> String;
    /// Whether the server has said that the reply is whole.
    fn is_whole(&self) -> bool;
    fn finish(self) -> Result<Reply, Fault>;
}

/// Each message of a turn, the first with the images.
pub fn illustrated<'a>(
    turn: &'a [Message],
    images: &'a [Image],
) -> impl Iterator<Item = (&'a Message, &'a [Image])> {
    turn.iter()
        .zip([images].into_iter().chain(std::iter::repeat(&[][..])))
}

/// Words in parts of the type `kind`, then each image after its label.
pub fn parts(said: &str, kind: &str, images: &[Image], part: fn(&Image) -> Value) -> Vec<Value> {
    let words = |text: &str| json!({"type": kind, "text": text});
    let images = images
        .iter()
        .flat_map(|image| [words(&label(image)), part(image)]);
    [words(filled(said))].into_iter().chain(images).collect()
}

/// OpenAI's protocols take plain text where there is no image, and some servers take nothing else.
pub fn user(said: &str, kind: &str, images: &[Image], part: fn(&Image) -> Value) -> Value {
    let mut message = json!({"role": "user"});
    message["content"] = if images.is_empty() {
        filled(said).into()
    } else {
        parts(said, kind, images, part).into()
    };
    message
}

pub fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn count(value: &Value) -> u64 {
    // Capped, so that totals over a run cannot overflow.
    value.as_u64().unwrap_or_default().min(u32::MAX.into())
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn fields(value: &Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}

/// Providers refuse empty content.
pub fn filled(text: &str) -> &str {
    if text.trim().is_empty() {
        "(empty)"
    } else {
        text
    }
}

pub fn paragraphs<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    parts
        .filter(|part| !part.trim().is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// Arguments come as JSON text, as a value, or not at all.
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

/// The same as JSON text, keeping the model's own spacing, on which a server's cache depends.
pub fn replayed_arguments(call: &ToolCall, sent: &Value) -> Value {
    match serde_json::from_str::<Value>(text(sent)) {
        Ok(Value::Object(_)) => sent.clone(),
        _ => replayed_input(call).to_string().into(),
    }
}
