//! What the caps count: each day's cost, and each repository's runs in the last hour.

use chrono::{TimeDelta, Utc};
use pullwright_protocol::{Repository, RunId};

use crate::{Result, Store, Transaction, encoding::now, metrics::shard};

fn today() -> String {
    Utc::now().date_naive().to_string()
}

/// Adds what a run has spent to the day's cost.
pub async fn charge(transaction: &mut Transaction, id: &RunId, dollars: f64) -> Result<()> {
    sqlx::query(
        "INSERT INTO daily_costs (day, shard, microdollars) VALUES ($1, $2, $3)
         ON CONFLICT (day, shard) DO UPDATE SET microdollars = daily_costs.microdollars + $3",
    )
    .bind(today())
    .bind(shard(id))
    .bind((dollars * 1e6).ceil() as i64)
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

impl Store {
    /// What the runs of servers have cost since midnight UTC, in dollars.
    pub async fn spent_today(&self) -> Result<f64> {
        let sum = sqlx::query(
            "SELECT CAST(COALESCE(SUM(microdollars), 0) AS BIGINT) FROM daily_costs WHERE day = $1",
        );
        Ok(self.number(sum.bind(today())).await? as f64 / 1e6)
    }

    /// The starts and revisions that count towards a repository's hourly cap.
    pub async fn admitted_in_last_hour(&self, repository: &Repository) -> Result<i64> {
        let count = sqlx::query(
            "SELECT COUNT(*) FROM admissions WHERE repository = $1 AND admitted_at > $2",
        )
        .bind(repository.to_string().to_lowercase())
        .bind(now() - TimeDelta::hours(1).num_milliseconds());
        self.number(count).await
    }
}
