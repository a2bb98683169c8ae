//! Tells this process's watchers of a run what has happened to it. With PostgreSQL, LISTEN and NOTIFY tell
//! those of other processes. News may be lost, so every watcher also looks for itself now and then.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use pullwright_protocol::{Record, RunId};
use serde::{Deserialize, Serialize};
use sqlx::{PgPool, postgres::PgListener};
use tokio::sync::{Notify, broadcast, mpsc};

use super::{json, random_name};

const CHANNEL: &str = "pullwright";
/// A watcher that falls further behind catches up from the journal.
const BACKLOG: usize = 256;
/// PostgreSQL's limit.
const MAX_NOTICE_BYTES: usize = 8000;

#[derive(Clone)]
pub(super) enum Heard {
    Record(Arc<Record>),
    /// Another process has added to the journal.
    Stored,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Notice {
    Queued,
    Stored(RunId),
    Streamed(Record),
}

#[derive(Default)]
pub(super) struct News {
    watchers: Mutex<HashMap<RunId, broadcast::Sender<Heard>>>,
    pub(super) queued: Notify,
    outbox: Option<mpsc::Sender<Notice>>,
}

impl News {
    pub(super) fn shared_through(pool: &PgPool) -> Arc<Self> {
        let ((outbox, notices), sender) = (mpsc::channel(16 * BACKLOG), random_name());
        let news = Arc::new(Self {
            outbox: Some(outbox),
            ..Self::default()
        });
        tokio::spawn(notify(pool.clone(), sender.clone(), notices));
        let (pool, listening) = (pool.clone(), news.clone());
        tokio::spawn(async move {
            while listening.listen(&pool, &sender).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        news
    }

    pub(super) fn watch(&self, id: &RunId) -> broadcast::Receiver<Heard> {
        let mut watchers = self.watchers();
        watchers.retain(|_, run| run.receiver_count() > 0);
        watchers
            .entry(id.clone())
            .or_insert_with(|| broadcast::Sender::new(BACKLOG))
            .subscribe()
    }

    pub(super) fn announce(&self, record: Record) {
        let id = record.run_id.clone();
        self.send(|| {
            record.seq.map_or_else(
                || Notice::Streamed(record.clone()),
                |_| Notice::Stored(id.clone()),
            )
        });
        self.tell(&id, Heard::Record(record.into()));
    }

    pub(super) fn announce_work(&self) {
        self.queued.notify_one();
        self.send(|| Notice::Queued);
    }

    fn tell(&self, id: &RunId, heard: Heard) {
        // It fails only where nobody is watching.
        let _ = self.watchers().get(id).map(|run| run.send(heard));
    }

    fn send(&self, notice: impl FnOnce() -> Notice) {
        let _ = self
            .outbox
            .as_ref()
            .map(|outbox| outbox.try_send(notice()).is_ok());
    }

    fn watchers(&self) -> MutexGuard<'_, HashMap<RunId, broadcast::Sender<Heard>>> {
        self.watchers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn listen(&self, pool: &PgPool, own_name: &str) -> Result<()> {
        let mut listener = PgListener::connect_with(pool).await?;
        listener.listen(CHANNEL).await?;
        loop {
            match serde_json::from_str::<(String, Notice)>(listener.recv().await?.payload()) {
                Ok((sender, _)) if sender == own_name => {}
                Ok((_, Notice::Queued)) => self.queued.notify_one(),
                Ok((_, Notice::Stored(id))) => self.tell(&id, Heard::Stored),
                Ok((_, Notice::Streamed(record))) => {
                    self.tell(&record.run_id.clone(), Heard::Record(record.into()))
                }
                Err(_from_a_newer_release) => {}
            }
        }
    }
}

/// In batches, and apart from the writes: PostgreSQL commits one transaction that notifies at a time.
async fn notify(pool: PgPool, sender: String, mut outbox: mpsc::Receiver<Notice>) {
    let mut batch = Vec::new();
    while outbox.recv_many(&mut batch, BACKLOG).await > 0 {
        let notices = batch.drain(..).flat_map(|notice| json(&(&sender, notice)));
        let notices = Vec::from_iter(notices.filter(|notice| notice.len() < MAX_NOTICE_BYTES));
        let notify = sqlx::query("SELECT pg_notify($1, notice) FROM unnest($2) AS notice");
        let _ = notify.bind(CHANNEL).bind(notices).execute(&pool).await;
    }
}
