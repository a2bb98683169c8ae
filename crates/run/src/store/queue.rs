//! Orders go in, and leases come out. A terminal's orders are reserved for it; a server's are for any worker.

use std::time::Duration;

use anyhow::{Result, ensure};
use pullwright_protocol::{Event, Repository, Request, RunId, Usage};
use tokio::time::Instant;

use super::{
    Lease, Role, Store, Transaction, jobs, json, last_seq,
    lease::PRESUMED_DEAD,
    now, random_name,
    tallies::{QUEUE_TIME, TAKEOVERS},
    thread_key,
};
use crate::{Asker, Crew, Order, OutOfTurn, Run};

/// Whether any worker may take `run`. Unless it is urgent, it waits for the run that works on its thread, and
/// for those that its door queued there before it. The App's also wait for those that wait for a person, so
/// that `approve` means one change. A review waits only for the first. A terminal that has been silent for a
/// minute holds nothing up.
macro_rules! is_ready {
    () => {
        "(run.state = 'queued' AND run.owner IS NULL AND (run.is_urgent = 1 OR NOT EXISTS (
             SELECT 1 FROM runs WHERE thread = run.thread AND state IN ('queued', 'working', 'waiting') AND (
                 state = 'working' AND (owner LIKE 'server-%' OR seen_at > (SELECT now FROM clock) - 60000)
                 OR created_at < run.created_at AND door = run.door
                    AND run.request NOT LIKE '%\"purpose\":\"review\"%'
                    AND (state = 'queued' AND owner IS NULL OR state <> 'working' AND door = '\"app\"')))))"
    };
}
pub(super) use is_ready;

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
        let mut transaction = self.begin().await?;
        sqlx::query(
            "INSERT INTO runs (id, created_at, seen_at, state, attempt, owner, title, request, crew, usage,
                               latest_order, actor, cause, thread, repository, door, machine)
             VALUES ($1, $2, (SELECT now FROM clock), 'queued', 0, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12,
                     $13, $14)",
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
        .bind(self.machine().filter(|_| matches!(request.repository, Repository::Local { .. })))
        .execute(&mut *transaction)
        .await?;
        self.line_up(transaction, &id, vec![Event::Queued])
            .await
            .and(Ok(id))
    }

    /// Queues a waiting run, unless it has changed since it was read.
    pub(crate) async fn order(&self, run: &Run, order: &Order, asker: &Asker) -> Result<()> {
        let is_urgent = matches!(order, Order::Publish(_));
        let mut transaction = self.begin().await?;
        let ordered = sqlx::query(
            "UPDATE runs SET state = 'queued', owner = $3, seen_at = (SELECT now FROM clock), latest_order = $4,
                             is_urgent = $5, actor = $6, cause = COALESCE($7, cause), crashes = 0
             WHERE id = $1 AND attempt = $2 AND state = 'waiting'",
        )
        .bind(run.id.as_str())
        .bind(run.attempt)
        .bind(self.reservation())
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
            Order::Revise { text, .. } => vec![
                Event::Guidance {
                    content: text.clone(),
                },
                Event::Queued,
            ],
            _ => Vec::new(),
        };
        self.line_up(transaction, &run.id, events).await
    }

    /// Puts a run in the round after its repository's last, or else in the round that is being served. So a
    /// repository with a long line of runs lets every other have its turn.
    async fn line_up(
        &self,
        mut transaction: Transaction,
        id: &RunId,
        events: Vec<Event>,
    ) -> Result<()> {
        let place = sqlx::query(
            "UPDATE runs AS run SET queued_at = (SELECT now FROM clock), round = (SELECT MAX(round) FROM (
                 SELECT MAX(round) + 1 AS round FROM runs
                     WHERE repository = run.repository AND state = 'queued' AND id <> run.id
                 UNION ALL SELECT MAX(round) + 1 FROM runs WHERE repository = run.repository AND state = 'working'
                 UNION ALL SELECT MAX(round) FROM runs WHERE state = 'working'
                 UNION ALL SELECT MIN(round) FROM runs WHERE state = 'queued' AND is_urgent = 0 AND id <> run.id
                 UNION ALL SELECT 0) AS rounds)
             WHERE id = $1",
        );
        place.bind(id.as_str()).execute(&mut *transaction).await?;
        self.commit(transaction, id, events).await?;
        self.news.announce_work();
        Ok(())
    }

    /// Queues, for this process, a run whose owner has died.
    pub(crate) async fn reclaim(&self, id: &RunId, asker: &Asker) -> Result<bool> {
        let reclaim = sqlx::query(
            "UPDATE runs SET state = 'queued', owner = $2, actor = $3, queued_at = (SELECT now FROM clock)
             WHERE id = $1 AND state IN ('queued', 'working') AND seen_at < (SELECT now FROM clock) - $4",
        );
        let reclaim = reclaim
            .bind(id.as_str())
            .bind(self.reservation())
            .bind(json(&asker.actor)?);
        Ok(self.write(reclaim.bind(PRESUMED_DEAD)).await? == 1)
    }

    fn reservation(&self) -> Option<&str> {
        (self.role == Role::Terminal).then_some(&self.owner)
    }

    /// `None` where the run is not, or no longer, for this process to take.
    pub async fn take(&self, id: &RunId) -> Result<Option<Lease>> {
        let mut transaction = self.begin().await?;
        let take = sqlx::query_as(concat!(
            "UPDATE runs AS run
             SET state = 'working', owner = $2, attempt = attempt + 1, seen_at = (SELECT now FROM clock)
             WHERE id = $1 AND state = 'queued' AND (owner = $2 OR ",
            is_ready!(),
            ") RETURNING attempt, seen_at - queued_at"
        ));
        let take = take
            .bind(id.as_str())
            .bind(&*self.owner)
            .fetch_optional(&mut *transaction)
            .await?;
        let Some((attempt, waited)): Option<(i64, i64)> = take else {
            return Ok(None);
        };
        QUEUE_TIME
            .observe(
                &mut transaction,
                Duration::from_millis(waited.max(0) as u64),
            )
            .await?;
        let seen = if attempt == 1 {
            0
        } else {
            last_seq(&mut transaction, id).await?
        };
        transaction.commit().await?;
        // Nobody sits waiting at a server, so its runs can outlast an outage.
        let store = if self.role == Role::Server {
            self.patient()
        } else {
            self.clone()
        };
        Ok(Some(Lease {
            store,
            id: id.clone(),
            attempt,
            seen,
            since: Instant::now(),
        }))
    }

    /// The next run for a worker of this process to take. An urgent one needs no free worker, and one that is
    /// bound to this machine is for no other, so only the rest are handed out as jobs.
    pub(crate) async fn next_queued(&self, is_urgent: bool) -> Result<Option<RunId>> {
        let jobs = self.postgres.as_ref().filter(|_| !is_urgent);
        let next = sqlx::query_scalar(concat!(
            "SELECT id FROM runs AS run WHERE is_urgent = $1 AND (machine = $2 OR machine IS NULL AND $3 = 0) AND ",
            is_ready!(),
            " ORDER BY round, created_at LIMIT 1"
        ));
        let next = next
            .bind(i64::from(is_urgent))
            .bind(self.machine())
            .bind(i64::from(jobs.is_some()));
        let id: Option<String> = next.fetch_optional(&mut *self.connect().await?).await?;
        match (id, jobs) {
            (None, Some(pool)) => jobs::next(pool).await,
            (id, _) => Ok(id.map(RunId::try_from).transpose()?),
        }
    }

    /// Queues the runs of servers that have died. Should one wake after all, it can no longer write.
    pub(crate) async fn requeue_abandoned(&self) -> Result<u64> {
        let mut transaction = self.begin().await?;
        let requeue = sqlx::query(
            "UPDATE runs SET state = 'queued', owner = NULL, crashes = crashes + 1, queued_at = seen_at
             WHERE state = 'working' AND owner LIKE 'server-%' AND seen_at < (SELECT now FROM clock) - CASE
                 WHEN owner = $1 THEN $2 * 15 ELSE $2 END",
        );
        // One of our own is silent only where it was taken as the database went away, and then for good.
        let requeue = requeue.bind(&*self.owner).bind(PRESUMED_DEAD);
        let runs = requeue.execute(&mut *transaction).await?.rows_affected();
        if runs > 0 {
            TAKEOVERS.add(&mut transaction, "", runs as f64).await?;
        }
        Ok(transaction.commit().await.map(|()| runs)?)
    }

    /// Gives up the runs and duties that this process still holds as it stops.
    pub(crate) async fn hand_back(&self) -> Result<()> {
        let requeue = sqlx::query(
            "UPDATE runs SET state = 'queued', owner = NULL, queued_at = seen_at
             WHERE state = 'working' AND owner = $1",
        );
        self.write(requeue.bind(&*self.owner)).await?;
        let release = sqlx::query("DELETE FROM claims WHERE holder LIKE $1");
        self.write(release.bind(format!("{} %", self.owner)))
            .await
            .map(drop)
    }

    /// Returns when a run has been queued, or it is time to look anyway.
    pub(crate) async fn wait_for_work(&self) {
        let _ = tokio::time::timeout(Duration::from_millis(500), self.news.queued.notified()).await;
    }
}
