//! The providers' prompt caches, by their documented rules.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::Request;
use crate::request::{list, text, without_markers};

const LEAST_TOKENS: u64 = 1024;
/// How many blocks Anthropic looks at, back from a marker.
const LOOKBACK: usize = 20;
/// OpenAI caches in steps of this many tokens.
const STEP_TOKENS: u64 = 128;

/// The beginnings of prompts that are cached, by their hashes.
#[derive(Default)]
pub struct Cache(HashSet<u64>);

/// How much of a prompt was read from the cache, and how much written to it.
#[derive(Clone, Copy, Default)]
pub struct Cached {
    pub read: u64,
    pub written: u64,
}

/// A prompt up to the end of one of its blocks.
struct Beginning {
    hash: u64,
    tokens: u64,
    is_marked: bool,
}

impl Cache {
    pub fn serve(&mut self, request: &Request) -> Cached {
        let beginnings = beginnings(&request.body);
        if text(&request.body["model"]).contains("claude") {
            return self.serve_marked(&beginnings);
        }
        let read = self.longest(&beginnings) / STEP_TOKENS * STEP_TOKENS;
        self.0.extend(beginnings.iter().map(|it| it.hash));
        Cached { read, written: 0 }
    }

    /// Claude caches only up to a marked block. One for the whole request is ignored, as on Bedrock.
    fn serve_marked(&mut self, beginnings: &[Beginning]) -> Cached {
        let marked = Vec::from_iter((0..beginnings.len()).filter(|&at| beginnings[at].is_marked));
        let near = |&at: &usize| self.longest(&beginnings[(at + 1).saturating_sub(LOOKBACK)..=at]);
        let read = marked.iter().map(near).max().unwrap_or(0);
        let stored = marked.last().map_or(0, |&at| beginnings[at].tokens);
        self.0.extend(marked.iter().map(|&at| beginnings[at].hash));
        let written = if stored < LEAST_TOKENS {
            0
        } else {
            stored - read
        };
        Cached { read, written }
    }

    fn longest(&self, beginnings: &[Beginning]) -> u64 {
        let found = beginnings.iter().rfind(|it| self.0.contains(&it.hash));
        found
            .map(|it| it.tokens)
            .filter(|&tokens| tokens >= LEAST_TOKENS)
            .unwrap_or(0)
    }
}

fn beginnings(body: &Value) -> Vec<Beginning> {
    let mut blocks = vec![&body["tools"], &body["instructions"]];
    blocks.extend(list(&body["system"]));
    for message in list(body.get("input").unwrap_or(&body["messages"])) {
        match message["content"].as_array() {
            Some(parts) => blocks.extend(parts),
            None => blocks.push(message),
        }
    }
    let mut hasher = DefaultHasher::new();
    for setting in ["model", "thinking", "output_config", "reasoning"] {
        body[setting].hash(&mut hasher);
    }
    let mut bytes = 0;
    let mut beginnings = Vec::new();
    for block in blocks {
        let whole = block.to_string();
        let plain = without_markers(&whole);
        plain.hash(&mut hasher);
        bytes += plain.len() as u64;
        beginnings.push(Beginning {
            hash: hasher.finish(),
            tokens: bytes / 4,
            is_marked: plain.len() < whole.len(),
        });
    }
    beginnings
}
