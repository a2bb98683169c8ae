//! What we know of a model: from the operator, or else from its name.

use std::{collections::HashMap, num::NonZeroU64, sync::LazyLock};

use regex::regex;
use serde::Deserialize;

use super::Price;

/// Cautious sizes, for a model that we do not know.
const UNKNOWN_CONTEXT_TOKENS: u64 = 128_000;
const UNKNOWN_OUTPUT_TOKENS: u64 = 16_000;

static TABLE: LazyLock<HashMap<String, Stated>> = LazyLock::new(|| {
    toml::from_str(include_str!("models.toml")).expect("the bundled table is valid")
});

/// A model's price, sizes and abilities.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Facts {
    pub price: Option<Price>,
    pub context_tokens: u64,
    /// The most that it writes in one reply, thinking included.
    pub output_tokens: u64,
    /// Known to accept the provider's request to think.
    pub thinks: bool,
    pub family: Family,
}

/// Whose model it is, where that changes a request.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// Cached only where a request marks what to cache.
    Claude,
    /// Trained to edit with `apply_patch`.
    Gpt,
    Other,
}

/// The facts that are stated of one model: a row of `models.toml`, or the operator's `[model."NAME"]`.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "Typed")]
pub struct Stated {
    pub price: Option<Price>,
    pub context_tokens: Option<NonZeroU64>,
    pub output_tokens: Option<NonZeroU64>,
    pub thinks: Option<bool>,
    pub family: Option<Family>,
}

/// Those facts as they are written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Typed {
    input: Option<f64>,
    /// Without it, a token from the cache costs as much as any other.
    cached: Option<f64>,
    output: Option<f64>,
    context_tokens: Option<NonZeroU64>,
    output_tokens: Option<NonZeroU64>,
    thinks: Option<bool>,
    family: Option<Family>,
}

impl TryFrom<Typed> for Stated {
    type Error = &'static str;

    fn try_from(typed: Typed) -> Result<Self, Self::Error> {
        let amounts = [typed.input, typed.cached, typed.output];
        let is_amount = |dollars: f64| dollars.is_finite() && dollars >= 0.0;
        if !amounts.into_iter().flatten().all(is_amount) {
            return Err("a price is zero or more dollars");
        }
        let price = match amounts {
            [Some(input), cached, Some(output)] => Some(Price {
                input,
                cached: cached.unwrap_or(input),
                output,
            }),
            [None, None, None] => None,
            _ => return Err("a price needs both `input` and `output`"),
        };
        Ok(Self {
            price,
            context_tokens: typed.context_tokens,
            output_tokens: typed.output_tokens,
            thinks: typed.thinks,
            family: typed.family,
        })
    }
}

/// What the operator has said of their models, on top of the bundled table.
#[derive(Clone, Default)]
pub struct Catalog {
    pub stated: HashMap<String, Stated>,
    /// The window of whichever model is used.
    pub context_tokens: Option<NonZeroU64>,
}

impl Catalog {
    pub fn facts(&self, model: &str) -> Facts {
        let name = vendors_name(model);
        let own = self.stated.get(model).or_else(|| self.stated.get(&name));
        let own = own.copied().unwrap_or_default();
        let bundled = TABLE.get(&name).copied().unwrap_or_default();
        let context_tokens = self
            .context_tokens
            .or(own.context_tokens)
            .or(bundled.context_tokens);
        let output_tokens = own.output_tokens.or(bundled.output_tokens);
        Facts {
            price: own.price.or(bundled.price),
            context_tokens: context_tokens.map_or(UNKNOWN_CONTEXT_TOKENS, NonZeroU64::get),
            output_tokens: output_tokens.map_or(UNKNOWN_OUTPUT_TOKENS, NonZeroU64::get),
            thinks: own.thinks.or(bundled.thinks).unwrap_or(false),
            family: own.family.unwrap_or(family(&name)),
        }
    }
}

/// The names in the bundled table.
pub fn known_names() -> impl Iterator<Item = &'static str> {
    TABLE.keys().map(String::as_str)
}

/// A model's name as its vendor has it: without a gateway's prefix, a date or a cloud's version. Any other
/// ending may name a model with another price.
pub fn vendors_name(model: &str) -> String {
    let model = model.to_lowercase();
    let parts = regex!(
        r"(?x) (?: ^ | [/.:_-] ) (?<name> (?: claude | gpt ) - [^/]+? )
        (?: - \d{8} | - \d{4}-\d\d-\d\d | -latest )? (?: -v\d (?: :\d )? | @ \w+ )? (?: \[1m\] )? $"
    );
    match parts.captures(&model) {
        // OpenRouter and Copilot write Claude's versions with a dot.
        Some(found) if found["name"].starts_with("claude") => found["name"].replace('.', "-"),
        Some(found) => found["name"].into(),
        None => model,
    }
}

fn family(name: &str) -> Family {
    if name.starts_with("claude-") {
        Family::Claude
    } else if regex!(r"^gpt-\d").is_match(name) {
        Family::Gpt
    } else {
        Family::Other
    }
}
