//! Deletes what is old.

use chrono::{TimeDelta, Utc};

use crate::{Result, Store};

/// Well past the week in which GitHub can send one again.
const DELIVERY_LIFE: TimeDelta = TimeDelta::days(30);
/// The cap counts the last hour's.
const ADMISSION_LIFE: TimeDelta = TimeDelta::days(1);
/// How long a client may send an order again.
const ORDER_KEY_LIFE: TimeDelta = TimeDelta::days(1);

impl Store {
    /// Deletes the runs that ended longer ago than `life`, with all that they hold, and says how many.
    pub async fn delete_old_runs(&self, life: TimeDelta) -> Result<u64> {
        let before = (Utc::now() - life).timestamp_millis();
        let mut deleted = 0;
        loop {
            // A few at a time, so that no run waits long for the database.
            let delete = sqlx::query(
                "DELETE FROM runs WHERE id IN (
                     SELECT id FROM runs WHERE created_at < $1 AND seen_at < $1
                     AND state IN ('done', 'failed', 'cancelled') LIMIT 20)",
            );
            match self.execute(delete.bind(before)).await? {
                0 => return Ok(deleted),
                count => deleted += count,
            }
        }
    }

    /// Deletes the records of webhooks, admissions, orders and jobs that no longer decide anything.
    pub async fn delete_old_records(&self) -> Result<()> {
        let deliveries =
            sqlx::query("DELETE FROM deliveries WHERE outcome IS NOT NULL AND received_at < $1");
        self.execute(deliveries.bind((Utc::now() - DELIVERY_LIFE).timestamp_micros()))
            .await?;
        let admissions = sqlx::query("DELETE FROM admissions WHERE admitted_at < $1");
        self.execute(admissions.bind((Utc::now() - ADMISSION_LIFE).timestamp_millis()))
            .await?;
        let keys = sqlx::query("DELETE FROM order_keys WHERE used_at < $1");
        self.execute(keys.bind((Utc::now() - ORDER_KEY_LIFE).timestamp_millis()))
            .await?;
        self.delete_finished_jobs().await
    }
}
