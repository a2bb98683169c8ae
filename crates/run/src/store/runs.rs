//! What anyone may do with a run: create it, read it, take it up, cancel it.

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};
use pullwright_agent::Submission;
use pullwright_protocol::{Event, Request, RunId, Solution, Usage};
use sqlx::{Row, any::AnyRow};

use super::{Lease, Store, Transaction, json, last_seq, lease::PRESUMED_DEAD, now, random_name, read};
use crate::{Crew, Misuse, Order, Run, State};

/// A solution, with what is kept beside it.
pub struct Proposal {
    pub solution: Solution,
    /// The model's own words, where it gave them.
    pub submission: Option<Submission>,
    pub patch: Vec<u8>,
}

impl Store {
    /// Stores a new run, owned by this process.
    pub(crate) async fn create(
        &self,
        request: &Request,
        crew: &Crew,
        order: &Order,
        title: &str,
    ) -> Result<Lease> {
        let id: RunId = random_name().parse()?;
        let mut transaction = self.pool.begin().await?;
        sqlx::query(
            "INSERT INTO runs (id, created_at, seen_at, state, owner, attempt, title, request, crew, latest_order, usage)
             VALUES ($1, $2, $2, 'working', $3, 1, $4, $5, $6, $7, $8)",
        )
        .bind(id.as_str())
        .bind(now())
        .bind(&*self.owner)
        .bind(title)
        .bind(json(request)?)
        .bind(json(crew)?)
        .bind(json(order)?)
        .bind(json(&Usage::default())?)
        .execute(&mut *transaction)
        .await?;
        self.commit(transaction, &id, vec![Event::Queued]).await?;
        Ok(Lease { store: self.clone(), id, attempt: 1, first_seq: 1 })
    }

    pub async fn run(&self, id: &RunId) -> Result<Run> {
        let query = sqlx::query("SELECT * FROM runs WHERE id = $1").bind(id.as_str());
        match query.fetch_optional(&self.pool).await? {
            Some(row) => run(&row),
            None => bail!(Misuse(format!("There is no run {id}. `pullwright runs` lists them."))),
        }
    }

    /// The newest first.
    pub async fn runs(&self, limit: i64) -> Result<Vec<Run>> {
        let query = sqlx::query("SELECT * FROM runs ORDER BY created_at DESC LIMIT $1").bind(limit);
        query.fetch_all(&self.pool).await?.iter().map(run).collect()
    }

    /// The latest one.
    pub async fn proposal(&self, id: &RunId) -> Result<Option<Proposal>> {
        let query = sqlx::query("SELECT * FROM solutions WHERE run_id = $1 ORDER BY seq DESC LIMIT 1");
        let Some(row) = query.bind(id.as_str()).fetch_optional(&self.pool).await? else { return Ok(None) };
        let patch = row.try_get("patch")?;
        Ok(Some(Proposal { solution: read(&row, "solution")?, submission: read(&row, "submission")?, patch }))
    }

    /// Takes a waiting run for this process, unless it has changed since it was read.
    pub(crate) async fn take(&self, run: &Run, order: &Order) -> Result<Lease> {
        let mut transaction = self.pool.begin().await?;
        let taken = sqlx::query(
            "UPDATE runs SET state = 'working', owner = $3, attempt = attempt + 1, seen_at = $4, latest_order = $5
             WHERE id = $1 AND attempt = $2 AND state = 'waiting'",
        )
        .bind(run.id.as_str())
        .bind(run.attempt)
        .bind(&*self.owner)
        .bind(now())
        .bind(json(order)?)
        .execute(&mut *transaction)
        .await?;
        ensure!(taken.rows_affected() == 1, "Someone else has just acted on run {}.", run.id);
        let first_seq = last_seq(&mut transaction, &run.id).await? + 1;
        transaction.commit().await?;
        Ok(Lease { store: self.clone(), id: run.id.clone(), attempt: run.attempt + 1, first_seq })
    }

    /// Ends a run at once, whoever owns it, alive or not. Its owner finds that it can no longer write, and stops.
    pub async fn cancel(&self, id: &RunId) -> Result<()> {
        self.run(id).await?;
        let (mut transaction, run) = self.lock_run(id).await?;
        match (run.state, &run.order) {
            (State::Working, Order::Publish(_)) if Utc::now() - run.seen_at < PRESUMED_DEAD => {
                bail!("Run {id} is being published, and it is too late to cancel.")
            }
            (State::Working | State::Waiting, _) => {}
            (state, _) => bail!("Run {id} has already ended: {state}."),
        }
        let cancel = "UPDATE runs SET state = 'cancelled', owner = NULL, attempt = attempt + 1 WHERE id = $1";
        sqlx::query(cancel).bind(id.as_str()).execute(&mut *transaction).await?;
        self.commit(transaction, id, vec![Event::Cancelled]).await
    }

    /// A write that changes nothing takes the lock on either database.
    async fn lock_run(&self, id: &RunId) -> Result<(Transaction, Run)> {
        let mut transaction = self.pool.begin().await?;
        let lock =
            sqlx::query("UPDATE runs SET attempt = attempt WHERE id = $1 RETURNING *").bind(id.as_str());
        let run = run(&lock.fetch_one(&mut *transaction).await?)?;
        Ok((transaction, run))
    }
}

fn run(row: &AnyRow) -> Result<Run> {
    let time =
        |column| DateTime::from_timestamp_millis(row.try_get(column)?).context("A stored time is damaged");
    Ok(Run {
        id: row.try_get::<String, _>("id")?.try_into()?,
        created_at: time("created_at")?,
        state: serde_json::from_value(row.try_get::<String, _>("state")?.into())?,
        title: row.try_get("title")?,
        request: read(row, "request")?,
        crew: read(row, "crew")?,
        order: read(row, "latest_order")?,
        usage: read(row, "usage")?,
        attempt: row.try_get("attempt")?,
        seen_at: time("seen_at")?,
        basis: read(row, "basis")?,
        push: read(row, "push")?,
    })
}
