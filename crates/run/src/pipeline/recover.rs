//! What a run does about faults of its host: crashes, and a damaged cache.

use anyhow::{Result, bail};
use pullwright_agent::Outcome;

use super::{Attempt, Ending, approve, prove::Finding};
use crate::Order;

const MAX_CRASHES: i64 = 3;

impl Attempt<'_> {
    /// A run that keeps killing its worker stops, and keeps its work. It starts no sandbox for that.
    pub(super) async fn give_up_after_crashes(&self) -> Result<Option<Ending>> {
        if !self.is_giving_up() {
            return Ok(None);
        }
        let cause = format!(
            "Its worker died {MAX_CRASHES} times with no progress between. The log may say why."
        );
        let is_publishing = matches!(self.run.order, Order::Publish(_));
        if self.run.crashes > MAX_CRASHES + 1
            || is_publishing
            || self.is_review()
            || self.run.basis.is_none()
        {
            bail!(cause);
        }
        let bench = self.reopen().await?;
        match self
            .prove(&bench, Outcome::Stopped(cause.clone()), false, &mut None)
            .await?
        {
            Finding::Solution(solution) => approve::wait(&bench.basis, &solution).map(Some),
            _ => bail!(cause),
        }
    }

    pub(super) fn is_giving_up(&self) -> bool {
        self.run.crashes >= MAX_CRASHES
    }

    /// `true` where the cache was at fault, and the run can go on from its last turn.
    pub(super) async fn mend_cache(&self, error: &anyhow::Error) -> Result<bool> {
        let Some(mirror) = self.mirror.get() else {
            return Ok(false);
        };
        if !mirror.explains(error).await {
            return Ok(false);
        }
        mirror.discard().await?;
        self.note(
            "The cached copy of the repository was damaged or deleted, so it is fetched again.",
        )
        .await?;
        Ok(true)
    }
}
