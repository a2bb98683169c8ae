//! Gathers a reply from its stream.

use serde_json::Value;

use super::calls::Calls;
use super::reasoning::{self, Reasoning};
use crate::model::fault::Fault;
use crate::model::wire::{ReplyBuilder, count, list, paragraphs, text};
use crate::model::{Reply, Stop, Tokens};

/// A reply so far.
#[derive(Default)]
pub struct Builder {
    content: String,
    /// The parts of the content that are thinking, as Mistral sends it.
    thoughts: Vec<Value>,
    reasoning: Reasoning,
    refusal: String,
    calls: Calls,
    finish_reason: String,
    tokens: Option<Tokens>,
}

impl Builder {
    /// Takes content that is a text, a part or a list of parts, and returns its words.
    fn push_content(&mut self, content: &Value) -> String {
        if let Value::Array(parts) = content {
            return parts.iter().map(|part| self.push_content(part)).collect();
        }
        let words = reasoning::words(content);
        match text(&content["type"]) {
            "refusal" => self.refusal.push_str(text(&content["refusal"])),
            kind if kind.contains("thinking") || kind.contains("reasoning") => {
                reasoning::add_block(&mut self.thoughts, content);
            }
            _ => self.content.push_str(&words),
        }
        words
    }

    fn stop(&self) -> Result<Stop, Fault> {
        Ok(match self.finish_reason.as_str() {
            "length" => Stop::Truncated,
            "content_filter" | "refusal" => Stop::Refused,
            "error" | "abort" => {
                return Err(Fault::transient("The model server gave up on its reply."));
            }
            _ if !self.refusal.is_empty() => Stop::Refused,
            _ => Stop::Complete,
        })
    }
}

impl ReplyBuilder for Builder {
    fn push(&mut self, event: &Value) -> String {
        let choice = &event["choices"][0];
        self.tokens = tokens(&event["usage"]).or(self.tokens);
        if self.finish_reason.is_empty() {
            self.finish_reason = text(&choice["finish_reason"]).to_owned();
        }
        let delta = &choice["delta"];
        for piece in list(&delta["tool_calls"]) {
            self.calls.push(piece);
        }
        self.refusal.push_str(text(&delta["refusal"]));
        self.reasoning.push(delta) + &self.push_content(&delta["content"])
    }

    fn is_whole(&self) -> bool {
        !self.finish_reason.is_empty()
    }

    fn finish(self: Box<Self>) -> Result<Reply, Fault> {
        let stop = self.stop()?;
        let in_fields = self.reasoning.words();
        let in_parts: String = self.thoughts.iter().map(reasoning::words).collect();
        let (in_tags, answer) = reasoning::split(&self.content);

        let mut native = Value::Object(self.reasoning.0);
        native["tool_calls"] = self.calls.native();
        if !self.thoughts.is_empty() {
            let mut parts = self.thoughts;
            parts.extend((!self.content.is_empty()).then(|| super::text_part(&self.content)));
            native["content"] = parts.into();
        } else if answer != self.content {
            native["content"] = self.content.as_str().into();
        }
        Ok(Reply {
            text: paragraphs([answer, &self.refusal].into_iter()),
            reasoning: paragraphs([&in_fields, &in_parts, in_tags].into_iter()),
            calls: self.calls.finish(),
            stop,
            tokens: self.tokens,
            native: vec![native],
            ..Reply::default()
        })
    }
}

fn tokens(usage: &Value) -> Option<Tokens> {
    let input = count(&usage["prompt_tokens"]);
    let details = &usage["prompt_tokens_details"];
    // Gemini counts its thinking in the total alone.
    let beyond_input = count(&usage["total_tokens"]).saturating_sub(input);
    (input > 0).then(|| Tokens {
        input,
        cache_read: count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"])),
        cache_write: count(&details["cache_write_tokens"])
            .max(count(&details["cache_creation_tokens"])),
        output: count(&usage["completion_tokens"]).max(beyond_input),
    })
}
