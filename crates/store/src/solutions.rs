//! Every solution that a run has proposed, whether a person saw it or it went back for repair.

use pullwright_protocol::{AttemptId, RunId, Solution, Submission};
use sqlx::FromRow;

use crate::{
    Lease, Result, Statement, Store, Transaction,
    candidates::number,
    encoding::{from_json, from_optional_json, to_json},
};

/// A solution, with what is kept beside it.
pub struct Proposal {
    pub solution: Solution,
    /// The model's own words, where it gave them.
    pub submission: Option<Submission>,
}

#[derive(FromRow)]
struct SolutionRow {
    solution: String,
    submission: Option<String>,
}

impl Store {
    /// The chosen candidate's latest proposal that was offered to a person.
    pub async fn proposal(&self, id: &RunId) -> Result<Option<Proposal>> {
        let query = sqlx::query(
            "SELECT * FROM solutions WHERE run_id = $1 AND is_offered = 1
             AND candidate = (SELECT chosen FROM runs WHERE id = $1) ORDER BY seq DESC LIMIT 1",
        );
        self.find_proposal(query.bind(id.as_str())).await
    }

    /// The same for any candidate.
    pub async fn proposal_of(&self, id: &RunId, candidate: AttemptId) -> Result<Option<Proposal>> {
        let query = sqlx::query(
            "SELECT * FROM solutions WHERE run_id = $1 AND is_offered = 1 AND candidate = $2 ORDER BY seq DESC LIMIT 1",
        );
        self.find_proposal(query.bind(id.as_str()).bind(number(candidate)))
            .await
    }

    /// The patch of that proposal, for `git apply`.
    pub async fn patch(&self, id: &RunId, candidate: AttemptId) -> Result<Vec<u8>> {
        let query = sqlx::query(
            "SELECT part FROM patches WHERE run_id = $1 AND solution = (
                 SELECT MAX(seq) FROM solutions WHERE run_id = $1 AND is_offered = 1 AND candidate = $2
             ) ORDER BY seq",
        );
        let query = query.bind(id.as_str()).bind(number(candidate));
        let parts: Vec<(Vec<u8>,)> = self.rows(query).await?;
        Ok(parts.into_iter().flat_map(|(part,)| part).collect())
    }

    async fn find_proposal(&self, query: Statement<'_>) -> Result<Option<Proposal>> {
        let Some::<SolutionRow>(row) = self.row(query).await? else {
            return Ok(None);
        };
        Ok(Some(Proposal {
            solution: from_json(&row.solution)?,
            submission: from_optional_json(row.submission)?,
        }))
    }
}

impl Lease {
    /// The candidate's latest proposal, where no person has seen it: it went back for repair, or waits for the other attempts.
    pub async fn unoffered(&self, candidate: AttemptId) -> Result<Option<Proposal>> {
        let query = self.query(
            "SELECT * FROM solutions WHERE run_id = $1 AND is_offered = 0
             AND seq = (SELECT MAX(seq) FROM solutions WHERE run_id = $1 AND candidate = $2)",
        );
        self.store
            .find_proposal(query.bind(number(candidate)))
            .await
    }
}

pub async fn insert(
    transaction: &mut Transaction,
    id: &RunId,
    candidate: AttemptId,
    proposal: &Proposal,
    is_offered: bool,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO solutions (run_id, seq, candidate, is_offered, solution, submission)
         SELECT $1, COALESCE(MAX(seq), 0) + 1, $2, $3, $4, $5 FROM solutions WHERE run_id = $1",
    )
    .bind(id.as_str())
    .bind(number(candidate))
    .bind(i64::from(is_offered))
    .bind(to_json(&proposal.solution)?)
    .bind(to_json(&proposal.submission)?)
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

/// Stores the patch of the run's latest solution, in parts, since a database copies each value several times.
pub async fn insert_patch(transaction: &mut Transaction, id: &RunId, patch: &[u8]) -> Result<()> {
    const PART_BYTES: usize = 1 << 20;
    for (seq, part) in (1_i64..).zip(patch.chunks(PART_BYTES)) {
        sqlx::query(
            "INSERT INTO patches (run_id, solution, seq, part)
             SELECT $1, MAX(seq), $2, $3 FROM solutions WHERE run_id = $1",
        )
        .bind(id.as_str())
        .bind(seq)
        .bind(part)
        .execute(&mut **transaction)
        .await?;
    }
    Ok(())
}
