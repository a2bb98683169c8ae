//! The figures behind `/metrics`. They are written with what they count, so every server shows those of all.

use std::{fmt::Write, time::Duration};

use anyhow::Result;
use sqlx::AnyConnection;

use super::Store;

/// Upper bounds, in seconds.
const BUCKETS: [f64; 9] = [
    0.1,
    1.0,
    5.0,
    15.0,
    60.0,
    300.0,
    900.0,
    3600.0,
    f64::INFINITY,
];
const SUM: &str = "sum";

pub(super) struct Counter(&'static str, &'static str);
pub(super) struct Histogram(&'static str, &'static str);

pub(super) const ENDED: Counter = Counter(
    "runs_ended_total",
    "Runs that have ended, by outcome and verdict.",
);
pub(super) const TAKEOVERS: Counter =
    Counter("takeovers_total", "Runs taken over from a dead worker.");
pub(super) const TOKENS: Counter = Counter(
    "tokens_total",
    "Model tokens. Input includes the cached ones.",
);
pub(super) const COST: Counter = Counter("cost_dollars_total", "Model cost, as the caps count it.");
pub(super) const QUEUE_TIME: Histogram =
    Histogram("queue_seconds", "From an order until a worker takes it.");
pub(super) const WORK_TIME: Histogram = Histogram("work_seconds", "How long a worker holds a run.");
pub(super) const MODEL_TIME: Histogram =
    Histogram("model_seconds", "How long a model takes to reply.");

impl Counter {
    pub(super) async fn add(
        &self,
        connection: &mut AnyConnection,
        labels: &str,
        amount: f64,
    ) -> Result<()> {
        add(connection, self.0, labels, amount).await
    }
}

impl Histogram {
    pub(super) async fn observe(
        &self,
        connection: &mut AnyConnection,
        time: Duration,
    ) -> Result<()> {
        let bound = BUCKETS
            .into_iter()
            .find(|bound| time.as_secs_f64() <= *bound)
            .unwrap_or(f64::INFINITY);
        add(connection, self.0, SUM, time.as_secs_f64()).await?;
        add(connection, self.0, &bound.to_string(), 1.0).await
    }
}

async fn add(connection: &mut AnyConnection, name: &str, labels: &str, amount: f64) -> Result<()> {
    let add = sqlx::query(
        "INSERT INTO tallies (name, labels, total) VALUES ($1, $2, $3)
         ON CONFLICT (name, labels) DO UPDATE SET total = tallies.total + $3",
    );
    Ok(add
        .bind(name)
        .bind(labels)
        .bind(amount)
        .execute(connection)
        .await
        .map(drop)?)
}

impl Store {
    /// In Prometheus's text format.
    pub async fn metrics(&self) -> Result<String> {
        let (connection, mut text) = (&mut *self.connect().await?, String::new());
        let heading = |name, kind, help| {
            format!("# HELP pullwright_{name} {help}\n# TYPE pullwright_{name} {kind}\n")
        };

        text += &heading(
            "runs",
            "gauge",
            "Runs that have not ended. Those that are queued are the queue's depth.",
        );
        for state in ["queued", "working", "waiting"] {
            let count =
                sqlx::query_scalar("SELECT COUNT(*) FROM runs WHERE state = $1").bind(state);
            let count: i64 = count.fetch_one(&mut *connection).await?;
            writeln!(text, "pullwright_runs{{state=\"{state}\"}} {count}")?;
        }
        let pending = sqlx::query_scalar("SELECT COUNT(*) FROM deliveries WHERE outcome IS NULL");
        let pending: i64 = pending.fetch_one(&mut *connection).await?;
        text += &heading(
            "deliveries",
            "gauge",
            "Webhook deliveries that are stored and not yet handled.",
        );
        writeln!(text, "pullwright_deliveries {pending}")?;

        let all = sqlx::query_as("SELECT name, labels, total FROM tallies ORDER BY labels");
        let all: Vec<(String, String, f64)> = all.fetch_all(connection).await?;
        let series = |name: &'static str| all.iter().filter(move |tally| tally.0 == name);
        for Counter(name, help) in [ENDED, TAKEOVERS, TOKENS, COST] {
            text += &heading(name, "counter", help);
            for (_, labels, total) in series(name) {
                writeln!(text, "pullwright_{name}{labels} {total}")?;
            }
        }
        for Histogram(name, help) in [QUEUE_TIME, WORK_TIME, MODEL_TIME] {
            text += &heading(name, "histogram", help);
            let total = |labels: &str| {
                series(name)
                    .find(|tally| tally.1 == labels)
                    .map_or(0.0, |tally| tally.2)
            };
            let mut count = 0.0;
            for bound in BUCKETS.map(|bound| bound.to_string()) {
                count += total(&bound);
                writeln!(
                    text,
                    "pullwright_{name}_bucket{{le=\"{}\"}} {count}",
                    bound.replace("inf", "+Inf")
                )?;
            }
            writeln!(
                text,
                "pullwright_{name}_sum {}\npullwright_{name}_count {count}",
                total(SUM)
            )?;
        }
        Ok(text)
    }
}
