//! Tells this process's watchers of a run what has happened to it. With PostgreSQL, LISTEN and NOTIFY tell
//! those of other processes. News may be lost, so every watcher also looks for itself now and then.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use pullwright_protocol::{Record, RunId};
use serde::{Deserialize, Serialize};
use sqlx::{PgPool, postgres::PgListener};
use tokio::sync::{broadcast, mpsc, watch};

use crate::{encoding::to_json, random_name};

const CHANNEL: &str = "pullwright";
/// A watcher that falls further behind catches up from the journal.
const BACKLOG: usize = 256;
/// PostgreSQL's limit.
const MAX_NOTICE_BYTES: usize = 8000;

/// What a run's watcher is told.
#[derive(Clone)]
pub enum Heard {
    Record(Arc<Record>),
    /// Another process has added to the journal.
    Stored,
}

/// What one process tells the others.
#[derive(PartialEq, Serialize, Deserialize)]
enum Notice {
    /// A run may have become ready.
    Queued,
    Stored(RunId),
    Streamed(Record),
}

/// The watchers in this process, and the way to those in others.
#[derive(Default)]
pub struct News {
    watchers: Mutex<HashMap<RunId, broadcast::Sender<Heard>>>,
    /// Changes when a run may have become ready.
    pub work: watch::Sender<()>,
    outbox: Option<mpsc::Sender<Notice>>,
}

impl News {
    /// News that is shared with every process on the same PostgreSQL.
    pub fn shared_through(pool: &PgPool) -> Arc<Self> {
        let own_name = random_name();
        let (outbox, notices) = mpsc::channel(16 * BACKLOG);
        let news = Arc::new(Self {
            outbox: Some(outbox),
            ..Self::default()
        });
        tokio::spawn(notify(pool.clone(), own_name.clone(), notices));
        tokio::spawn(news.clone().keep_listening(pool.clone(), own_name));
        news
    }

    pub fn watch(&self, id: &RunId) -> broadcast::Receiver<Heard> {
        let mut watchers = self.watchers();
        watchers.retain(|_, run| run.receiver_count() > 0);
        let run = watchers
            .entry(id.clone())
            .or_insert_with(|| broadcast::Sender::new(BACKLOG));
        run.subscribe()
    }

    /// Tells every watcher of a run, in any process, of an event.
    pub fn announce(&self, record: Record) {
        let id = record.run_id.clone();
        self.tell_others(|| match record.seq {
            Some(_) => Notice::Stored(id.clone()),
            None => Notice::Streamed(record.clone()),
        });
        self.tell(&id, Heard::Record(record.into()));
    }

    /// Tells every worker, in any process, that a run may have become ready.
    pub fn announce_work(&self) {
        self.work.send_replace(());
        self.tell_others(|| Notice::Queued);
    }

    fn tell(&self, id: &RunId, heard: Heard) {
        if let Some(run) = self.watchers().get(id) {
            // It fails only where nobody is watching.
            let _ = run.send(heard);
        }
    }

    fn tell_others(&self, notice: impl FnOnce() -> Notice) {
        if let Some(outbox) = &self.outbox {
            let _ = outbox.try_send(notice());
        }
    }

    fn watchers(&self) -> MutexGuard<'_, HashMap<RunId, broadcast::Sender<Heard>>> {
        self.watchers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn keep_listening(self: Arc<Self>, pool: PgPool, own_name: String) {
        while self.listen(&pool, &own_name).await.is_err() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn listen(&self, pool: &PgPool, own_name: &str) -> sqlx::Result<()> {
        let mut listener = PgListener::connect_with(pool).await?;
        listener.listen(CHANNEL).await?;
        loop {
            match serde_json::from_str::<(String, Notice)>(listener.recv().await?.payload()) {
                Ok((sender, _)) if sender == own_name => {}
                Ok((_, Notice::Queued)) => self.work.send_replace(()),
                Ok((_, Notice::Stored(id))) => self.tell(&id, Heard::Stored),
                Ok((_, Notice::Streamed(record))) => {
                    self.tell(&record.run_id.clone(), Heard::Record(record.into()))
                }
                Err(_from_a_newer_release) => {}
            }
        }
    }
}

/// Sends notices in batches, and apart from the writes: PostgreSQL commits one transaction that notifies at a time.
async fn notify(pool: PgPool, own_name: String, mut outbox: mpsc::Receiver<Notice>) {
    let mut batch = Vec::new();
    while outbox.recv_many(&mut batch, BACKLOG).await > 0 {
        let notices = batch
            .drain(..)
            .flat_map(|notice| to_json(&(&own_name, notice)));
        let notices = Vec::from_iter(notices.filter(|notice| notice.len() < MAX_NOTICE_BYTES));
        let notify = sqlx::query("SELECT pg_notify($1, notice) FROM unnest($2) AS notice");
        let _ = notify.bind(CHANNEL).bind(notices).execute(&pool).await;
    }
}
