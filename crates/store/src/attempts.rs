//! Several candidates in one run: how they are made from the first, how far each has come, and which is chosen.

use pullwright_protocol::{AttemptCount, AttemptId, Base, RunId, Usage};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Result, Store, Transaction,
    candidates::number,
    encoding::{from_json, from_optional_json},
    inheritance::{Line, copy_checkpoints, copy_conversation},
};

/// How far a candidate has come, while it works beside others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Working,
    Proving,
    Solved,
    /// These three have the question, the answer or the cause.
    Asked(String),
    Answered(String),
    Failed(String),
}

/// One of a run's candidates, as its row was when it was read.
pub struct AttemptState {
    pub id: AttemptId,
    pub standing: Standing,
    pub usage: Usage,
}

impl Store {
    /// A run's candidates, by their numbers.
    pub async fn attempts(&self, id: &RunId) -> Result<Vec<AttemptState>> {
        let query = sqlx::query(
            "SELECT number, standing, usage FROM candidates WHERE run_id = $1 ORDER BY number",
        );
        let rows: Vec<(i64, Option<String>, Option<String>)> =
            self.rows(query.bind(id.as_str())).await?;
        let read = |(number, standing, usage)| {
            Ok(AttemptState {
                id: AttemptId(number as u32),
                standing: from_optional_json(standing)?.unwrap_or_default(),
                usage: from_optional_json(usage)?.unwrap_or_default(),
            })
        };
        rows.into_iter().map(read).collect()
    }

    /// How the engines of a run's candidates last stopped.
    pub async fn outcomes<T: DeserializeOwned>(&self, id: &RunId) -> Result<Vec<T>> {
        let query =
            sqlx::query("SELECT outcome FROM candidates WHERE run_id = $1 AND outcome IS NOT NULL");
        let rows: Vec<(String,)> = self.rows(query.bind(id.as_str())).await?;
        rows.iter().map(|(outcome,)| from_json(outcome)).collect()
    }

    /// The base that a candidate's checkpoints are on.
    pub async fn base_of(&self, id: &RunId, candidate: AttemptId) -> Result<Option<Base>> {
        let query = sqlx::query(
            "SELECT CASE WHEN chosen = number THEN runs.base ELSE candidates.base END
             FROM runs JOIN candidates ON run_id = id WHERE id = $1 AND number = $2",
        );
        let row: Option<(Option<String>,)> = self
            .row(query.bind(id.as_str()).bind(number(candidate)))
            .await?;
        from_optional_json(row.and_then(|(base,)| base))
    }
}

/// Copies the first candidate until there are `count`.
pub async fn fork(transaction: &mut Transaction, id: &RunId, count: AttemptCount) -> Result<()> {
    let first = Line {
        run: id,
        candidate: AttemptId::FIRST,
    };
    for candidate in count.ids().skip(1) {
        sqlx::query(
            "INSERT INTO candidates (run_id, number, instruction, heard, usage_before, base)
             SELECT $1, $2, instruction, heard, usage_before, (SELECT base FROM runs WHERE id = $1)
             FROM candidates WHERE run_id = $1 AND number = 1",
        )
        .bind(id.as_str())
        .bind(number(candidate))
        .execute(&mut **transaction)
        .await?;
        let copy = Line { run: id, candidate };
        copy_conversation(transaction, first, copy).await?;
        copy_checkpoints(transaction, first, copy).await?;
    }
    let update = sqlx::query("UPDATE runs SET attempts = $2 WHERE id = $1");
    let update = update.bind(id.as_str()).bind(i64::from(count.get()));
    update.execute(&mut **transaction).await?;
    Ok(())
}

/// Makes `candidate` the chosen one. A revision may move one onto a newer base, so each keeps its own.
pub async fn choose(transaction: &mut Transaction, id: &RunId, candidate: AttemptId) -> Result<()> {
    sqlx::query(
        "UPDATE candidates SET base = (SELECT base FROM runs WHERE id = $1)
         WHERE run_id = $1 AND number = (SELECT chosen FROM runs WHERE id = $1)",
    )
    .bind(id.as_str())
    .execute(&mut **transaction)
    .await?;
    sqlx::query(
        "UPDATE runs SET chosen = $2, base = (SELECT base FROM candidates WHERE run_id = $1 AND number = $2)
         WHERE id = $1",
    )
    .bind(id.as_str())
    .bind(number(candidate))
    .execute(&mut **transaction)
    .await?;
    Ok(())
}
