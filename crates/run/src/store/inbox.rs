//! Webhook deliveries: stored before they are acknowledged, and handled in each thread's order.

use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, TimeDelta, Utc};
use pullwright_github::webhook::{Command, WebhookEvent};
use pullwright_protocol::{IssueRef, RepoName};
use serde::Serialize;
use sqlx::{Row, any::AnyRow};

use super::{Store, json, now, read, thread_key};

pub struct Delivery {
    pub guid: String,
    pub trigger: WebhookEvent,
    pub received_at: DateTime<Utc>,
    /// Those that failed.
    pub tries: u32,
}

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
    /// `false` where it was seen before.
    pub async fn receive(&self, guid: &str, trigger: &WebhookEvent) -> Result<bool> {
        let issue = &trigger.place.issue;
        let insert = sqlx::query(
            "INSERT INTO deliveries (guid, trigger_key, received_at, repository, thread, content, is_urgent,
                                     asked_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING",
        );
        let insert = insert
            .bind(guid)
            .bind(trigger.key())
            .bind(Utc::now().timestamp_micros());
        let insert = insert
            .bind(issue.repo.as_str().to_lowercase())
            .bind(thread_key(issue))
            .bind(json(trigger)?);
        let insert = insert.bind(i64::from(matches!(
            trigger.command,
            Command::Approve | Command::Cancel
        )));
        Ok(self
            .write(insert.bind(trigger.at.timestamp_micros()))
            .await?
            == 1)
    }

    pub async fn has_received(&self, guid: &str) -> Result<bool> {
        let query = sqlx::query("SELECT 1 FROM deliveries WHERE guid = $1").bind(guid);
        Ok(self.find(query, |_| Ok(())).await?.is_some())
    }

    /// The first unhandled delivery of each thread, where it is due. One that waits for checks holds none up.
    pub async fn due_deliveries(&self, limit: usize) -> Result<Vec<Delivery>> {
        let due = sqlx::query(
            "SELECT * FROM deliveries AS delivery WHERE outcome IS NULL AND retry_at <= $1 AND NOT EXISTS (
                 SELECT 1 FROM deliveries
                 WHERE thread = delivery.thread AND outcome IS NULL AND received_at < delivery.received_at
                 AND trigger_key NOT LIKE 'checks:%')
             ORDER BY is_urgent DESC, received_at LIMIT $2",
        );
        let delivery = |row: &AnyRow| {
            Ok(Delivery {
                guid: row.try_get("guid")?,
                trigger: read(row, "content")?,
                received_at: DateTime::from_timestamp_micros(row.try_get("received_at")?)
                    .context("A bad time")?,
                tries: row.try_get::<i64, _>("tries")?.try_into()?,
            })
        };
        self.select(due.bind(now()).bind(limit as i64), delivery)
            .await
    }

    pub async fn postpone(&self, guid: &str, wait: Duration) -> Result<()> {
        let update =
            sqlx::query("UPDATE deliveries SET tries = tries + 1, retry_at = $2 WHERE guid = $1");
        self.write(update.bind(guid).bind(now() + wait.as_millis() as i64))
            .await
            .map(drop)
    }

    /// So that GitHub's next delivery of it is new.
    pub async fn forget_delivery(&self, guid: &str) -> Result<()> {
        self.write(sqlx::query("DELETE FROM deliveries WHERE guid = $1").bind(guid))
            .await
            .map(drop)
    }

    /// Keeps only what tells a repeat, and what the caps count. Until a commit's checks have started a run,
    /// the next one that fails is news.
    pub async fn settle(&self, guid: &str, outcome: Handled) -> Result<()> {
        let update = sqlx::query(
            "UPDATE deliveries SET outcome = $2, content = '',
                 trigger_key = CASE WHEN trigger_key LIKE 'checks:%' AND $2 <> $3 THEN guid ELSE trigger_key END
             WHERE guid = $1",
        );
        self.write(
            update
                .bind(guid)
                .bind(json(&outcome)?)
                .bind(json(&Handled::Started)?),
        )
        .await
        .map(drop)
    }

    pub async fn started_in_last_hour(&self, repo: &RepoName) -> Result<i64> {
        let count = "SELECT COUNT(*) FROM deliveries WHERE repository = $1 AND outcome = $2 AND received_at > $3";
        self.count(
            count,
            repo.as_str().to_lowercase(),
            Handled::Started,
            Utc::now() - TimeDelta::hours(1),
        )
        .await
    }

    pub async fn has_outcome_since(
        &self,
        issue: &IssueRef,
        outcome: Handled,
        since: DateTime<Utc>,
    ) -> Result<bool> {
        let count = "SELECT COUNT(*) FROM deliveries WHERE thread = $1 AND outcome = $2 AND received_at > $3";
        Ok(self.count(count, thread_key(issue), outcome, since).await? > 0)
    }

    /// Whether something that was written in the thread after `trigger` has been acted on.
    pub async fn is_overtaken(&self, trigger: &WebhookEvent) -> Result<bool> {
        let count =
            "SELECT COUNT(*) FROM deliveries WHERE thread = $1 AND outcome <> $2 AND asked_at > $3";
        Ok(self
            .count(
                count,
                thread_key(&trigger.place.issue),
                Handled::Ignored,
                trigger.at,
            )
            .await?
            > 0)
    }

    async fn count(
        &self,
        query: &'static str,
        key: String,
        outcome: Handled,
        since: DateTime<Utc>,
    ) -> Result<i64> {
        let count = sqlx::query_scalar(query)
            .bind(key)
            .bind(json(&outcome)?)
            .bind(since.timestamp_micros());
        Ok(count.fetch_one(&mut *self.connect().await?).await?)
    }
}
