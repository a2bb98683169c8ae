//! Gathers a model's reasoning, under whichever names its server sends it. Servers want it back as it came.

use serde_json::{Map, Value};

use crate::model::wire::{list, text};

/// The fields of a block of reasoning that hold its words.
const WORD_FIELDS: [&str; 3] = ["text", "summary", "thinking"];
/// The tags between which some models think, at the start of their content.
const TAGS: [(&str, &str); 4] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
];

/// A reply's fields of reasoning so far.
#[derive(Default)]
pub struct Reasoning(pub Map<String, Value>);

impl Reasoning {
    /// Takes the reasoning in `delta`, and returns the words that it adds.
    pub fn push(&mut self, delta: &Value) -> String {
        let mut added = Vec::new();
        for (name, piece) in delta.as_object().into_iter().flatten() {
            if !is_field(name) || piece.is_null() {
                continue;
            }
            match (self.0.get_mut(name), piece) {
                (Some(Value::String(whole)), Value::String(more)) => whole.push_str(more),
                (Some(Value::Array(blocks)), Value::Array(more)) => {
                    more.iter().for_each(|block| add_block(blocks, block));
                }
                _ => drop(self.0.insert(name.clone(), piece.clone())),
            }
            // A block's last piece may repeat all of its words.
            if !list(piece).iter().any(is_signed) {
                added.push(words_of(name, piece));
            }
        }
        first_with_words(added)
    }

    /// What a person can read of it.
    pub fn words(&self) -> String {
        first_with_words(self.0.iter().map(|(name, value)| words_of(name, value)))
    }
}

/// Whether a message's field holds reasoning, or a signature for it.
pub fn is_field(name: &str) -> bool {
    name.starts_with("reasoning") || name.starts_with("thinking") || name == "extra_content"
}

/// Some servers send the same words under several names.
fn first_with_words(versions: impl IntoIterator<Item = String>) -> String {
    let found = versions.into_iter().find(|words| !words.is_empty());
    found.unwrap_or_default()
}

fn words_of(field: &str, value: &Value) -> String {
    if field.ends_with("opaque") {
        return String::new();
    }
    words(value)
}

/// The words in a text, a block or a list of blocks.
pub fn words(value: &Value) -> String {
    match value {
        Value::String(words) => words.clone(),
        Value::Array(blocks) => blocks.iter().map(words).collect(),
        Value::Object(_) => WORD_FIELDS.iter().map(|name| words(&value[name])).collect(),
        _ => String::new(),
    }
}

fn is_signed(block: &Value) -> bool {
    !text(&block["signature"]).is_empty()
}

/// Adds a streamed piece to the block that it goes on with, or else as a new block.
pub fn add_block(blocks: &mut Vec<Value>, piece: &Value) {
    let goes_on = |block: &&mut Value| {
        let has_words = WORD_FIELDS.iter().any(|name| !block[name].is_null());
        let is_alike = block["type"] == piece["type"] && block["index"] == piece["index"];
        has_words && is_alike && !is_signed(block)
    };
    let (Some(block), Some(fields)) = (blocks.last_mut().filter(goes_on), piece.as_object()) else {
        blocks.push(piece.clone());
        return;
    };
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        let is_words = WORD_FIELDS.contains(&name.as_str());
        match (&mut block[name], value) {
            (Value::String(whole), Value::String(more)) if is_words => {
                if !is_signed(piece) || whole != more {
                    whole.push_str(more);
                }
            }
            (Value::Array(parts), Value::Array(more)) if is_words => {
                more.iter().for_each(|part| add_block(parts, part));
            }
            (field, _) => *field = value.clone(),
        }
    }
}

/// Splits content into the thinking at its start and the answer.
pub fn split(content: &str) -> (&str, &str) {
    for (open, close) in TAGS {
        if let Some(rest) = content.trim_start().strip_prefix(open) {
            let (thinking, answer) = rest.split_once(close).unwrap_or((rest, ""));
            return (thinking.trim(), answer.trim_start());
        }
    }
    // Some templates write the opening tag themselves.
    if let Some((thinking, answer)) = content.split_once("</think>")
        && !thinking.contains("<think>")
        // An answer may speak of the tag, in a sentence or in code.
        && !thinking.ends_with([' ', '"'])
        && thinking.matches('`').count().is_multiple_of(2)
    {
        return (thinking.trim(), answer.trim_start());
    }
    ("", content)
}
