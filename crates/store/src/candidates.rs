//! A candidate is one line of work in a run: a conversation, its checkpoints, and what they have used.

use std::{borrow::Borrow, time::Duration};

use pullwright_protocol::{AttemptId, Checkpoint, Event, RunId, Usage};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::FromRow;

use crate::{
    Lease, Result, Role, Transaction, costs,
    encoding::{from_json, from_optional_json, to_json},
    metrics::{COST, MODEL_TIME, TOKENS},
};

/// A candidate's number, as a column holds it.
pub(crate) fn number(candidate: impl Borrow<AttemptId>) -> i64 {
    candidate.borrow().0.into()
}

/// What a candidate has used since a person last gave an order. A crash does not renew it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Allowance {
    pub turns: u32,
    pub repairs: u32,
    pub worked: Duration,
    /// The run's totals at that order.
    pub usage_before: Usage,
    /// The candidate's own totals, over all orders.
    pub usage: Usage,
}

#[derive(FromRow)]
struct AllowanceRow {
    turns: i64,
    repairs: i64,
    worked_millis: i64,
    usage_before: Option<String>,
    usage: Option<String>,
}

/// One call of a model.
pub struct ModelCall {
    /// The candidate's totals before it, and with it.
    pub before: Usage,
    pub totals: Usage,
    /// What it counts as against the caps.
    pub dollars: f64,
    /// How long the model took.
    pub time: Duration,
    /// How long the candidate has now worked since the order.
    pub worked: Duration,
}

/// A person's words to a working run.
pub struct Guidance {
    pub seq: i64,
    pub text: String,
}

#[derive(FromRow)]
struct CheckpointRow {
    seq: i64,
    snapshot: String,
    pack: Vec<u8>,
}

impl Lease {
    pub async fn allowance(&self, candidate: AttemptId) -> Result<Allowance> {
        let query = self.query(
            "SELECT turns, repairs, worked_millis, usage_before, usage FROM candidates WHERE run_id = $1 AND number = $2",
        );
        let Some::<AllowanceRow>(row) = self.store.row(query.bind(number(candidate))).await? else {
            return Ok(Allowance::default());
        };
        Ok(Allowance {
            turns: row.turns as u32,
            repairs: row.repairs as u32,
            worked: Duration::from_millis(row.worked_millis as u64),
            usage_before: from_optional_json(row.usage_before)?.unwrap_or_default(),
            usage: from_optional_json(row.usage)?.unwrap_or_default(),
        })
    }

    /// What the candidate's engine is still to be told.
    pub async fn instruction<T: DeserializeOwned>(
        &self,
        candidate: AttemptId,
    ) -> Result<Option<T>> {
        self.document(
            "SELECT instruction FROM candidates WHERE run_id = $1 AND number = $2",
            candidate,
        )
        .await
    }

    /// How the candidate's engine last stopped.
    pub async fn outcome<T: DeserializeOwned>(&self, candidate: AttemptId) -> Result<Option<T>> {
        self.document(
            "SELECT outcome FROM candidates WHERE run_id = $1 AND number = $2",
            candidate,
        )
        .await
    }

    async fn document<T: DeserializeOwned>(
        &self,
        sql: &'static str,
        candidate: AttemptId,
    ) -> Result<Option<T>> {
        let row: Option<(Option<String>,)> = self
            .store
            .row(self.query(sql).bind(number(candidate)))
            .await?;
        from_optional_json(row.and_then(|(json,)| json))
    }

    /// All that the candidate's engine has saved, in order.
    pub async fn conversation(&self, candidate: AttemptId) -> Result<Vec<Value>> {
        let query = self.query(
            "SELECT entry FROM conversation WHERE run_id = $1 AND candidate = $2 ORDER BY seq",
        );
        let rows: Vec<(String,)> = self.store.rows(query.bind(number(candidate))).await?;
        rows.iter().map(|(entry,)| from_json(entry)).collect()
    }

    /// The candidate's first checkpoint after `seq`, with its own. They come one at a time, since each may be large.
    pub async fn next_checkpoint(
        &self,
        candidate: AttemptId,
        seq: i64,
    ) -> Result<Option<(i64, Checkpoint)>> {
        let query = self.query(
            "SELECT seq, snapshot, pack FROM checkpoints WHERE run_id = $1 AND candidate = $2 AND seq > $3
             ORDER BY seq LIMIT 1",
        );
        let Some::<CheckpointRow>(row) = self
            .store
            .row(query.bind(number(candidate)).bind(seq))
            .await?
        else {
            return Ok(None);
        };
        let checkpoint = Checkpoint {
            snapshot: from_json(&row.snapshot)?,
            pack: row.pack,
        };
        Ok(Some((row.seq, checkpoint)))
    }

    pub async fn has_checkpoints(&self) -> Result<bool> {
        self.store
            .exists(self.query("SELECT 1 FROM checkpoints WHERE run_id = $1 LIMIT 1"))
            .await
    }

    /// The guidance after `seq` that the candidate's conversation does not hold yet.
    pub async fn guidance(&self, candidate: AttemptId, seq: i64) -> Result<Vec<Guidance>> {
        let query = self.query(
            "SELECT seq, content FROM guidance WHERE run_id = $1 AND seq > $3
             AND seq > (SELECT heard FROM candidates WHERE run_id = $1 AND number = $2) ORDER BY seq",
        );
        let query = query.bind(number(candidate)).bind(seq);
        let rows: Vec<(i64, String)> = self.store.rows(query).await?;
        let read = |(seq, content): (i64, String)| {
            Ok(Guidance {
                seq,
                text: from_json(&content)?,
            })
        };
        rows.into_iter().map(read).collect()
    }

    /// Stores an engine's entries and the files that they led to, both or neither.
    ///
    /// The entries hold the candidate's instruction and the guidance up to `heard`, so neither is given again.
    pub async fn save(
        &self,
        candidate: AttemptId,
        entries: &[Value],
        checkpoint: Option<&Checkpoint>,
        heard: i64,
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        if heard > 0 {
            let note =
                self.query("UPDATE candidates SET heard = $3 WHERE run_id = $1 AND number = $2");
            let note = note.bind(number(candidate)).bind(heard);
            note.execute(&mut *transaction).await?;
        }
        if !entries.is_empty() {
            let remove = self.query(
                "UPDATE candidates SET instruction = NULL WHERE run_id = $1 AND number = $2 AND instruction IS NOT NULL",
            );
            remove
                .bind(number(candidate))
                .execute(&mut *transaction)
                .await?;
        }
        for entry in entries {
            let insert = self.query(
                "INSERT INTO conversation (run_id, seq, candidate, entry)
                 SELECT $1, COALESCE(MAX(seq), 0) + 1, $2, $3 FROM conversation WHERE run_id = $1",
            );
            insert
                .bind(number(candidate))
                .bind(to_json(entry)?)
                .execute(&mut *transaction)
                .await?;
        }
        if let Some(checkpoint) = checkpoint {
            add_checkpoint(&mut transaction, &self.id, candidate, checkpoint).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Counts a model call against the candidate's allowance, the run's totals and the day's.
    pub async fn count(&self, candidate: AttemptId, call: &ModelCall) -> Result<()> {
        let ModelCall { before, totals, .. } = call;
        let id = &self.id;
        let mut transaction = self.begin().await?;
        self.query(
            "UPDATE candidates SET turns = turns + 1, worked_millis = $3, usage = $4 WHERE run_id = $1 AND number = $2",
        )
        .bind(number(candidate))
        .bind(call.worked.as_millis() as i64)
        .bind(to_json(totals)?)
        .execute(&mut *transaction)
        .await?;
        let run_totals = add_up_usage(&mut transaction, id).await?;
        if self.store.role() == Role::Server {
            costs::charge(&mut transaction, id, call.dollars).await?;
        }

        COST.add(&mut transaction, id, "", call.dollars).await?;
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
                .add(
                    &mut transaction,
                    id,
                    labels,
                    now.saturating_sub(before) as f64,
                )
                .await?;
        }
        MODEL_TIME.observe(&mut transaction, id, call.time).await?;
        let events = vec![(self.attempt, Event::Usage(run_totals))];
        self.store.commit(transaction, id, events).await
    }
}

/// Makes the run's totals the sum of its candidates', and returns them.
async fn add_up_usage(transaction: &mut Transaction, id: &RunId) -> Result<Usage> {
    let read =
        sqlx::query_scalar("SELECT usage FROM candidates WHERE run_id = $1 AND usage IS NOT NULL");
    let each: Vec<String> = read.bind(id.as_str()).fetch_all(&mut **transaction).await?;
    let mut totals = Usage::default();
    for usage in each {
        totals = totals.plus(from_json(&usage)?);
    }
    let update = sqlx::query("UPDATE runs SET usage = $2 WHERE id = $1");
    let update = update.bind(id.as_str()).bind(to_json(&totals)?);
    update.execute(&mut **transaction).await?;
    Ok(totals)
}

/// Adds a checkpoint after the run's last.
pub(crate) async fn add_checkpoint(
    transaction: &mut Transaction,
    id: &RunId,
    candidate: AttemptId,
    checkpoint: &Checkpoint,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO checkpoints (run_id, seq, candidate, snapshot, pack)
         SELECT $1, COALESCE(MAX(seq), 0) + 1, $2, $3, $4 FROM checkpoints WHERE run_id = $1",
    )
    .bind(id.as_str())
    .bind(number(candidate))
    .bind(to_json(&checkpoint.snapshot)?)
    .bind(&checkpoint.pack)
    .execute(&mut **transaction)
    .await?;
    Ok(())
}
