//! Forgets what is old.

use anyhow::Result;
use chrono::{TimeDelta, Utc};

use super::Store;

/// Well past the week in which GitHub can send one again.
const DELIVERY_LIFE: TimeDelta = TimeDelta::days(30);

impl Store {
    /// Deletes the runs that ended longer ago than `life`, with all that they hold, and says how many.
    pub(crate) async fn forget_runs(&self, life: TimeDelta) -> Result<u64> {
        let mut forgotten = 0;
        loop {
            // A few at a time, so that no run waits long for the database.
            let delete = sqlx::query(
                "DELETE FROM runs WHERE id IN (
                     SELECT id FROM runs WHERE created_at < $1 AND seen_at < $1
                     AND state IN ('done', 'failed', 'cancelled') LIMIT 20)",
            );
            match self
                .write(delete.bind((Utc::now() - life).timestamp_millis()))
                .await?
            {
                0 => return Ok(forgotten),
                count => forgotten += count,
            }
        }
    }

    pub(crate) async fn forget_deliveries(&self) -> Result<()> {
        let delete =
            sqlx::query("DELETE FROM deliveries WHERE outcome IS NOT NULL AND received_at < $1");
        self.write(delete.bind((Utc::now() - DELIVERY_LIFE).timestamp_micros()))
            .await
            .map(drop)
    }
}
