//! The only writes of a run's phase: its creation, and one compare-and-set for every transition after that.

use std::time::Duration;

use pullwright_protocol::{Actor, Event, Phase, Repository, RunId, RunSpec, ThreadOrder, Usage};

use crate::{
    Result, Role, Run, Store, Transaction, Write,
    encoding::{now, thread_key, to_json, to_name},
    metrics::{ENDED, QUEUE_TIME},
    owner::Owner,
    random_name,
};

/// A run's next phase, and the events that tell of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Transition {
    pub phase: Phase,
    pub handover: Handover,
    pub events: Vec<Event>,
}

/// What a transition does to a run's owner and its place in the queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Handover {
    /// Both stay as they are.
    Keep,
    /// It joins the queue for a new order. A terminal reserves it for itself.
    Enqueue,
    /// It goes back to its old place in the queue, for any worker.
    Requeue,
    /// This process becomes its owner, in a new epoch.
    Take,
    /// It has no owner, and is not in the queue.
    Release,
}

/// Who gives an order.
#[derive(Clone, Debug)]
pub struct Asker {
    pub actor: Actor,
    /// The delivery that brought the order, so that handling one twice acts once.
    pub cause: Option<String>,
    /// The idempotency key that came with the order, for the same end.
    pub key: Option<String>,
}

impl Store {
    /// Stores a new run, with one candidate.
    pub async fn create(
        &self,
        spec: &RunSpec,
        title: &str,
        asker: &Asker,
        first: &Transition,
        writes: &[Write],
    ) -> Result<RunId> {
        let id: RunId = random_name().parse()?;
        let takes_turns = spec.policy.thread_order != ThreadOrder::Free;
        let thread = spec.issue.as_ref().filter(|_| takes_turns).map(thread_key);
        let is_on_a_folder = matches!(spec.repository, Repository::Local { .. });
        let insert = sqlx::query(
            "INSERT INTO runs (id, created_at, title, spec, phase, state, usage, actor, epoch, seen_at,
                               repository, thread, door, purpose, thread_order, machine, cause, issue)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, 0, $9, $10, $11, $12, $13, $14, $15, $16)",
        )
        .bind(id.as_str())
        .bind(now())
        .bind(title)
        .bind(to_json(spec)?)
        .bind(to_json(&first.phase)?)
        .bind(to_name(first.phase.state())?)
        .bind(to_json(&Usage::default())?)
        .bind(to_json(&asker.actor)?)
        .bind(spec.repository.to_string().to_lowercase())
        .bind(thread)
        .bind(to_name(spec.door)?)
        .bind(to_name(spec.purpose)?)
        .bind(to_name(spec.policy.thread_order)?)
        .bind(self.machine().filter(|_| is_on_a_folder))
        .bind(&asker.cause)
.bind(spec.issue.as_ref().map(thread_key));
        let add_candidate =
            sqlx::query("INSERT INTO candidates (run_id, number) VALUES ($1, 1)").bind(id.as_str());

        let mut transaction = self.begin().await?;
        insert.execute(&mut *transaction).await?;
        add_candidate.execute(&mut *transaction).await?;
        self.finish(transaction, &id, first, writes, false).await?;
        Ok(id)
    }

    /// Moves `run` to its next phase, and stores `writes` with that or not at all.
    ///
    /// Returns `false`, and writes nothing, where the run has had another transition since it was read, or
    /// where it is to be taken and is not ready for this process.
    pub async fn apply(&self, run: &Run, next: &Transition, writes: &[Write]) -> Result<bool> {
        let is_taking = next.handover == Handover::Take;
        let compare_and_set = sqlx::query(
            "UPDATE runs SET phase = $3, state = $4, is_urgent = $5, version = version + 1
             WHERE id = $1 AND version = $2
             AND ($6 = 0 OR owner = $7 OR EXISTS (SELECT 1 FROM ready_runs WHERE id = $1))",
        )
        .bind(run.id.as_str())
        .bind(run.version)
        .bind(to_json(&next.phase)?)
        .bind(to_name(next.phase.state())?)
        .bind(i64::from(next.phase.is_publishing()))
        .bind(i64::from(is_taking))
        .bind(&self.process.name);

        let mut transaction = self.begin().await?;
        if is_taking {
            self.lock_thread(&mut transaction, run).await?;
        }
        if compare_and_set
            .execute(&mut *transaction)
            .await?
            .rows_affected()
            == 0
        {
            return Ok(false);
        }
        self.finish(
            transaction,
            &run.id,
            next,
            writes,
            run.attempts.is_several(),
        )
        .await?;
        Ok(true)
    }

    /// Keeps two runs of one thread from each seeing the other as not yet working. SQLite has one writer anyway.
    async fn lock_thread(&self, transaction: &mut Transaction, run: &Run) -> Result<()> {
        if let (Some(_), Some(thread)) = (&self.postgres, &run.spec.issue) {
            let lock = sqlx::query("SELECT 1 FROM pg_advisory_xact_lock(hashtext($1))");
            lock.bind(thread_key(thread))
                .execute(&mut **transaction)
                .await?;
        }
        Ok(())
    }

    /// Writes all that goes with a new phase, and commits.
    async fn finish(
        &self,
        mut transaction: Transaction,
        id: &RunId,
        next: &Transition,
        writes: &[Write],
        names_attempts: bool,
    ) -> Result<()> {
        self.hand_over(&mut transaction, id, next.handover).await?;
        let mut events = Vec::new();
        for write in writes {
            write.execute(&mut transaction, id).await?;
            let attempt = write.attempt().filter(|_| names_attempts);
            events.extend(write.events().into_iter().map(|event| (attempt, event)));
        }
        // Words that send one attempt back to work are said to it alone.
        let addressee = writes.iter().find_map(Write::sent_to_work);
        for event in &next.events {
            let is_addressed = names_attempts && matches!(event, Event::Guidance { .. });
            events.push((addressee.filter(|_| is_addressed), event.clone()));
        }
        if next.phase.state().has_ended() {
            count_end(&mut transaction, id, &next.phase).await?;
        }
        self.commit(transaction, id, events).await?;
        // A run that is released may be what another in its thread waits for.
        if !matches!(next.handover, Handover::Keep | Handover::Take) {
            self.news.announce_work();
        }
        Ok(())
    }

    async fn hand_over(
        &self,
        transaction: &mut Transaction,
        id: &RunId,
        handover: Handover,
    ) -> Result<()> {
        match handover {
            Handover::Keep => Ok(()),
            Handover::Take => take(transaction, id, &self.process).await,
            Handover::Requeue | Handover::Release => give_up(transaction, id, None).await,
            Handover::Enqueue => {
                let reserved_by = Some(&*self.process).filter(|it| it.role == Role::Terminal);
                give_up(transaction, id, reserved_by).await?;
                join_round(transaction, id).await
            }
        }
    }
}

async fn take(transaction: &mut Transaction, id: &RunId, owner: &Owner) -> Result<()> {
    let take = sqlx::query_scalar(
        "UPDATE runs SET owner = $2, owner_kind = $3, owner_pid = $4, epoch = epoch + 1,
                         seen_at = (SELECT now FROM clock)
         WHERE id = $1 RETURNING seen_at - queued_at",
    )
    .bind(id.as_str())
    .bind(&owner.name)
    .bind(to_name(owner.role)?)
    .bind(owner.pid);
    let waited: i64 = take.fetch_one(&mut **transaction).await?;
    let waited = Duration::from_millis(waited.try_into().unwrap_or(0));
    QUEUE_TIME.observe(transaction, id, waited).await
}

/// Leaves the run with no job, and with no owner but the one that reserves it.
async fn give_up(
    transaction: &mut Transaction,
    id: &RunId,
    reserved_by: Option<&Owner>,
) -> Result<()> {
    sqlx::query(
        "UPDATE runs SET owner = $2, owner_kind = $3, owner_pid = $4, job = NULL,
                         queued_at = (SELECT now FROM clock), seen_at = (SELECT now FROM clock)
         WHERE id = $1",
    )
    .bind(id.as_str())
    .bind(reserved_by.map(|owner| owner.name.as_str()))
    .bind(reserved_by.map(|owner| to_name(owner.role)).transpose()?)
    .bind(reserved_by.and_then(|owner| owner.pid))
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

/// Puts a run in the round after its repository's last, or else in the round that is being served. So a
/// repository with a long line of runs lets every other have its turn.
async fn join_round(transaction: &mut Transaction, id: &RunId) -> Result<()> {
    sqlx::query(
        "UPDATE runs AS run SET round = (SELECT MAX(round) FROM (
             SELECT MAX(round) + 1 AS round FROM runs
                 WHERE repository = run.repository AND state = 'queued' AND id <> run.id
             UNION ALL SELECT MAX(round) + 1 FROM runs WHERE repository = run.repository AND state = 'working'
             UNION ALL SELECT MAX(round) FROM runs WHERE state = 'working'
             UNION ALL SELECT MIN(round) FROM runs WHERE state = 'queued' AND is_urgent = 0 AND id <> run.id
             UNION ALL SELECT 0) AS rounds)
         WHERE id = $1",
    )
    .bind(id.as_str())
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

async fn count_end(transaction: &mut Transaction, id: &RunId, phase: &Phase) -> Result<()> {
    let read = sqlx::query_scalar("SELECT COALESCE(verdict, 'none') FROM runs WHERE id = $1");
    let verdict: String = read.bind(id.as_str()).fetch_one(&mut **transaction).await?;
    let labels = format!(r#"{{outcome="{}",verdict="{verdict}"}}"#, phase.state());
    ENDED.add(transaction, id, &labels, 1.0).await
}
