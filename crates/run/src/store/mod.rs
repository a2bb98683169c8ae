//! The database: the truth about every run. Queries keep to the SQL that SQLite and PostgreSQL share.

mod claim;
mod database;
mod follow;
mod inbox;
mod jobs;
mod lease;
mod news;
mod pulls;
mod queue;
mod replies;
mod retention;
mod runs;
mod search;
mod tallies;
mod vault;

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use chrono::Utc;
use pullwright_protocol::{Event, IssueRef, Record, RunId};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Any, AnyPool, PgPool, Row,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use self::{claim::Claim, news::News};
pub use self::{
    database::is_outage,
    follow::Follower,
    inbox::{Delivery, Handled},
    lease::{Lease, Lost},
    replies::{Offer, Reply},
    runs::Proposal,
    search::Search,
};

type Statement<'a> = Query<'a, Any, AnyArguments>;
type Transaction = sqlx::Transaction<'static, Any>;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Terminal,
    Server,
}

#[derive(Clone)]
pub struct Store {
    role: Role,
    pool: AnyPool,
    /// The same database, for what only PostgreSQL can do.
    postgres: Option<PgPool>,
    /// This process, as the owner of runs.
    owner: Arc<str>,
    host_name: Arc<str>,
    news: Arc<News>,
    is_patient: bool,
    claim: Option<Arc<Claim>>,
}

impl Store {
    pub async fn open(url: &str, home: &Path, role: Role) -> Result<Self> {
        let pool = database::open(url, home).await?;
        let postgres = database::postgres(url)?;
        if let (Some(pool), Role::Server) = (&postgres, role) {
            jobs::set_up(pool).await?;
        }
        let kind = if role == Role::Server {
            "server"
        } else {
            "terminal"
        };
        Ok(Self {
            role,
            pool,
            owner: format!("{kind}-{}-{}", std::process::id(), random_name()).into(),
            host_name: rustix::system::uname().nodename().to_string_lossy().into(),
            news: postgres
                .as_ref()
                .map_or_else(Arc::default, News::shared_through),
            postgres,
            is_patient: false,
            claim: None,
        })
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// This machine's name, where others may share the database.
    pub fn machine(&self) -> Option<&str> {
        self.postgres.as_ref().map(|_| &*self.host_name)
    }

    /// The database's time, in milliseconds.
    pub(crate) async fn clock(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT now FROM clock")
            .fetch_one(&mut *self.connect().await?)
            .await?)
    }

    /// A run's stored events after `seq`, at most `limit`.
    pub async fn journal(&self, id: &RunId, seq: i64, limit: i64) -> Result<Vec<Record>> {
        let query = sqlx::query(
            "SELECT record FROM journal WHERE run_id = $1 AND seq > $2 ORDER BY seq LIMIT $3",
        );
        self.select(query.bind(id.as_str()).bind(seq).bind(limit), |row| {
            read(row, "record")
        })
        .await
    }

    /// Commits with `events` added to the journal. Only then does anyone see them.
    async fn commit(
        &self,
        mut transaction: Transaction,
        id: &RunId,
        events: Vec<Event>,
    ) -> Result<()> {
        let last = last_seq(&mut transaction, id).await?;
        let mut records = Vec::new();
        for (seq, event) in (last + 1..).zip(events) {
            let record = Record {
                event,
                run_id: id.clone(),
                seq: Some(seq),
                at: Utc::now(),
            };
            let insert =
                sqlx::query("INSERT INTO journal (run_id, seq, record) VALUES ($1, $2, $3)");
            insert
                .bind(id.as_str())
                .bind(seq)
                .bind(json(&record)?)
                .execute(&mut *transaction)
                .await?;
            records.push(record);
        }
        transaction.commit().await?;
        records
            .into_iter()
            .for_each(|record| self.news.announce(record));
        Ok(())
    }

    async fn select<T>(
        &self,
        query: Statement<'_>,
        read: impl Fn(&AnyRow) -> Result<T>,
    ) -> Result<Vec<T>> {
        query
            .fetch_all(&mut *self.connect().await?)
            .await?
            .iter()
            .map(read)
            .collect()
    }

    async fn find<T>(
        &self,
        query: Statement<'_>,
        read: impl Fn(&AnyRow) -> Result<T>,
    ) -> Result<Option<T>> {
        query
            .fetch_optional(&mut *self.connect().await?)
            .await?
            .as_ref()
            .map(read)
            .transpose()
    }

    /// Returns how many rows it changed.
    async fn write(&self, statement: Statement<'_>) -> Result<u64> {
        if self.claim.is_none() {
            return Ok(statement
                .execute(&mut *self.connect().await?)
                .await?
                .rows_affected());
        }
        let mut transaction = self.begin().await?;
        let rows = statement.execute(&mut *transaction).await?.rows_affected();
        Ok(transaction.commit().await.map(|()| rows)?)
    }
}

async fn last_seq(transaction: &mut Transaction, id: &RunId) -> Result<i64> {
    let query = sqlx::query_scalar("SELECT COALESCE(MAX(seq), 0) FROM journal WHERE run_id = $1");
    Ok(query
        .bind(id.as_str())
        .fetch_one(&mut **transaction)
        .await?)
}

/// Easy to read aloud and to type: no letters that look like digits.
fn random_name() -> String {
    const LETTERS: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
    (0..10)
        .map(|_| char::from(LETTERS[fastrand::usize(..LETTERS.len())]))
        .collect()
}

fn thread_key(issue: &IssueRef) -> String {
    issue.to_string().to_lowercase()
}

fn thread_of(key: &str) -> Option<IssueRef> {
    let (repo, number) = key.split_once('#')?;
    Some(IssueRef {
        repo: repo.parse().ok()?,
        number: number.parse().ok()?,
    })
}

fn today() -> String {
    Utc::now().date_naive().to_string()
}

fn now() -> i64 {
    Utc::now().timestamp_millis()
}

fn json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

/// A column of JSON, where NULL reads as `null`.
fn read<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T> {
    let text: Option<String> = row.try_get(column)?;
    serde_json::from_str(text.as_deref().unwrap_or("null"))
        .with_context(|| format!("A stored {column} is damaged"))
}
