//! On PostgreSQL, apalis hands runs to workers.
//!
//! We give each ready run a job. apalis's own worker fetches jobs, limits how many it holds, sends heartbeats,
//! and hands a dead worker's jobs to another. A job lasts as long as its worker owns the run.

use std::time::Duration;

use anyhow::Context;
use apalis_core::{
    backend::ext::BackendExt,
    task::builder::TaskBuilder,
    worker::{builder::WorkerBuilder, context::WorkerContext},
};
use apalis_postgres::{Config, PgTask, PostgresStorage, queries::push_tasks};
use futures::{StreamExt, stream};
use pullwright_protocol::RunId;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgPool};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tower::limit::ConcurrencyLimitLayer;
use tracing::warn;

use crate::{Result, Run, Store, database::postgres_options, owner::HEARTBEAT};

/// After three silent seconds, a worker's jobs go to others.
const MISSED_HEARTBEATS: usize = 6;
const RESTART: Duration = Duration::from_secs(1);

/// A line of runs. Publishing has its own, so that it waits for no free worker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobQueue {
    Work,
    Publish,
}

impl JobQueue {
    fn name(self) -> &'static str {
        match self {
            Self::Work => "pullwright-work",
            Self::Publish => "pullwright-publish",
        }
    }
}

/// An order to take a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub run: RunId,
    /// The run's row has the same number for as long as this is its job.
    ticket: i64,
}

impl Job {
    /// Whether this is still `run`'s job. It is not once the run has been released or queued anew.
    pub fn is_for(&self, run: &Run) -> bool {
        run.job == Some(self.ticket)
    }
}

#[derive(FromRow)]
struct ReadyRow {
    id: String,
    job: i64,
    is_urgent: i64,
    round: i64,
    queued_at: i64,
}

impl ReadyRow {
    fn task(&self) -> Result<PgTask> {
        let job = Job {
            run: self.id.parse()?,
            ticket: self.job,
        };
        let task = TaskBuilder::new(serde_json::to_vec(&job)?)
            .priority((i64::from(i32::MAX) - self.round).max(0) as usize)
            .run_at_timestamp(self.queued_at as u64 / 1000);
        Ok(task.build())
    }
}

pub async fn set_up(pool: &PgPool) -> anyhow::Result<()> {
    PostgresStorage::setup(pool).await.context(
        "Cannot make the job queue's tables. PostgreSQL needs the extensions hstore and pgcrypto",
    )
}

impl Store {
    /// Gives a job to each ready run that has none, and that any machine can take.
    pub async fn dispatch(&self) -> anyhow::Result<()> {
        let Some(pool) = &self.postgres else {
            return Ok(());
        };
        // The ticket and its job are written together, so neither is ever there alone.
        let mut transaction = pool.begin().await?;
        let issue_tickets = sqlx::query_as(
            "UPDATE runs SET job = version WHERE id IN (
                 SELECT id FROM runs WHERE state = 'queued' AND owner IS NULL AND job IS NULL
                 AND id IN (SELECT id FROM ready_runs WHERE machine IS NULL AND job IS NULL)
                 FOR UPDATE SKIP LOCKED)
             RETURNING id, job, is_urgent, round, queued_at",
        );
        let mut ready: Vec<ReadyRow> = issue_tickets.fetch_all(&mut *transaction).await?;
        ready.sort_by_key(|run| run.queued_at);
        for queue in [JobQueue::Work, JobQueue::Publish] {
            let in_queue = ready
                .iter()
                .filter(|run| (run.is_urgent == 1) == (queue == JobQueue::Publish));
            let tasks = in_queue.map(ReadyRow::task).collect::<Result<Vec<_>>>()?;
            if !tasks.is_empty() {
                push_tasks(&mut *transaction, queue.name(), tasks).await?;
            }
        }
        transaction.commit().await?;
        if !ready.is_empty() {
            self.news.announce_work();
        }
        Ok(())
    }

    /// Takes a job from a run that is still queued, which gets a new one when it is next ready.
    pub async fn withdraw(&self, job: &Job) -> Result<()> {
        let withdraw = sqlx::query(
            "UPDATE runs SET job = NULL WHERE id = $1 AND job = $2 AND state = 'queued'",
        );
        self.execute(withdraw.bind(job.run.as_str()).bind(job.ticket))
            .await?;
        Ok(())
    }

    /// Deletes the jobs that are over, and the workers that are long dead.
    ///
    /// This is our only SQL on apalis's tables: it keeps both for ever, and has no call that deletes them.
    pub(crate) async fn delete_finished_jobs(&self) -> Result<()> {
        let Some(pool) = &self.postgres else {
            return Ok(());
        };
        let jobs = sqlx::query("DELETE FROM apalis.jobs WHERE status IN ('Done', 'Killed')");
        jobs.execute(pool).await?;
        let workers = sqlx::query(
            "DELETE FROM apalis.workers AS worker WHERE last_seen < now() - INTERVAL '1 day'
             AND NOT EXISTS (SELECT 1 FROM apalis.jobs WHERE lock_by = worker.id)",
        );
        workers.execute(pool).await?;
        Ok(())
    }

    /// Calls `handle` for the jobs of `queue`, at most `limit` at once. On PostgreSQL it never returns.
    ///
    /// Once `stopping` is cancelled it fetches at most one more job, and goes on sending heartbeats. A call of
    /// `handle` is dropped where the database goes away, and its job may then come again.
    pub async fn handle_jobs<F>(
        &self,
        queue: JobQueue,
        limit: usize,
        stopping: &CancellationToken,
        handle: impl Fn(Job) -> F + Clone + Send + Sync + 'static,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        let Some(shared) = &self.postgres else {
            return;
        };
        let stopping = stopping.clone();
        let handle = move |job: Job, worker: WorkerContext| {
            // Only here is no fetch under way, and a pause in mid-fetch would stop the heartbeats too.
            if stopping.is_cancelled() {
                let _ = worker.pause();
            }
            handle(job)
        };
        // A worker that holds fetched jobs in reserve sends no heartbeats, so it fetches one at a time.
        let config = Config::default()
            .queue(queue.name())
            .batch_size(1)
            .heartbeat_interval(HEARTBEAT)
            .missed_heartbeats(MISSED_HEARTBEATS);
        // apalis's worker ends at the first fault of the database.
        for generation in 0u64.. {
            // Under the old name, the jobs that the last worker dropped would stay locked to a live one.
            let name = format!("{}-{}-{generation}", self.process.name, queue.name());
            // A connection of its own: apalis locks the name for as long as the connection lasts.
            let options = postgres_options(&self.process.name)
                .max_connections(1)
                .test_before_acquire(false);
            let pool = options.connect_lazy_with((*shared.connect_options()).clone());
            let news = stream::unfold(self.news.work.subscribe(), |mut news| async {
                news.changed().await.ok()?;
                Some(((), news))
            });
            let storage = PostgresStorage::<Job>::new(&pool).with_config(config.clone());
            let worker = WorkerBuilder::new(name.as_str())
                .backend(storage.poll_with_stream(news.boxed()))
                .layer(ConcurrencyLimitLayer::new(limit))
                .build(handle.clone());
            if let Err(error) = worker.run().await {
                warn!(%error, "cannot fetch jobs");
            }
            pool.close().await;
            sleep(RESTART).await;
        }
    }
}
