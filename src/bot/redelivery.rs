//! GitHub never sends a delivery twice by itself, so we ask for those that failed.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use tracing::{info, warn};

use super::Bot;

const EVERY: Duration = Duration::from_secs(300);
/// GitHub keeps them no longer.
const KEPT: TimeDelta = TimeDelta::days(3);
/// GitHub lists a delivery a little late, and by its own clock.
const OVERLAP: TimeDelta = TimeDelta::minutes(5);

impl Bot {
    pub(super) async fn recover_deliveries(&self) {
        let mut since = Utc::now() - KEPT;
        loop {
            let now = Utc::now();
            match self.ask_again(since).await {
                Ok(()) => since = now - OVERLAP,
                Err(error) => warn!("cannot ask for missed deliveries: {error:#}"),
            }
            tokio::time::sleep(EVERY).await;
        }
    }

    async fn ask_again(&self, since: DateTime<Utc>) -> Result<()> {
        let github = self.github().await?;
        for missed in github.missed_deliveries(since).await? {
            // It may have been stored, and only our answer lost.
            if self.runner.store.has_received(&missed.guid).await? {
                continue;
            }
            match github.redeliver(missed.id).await {
                Ok(()) => info!(guid = missed.guid, "asked for a missed delivery"),
                Err(error) if pullwright_github::is_lasting(&error) => {
                    warn!(guid = missed.guid, "{error:#}")
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
