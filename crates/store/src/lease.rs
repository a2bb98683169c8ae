//! An owner's right to write to a run. Every write first checks that the right still holds.

use chrono::Utc;
use pullwright_protocol::{AttemptId, Base, Event, Record, RunId, State};
use pullwright_secrets::Mask;
use sqlx::AnyConnection;
use tokio::time::{Instant, timeout_at};

use crate::{
    Push, Result, Run, Statement, Store, StoreError, Transaction, encoding::to_json, news::Heard,
    owner::HEARTBEAT,
};

/// One process's hold on a run, for one epoch. It ends with a cancel, a take-over, or the run's release.
#[derive(Clone)]
pub struct Lease {
    pub(crate) store: Store,
    pub(crate) id: RunId,
    epoch: i64,
    /// The attempt that its events are about, where the run has several.
    pub attempt: Option<AttemptId>,
}

impl Store {
    /// The lease that this process has got by taking `run`, which is as it was read before that.
    pub fn lease(&self, run: &Run) -> Lease {
        Lease {
            store: self.clone(),
            id: run.id.clone(),
            epoch: run.epoch + 1,
            attempt: None,
        }
    }
}

impl Lease {
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// Whether `run` is still held under this lease.
    pub fn holds(&self, run: &Run) -> bool {
        run.epoch == self.epoch && run.state() == State::Working
    }

    /// Adds an event to the journal. Text that streams is only passed on to those who watch.
    pub async fn emit(&self, mut event: Event) -> Result<()> {
        if let Event::Delta { .. } = event {
            event.mask(self.store.secrets());
            self.store.news.announce(Record {
                event,
                run_id: self.id.clone(),
                seq: None,
                at: Utc::now(),
                attempt: self.attempt,
            });
            return Ok(());
        }
        self.store
            .commit(self.begin().await?, &self.id, vec![(self.attempt, event)])
            .await
    }

    /// Sends heartbeats, and returns once the lease is lost.
    pub async fn keep_alive(&self) {
        let mut news = self.store.news.watch(&self.id);
        loop {
            // What another process stores may be a cancel, so it is worth a look at once.
            let maybe_cancelled = async {
                while matches!(news.recv().await, Ok(Heard::Record(it)) if it.event != Event::Cancelled)
                {
                }
            };
            let _ = timeout_at(Instant::now() + HEARTBEAT, maybe_cancelled).await;
            if let Err(StoreError::Lost) = self.check().await {
                return;
            }
        }
    }

    /// Sends one heartbeat, which fails where the lease is lost.
    pub async fn check(&self) -> Result<()> {
        self.renew(&mut *self.store.connect().await?).await
    }

    pub async fn set_title(&self, title: &str) -> Result<()> {
        self.update(
            self.query("UPDATE runs SET title = $2, is_indexed = 0 WHERE id = $1")
                .bind(title),
        )
        .await
    }

    pub async fn set_base(&self, base: &Base) -> Result<()> {
        self.update(
            self.query("UPDATE runs SET base = $2 WHERE id = $1")
                .bind(to_json(base)?),
        )
        .await
    }

    pub async fn set_push(&self, push: &Push) -> Result<()> {
        let latest = push.commits.last().map(|it| it.commit.as_str());
        let update = self.query("UPDATE runs SET push = $2, pushed = $3 WHERE id = $1");
        self.update(update.bind(to_json(push)?).bind(latest)).await
    }

    /// A statement with the run's id as `$1`.
    pub(crate) fn query(&self, sql: &'static str) -> Statement<'_> {
        sqlx::query(sql).bind(self.id.as_str())
    }

    async fn update(&self, statement: Statement<'_>) -> Result<()> {
        let mut transaction = self.begin().await?;
        statement.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Begins a transaction that holds the run's row, so the lease cannot be lost before it ends.
    pub(crate) async fn begin(&self) -> Result<Transaction> {
        let mut transaction = self.store.begin().await?;
        self.renew(&mut transaction).await?;
        Ok(transaction)
    }

    async fn renew(&self, connection: &mut AnyConnection) -> Result<()> {
        let renew = self.query(
            "UPDATE runs SET seen_at = (SELECT now FROM clock) WHERE id = $1 AND epoch = $2 AND state = 'working'",
        );
        match renew
            .bind(self.epoch)
            .execute(connection)
            .await?
            .rows_affected()
        {
            0 => Err(StoreError::Lost),
            _ => Ok(()),
        }
    }
}
