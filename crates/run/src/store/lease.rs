//! What only a run's owner may do. Every write first checks the owner and the attempt.

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::{TimeDelta, Utc};
use pullwright_protocol::{Approval, Event, Record, RunId};
use serde_json::Value;
use sqlx::Row;
use tokio::time::{Instant, timeout_at};

use super::{Follower, Proposal, Store, Transaction, json, now, read, today};
use crate::{
    Order, State,
    run::{Basis, Push},
    workspace::Checkpoint,
};

const HEARTBEAT: Duration = Duration::from_millis(500);

/// An owner that has been silent for this long.
pub(super) const PRESUMED_DEAD: TimeDelta = TimeDelta::seconds(4);

#[derive(Debug, thiserror::Error)]
#[error("The run was cancelled, or another process has taken it over.")]
pub struct Lost;

/// One attempt's right to write to a run.
#[derive(Clone)]
pub struct Lease {
    pub(super) store: Store,
    pub(super) id: RunId,
    pub(super) attempt: i64,
    /// The last event before this attempt.
    pub(super) seen: i64,
}

impl Lease {
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// The events from this attempt on.
    pub fn follow(&self) -> Follower {
        self.store.follow(&self.id, self.seen)
    }

    pub async fn emit(&self, event: Event) -> Result<()> {
        if let Event::Delta { .. } = event {
            self.store.announce(Record { event, run_id: self.id.clone(), seq: None, at: Utc::now() });
            return Ok(());
        }
        let mut transaction = self.begin().await?;
        if let Event::Usage(usage) = &event {
            let update = sqlx::query("UPDATE runs SET usage = $2 WHERE id = $1");
            update.bind(self.id.as_str()).bind(json(usage)?).execute(&mut *transaction).await?;
        }
        self.store.commit(transaction, &self.id, vec![event]).await
    }

    /// Adds to the day's spending.
    pub(crate) async fn charge(&self, dollars: f64) -> Result<()> {
        let add = sqlx::query(
            "INSERT INTO spending (day, microdollars) VALUES ($1, $2)
             ON CONFLICT (day) DO UPDATE SET microdollars = spending.microdollars + $2",
        );
        add.bind(today()).bind((dollars.min(1e6) * 1e6).ceil() as i64).execute(&self.store.pool).await?;
        Ok(())
    }

    /// Gives signs of life, and returns when the run is no longer ours.
    pub(crate) async fn lost(&self) {
        let mut live = self.store.live.subscribe();
        loop {
            let cancelled_here = async {
                while !live
                    .recv()
                    .await
                    .is_ok_and(|seen| seen.run_id == self.id && seen.event == Event::Cancelled)
                {
                }
            };
            let _ = timeout_at(Instant::now() + HEARTBEAT, cancelled_here).await;
            let beat = async { Ok::<_, anyhow::Error>(self.begin().await?.commit().await?) };
            if beat.await.is_err_and(|error| error.is::<Lost>()) {
                return;
            }
        }
    }

    pub(crate) async fn set_basis(&self, basis: &Basis) -> Result<()> {
        self.update("UPDATE runs SET basis = $2 WHERE id = $1", json(basis)?).await
    }

    pub(crate) async fn set_title(&self, title: &str) -> Result<()> {
        self.update("UPDATE runs SET title = $2 WHERE id = $1", title.into()).await
    }

    /// Refuses, with `false`, while a person's guidance is unheard.
    pub(crate) async fn set_approved(&self, approval: Approval) -> Result<bool> {
        let mut transaction = self.begin().await?;
        if self.is_guided(&mut transaction).await? {
            return Ok(false);
        }
        let update = sqlx::query("UPDATE runs SET latest_order = $2, is_urgent = 1 WHERE id = $1");
        update
            .bind(self.id.as_str())
            .bind(json(&Order::Publish(approval))?)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await.map(|()| true)?)
    }

    pub(crate) async fn set_push(&self, push: &Push) -> Result<()> {
        self.update("UPDATE runs SET push = $2 WHERE id = $1", json(push)?).await
    }

    /// Stores the engine's entries and the files that they led to, both or neither.
    /// They hold the guidance up to `heard`.
    pub(crate) async fn save(
        &self,
        entries: &[Value],
        checkpoint: Option<&Checkpoint>,
        heard: i64,
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        if heard > 0 {
            let delete = sqlx::query("DELETE FROM guidance WHERE run_id = $1 AND seq <= $2");
            delete.bind(self.id.as_str()).bind(heard).execute(&mut *transaction).await?;
        }
        for entry in entries {
            let insert = sqlx::query(
                "INSERT INTO conversation (run_id, seq, entry)
                 SELECT $1, COALESCE(MAX(seq), 0) + 1, $2 FROM conversation WHERE run_id = $1",
            );
            insert.bind(self.id.as_str()).bind(json(entry)?).execute(&mut *transaction).await?;
        }
        if let Some(checkpoint) = checkpoint {
            self.add_checkpoint(&mut transaction, checkpoint).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Moves the run to another base, where `checkpoint` is all of its work.
    pub(crate) async fn rebase(&self, basis: &Basis, checkpoint: &Checkpoint) -> Result<()> {
        let (mut transaction, id) = (self.begin().await?, self.id.as_str());
        let update = sqlx::query("UPDATE runs SET basis = $2, push = NULL WHERE id = $1");
        update.bind(id).bind(json(basis)?).execute(&mut *transaction).await?;
        sqlx::query("DELETE FROM checkpoints WHERE run_id = $1").bind(id).execute(&mut *transaction).await?;
        self.add_checkpoint(&mut transaction, checkpoint).await?;
        Ok(transaction.commit().await?)
    }

    async fn add_checkpoint(&self, transaction: &mut Transaction, checkpoint: &Checkpoint) -> Result<()> {
        let insert = sqlx::query(
            "INSERT INTO checkpoints (run_id, seq, snapshot, pack)
             SELECT $1, COALESCE(MAX(seq), 0) + 1, $2, $3 FROM checkpoints WHERE run_id = $1",
        );
        let insert = insert.bind(self.id.as_str()).bind(json(&checkpoint.snapshot)?).bind(&checkpoint.pack);
        insert.execute(&mut **transaction).await?;
        Ok(())
    }

    pub(crate) async fn guidance(&self, after: i64) -> Result<Vec<(i64, String)>> {
        let query =
            sqlx::query("SELECT seq, content FROM guidance WHERE run_id = $1 AND seq > $2 ORDER BY seq");
        let rows = query.bind(self.id.as_str()).bind(after).fetch_all(&self.store.pool).await?;
        rows.iter().map(|row| Ok((row.try_get("seq")?, read(row, "content")?))).collect()
    }

    pub(crate) async fn conversation(&self) -> Result<Vec<Value>> {
        let query = sqlx::query("SELECT entry FROM conversation WHERE run_id = $1 ORDER BY seq");
        let rows = query.bind(self.id.as_str()).fetch_all(&self.store.pool).await?;
        rows.iter().map(|row| read(row, "entry")).collect()
    }

    /// One at a time, since each may be large. The first is 1.
    pub(crate) async fn checkpoint(&self, seq: i64) -> Result<Option<Checkpoint>> {
        let query = sqlx::query("SELECT snapshot, pack FROM checkpoints WHERE run_id = $1 AND seq = $2");
        let row = query.bind(self.id.as_str()).bind(seq).fetch_optional(&self.store.pool).await?;
        row.map(|row| Ok(Checkpoint { snapshot: read(&row, "snapshot")?, pack: row.try_get("pack")? }))
            .transpose()
    }

    pub(crate) async fn propose(&self, proposal: &Proposal) -> Result<()> {
        let mut transaction = self.begin().await?;
        sqlx::query(
            "INSERT INTO solutions (run_id, seq, solution, submission, patch)
             SELECT $1, COALESCE(MAX(seq), 0) + 1, $2, $3, $4 FROM solutions WHERE run_id = $1",
        )
        .bind(self.id.as_str())
        .bind(json(&proposal.solution)?)
        .bind(json(&proposal.submission)?)
        .bind(&proposal.patch)
        .execute(&mut *transaction)
        .await?;
        let event = Event::Solution { data: Box::new(proposal.solution.clone()) };
        self.store.commit(transaction, &self.id, vec![event]).await
    }

    /// Gives the run up, in its new state and with the events that say so. One that `can_go_on`, and has
    /// guidance that came too late for this attempt, is queued for another instead.
    pub(crate) async fn release(&self, state: State, events: Vec<Event>, can_go_on: bool) -> Result<State> {
        let mut transaction = self.begin().await?;
        let goes_on = can_go_on && self.is_guided(&mut transaction).await?;
        let (state, events) = if goes_on { (State::Queued, vec![Event::Queued]) } else { (state, events) };
        let update = sqlx::query("UPDATE runs SET state = $2, owner = NULL WHERE id = $1");
        update.bind(self.id.as_str()).bind(state.to_string()).execute(&mut *transaction).await?;
        self.store.commit(transaction, &self.id, events).await.map(|()| state)
    }

    async fn is_guided(&self, transaction: &mut Transaction) -> Result<bool> {
        let any = sqlx::query("SELECT 1 FROM guidance WHERE run_id = $1").bind(self.id.as_str());
        Ok(any.fetch_optional(&mut **transaction).await?.is_some())
    }

    async fn update(&self, statement: &'static str, value: String) -> Result<()> {
        let mut transaction = self.begin().await?;
        sqlx::query(statement).bind(self.id.as_str()).bind(value).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Also locks the run's row until the transaction ends.
    async fn begin(&self) -> Result<Transaction> {
        let mut transaction = self.store.pool.begin().await?;
        let check = sqlx::query("UPDATE runs SET seen_at = $4 WHERE id = $1 AND owner = $2 AND attempt = $3");
        let check = check.bind(self.id.as_str()).bind(&*self.store.owner).bind(self.attempt).bind(now());
        ensure!(check.execute(&mut *transaction).await?.rows_affected() == 1, Lost);
        Ok(transaction)
    }
}
