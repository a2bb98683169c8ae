//! A run's comment on GitHub, and how much of the journal it shows. It is kept until it shows the run's end.

use pullwright_protocol::RunId;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Result, Store,
    encoding::{from_json, to_json},
};

impl Store {
    /// Gives a run its reply, unless it has one.
    pub async fn add_reply(&self, id: &RunId, reply: &impl Serialize) -> Result<()> {
        let insert = sqlx::query(
            "INSERT INTO replies (run_id, shown_seq, reply) VALUES ($1, 0, $2) ON CONFLICT DO NOTHING",
        );
        self.execute(insert.bind(id.as_str()).bind(to_json(reply)?))
            .await?;
        Ok(())
    }

    pub async fn reply<T: DeserializeOwned>(&self, id: &RunId) -> Result<Option<T>> {
        let query = sqlx::query("SELECT reply FROM replies WHERE run_id = $1");
        let row: Option<(String,)> = self.row(query.bind(id.as_str())).await?;
        row.map(|(reply,)| from_json(&reply)).transpose()
    }

    /// The runs whose journal has gone further than their reply.
    pub async fn stale_replies(&self) -> Result<Vec<RunId>> {
        let stale = sqlx::query(
            "SELECT run_id FROM replies AS reply
             WHERE EXISTS (SELECT 1 FROM journal WHERE run_id = reply.run_id AND seq > reply.shown_seq)",
        );
        let rows: Vec<(String,)> = self.rows(stale).await?;
        rows.into_iter().map(|(id,)| Ok(id.try_into()?)).collect()
    }

    /// Records that the reply shows the journal up to `shown_seq`.
    pub async fn save_reply(
        &self,
        id: &RunId,
        shown_seq: i64,
        reply: &impl Serialize,
    ) -> Result<()> {
        let update = sqlx::query("UPDATE replies SET shown_seq = $2, reply = $3 WHERE run_id = $1");
        self.execute(
            update
                .bind(id.as_str())
                .bind(shown_seq)
                .bind(to_json(reply)?),
        )
        .await?;
        Ok(())
    }

    pub async fn close_reply(&self, id: &RunId) -> Result<()> {
        self.execute(sqlx::query("DELETE FROM replies WHERE run_id = $1").bind(id.as_str()))
            .await?;
        Ok(())
    }
}
