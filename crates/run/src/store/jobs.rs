//! Across machines, apalis hands runs out. A job only says "look at this run": one that is lost is made
//! again, and one that comes twice finds its run taken.

use anyhow::{Context, Result};
use apalis_core::{task::builder::TaskBuilder, worker::context::WorkerContext};
use apalis_postgres::{
    Config, PostgresStorage,
    queries::{fetch_next, push_tasks},
};
use pullwright_protocol::RunId;
use sqlx::PgPool;

use super::queue::is_ready;

/// Also the one name under which every process fetches. Whether a worker lives shows in its runs' rows.
const QUEUE: &str = "pullwright";

pub(super) async fn set_up(pool: &PgPool) -> Result<()> {
    let remedy =
        "Cannot make the job queue's tables. PostgreSQL needs the extensions hstore and pgcrypto";
    PostgresStorage::setup(pool).await.context(remedy)?;
    let register = sqlx::query(
        "INSERT INTO apalis.workers (id, worker_type, storage_name) VALUES ($1, $1, $1) ON CONFLICT DO NOTHING",
    );
    Ok(register.bind(QUEUE).execute(pool).await.map(drop)?)
}

pub(super) async fn next(pool: &PgPool) -> Result<Option<RunId>> {
    offer(pool).await?;
    let (config, mut transaction) = (
        Config::default().queue(QUEUE).batch_size(1),
        pool.begin().await?,
    );
    let Some(job) = fetch_next(&mut *transaction, &config, &WorkerContext::new(QUEUE))
        .await?
        .pop()
    else {
        return Ok(None);
    };
    let id = String::from_utf8(job.args)?;
    let finish =
        sqlx::query("DELETE FROM apalis.jobs WHERE job_type = $1 AND idempotency_key = $2");
    finish
        .bind(QUEUE)
        .bind(&id)
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await?;
    Ok(Some(id.try_into()?))
}

/// Gives a job to each run at the head of the line that has none, unless another worker is doing so.
async fn offer(pool: &PgPool) -> Result<()> {
    let mut transaction = pool.begin().await?;
    let alone =
        sqlx::query_scalar::<_, bool>("SELECT pg_try_advisory_xact_lock(hashtext($1))").bind(QUEUE);
    if !alone.fetch_one(&mut *transaction).await? {
        return Ok(());
    }
    let head = sqlx::query_as(concat!(
        "SELECT id, round, created_at FROM (
             SELECT * FROM runs AS run WHERE is_urgent = 0 AND machine IS NULL AND ",
        is_ready!(),
        " ORDER BY round, created_at LIMIT 20
         ) AS head WHERE NOT EXISTS (SELECT 1 FROM apalis.jobs WHERE job_type = $1 AND idempotency_key = head.id)"
    ));
    let head: Vec<(String, i64, i64)> = head.bind(QUEUE).fetch_all(&mut *transaction).await?;
    let jobs = Vec::from_iter(head.into_iter().map(|(id, round, created_at)| {
        let job = TaskBuilder::new(id.clone().into_bytes()).idempotency_key(id);
        // The time only orders a round's jobs, so it lies well before any machine's clock.
        let job = job.run_at_timestamp((created_at as u64 / 1000).saturating_sub(86_400));
        job.priority((i64::from(i32::MAX) - round).max(0) as usize)
            .build()
    }));
    if !jobs.is_empty() {
        push_tasks(&mut *transaction, QUEUE, jobs).await?;
    }
    Ok(transaction.commit().await?)
}
