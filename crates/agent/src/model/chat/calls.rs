//! Gathers a reply's tool calls from their streamed pieces.

use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::model::ToolCall;
use crate::model::wire::{self, fields, text};

/// Where Gemini puts a call's signature, and where LiteLLM does.
const SIGNATURE_FIELDS: [&str; 2] = ["extra_content", "provider_specific_fields"];

/// A reply's calls so far.
#[derive(Default)]
pub struct Calls(Vec<PartialCall>);

impl Calls {
    /// Adds a piece to its call, or starts a new call with it. Servers repeat or omit both `index`
    /// and `id`, so neither alone tells where a call starts.
    pub fn push(&mut self, piece: &Value) {
        let mut piece = PartialCall::parse(piece);
        if let Some(position) = self.closest_call(&piece) {
            let call = &mut self.0[position];
            if call.is_continued_by(&piece) {
                call.append(piece);
                return;
            }
            if piece.name.is_empty() {
                piece.name.clone_from(&call.name);
            }
        }
        self.0.push(piece);
    }

    /// The position of the latest call at the piece's index, and if possible with its id.
    fn closest_call(&self, piece: &PartialCall) -> Option<usize> {
        let has_index = |call: &PartialCall| piece.index.is_none() || call.index == piece.index;
        let has_id = |call: &PartialCall| !piece.id.is_empty() && call.id == piece.id;
        let with_id = self
            .0
            .iter()
            .rposition(|call| has_index(call) && has_id(call));
        with_id.or_else(|| self.0.iter().rposition(has_index))
    }

    /// The calls in the server's own form.
    pub fn native(&self) -> Value {
        self.0.iter().map(PartialCall::native).collect()
    }

    pub fn finish(self) -> Vec<ToolCall> {
        let whole = |call: PartialCall| wire::call(&call.id, &call.name, &call.arguments.into());
        self.0.into_iter().map(whole).collect()
    }
}

/// A tool call so far, or one streamed piece of it.
#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Those of [`SIGNATURE_FIELDS`] that it has.
    signatures: Map<String, Value>,
}

impl PartialCall {
    fn parse(piece: &Value) -> Self {
        let arguments = match &piece["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(raw) => raw.clone(),
            value => value.to_string(),
        };
        let mut signatures = fields(piece);
        signatures
            .retain(|name, value| SIGNATURE_FIELDS.contains(&name.as_str()) && !value.is_null());
        Self {
            index: piece["index"].as_u64(),
            id: text(&piece["id"]).to_owned(),
            name: text(&piece["function"]["name"]).to_owned(),
            arguments,
            signatures,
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
        self.signatures.extend(piece.signatures);
        self.arguments.push_str(&piece.arguments);
    }

    /// The call as the server would have sent it in one piece.
    fn native(&self) -> Value {
        let function = json!({"name": self.name, "arguments": self.arguments});
        let mut item = json!({"id": self.id, "type": "function", "function": function});
        for (name, value) in &self.signatures {
            item[name] = value.clone();
        }
        item
    }
}
