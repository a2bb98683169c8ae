//! How much of a run its comment on GitHub shows.

use anyhow::Result;
use chrono::{DateTime, Utc};
use pullwright_github::Place;
use pullwright_protocol::{Oid, RunId};
use serde::{Deserialize, Serialize};

use super::{Store, json, read};

#[derive(Clone, Serialize, Deserialize)]
pub struct Reply {
    pub place: Place,
    pub comment: Option<u64>,
    pub offer: Option<Offer>,
}

/// The solution that the comment last offered for approval.
#[derive(Clone, Serialize, Deserialize)]
pub struct Offer {
    pub tree: Oid,
    /// By our clock.
    pub proposed_at: DateTime<Utc>,
    /// By GitHub's clock.
    pub shown_at: DateTime<Utc>,
}

impl Store {
    /// Does nothing where the run has one.
    pub async fn add_reply(&self, id: &RunId, place: &Place) -> Result<()> {
        let reply = json(&Reply {
            place: place.clone(),
            comment: None,
            offer: None,
        })?;
        let insert = "INSERT INTO replies (run_id, shown_seq, reply) VALUES ($1, 0, $2) ON CONFLICT DO NOTHING";
        self.write(sqlx::query(insert).bind(id.as_str()).bind(reply))
            .await
            .map(drop)
    }

    pub async fn reply(&self, id: &RunId) -> Result<Option<Reply>> {
        let query = sqlx::query("SELECT reply FROM replies WHERE run_id = $1").bind(id.as_str());
        self.find(query, |row| read(row, "reply")).await
    }

    /// The runs whose journal has gone further than their comment.
    pub async fn stale_replies(&self) -> Result<Vec<RunId>> {
        let stale = "SELECT run_id FROM replies AS reply
                     WHERE EXISTS (SELECT 1 FROM journal WHERE run_id = reply.run_id AND seq > reply.shown_seq)";
        let ids: Vec<String> = sqlx::query_scalar(stale)
            .fetch_all(&mut *self.connect().await?)
            .await?;
        Ok(ids
            .into_iter()
            .map(RunId::try_from)
            .collect::<Result<_, _>>()?)
    }

    pub async fn save_reply(&self, id: &RunId, shown_seq: i64, reply: &Reply) -> Result<()> {
        let update = sqlx::query("UPDATE replies SET shown_seq = $2, reply = $3 WHERE run_id = $1");
        self.write(update.bind(id.as_str()).bind(shown_seq).bind(json(reply)?))
            .await
            .map(drop)
    }

    pub async fn close_reply(&self, id: &RunId) -> Result<()> {
        self.write(sqlx::query("DELETE FROM replies WHERE run_id = $1").bind(id.as_str()))
            .await
            .map(drop)
    }
}
