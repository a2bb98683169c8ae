//! A run's events, stored before anyone sees them.

use chrono::Utc;
use pullwright_protocol::{AttemptId, Event, Record, RunId};
use pullwright_secrets::Mask;

use crate::{
    Result, Store, Transaction,
    encoding::{from_json, to_json},
};

/// An event, and the attempt that it is about where the run has several.
pub type Entry = (Option<AttemptId>, Event);

impl Store {
    /// A run's stored events after `seq`, at most `limit`.
    pub async fn journal(&self, id: &RunId, seq: i64, limit: i64) -> Result<Vec<Record>> {
        let query = sqlx::query(
            "SELECT record FROM journal WHERE run_id = $1 AND seq > $2 ORDER BY seq LIMIT $3",
        );
        let rows: Vec<(String,)> = self
            .rows(query.bind(id.as_str()).bind(seq).bind(limit))
            .await?;
        rows.iter().map(|(record,)| from_json(record)).collect()
    }

    /// A run's latest `proof` event.
    pub async fn last_proof(&self, id: &RunId) -> Result<Option<Record>> {
        let mut events = self.follow(id, 0);
        let mut last = None;
        while let Some(record) = events.next_stored().await? {
            if matches!(record.event, Event::Proof(_)) {
                last = Some(record);
            }
        }
        Ok(last)
    }

    /// The number of a run's latest event.
    pub async fn last_seq(&self, id: &RunId) -> Result<i64> {
        self.number(sqlx::query(LAST_SEQ).bind(id.as_str())).await
    }

    /// Commits with `events` added to the journal, and only then tells those who watch.
    pub(crate) async fn commit(
        &self,
        mut transaction: Transaction,
        id: &RunId,
        events: Vec<Entry>,
    ) -> Result<()> {
        let mut records = Vec::new();
        if !events.is_empty() {
            let last = last_seq(&mut transaction, id).await?;
            for (seq, (attempt, mut event)) in (last + 1..).zip(events) {
                event.mask(&self.secrets);
                let record = Record {
                    event,
                    run_id: id.clone(),
                    seq: Some(seq),
                    at: Utc::now(),
                    attempt,
                };
                sqlx::query("INSERT INTO journal (run_id, seq, record) VALUES ($1, $2, $3)")
                    .bind(id.as_str())
                    .bind(seq)
                    .bind(to_json(&record)?)
                    .execute(&mut *transaction)
                    .await?;
                records.push(record);
            }
        }
        transaction.commit().await?;
        for record in records {
            self.news.announce(record);
        }
        Ok(())
    }
}

const LAST_SEQ: &str = "SELECT COALESCE(MAX(seq), 0) FROM journal WHERE run_id = $1";

pub async fn last_seq(transaction: &mut Transaction, id: &RunId) -> Result<i64> {
    let query = sqlx::query_scalar(LAST_SEQ).bind(id.as_str());
    Ok(query.fetch_one(&mut **transaction).await?)
}
