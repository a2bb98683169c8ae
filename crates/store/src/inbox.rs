//! Webhook deliveries: stored before they are acknowledged, and handled in each thread's order.

use std::time::Duration;

use chrono::{DateTime, Utc};
use pullwright_protocol::IssueRef;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::FromRow;

use crate::{
    Result, Store,
    encoding::{from_json, now, thread_key, to_json, to_name},
};

/// A delivery that has just come, and tells of `event`.
pub struct NewDelivery<'a, T> {
    pub guid: &'a str,
    /// The same for two deliveries of one event.
    pub key: String,
    pub kind: DeliveryKind,
    pub thread: &'a IssueRef,
    /// It goes before the deliveries of other threads.
    pub is_urgent: bool,
    /// When it happened, by GitHub's clock.
    pub asked_at: DateTime<Utc>,
    pub event: &'a T,
}

/// How a delivery takes its turn in its thread.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryKind {
    /// The thread's later deliveries wait for it.
    Command,
    /// A failed check, which may wait for the commit's others and holds nothing up.
    Checks,
}

/// A stored delivery that is still to be handled.
#[derive(Clone)]
pub struct Delivery<T> {
    pub guid: String,
    pub event: T,
    pub received_at: DateTime<Utc>,
    /// How often it has been put off.
    pub tries: u32,
}

#[derive(FromRow)]
struct DeliveryRow {
    guid: String,
    content: String,
    /// In microseconds, since it orders a thread's deliveries.
    received_at: i64,
    tries: i64,
}

/// What came of a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Handled {
    /// It started or revised a run.
    Started,
    Answered,
    Ignored,
    OverRunsCap,
    OverCostCap,
}

impl Store {
    /// Stores a delivery. Returns `false` where it, or another of the same event, was seen before.
    pub async fn receive(&self, delivery: NewDelivery<'_, impl Serialize>) -> Result<bool> {
        let insert = sqlx::query(
            "INSERT INTO deliveries (guid, trigger_key, kind, received_at, repository, thread, content, is_urgent,
                                     asked_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
        )
        .bind(delivery.guid)
        .bind(delivery.key)
        .bind(to_name(delivery.kind)?)
        .bind(Utc::now().timestamp_micros())
        .bind(delivery.thread.repo.as_str().to_lowercase())
        .bind(thread_key(delivery.thread))
        .bind(to_json(delivery.event)?)
        .bind(i64::from(delivery.is_urgent))
        .bind(delivery.asked_at.timestamp_micros());
        Ok(self.execute(insert).await? == 1)
    }

    pub async fn has_received(&self, guid: &str) -> Result<bool> {
        self.exists(sqlx::query("SELECT 1 FROM deliveries WHERE guid = $1").bind(guid))
            .await
    }

    /// The first unhandled delivery of each thread, where it is due.
    pub async fn due_deliveries<T: DeserializeOwned>(
        &self,
        limit: usize,
    ) -> Result<Vec<Delivery<T>>> {
        let due = sqlx::query(
            "SELECT * FROM deliveries AS delivery WHERE outcome IS NULL AND retry_at <= $1 AND NOT EXISTS (
                 SELECT 1 FROM deliveries WHERE thread = delivery.thread AND outcome IS NULL
                 AND received_at < delivery.received_at AND kind = 'command')
             ORDER BY is_urgent DESC, received_at LIMIT $2",
        );
        let rows: Vec<DeliveryRow> = self.rows(due.bind(now()).bind(limit as i64)).await?;
        let read = |row: DeliveryRow| {
            Ok(Delivery {
                event: from_json(&row.content)?,
                guid: row.guid,
                received_at: DateTime::from_timestamp_micros(row.received_at).unwrap_or_default(),
                tries: row.tries as u32,
            })
        };
        rows.into_iter().map(read).collect()
    }

    /// Puts a delivery off for `wait`.
    pub async fn postpone(&self, guid: &str, wait: Duration) -> Result<()> {
        let update =
            sqlx::query("UPDATE deliveries SET tries = tries + 1, retry_at = $2 WHERE guid = $1");
        self.execute(update.bind(guid).bind(now() + wait.as_millis() as i64))
            .await?;
        Ok(())
    }

    /// Deletes a delivery, so that GitHub's next one of the same event is new.
    pub async fn forget_delivery(&self, guid: &str) -> Result<()> {
        self.execute(sqlx::query("DELETE FROM deliveries WHERE guid = $1").bind(guid))
            .await?;
        Ok(())
    }

    /// Records what came of a delivery, and keeps of it only what tells a repeat.
    ///
    /// Until a commit's checks have started a run, the next one that fails is no repeat.
    pub async fn mark_handled(&self, guid: &str, outcome: Handled) -> Result<()> {
        let update = sqlx::query(
            "UPDATE deliveries SET outcome = $2, content = '',
                 trigger_key = CASE WHEN kind = 'checks' AND $2 <> 'started' THEN guid ELSE trigger_key END
             WHERE guid = $1",
        );
        self.execute(update.bind(guid).bind(to_name(outcome)?))
            .await?;
        Ok(())
    }

    /// Whether a delivery that came to a thread after `since` had this outcome.
    pub async fn has_outcome_since(
        &self,
        thread: &IssueRef,
        outcome: Handled,
        since: DateTime<Utc>,
    ) -> Result<bool> {
        let query = sqlx::query(
            "SELECT 1 FROM deliveries WHERE thread = $1 AND outcome = $2 AND received_at > $3",
        )
        .bind(thread_key(thread))
        .bind(to_name(outcome)?)
        .bind(since.timestamp_micros());
        self.exists(query).await
    }

    /// Whether something that was written in a thread after `time` has been acted on.
    pub async fn has_acted_after(&self, thread: &IssueRef, time: DateTime<Utc>) -> Result<bool> {
        let query = sqlx::query(
            "SELECT 1 FROM deliveries WHERE thread = $1 AND outcome <> 'ignored' AND asked_at > $2",
        );
        self.exists(query.bind(thread_key(thread)).bind(time.timestamp_micros()))
            .await
    }
}
