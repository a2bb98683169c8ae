//! What a run has used since a person last saw it. A crash must not give it a fresh allowance.

use anyhow::Result;
use chrono::TimeDelta;
use pullwright_agent::{Meter, Used, counted_dollars};
use pullwright_protocol::{Event, Step, Usage};

use super::{Attempt, Bench, reopen::GOES_ON};

impl Attempt<'_> {
    /// With the number of proofs so far. Both are read from the journal.
    pub(super) async fn allowance(&self, bench: &Bench) -> Result<(Meter, usize)> {
        let (mut used, mut proofs, mut totals) = (Used::default(), 0, Usage::default());
        let (mut events, mut working_since) = (self.runner.store.follow(&self.run.id, 0), None);
        while self.run.attempt > 1
            && let Some(record) = events.next_stored().await?
        {
            let since = working_since.replace(record.at);
            match record.event {
                Event::Status {
                    step: Step::WaitingConfirm,
                    ..
                } => (used, proofs, working_since) = (Used::default(), 0, None),
                Event::Queued
                | Event::Guidance { .. }
                | Event::Status {
                    step: Step::Cloning,
                    ..
                } => working_since = None,
                Event::Note { message } if message == GOES_ON => {}
                event => {
                    used.time += since
                        .map_or(TimeDelta::zero(), |it| record.at - it)
                        .to_std()
                        .unwrap_or_default();
                    proofs += usize::from(matches!(event, Event::Proof(_)));
                    if let Event::Usage(usage) = event {
                        used.turns += 1;
                        used.dollars += counted_dollars(&usage) - counted_dollars(&totals);
                        totals = usage;
                    }
                }
            }
        }
        let limits = bench.basis.config.tighten(self.runner.limits);
        Ok((
            Meter::new(
                limits,
                self.runner.engines.price(&self.run.crew.model),
                self.run.usage,
                used,
            ),
            proofs,
        ))
    }
}
