//! What we know of a model from its name alone.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Tokens;

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(from = "StatedPrice")]
pub struct Price {
    pub input: f64,
    pub cached: f64,
    pub output: f64,
}

/// A price as it is written. Without `cached`, a token from the cache costs as much as any other.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StatedPrice {
    input: f64,
    cached: Option<f64>,
    output: f64,
}

impl From<StatedPrice> for Price {
    fn from(stated: StatedPrice) -> Self {
        Self {
            input: stated.input,
            cached: stated.cached.unwrap_or(stated.input),
            output: stated.output,
        }
    }
}

impl Price {
    /// The price that counts against spending caps where the real one is unknown, so it errs high.
    pub const UNKNOWN: Price = Price {
        input: 10.0,
        cached: 1.0,
        output: 50.0,
    };

    /// The cost of `tokens`, in dollars. A write to the cache costs a quarter more than plain
    /// input.
    pub fn cost(&self, tokens: Tokens) -> f64 {
        let plain = tokens
            .input
            .saturating_sub(tokens.cache_read)
            .saturating_sub(tokens.cache_write);
        let input = (plain as f64 + 1.25 * tokens.cache_write as f64) * self.input;
        let cached = tokens.cache_read as f64 * self.cached;
        let output = tokens.output as f64 * self.output;
        (input + cached + output) / 1e6
    }
}

/// A model's price, sizes and abilities.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Facts {
    pub price: Option<Price>,
    pub context_tokens: u64,
    /// The most that we ask for in one reply, thinking included.
    pub output_tokens: u64,
    /// Known to accept the provider's request to think.
    pub thinks: bool,
}

/// One model in `models.toml`.
#[derive(Deserialize)]
struct Row {
    price: Price,
    context: u64,
    thinks: bool,
}

static TABLE: LazyLock<HashMap<String, Row>> = LazyLock::new(|| {
    toml::from_str(include_str!("models.toml")).expect("the bundled table is valid")
});

/// The facts of a known model, or cautious ones for any other.
pub fn facts(model: &str) -> Facts {
    match TABLE.get(undated(model)) {
        Some(&Row {
            price,
            context,
            thinks,
        }) => Facts {
            price: Some(price),
            context_tokens: context,
            output_tokens: 32_000,
            thinks,
        },
        None => Facts {
            price: None,
            context_tokens: 128_000,
            output_tokens: 16_000,
            thinks: false,
        },
    }
}

/// A model's name without a final date. Any other ending may name a model with another price.
fn undated(model: &str) -> &str {
    let shape = model.replace(|c: char| c.is_ascii_digit(), "0");
    for date in ["-00000000", "-0000-00-00"] {
        if let Some(name) = shape.strip_suffix(date) {
            return &model[..name.len()];
        }
    }
    model
}
