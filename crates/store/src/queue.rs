//! The runs that a worker finds for itself: all of them on SQLite, and those on its own folders on PostgreSQL.
//!
//! The view `ready_runs` says when a run may be taken.

use std::time::Duration;

use pullwright_protocol::RunId;
use tokio::{sync::watch, time::timeout};

use crate::{
    JobQueue, Result, Run, Store,
    owner::{SILENCE_WHEN_GONE, SILENCE_WHEN_THERE},
};

/// How often a worker looks for runs when it hears of none.
const POLL: Duration = Duration::from_millis(500);

/// Tells a worker when there may be a run to take.
pub struct WorkSignal(pub(crate) watch::Receiver<()>);

impl WorkSignal {
    /// Returns when a run may have become ready since the last call, or it is time to look anyway.
    pub async fn wait(&mut self) {
        let _ = timeout(POLL, self.0.changed()).await;
    }
}

impl Store {
    pub fn work_signal(&self) -> WorkSignal {
        WorkSignal(self.news.work.subscribe())
    }

    /// The first ready run in `queue` that no job will bring.
    pub async fn next_ready(&self, queue: JobQueue) -> Result<Option<Run>> {
        let query = sqlx::query(
            "SELECT * FROM runs WHERE id = (
                 SELECT id FROM ready_runs WHERE is_urgent = $1 AND COALESCE(machine, '') = $2
                 ORDER BY round, created_at LIMIT 1)",
        )
        .bind(i64::from(queue == JobQueue::Publish))
        .bind(self.machine().unwrap_or_default());
        self.find_run(query).await
    }

    /// The run in its thread that keeps a queued run from being ready.
    pub async fn run_ahead_of(&self, id: &RunId) -> Result<Option<RunId>> {
        let query = sqlx::query(
            "SELECT other.id FROM runs AS run JOIN runs AS other ON other.thread = run.thread AND other.id <> run.id
             WHERE run.id = $1 AND run.state = 'queued' AND run.owner IS NULL
             AND NOT EXISTS (SELECT 1 FROM ready_runs WHERE id = $1)
             AND (other.state = 'working' OR other.thread_order = run.thread_order
                 AND (other.state = 'queued' OR other.state = 'waiting' AND other.thread_order = 'after_approval'))
             ORDER BY (other.state = 'working') DESC, other.created_at LIMIT 1",
        );
        let row: Option<(String,)> = self.row(query.bind(id.as_str())).await?;
        Ok(row.map(|(id,)| id.try_into()).transpose()?)
    }

    /// The runs whose workers have missed their heartbeats, and that apalis will not bring again.
    ///
    /// Those are the ones that came with no job, and those whose job no worker has had room to fetch.
    pub async fn silent_runs(&self) -> Result<Vec<Run>> {
        let query = sqlx::query(
            "SELECT * FROM runs WHERE state = 'working' AND owner_kind = 'server'
             AND seen_at <= (SELECT now FROM clock) - CASE WHEN job IS NULL THEN $1 ELSE $2 END",
        );
        self.find_runs(query.bind(SILENCE_WHEN_GONE).bind(SILENCE_WHEN_THERE))
            .await
    }

    /// The runs that this process owns.
    pub async fn own_runs(&self) -> Result<Vec<Run>> {
        let query = sqlx::query("SELECT * FROM runs WHERE state = 'working' AND owner = $1");
        self.find_runs(query.bind(&self.process.name)).await
    }
}
