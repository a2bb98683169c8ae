//! What anyone may do with a run: read it, guide it, cancel it.

use anyhow::{Context, Result, bail};
use chrono::DateTime;
use pullwright_agent::Submission;
use pullwright_protocol::{Event, IssueRef, RunId, Solution};
use sqlx::{Row, any::AnyRow};

use super::{
    Store, Transaction, json, last_seq,
    lease::{PRESUMED_DEAD, set_state},
    read, thread_key, thread_of, today,
};
use crate::{Misuse, Order, OutOfTurn, Run, State, run::Push};

/// A solution, with what is kept beside it.
pub struct Proposal {
    pub solution: Solution,
    /// The model's own words, where it gave them.
    pub submission: Option<Submission>,
    pub patch: Vec<u8>,
}

impl Store {
    pub async fn run(&self, id: &RunId) -> Result<Run> {
        let query = sqlx::query("SELECT * FROM runs WHERE id = $1").bind(id.as_str());
        let found = self.find(query, run).await?;
        Ok(found.ok_or_else(|| {
            Misuse(format!(
                "There is no run {id}. `pullwright runs` lists them."
            ))
        })?)
    }

    /// The newest first.
    pub async fn runs(&self, limit: i64) -> Result<Vec<Run>> {
        self.select(
            sqlx::query("SELECT * FROM runs ORDER BY created_at DESC LIMIT $1").bind(limit),
            run,
        )
        .await
    }

    /// The latest one.
    pub async fn proposal(&self, id: &RunId) -> Result<Option<Proposal>> {
        let query =
            sqlx::query("SELECT * FROM solutions WHERE run_id = $1 ORDER BY seq DESC LIMIT 1");
        let proposal = |row: &AnyRow| {
            let patch = row.try_get("patch")?;
            Ok(Proposal {
                solution: read(row, "solution")?,
                submission: read(row, "submission")?,
                patch,
            })
        };
        self.find(query.bind(id.as_str()), proposal).await
    }

    /// A thread's runs that have not ended, the newest first.
    pub async fn open_runs(&self, issue: &IssueRef) -> Result<Vec<Run>> {
        let query =
            "SELECT * FROM runs WHERE thread = $1 AND state IN ('queued', 'working', 'waiting')
                     ORDER BY created_at DESC";
        self.select(sqlx::query(query).bind(thread_key(issue)), run)
            .await
    }

    pub async fn run_caused_by(&self, issue: &IssueRef, cause: &str) -> Result<Option<Run>> {
        let query = sqlx::query("SELECT * FROM runs WHERE thread = $1 AND cause = $2");
        self.find(query.bind(thread_key(issue)).bind(cause), run)
            .await
    }

    pub(crate) async fn last_published_branch(&self, issue: &IssueRef) -> Result<Option<String>> {
        let query =
            "SELECT push FROM runs WHERE thread = $1 AND state = 'done' AND push IS NOT NULL
                     ORDER BY seen_at DESC LIMIT 1";
        self.find(sqlx::query(query).bind(thread_key(issue)), |row| {
            Ok(read::<Push>(row, "push")?.branch)
        })
        .await
    }

    pub(crate) async fn conversation_length(&self, id: &RunId) -> Result<i64> {
        let query =
            sqlx::query_scalar("SELECT COALESCE(MAX(seq), 0) FROM conversation WHERE run_id = $1");
        Ok(query
            .bind(id.as_str())
            .fetch_one(&mut *self.connect().await?)
            .await?)
    }

    /// In dollars, by servers.
    pub(crate) async fn spent_today(&self) -> Result<f64> {
        let query =
            sqlx::query_scalar("SELECT microdollars FROM spending WHERE day = $1").bind(today());
        let spent: Option<i64> = query.fetch_optional(&mut *self.connect().await?).await?;
        Ok(spent.unwrap_or(0) as f64 / 1e6)
    }

    /// Ends a run at once, whoever owns it, alive or not. Its owner finds that it can no longer write, and stops.
    pub async fn cancel(&self, id: &RunId) -> Result<()> {
        self.run(id).await?;
        let now = self.clock().await?;
        let (mut transaction, run) = self.lock_run(id).await?;
        match (run.state, &run.order) {
            (State::Working, Order::Publish(_))
                if now - run.seen_at.timestamp_millis() < PRESUMED_DEAD =>
            {
                bail!(OutOfTurn(format!(
                    "Run {id} is being published, and it is too late to cancel."
                )))
            }
            (state, _) if state.has_ended() => {
                bail!(OutOfTurn(format!("Run {id} has already ended: {state}.")))
            }
            _ => {}
        }
        set_state(&mut transaction, id, State::Cancelled).await?;
        self.commit(transaction, id, vec![Event::Cancelled]).await
    }

    /// Leaves words for a working run's next turn. `false` where it has no next turn.
    pub(crate) async fn guide(&self, id: &RunId, text: &str) -> Result<bool> {
        let (mut transaction, run) = self.lock_run(id).await?;
        if !matches!(run.state, State::Queued | State::Working)
            || matches!(run.order, Order::Publish(_))
        {
            return Ok(false);
        }
        let seq = last_seq(&mut transaction, id).await? + 1;
        let insert = sqlx::query("INSERT INTO guidance (run_id, seq, content) VALUES ($1, $2, $3)");
        insert
            .bind(id.as_str())
            .bind(seq)
            .bind(json(&text)?)
            .execute(&mut *transaction)
            .await?;
        self.commit(
            transaction,
            id,
            vec![Event::Guidance {
                content: text.into(),
            }],
        )
        .await
        .map(|()| true)
    }

    /// A write that changes nothing takes the lock on either database.
    async fn lock_run(&self, id: &RunId) -> Result<(Transaction, Run)> {
        let mut transaction = self.begin().await?;
        let lock = sqlx::query("UPDATE runs SET attempt = attempt WHERE id = $1 RETURNING *")
            .bind(id.as_str());
        let run = run(&lock.fetch_one(&mut *transaction).await?)?;
        Ok((transaction, run))
    }
}

pub(super) fn run(row: &AnyRow) -> Result<Run> {
    let time = |column| {
        DateTime::from_timestamp_millis(row.try_get(column)?).context("A stored time is damaged")
    };
    Ok(Run {
        id: row.try_get::<String, _>("id")?.try_into()?,
        created_at: time("created_at")?,
        state: serde_json::from_value(row.try_get::<String, _>("state")?.into())?,
        title: row.try_get("title")?,
        request: read(row, "request")?,
        crew: read(row, "crew")?,
        order: read(row, "latest_order")?,
        actor: read(row, "actor")?,
        cause: row.try_get("cause")?,
        crashes: row.try_get("crashes")?,
        usage: read(row, "usage")?,
        attempt: row.try_get("attempt")?,
        seen_at: time("seen_at")?,
        basis: read(row, "basis")?,
        push: read(row, "push")?,
        pull: row
            .try_get::<Option<String>, _>("pull")?
            .as_deref()
            .and_then(thread_of),
        review: read(row, "review")?,
        machine: row.try_get("machine")?,
    })
}
