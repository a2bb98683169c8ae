//! Counts what a run uses, against its limits.

use std::time::Duration;

use pullwright_protocol::Usage;
use tokio::time::Instant;

use crate::model::{Price, Tokens};

/// The most that one allowance may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub turns: u32,
    pub dollars: f64,
    pub minutes: f64,
}

/// How much of an allowance is gone.
#[derive(Clone, Copy, Default)]
pub struct Used {
    pub turns: u32,
    pub dollars: f64,
    pub time: Duration,
}

/// The count of what is used of one allowance: a run's first, or a revision's.
pub struct Meter {
    limits: Limits,
    price: Option<Price>,
    deadline: Instant,
    turns: u32,
    dollars: f64,
    totals: Usage,
}

impl Meter {
    /// A meter that goes on from `used`. `totals` is what the run has used in all its allowances.
    pub fn new(limits: Limits, price: Option<Price>, totals: Usage, used: Used) -> Self {
        const YEAR_MINUTES: f64 = 365.0 * 24.0 * 60.0;
        let time = Duration::from_secs_f64(limits.minutes.clamp(0.0, YEAR_MINUTES) * 60.0);
        let deadline = Instant::now() + time.saturating_sub(used.time);
        Self {
            limits,
            price,
            deadline,
            turns: used.turns,
            dollars: used.dollars,
            totals,
        }
    }

    /// Counts one model call, and returns the run's totals.
    pub fn count(&mut self, tokens: Tokens) -> Usage {
        let dollars = self.price.unwrap_or(Price::UNKNOWN).cost(tokens);
        self.turns += 1;
        self.dollars += dollars;
        let totals = &mut self.totals;
        totals.input_tokens = totals.input_tokens.saturating_add(tokens.input);
        totals.cached_tokens = totals.cached_tokens.saturating_add(tokens.cache_read);
        totals.output_tokens = totals.output_tokens.saturating_add(tokens.output);
        // A guessed price counts against the limit, but is never reported as a cost.
        totals.cost_usd = if self.price.is_some() {
            Some(totals.cost_usd.unwrap_or_default() + dollars)
        } else {
            None
        };
        self.totals
    }

    pub fn totals(&self) -> Usage {
        self.totals
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// The limit that forbids another model call, with its remedy.
    pub fn exhausted(&self) -> Option<String> {
        if Instant::now() >= self.deadline {
            return Some(self.out_of_time());
        }
        if self.turns >= self.limits.turns {
            return Some(reached(&format!("{} turns", self.limits.turns), "turns"));
        }
        if self.dollars < self.limits.dollars {
            return None;
        }
        Some(self.out_of_money())
    }

    fn out_of_money(&self) -> String {
        let message = reached(&format!("${} in cost", self.limits.dollars), "cost");
        if self.price.is_some() {
            return message;
        }
        let Price { input, output, .. } = Price::UNKNOWN;
        format!(
            "{message} This model's price is unknown, so a million tokens count as ${input} in and ${output} out; \
                 state its real price under [model.\"NAME\"] in the configuration file."
        )
    }

    /// The message for a run that has passed its deadline.
    pub fn out_of_time(&self) -> String {
        reached(&format!("{} minutes", self.limits.minutes), "minutes")
    }
}

fn reached(limit: &str, setting: &str) -> String {
    format!(
        "The run reached its limit of {limit} (PULLWRIGHT_MAX_{}, or max_{setting} in .pullwright.toml).",
        setting.to_uppercase()
    )
}

/// What `usage` counts as against a cap, also where its price is unknown.
pub fn counted_dollars(usage: &Usage) -> f64 {
    let tokens = Tokens {
        input: usage.input_tokens,
        cache_read: usage.cached_tokens,
        cache_write: 0,
        output: usage.output_tokens,
    };
    usage
        .cost_usd
        .unwrap_or_else(|| Price::UNKNOWN.cost(tokens))
}
