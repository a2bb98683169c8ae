//! The database: the truth about every run. Queries keep to the SQL that SQLite and PostgreSQL share.

mod follow;
mod inbox;
mod lease;
mod queue;
mod replies;
mod runs;
mod search;
mod vault;

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, bail};
use chrono::Utc;
use pullwright_protocol::{Event, IssueRef, Record, RunId};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Any, AnyPool, Executor, Row,
    any::{AnyPoolOptions, AnyRow},
    migrate::MigrateError,
};
use tokio::sync::{Notify, broadcast};

pub use self::{
    follow::Follower,
    inbox::{Delivery, Handled},
    lease::{Lease, Lost},
    replies::{Offer, Reply},
    runs::Proposal,
    search::Search,
};
use crate::{Misuse, lock};

type Transaction = sqlx::Transaction<'static, Any>;

/// A view that falls further behind catches up from the journal.
const LIVE_EVENTS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Terminal,
    Server,
}

#[derive(Clone)]
pub struct Store {
    role: Role,
    queued: Arc<Notify>,
    pool: AnyPool,
    /// This process, as the owner of runs.
    owner: Arc<str>,
    live: broadcast::Sender<Arc<Record>>,
}

impl Store {
    /// Opens the database at `url`, and brings its tables up to date.
    pub async fn open(url: &str, home: &Path, role: Role) -> Result<Self> {
        if !url.starts_with("sqlite:") {
            bail!(Misuse(
                "The database must be SQLite, with a URL like sqlite:///var/lib/pullwright.db".into()
            ));
        }
        sqlx::any::install_default_drivers();
        let _alone = lock(home.join("database.lock")).await?;
        let url = if url.contains('?') { url.into() } else { format!("{url}?mode=rwc") };
        // SQLite has one writer. Queueing for one connection is fairer and quicker than its own retries.
        let options = AnyPoolOptions::new().max_connections(1).test_before_acquire(false);
        let options = options.after_connect(|connection, _| {
            let pragmas = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL";
            Box::pin(async move { connection.execute(pragmas).await.map(drop) })
        });
        let pool = options.connect(&url).await.with_context(|| format!("Cannot open the database {url}"))?;
        match sqlx::migrate!("migrations/sqlite").run(&pool).await {
            Err(MigrateError::VersionMissing(_)) => {
                bail!("{url} is from a newer Pullwright. Upgrade this one.")
            }
            result => result.with_context(|| format!("Cannot bring the database {url} up to date"))?,
        }
        let kind = if role == Role::Server { "server" } else { "terminal" };
        let owner = format!("{kind}-{}-{}", std::process::id(), random_name()).into();
        Ok(Self { role, queued: Arc::default(), pool, owner, live: broadcast::Sender::new(LIVE_EVENTS) })
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// A run's stored events after `seq`, at most `limit`.
    pub async fn journal(&self, id: &RunId, seq: i64, limit: i64) -> Result<Vec<Record>> {
        let query =
            sqlx::query("SELECT record FROM journal WHERE run_id = $1 AND seq > $2 ORDER BY seq LIMIT $3");
        let rows = query.bind(id.as_str()).bind(seq).bind(limit).fetch_all(&self.pool).await?;
        rows.iter().map(|row| read(row, "record")).collect()
    }

    /// Commits with `events` added to the journal. Only then does anyone see them.
    async fn commit(&self, mut transaction: Transaction, id: &RunId, events: Vec<Event>) -> Result<()> {
        let last = last_seq(&mut transaction, id).await?;
        let mut records = Vec::new();
        for (seq, event) in (last + 1..).zip(events) {
            let record = Record { event, run_id: id.clone(), seq: Some(seq), at: Utc::now() };
            let insert = sqlx::query("INSERT INTO journal (run_id, seq, record) VALUES ($1, $2, $3)");
            insert.bind(id.as_str()).bind(seq).bind(json(&record)?).execute(&mut *transaction).await?;
            records.push(record);
        }
        transaction.commit().await?;
        records.into_iter().for_each(|record| self.announce(record));
        Ok(())
    }

    fn announce(&self, record: Record) {
        // It fails only where nobody is watching.
        let _ = self.live.send(Arc::new(record));
    }
}

async fn last_seq(transaction: &mut Transaction, id: &RunId) -> Result<i64> {
    let query = sqlx::query_scalar("SELECT COALESCE(MAX(seq), 0) FROM journal WHERE run_id = $1");
    Ok(query.bind(id.as_str()).fetch_one(&mut **transaction).await?)
}

/// Easy to read aloud and to type: no letters that look like digits.
fn random_name() -> String {
    const LETTERS: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
    (0..10).map(|_| char::from(LETTERS[fastrand::usize(..LETTERS.len())])).collect()
}

fn thread_key(issue: &IssueRef) -> String {
    issue.to_string().to_lowercase()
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
