//! Orders go in, and leases come out. A terminal's orders are reserved for it; a server's are for any worker.

use std::time::Duration;

use anyhow::{Result, ensure};
use pullwright_protocol::{Event, Request, RunId, Usage};

use super::{Lease, Role, Store, json, last_seq, lease::PRESUMED_DEAD, now, random_name, thread_key};
use crate::{Asker, Crew, Order, OutOfTurn, Run};

impl Store {
    pub(crate) async fn create(
        &self,
        request: &Request,
        crew: &Crew,
        title: &str,
        order: &Order,
        asker: &Asker,
    ) -> Result<RunId> {
        let id: RunId = random_name().parse()?;
        let mut transaction = self.pool.begin().await?;
        sqlx::query(
            "INSERT INTO runs (id, created_at, seen_at, state, attempt, owner, title, request, crew, usage,
                               latest_order, actor, cause, thread, repository, door)
             VALUES ($1, $2, $2, 'queued', 0, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)",
        )
        .bind(id.as_str())
        .bind(now())
        .bind(self.reservation())
        .bind(title)
        .bind(json(request)?)
        .bind(json(crew)?)
        .bind(json(&Usage::default())?)
        .bind(json(order)?)
        .bind(json(&asker.actor)?)
        .bind(&asker.cause)
        .bind(request.issue.as_ref().filter(|_| self.role == Role::Server).map(thread_key))
        .bind(request.repository.to_string().to_lowercase())
        .bind(json(&request.door)?)
        .execute(&mut *transaction)
        .await?;
        self.commit(transaction, &id, vec![Event::Queued]).await?;
        self.queued.notify_one();
        Ok(id)
    }

    /// Queues a waiting run, unless it has changed since it was read.
    pub(crate) async fn order(&self, run: &Run, order: &Order, asker: &Asker) -> Result<()> {
        let is_urgent = matches!(order, Order::Publish(_));
        let mut transaction = self.pool.begin().await?;
        let ordered = sqlx::query(
            "UPDATE runs SET state = 'queued', owner = $3, seen_at = $4, latest_order = $5, is_urgent = $6,
                             actor = $7, cause = COALESCE($8, cause), crashes = 0
             WHERE id = $1 AND attempt = $2 AND state = 'waiting'",
        )
        .bind(run.id.as_str())
        .bind(run.attempt)
        .bind(self.reservation())
        .bind(now())
        .bind(json(order)?)
        .bind(i64::from(is_urgent))
        .bind(json(&asker.actor)?)
        .bind(&asker.cause)
        .execute(&mut *transaction)
        .await?;
        ensure!(
            ordered.rows_affected() == 1,
            OutOfTurn(format!("Someone else has just acted on run {}.", run.id))
        );
        let events = match order {
            Order::Revise { text, .. } => vec![Event::Guidance { content: text.clone() }, Event::Queued],
            _ => Vec::new(),
        };
        self.commit(transaction, &run.id, events).await?;
        self.queued.notify_one();
        Ok(())
    }

    /// Queues, for this process, a run whose owner has died.
    pub(crate) async fn reclaim(&self, id: &RunId, asker: &Asker) -> Result<bool> {
        let reclaim = sqlx::query(
            "UPDATE runs SET state = 'queued', owner = $2, actor = $3
             WHERE id = $1 AND state IN ('queued', 'working') AND seen_at < $4",
        );
        let reclaim = reclaim.bind(id.as_str()).bind(self.reservation()).bind(json(&asker.actor)?);
        Ok(reclaim.bind(now() - PRESUMED_DEAD.num_milliseconds()).execute(&self.pool).await?.rows_affected()
            == 1)
    }

    fn reservation(&self) -> Option<&str> {
        (self.role == Role::Terminal).then_some(&self.owner)
    }

    /// `None` where the run is no longer queued for this process.
    pub async fn take(&self, id: &RunId) -> Result<Option<Lease>> {
        let mut transaction = self.pool.begin().await?;
        let take = sqlx::query_scalar(
            "UPDATE runs SET state = 'working', owner = $2, attempt = attempt + 1, seen_at = $3
             WHERE id = $1 AND state = 'queued' AND (owner IS NULL OR owner = $2) RETURNING attempt",
        );
        let take = take.bind(id.as_str()).bind(&*self.owner).bind(now());
        let Some(attempt) = take.fetch_optional(&mut *transaction).await? else { return Ok(None) };
        let seen = if attempt == 1 { 0 } else { last_seq(&mut transaction, id).await? };
        transaction.commit().await?;
        Ok(Some(Lease { store: self.clone(), id: id.clone(), attempt, seen }))
    }

    /// The oldest run that any worker may take. Unless it is urgent, it waits for the run that works on
    /// its thread. The App's runs also wait for its earlier ones, so that `approve` means one change.
    pub(crate) async fn next_queued(&self, is_urgent: bool) -> Result<Option<RunId>> {
        let next = sqlx::query_scalar(
            "SELECT id FROM runs AS run WHERE state = 'queued' AND is_urgent = $1 AND owner IS NULL
             AND (is_urgent = 1 OR NOT EXISTS (
                 SELECT 1 FROM runs WHERE thread = run.thread AND state = 'working'
                 AND (owner LIKE 'server-%' OR seen_at > $2)
             ) AND NOT EXISTS (
                 SELECT 1 FROM runs WHERE thread = run.thread AND state IN ('queued', 'waiting')
                 AND door = '\"app\"' AND door = run.door AND created_at < run.created_at))
             ORDER BY created_at LIMIT 1",
        );
        let next = next.bind(i64::from(is_urgent)).bind(now() - PRESUMED_DEAD.num_milliseconds());
        let id: Option<String> = next.fetch_optional(&self.pool).await?;
        Ok(id.map(RunId::try_from).transpose()?)
    }

    /// Queues the runs of servers that have died. Should one wake after all, it can no longer write.
    pub(crate) async fn requeue_abandoned(&self) -> Result<u64> {
        let requeue = sqlx::query(
            "UPDATE runs SET state = 'queued', owner = NULL, crashes = crashes + 1
             WHERE state = 'working' AND owner LIKE 'server-%' AND owner <> $1 AND seen_at < $2",
        );
        let requeue = requeue.bind(&*self.owner).bind(now() - PRESUMED_DEAD.num_milliseconds());
        Ok(requeue.execute(&self.pool).await?.rows_affected())
    }

    /// Returns when this process has queued a run, or it is time to look for those of others.
    pub(crate) async fn wait_for_work(&self) {
        let _ = tokio::time::timeout(Duration::from_millis(500), self.queued.notified()).await;
    }
}
