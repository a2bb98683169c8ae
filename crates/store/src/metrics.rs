//! The figures behind `/metrics`. They are written with what they count, so every server shows those of all.

use std::time::Duration;

use pullwright_protocol::RunId;
use sqlx::FromRow;

use crate::{Result, Store, Transaction};

/// A histogram's upper bounds, in seconds.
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
/// The labels under which a histogram keeps its sum. Each bucket's are its bound.
const SUM: &str = "sum";
const SHARDS: i64 = 32;

/// A total that only grows.
pub struct Counter {
    name: &'static str,
    help: &'static str,
}

/// How often something took how long.
pub struct Histogram {
    name: &'static str,
    help: &'static str,
}

pub const ENDED: Counter = Counter {
    name: "runs_ended_total",
    help: "Runs that have ended, by outcome and verdict.",
};
pub const TAKEOVERS: Counter = Counter {
    name: "takeovers_total",
    help: "Runs taken over from a dead worker.",
};
pub const TOKENS: Counter = Counter {
    name: "tokens_total",
    help: "Model tokens. Input includes the cached ones.",
};
pub const COST: Counter = Counter {
    name: "cost_dollars_total",
    help: "Model cost, as the caps count it.",
};
pub const QUEUE_TIME: Histogram = Histogram {
    name: "queue_seconds",
    help: "From an order until a worker takes it.",
};
pub const WORK_TIME: Histogram = Histogram {
    name: "work_seconds",
    help: "How long a worker holds a run.",
};
pub const MODEL_TIME: Histogram = Histogram {
    name: "model_seconds",
    help: "How long a model takes to reply.",
};

/// Which of a total's rows a run adds to. A row is locked until its commit, so runs are spread over several.
pub fn shard(id: &RunId) -> i64 {
    id.as_str().bytes().map(i64::from).sum::<i64>() % SHARDS
}

impl Counter {
    pub async fn add(
        &self,
        transaction: &mut Transaction,
        id: &RunId,
        labels: &str,
        amount: f64,
    ) -> Result<()> {
        add(transaction, id, self.name, labels, amount).await
    }
}

impl Histogram {
    pub async fn observe(
        &self,
        transaction: &mut Transaction,
        id: &RunId,
        time: Duration,
    ) -> Result<()> {
        let seconds = time.as_secs_f64();
        let bound = BUCKETS
            .into_iter()
            .find(|bound| seconds <= *bound)
            .unwrap_or(f64::INFINITY);
        add(transaction, id, self.name, SUM, seconds).await?;
        add(transaction, id, self.name, &bound.to_string(), 1.0).await
    }
}

async fn add(
    transaction: &mut Transaction,
    id: &RunId,
    name: &str,
    labels: &str,
    amount: f64,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO metrics (name, labels, shard, total) VALUES ($1, $2, $3, $4)
         ON CONFLICT (name, labels, shard) DO UPDATE SET total = metrics.total + $4",
    )
    .bind(name)
    .bind(labels)
    .bind(shard(id))
    .bind(amount)
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

#[derive(FromRow)]
struct Total {
    name: String,
    labels: String,
    total: f64,
}

impl Store {
    /// All the figures, in Prometheus's text format.
    pub async fn metrics(&self) -> Result<String> {
        let mut text = heading(
            "runs",
            "gauge",
            "Runs that have not ended. Those that are queued are the queue's depth.",
        );
        for state in ["queued", "working", "waiting"] {
            let count = self
                .number(sqlx::query("SELECT COUNT(*) FROM runs WHERE state = $1").bind(state))
                .await?;
            text += &format!("pullwright_runs{{state=\"{state}\"}} {count}\n");
        }
        let pending = self
            .number(sqlx::query(
                "SELECT COUNT(*) FROM deliveries WHERE outcome IS NULL",
            ))
            .await?;
        text += &heading(
            "deliveries",
            "gauge",
            "Webhook deliveries that are stored and not yet handled.",
        );
        text += &format!("pullwright_deliveries {pending}\n");

        let sums = sqlx::query(
            "SELECT name, labels, SUM(total) AS total FROM metrics GROUP BY name, labels ORDER BY labels",
        );
        let totals: Vec<Total> = self.rows(sums).await?;
        for Counter { name, help } in [ENDED, TAKEOVERS, TOKENS, COST] {
            text += &heading(name, "counter", help);
            for Total { labels, total, .. } in totals.iter().filter(|it| it.name == name) {
                text += &format!("pullwright_{name}{labels} {total}\n");
            }
        }
        for Histogram { name, help } in [QUEUE_TIME, WORK_TIME, MODEL_TIME] {
            text += &heading(name, "histogram", help);
            text += &buckets(name, &totals);
        }
        Ok(text)
    }
}

fn heading(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP pullwright_{name} {help}\n# TYPE pullwright_{name} {kind}\n")
}

/// The lines of one histogram.
fn buckets(name: &str, totals: &[Total]) -> String {
    let total = |labels: &str| {
        let found = totals
            .iter()
            .find(|it| it.name == name && it.labels == labels);
        found.map_or(0.0, |it| it.total)
    };
    let mut text = String::new();
    let mut count = 0.0;
    for bound in BUCKETS.map(|bound| bound.to_string()) {
        count += total(&bound);
        let bound = bound.replace("inf", "+Inf");
        text += &format!("pullwright_{name}_bucket{{le=\"{bound}\"}} {count}\n");
    }
    text + &format!(
        "pullwright_{name}_sum {}\npullwright_{name}_count {count}\n",
        total(SUM)
    )
}
