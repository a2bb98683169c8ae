//! What a run takes over from an ended one. It gets copies, so that either can be deleted alone.

use pullwright_protocol::{AttemptId, Oid, Origin, RunId};

use crate::{Result, Store, Transaction, candidates::number};

/// One candidate of one run.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub run: &'a RunId,
    pub candidate: AttemptId,
}

/// The commit of a working tree, as a git pack of what its parent lacks.
pub struct Uncommitted {
    pub parent: Oid,
    pub pack: Vec<u8>,
}

impl Store {
    /// The working tree that a run starts from, if it starts from one.
    pub async fn uncommitted(&self, id: &RunId) -> Result<Option<Uncommitted>> {
        let query =
            sqlx::query("SELECT parent, pack FROM uncommitted WHERE run_id = $1").bind(id.as_str());
        let Some::<(String, Vec<u8>)>((parent, pack)) = self.row(query).await? else {
            return Ok(None);
        };
        let parent = parent.try_into()?;
        Ok(Some(Uncommitted { parent, pack }))
    }
}

/// Gives the new run `id` what it takes over from `origin`, whose chosen candidate is `candidate`.
pub async fn inherit(
    transaction: &mut Transaction,
    id: &RunId,
    origin: &Origin,
    candidate: AttemptId,
) -> Result<()> {
    let from = Line {
        run: origin.run(),
        candidate,
    };
    let to = Line {
        run: id,
        candidate: AttemptId::FIRST,
    };
    let own = match origin {
        Origin::Retry(_) => {
            copy_checkpoints(transaction, from, to).await?;
            "UPDATE runs SET base = (SELECT base FROM runs WHERE id = $2) WHERE id = $1"
        }
        Origin::Sequel(_) => {
            copy_conversation(transaction, from, to).await?;
            "UPDATE runs SET push = (SELECT push FROM runs WHERE id = $2 AND pull IS NULL) WHERE id = $1"
        }
    };
    for statement in [
        own,
        "UPDATE runs SET is_plan_approved = 1, plan = (SELECT plan FROM runs WHERE id = $2)
         WHERE id = $1 AND EXISTS (SELECT 1 FROM runs WHERE id = $2 AND is_plan_approved = 1)",
    ] {
        let statement = sqlx::query(statement)
            .bind(id.as_str())
            .bind(from.run.as_str());
        statement.execute(&mut **transaction).await?;
    }
    Ok(())
}

pub async fn copy_conversation(
    transaction: &mut Transaction,
    from: Line<'_>,
    to: Line<'_>,
) -> Result<()> {
    let sql = "INSERT INTO conversation (run_id, candidate, seq, entry)
         SELECT $1, $2, seq + (SELECT COALESCE(MAX(seq), 0) FROM conversation WHERE run_id = $1), entry
         FROM conversation WHERE run_id = $3 AND candidate = $4";
    copy(transaction, sql, from, to).await
}

pub async fn copy_checkpoints(
    transaction: &mut Transaction,
    from: Line<'_>,
    to: Line<'_>,
) -> Result<()> {
    let sql = "INSERT INTO checkpoints (run_id, candidate, seq, snapshot, pack)
         SELECT $1, $2, seq + (SELECT COALESCE(MAX(seq), 0) FROM checkpoints WHERE run_id = $1), snapshot, pack
         FROM checkpoints WHERE run_id = $3 AND candidate = $4";
    copy(transaction, sql, from, to).await
}

async fn copy(
    transaction: &mut Transaction,
    sql: &'static str,
    from: Line<'_>,
    to: Line<'_>,
) -> Result<()> {
    sqlx::query(sql)
        .bind(to.run.as_str())
        .bind(number(to.candidate))
        .bind(from.run.as_str())
        .bind(number(from.candidate))
        .execute(&mut **transaction)
        .await?;
    Ok(())
}
