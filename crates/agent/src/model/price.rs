//! What a model costs.

use super::Tokens;

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub input: f64,
    pub cached: f64,
    pub output: f64,
}

impl Price {
    pub const FREE: Price = Price {
        input: 0.0,
        cached: 0.0,
        output: 0.0,
    };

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
