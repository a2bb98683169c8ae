//! What only a run's owner may do. Every write first checks the owner and the attempt.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use chrono::Utc;
use pullwright_agent::counted_dollars;
use pullwright_github::Fence;
use pullwright_protocol::{Approval, Event, IssueRef, Oid, Record, Review, RunId, Usage};
use serde_json::Value;
use sqlx::{AnyConnection, Row, any::AnyRow};
use tokio::time::{Instant, timeout_at};

use super::{
    Follower, Proposal, Role, Statement, Store, Transaction, json,
    news::Heard,
    read,
    tallies::{COST, ENDED, MODEL_TIME, TOKENS, WORK_TIME},
    thread_key, today,
};
use crate::{
    Order, State,
    run::{Basis, Push},
    workspace::Checkpoint,
};

pub(super) const HEARTBEAT: Duration = Duration::from_millis(500);

/// An owner that has been silent for this many milliseconds.
pub(super) const PRESUMED_DEAD: i64 = 4000;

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
    pub(super) since: Instant,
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
            self.store.news.announce(Record {
                event,
                run_id: self.id.clone(),
                seq: None,
                at: Utc::now(),
            });
            return Ok(());
        }
        self.store
            .commit(self.begin().await?, &self.id, vec![event])
            .await
    }

    /// Records a model call that took `time`, and raised the run's totals from `before`.
    pub(crate) async fn count(&self, before: Usage, totals: Usage, time: Duration) -> Result<()> {
        let mut transaction = self.begin().await?;
        let update = self.query("UPDATE runs SET usage = $2 WHERE id = $1");
        update
            .bind(json(&totals)?)
            .execute(&mut *transaction)
            .await?;
        let dollars = (counted_dollars(&totals) - counted_dollars(&before)).clamp(0.0, 1e6);
        if self.store.role == Role::Server {
            let charge = sqlx::query(
                "INSERT INTO spending (day, microdollars) VALUES ($1, $2)
                 ON CONFLICT (day) DO UPDATE SET microdollars = spending.microdollars + $2",
            );
            charge
                .bind(today())
                .bind((dollars * 1e6).ceil() as i64)
                .execute(&mut *transaction)
                .await?;
        }
        COST.add(&mut transaction, "", dollars).await?;
        for (labels, now, before) in [
            (
                r#"{kind="input"}"#,
                totals.input_tokens,
                before.input_tokens,
            ),
            (
                r#"{kind="cached"}"#,
                totals.cached_tokens,
                before.cached_tokens,
            ),
            (
                r#"{kind="output"}"#,
                totals.output_tokens,
                before.output_tokens,
            ),
        ] {
            TOKENS
                .add(&mut transaction, labels, now.saturating_sub(before) as f64)
                .await?;
        }
        MODEL_TIME.observe(&mut transaction, time).await?;
        self.store
            .commit(transaction, &self.id, vec![Event::Usage(totals)])
            .await
    }

    /// Gives signs of life, and returns when the run is no longer ours.
    pub(crate) async fn lost(&self) {
        let mut news = self.store.news.watch(&self.id);
        loop {
            let may_be_cancelled = async {
                while matches!(news.recv().await, Ok(Heard::Record(it)) if it.event != Event::Cancelled)
                {
                }
            };
            let _ = timeout_at(Instant::now() + HEARTBEAT, may_be_cancelled).await;
            if self.check().await.is_err_and(|error| error.is::<Lost>()) {
                return;
            }
        }
    }

    pub(crate) async fn set_basis(&self, basis: &Basis) -> Result<()> {
        self.update(
            self.query("UPDATE runs SET basis = $2 WHERE id = $1")
                .bind(json(basis)?),
        )
        .await
    }

    pub(crate) async fn set_title(&self, title: &str) -> Result<()> {
        self.update(
            self.query("UPDATE runs SET title = $2 WHERE id = $1")
                .bind(title),
        )
        .await
    }

    /// Refuses, with `false`, while a person's guidance is unheard.
    pub(crate) async fn set_approved(&self, approval: Approval) -> Result<bool> {
        let mut transaction = self.begin().await?;
        if self.is_guided(&mut transaction).await? {
            return Ok(false);
        }
        let update = self.query("UPDATE runs SET latest_order = $2, is_urgent = 1 WHERE id = $1");
        update
            .bind(json(&Order::Publish(approval))?)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await.map(|()| true)?)
    }

    pub(crate) async fn set_push(&self, push: &Push) -> Result<()> {
        let update = self.query("UPDATE runs SET push = $2, pushed = $3 WHERE id = $1");
        self.update(
            update
                .bind(json(push)?)
                .bind(push.commits.last().map(|(commit, _)| commit.as_str())),
        )
        .await
    }

    /// Records the pull request that now ends in `commit`.
    pub(crate) async fn set_pull(&self, pull: &IssueRef, commit: &Oid) -> Result<()> {
        let update = self.query("UPDATE runs SET pull = $2, pushed = $3 WHERE id = $1");
        self.update(update.bind(thread_key(pull)).bind(commit.as_str()))
            .await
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
            let delete = self.query("DELETE FROM guidance WHERE run_id = $1 AND seq <= $2");
            delete.bind(heard).execute(&mut *transaction).await?;
        }
        for entry in entries {
            let insert = self.query(
                "INSERT INTO conversation (run_id, seq, entry)
                 SELECT $1, COALESCE(MAX(seq), 0) + 1, $2 FROM conversation WHERE run_id = $1",
            );
            insert.bind(json(entry)?).execute(&mut *transaction).await?;
        }
        if let Some(checkpoint) = checkpoint {
            self.add_checkpoint(&mut transaction, checkpoint).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Progress shows that earlier crashes were not this run's doing.
    pub(crate) async fn forgive_crashes(&self) -> Result<()> {
        self.update(self.query("UPDATE runs SET crashes = 0 WHERE id = $1"))
            .await
    }

    /// Moves the run to another base, where `checkpoint` is all of its work.
    pub(crate) async fn rebase(&self, basis: &Basis, checkpoint: &Checkpoint) -> Result<()> {
        let mut transaction = self.begin().await?;
        let update = self.query("UPDATE runs SET basis = $2, push = NULL WHERE id = $1");
        update.bind(json(basis)?).execute(&mut *transaction).await?;
        self.query("DELETE FROM checkpoints WHERE run_id = $1")
            .execute(&mut *transaction)
            .await?;
        self.add_checkpoint(&mut transaction, checkpoint).await?;
        Ok(transaction.commit().await?)
    }

    async fn add_checkpoint(
        &self,
        transaction: &mut Transaction,
        checkpoint: &Checkpoint,
    ) -> Result<()> {
        let insert = self.query(
            "INSERT INTO checkpoints (run_id, seq, snapshot, pack)
             SELECT $1, COALESCE(MAX(seq), 0) + 1, $2, $3 FROM checkpoints WHERE run_id = $1",
        );
        insert
            .bind(json(&checkpoint.snapshot)?)
            .bind(&checkpoint.pack)
            .execute(&mut **transaction)
            .await?;
        Ok(())
    }

    pub(crate) async fn guidance(&self, after: i64) -> Result<Vec<(i64, String)>> {
        let query = self
            .query("SELECT seq, content FROM guidance WHERE run_id = $1 AND seq > $2 ORDER BY seq");
        self.store
            .select(query.bind(after), |row| {
                Ok((row.try_get("seq")?, read(row, "content")?))
            })
            .await
    }

    pub(crate) async fn conversation(&self) -> Result<Vec<Value>> {
        let query = self.query("SELECT entry FROM conversation WHERE run_id = $1 ORDER BY seq");
        self.store.select(query, |row| read(row, "entry")).await
    }

    /// One at a time, since each may be large. The first is 1.
    pub(crate) async fn checkpoint(&self, seq: i64) -> Result<Option<Checkpoint>> {
        let query =
            self.query("SELECT snapshot, pack FROM checkpoints WHERE run_id = $1 AND seq = $2");
        let checkpoint = |row: &AnyRow| {
            Ok(Checkpoint {
                snapshot: read(row, "snapshot")?,
                pack: row.try_get("pack")?,
            })
        };
        self.store.find(query.bind(seq), checkpoint).await
    }

    pub(crate) async fn propose(&self, proposal: &Proposal) -> Result<()> {
        let mut transaction = self.begin().await?;
        self.query(
            "INSERT INTO solutions (run_id, seq, solution, submission, patch)
             SELECT $1, COALESCE(MAX(seq), 0) + 1, $2, $3, $4 FROM solutions WHERE run_id = $1",
        )
        .bind(json(&proposal.solution)?)
        .bind(json(&proposal.submission)?)
        .bind(&proposal.patch)
        .execute(&mut *transaction)
        .await?;
        let update = self.query("UPDATE runs SET verdict = $2 WHERE id = $1");
        update
            .bind(proposal.solution.proof.verdict.to_string())
            .execute(&mut *transaction)
            .await?;
        let event = Event::Solution {
            data: Box::new(proposal.solution.clone()),
        };
        self.store.commit(transaction, &self.id, vec![event]).await
    }

    pub(crate) async fn propose_review(&self, commit: &Oid, review: Review) -> Result<()> {
        let mut transaction = self.begin().await?;
        let update = self.query("UPDATE runs SET review = $2 WHERE id = $1");
        update
            .bind(json(&review)?)
            .execute(&mut *transaction)
            .await?;
        self.store
            .commit(
                transaction,
                &self.id,
                vec![Event::Review {
                    commit: commit.clone(),
                    data: review,
                }],
            )
            .await
    }

    /// Gives the run up, in its new state and with the events that say so. One that `can_go_on`, and has
    /// guidance that came too late for this attempt, is queued for another instead.
    pub(crate) async fn release(
        &self,
        state: State,
        events: Vec<Event>,
        can_go_on: bool,
    ) -> Result<State> {
        let mut transaction = self.begin().await?;
        let goes_on = can_go_on && self.is_guided(&mut transaction).await?;
        let (state, events) = if goes_on {
            (State::Queued, vec![Event::Queued])
        } else {
            (state, events)
        };
        WORK_TIME
            .observe(&mut transaction, self.since.elapsed())
            .await?;
        set_state(&mut transaction, &self.id, state).await?;
        self.store
            .commit(transaction, &self.id, events)
            .await
            .map(|()| state)
    }

    /// Queues the run again after a fault that left its turn unfinished. That counts as a crash.
    pub(crate) async fn abandon(&self) -> Result<()> {
        let mut transaction = self.begin().await?;
        let count = self.query("UPDATE runs SET crashes = crashes + 1 WHERE id = $1");
        count.execute(&mut *transaction).await?;
        set_state(&mut transaction, &self.id, State::Queued).await?;
        Ok(transaction.commit().await?)
    }

    async fn is_guided(&self, transaction: &mut Transaction) -> Result<bool> {
        let any = self.query("SELECT 1 FROM guidance WHERE run_id = $1");
        Ok(any.fetch_optional(&mut **transaction).await?.is_some())
    }

    /// With the run's id as `$1`.
    fn query(&self, sql: &'static str) -> Statement<'_> {
        sqlx::query(sql).bind(self.id.as_str())
    }

    async fn update(&self, statement: Statement<'_>) -> Result<()> {
        let mut transaction = self.begin().await?;
        statement.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Also locks the run's row until the transaction ends.
    async fn begin(&self) -> Result<Transaction> {
        let mut transaction = self.store.begin().await?;
        self.renew(&mut transaction).await.map(|()| transaction)
    }

    async fn renew(&self, connection: &mut AnyConnection) -> Result<()> {
        let renew = self.query(
            "UPDATE runs SET seen_at = (SELECT now FROM clock) WHERE id = $1 AND owner = $2 AND attempt = $3",
        );
        let renew = renew.bind(&*self.store.owner).bind(self.attempt);
        ensure!(renew.execute(connection).await?.rows_affected() == 1, Lost);
        Ok(())
    }
}

#[async_trait]
impl Fence for Lease {
    async fn check(&self) -> Result<()> {
        self.renew(&mut *self.store.connect().await?).await
    }
}

/// Leaves the run without an owner.
pub(super) async fn set_state(
    transaction: &mut Transaction,
    id: &RunId,
    state: State,
) -> Result<()> {
    let update = sqlx::query_scalar(
        "UPDATE runs SET state = $2, owner = NULL, queued_at = (SELECT now FROM clock),
                         seen_at = (SELECT now FROM clock)
         WHERE id = $1 RETURNING COALESCE(verdict, 'none')",
    );
    let verdict: String = update
        .bind(id.as_str())
        .bind(state.to_string())
        .fetch_one(&mut **transaction)
        .await?;
    if state.has_ended() {
        ENDED
            .add(
                transaction,
                &format!(r#"{{outcome="{state}",verdict="{verdict}"}}"#),
                1.0,
            )
            .await?;
    }
    Ok(())
}
