//! Counts what a run uses, against its limits.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use pullwright_protocol::Usage;
use tokio::time::Instant;

use crate::{
    Goal,
    model::{Price, Tokens},
};

/// The model is told to submit when this many turns are left, or as much as they would cost or take.
const LAST_TURNS: u32 = 3;
/// It is told in the last tenth of the money or the time too, since turns differ.
const LAST_SHARE: f64 = 0.1;
/// Every provider caches a prompt of this size.
const LONG_PROMPT_TOKENS: u64 = 10_000;
/// The user is told after this many such prompts in a row have had no cache read.
const UNCACHED_TURNS: u32 = 4;

/// The most that one allowance may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub turns: u32,
    pub dollars: f64,
    pub minutes: f64,
}

/// The dollars that are gone of an allowance. Clones share them, as a run's attempts do.
#[derive(Clone, Default)]
pub struct Purse {
    spent: Arc<Mutex<f64>>,
    /// How many more than one draw on it.
    others: u32,
}

impl Purse {
    pub fn new(spent: f64, sharers: u32) -> Self {
        Self {
            spent: Arc::new(Mutex::new(spent)),
            others: sharers.saturating_sub(1),
        }
    }

    fn spent(&self) -> f64 {
        *self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spend(&self, dollars: f64) {
        *self.spent.lock().unwrap_or_else(PoisonError::into_inner) += dollars;
    }
}

/// How much of an allowance is gone.
#[derive(Clone, Default)]
pub struct Used {
    pub turns: u32,
    pub purse: Purse,
    pub time: Duration,
}

/// How close a limit is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Nearness {
    /// Half is gone, and a few turns like the latest would take the rest.
    Near,
    AtHand,
}

impl Nearness {
    fn of(left: f64, limit: f64, for_a_turn: f64) -> Option<Self> {
        if left <= LAST_SHARE * limit {
            return Some(Self::AtHand);
        }
        let is_near = left <= limit / 2.0 && left <= f64::from(LAST_TURNS) * for_a_turn;
        is_near.then_some(Self::Near)
    }
}

/// The count of what is used of one allowance: a run's first, or a revision's.
pub struct Meter {
    limits: Limits,
    price: Option<Price>,
    deadline: Instant,
    turns: u32,
    purse: Purse,
    totals: Usage,
    /// What the last turn cost.
    turn_dollars: f64,
    /// How near a limit was when the model was last told.
    warned: Option<Nearness>,
    uncached_turns: u32,
}

impl Meter {
    /// A meter that goes on from `used`. `totals` is what the candidate has used in all its allowances.
    pub fn new(limits: Limits, price: Option<Price>, totals: Usage, used: Used) -> Self {
        const YEAR_MINUTES: f64 = 365.0 * 24.0 * 60.0;
        let time = Duration::from_secs_f64(limits.minutes.clamp(0.0, YEAR_MINUTES) * 60.0);
        let deadline = Instant::now() + time.saturating_sub(used.time);
        Self {
            limits,
            price,
            deadline,
            turns: used.turns,
            purse: used.purse,
            totals,
            turn_dollars: 0.0,
            warned: None,
            uncached_turns: 0,
        }
    }

    /// The price of the run's own model.
    pub(crate) fn price(&self) -> Option<Price> {
        self.price
    }

    /// Counts one turn, in which models have used these tokens at these prices. Returns the totals.
    pub(crate) fn count(&mut self, charges: &[(Tokens, Option<Price>)]) -> Usage {
        self.turns += 1;
        self.turn_dollars = 0.0;
        for &(tokens, price) in charges {
            let dollars = price.unwrap_or(Price::UNKNOWN).cost(tokens);
            self.turn_dollars += dollars;
            let totals = &mut self.totals;
            // A guessed price counts against the limit, but is never reported as a cost.
            let is_known =
                self.price.is_some() || totals.cost_usd.is_some() || totals.input_tokens == 0;
            let cost = totals.cost_usd.unwrap_or_default() + dollars;
            totals.cost_usd = (is_known && price.is_some()).then_some(cost);
            totals.input_tokens = totals.input_tokens.saturating_add(tokens.input);
            totals.cached_tokens = totals.cached_tokens.saturating_add(tokens.cache_read);
            totals.output_tokens = totals.output_tokens.saturating_add(tokens.output);
        }
        self.purse.spend(self.turn_dollars);
        self.totals
    }

    /// Watches what a server reports. Returns true, once, where it plainly caches nothing.
    pub(crate) fn notices_no_cache(&mut self, tokens: Tokens) -> bool {
        if self.uncached_turns == UNCACHED_TURNS || self.price == Some(Price::FREE) {
            return false;
        }
        if tokens.cache_read > 0 {
            self.uncached_turns = 0;
        } else if tokens.input >= LONG_PROMPT_TOKENS {
            self.uncached_turns += 1;
        }
        self.uncached_turns == UNCACHED_TURNS
    }

    /// What the model is told when a limit comes near, and once more when it is at hand.
    pub(crate) fn take_warning(&mut self, goal: Goal) -> Option<String> {
        let (nearness, left) = self.nearest_limit()?;
        if self.turns == 0 || self.warned >= Some(nearness) {
            return None;
        }
        self.warned = Some(nearness);
        let warning = include_str!("../prompts/near-limit.md");
        Some(
            warning
                .replace("{left}", &left)
                .replace("{submit}", goal.last_tool()),
        )
    }

    /// How near the nearest limit is, and what is left of it.
    fn nearest_limit(&self) -> Option<(Nearness, String)> {
        let turns = self.limits.turns.saturating_sub(self.turns);
        let minutes = self.deadline.duration_since(Instant::now()).as_secs_f64() / 60.0;
        let turn_minutes = (self.limits.minutes - minutes) / f64::from(self.turns.max(1));
        let dollars = self.limits.dollars - self.purse.spent();
        let round_dollars = self.turn_dollars * f64::from(self.purse.others + 1);
        let limits = [
            (
                (turns <= LAST_TURNS).then_some(Nearness::AtHand),
                format!("turns: {turns} left, with this one"),
            ),
            (
                Nearness::of(dollars, self.limits.dollars, round_dollars),
                "cost: about three turns may be left".into(),
            ),
            (
                Nearness::of(minutes, self.limits.minutes, turn_minutes),
                format!("time: {:.0} seconds left", minutes * 60.0),
            ),
        ];
        let near = limits
            .into_iter()
            .filter_map(|(nearness, left)| Some((nearness?, left)));
        near.max_by_key(|(nearness, _)| *nearness)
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
        if self.purse.spent() < self.limits.dollars {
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
