//! The database: the truth about every run. Queries keep to the SQL that SQLite and PostgreSQL share.
//!
//! What only another crate understands, such as an engine's conversation, is kept as JSON and not looked into.

mod attempts;
mod candidates;
mod claim;
mod costs;
mod database;
mod edits;
mod encoding;
mod error;
mod follow;
mod inbox;
mod inheritance;
mod jobs;
mod journal;
mod lease;
mod measurements;
mod metrics;
mod news;
mod overview;
mod owner;
mod queue;
mod replies;
mod retention;
mod runs;
mod search;
mod search_terms;
mod solutions;
mod transitions;
mod vault;
mod writes;

use std::{path::Path, sync::Arc};

use pullwright_secrets::Secrets;
use sqlx::{
    Any, AnyPool, FromRow, PgPool,
    any::{AnyArguments, AnyRow},
    query::Query,
};

pub use self::{
    attempts::{AttemptState, Standing},
    candidates::{Allowance, Guidance, ModelCall},
    error::StoreError,
    follow::Follower,
    inbox::{Delivery, DeliveryKind, Handled, NewDelivery},
    inheritance::Uncommitted,
    jobs::{Job, JobQueue},
    lease::Lease,
    owner::Role,
    queue::WorkSignal,
    runs::{Push, PushedCommit, Run},
    search::Search,
    solutions::Proposal,
    transitions::{Asker, Handover, Transition},
    writes::Write,
};
use self::{claim::Claim, news::News, owner::Owner};

type Result<T> = std::result::Result<T, StoreError>;
type Statement<'a> = Query<'a, Any, AnyArguments>;
type Transaction = sqlx::Transaction<'static, Any>;

/// One process's way into the database. Clones share their connections.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    /// The same database, for what only PostgreSQL can do.
    postgres: Option<PgPool>,
    /// This process, as the owner of runs.
    process: Arc<Owner>,
    host_name: Arc<str>,
    news: Arc<News>,
    /// What is masked in every event.
    secrets: Secrets,
    /// It waits for a database that is away, however long.
    is_patient: bool,
    /// It writes only while this process has that duty.
    claim: Option<Arc<Claim>>,
}

impl Store {
    /// Opens the database at `url`, and brings its tables up to date.
    pub async fn open(url: &str, home: &Path, role: Role) -> anyhow::Result<Self> {
        let process = Owner::this_process(role);
        let pool = database::open(url, home, &process.name).await?;
        let postgres = database::postgres(url, &process.name)?;
        if let (Some(pool), Role::Server) = (&postgres, role) {
            jobs::set_up(pool).await?;
        }
        Ok(Self {
            pool,
            process: process.into(),
            host_name: rustix::system::uname().nodename().to_string_lossy().into(),
            news: postgres
                .as_ref()
                .map_or_else(Arc::default, News::shared_through),
            postgres,
            secrets: Secrets::default(),
            is_patient: false,
            claim: None,
        })
    }

    /// The same store, which masks `secrets` in each event before it is stored or shown.
    pub fn masking(self, secrets: Secrets) -> Self {
        Self { secrets, ..self }
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn role(&self) -> Role {
        self.process.role
    }

    /// This machine's name, where others may share the database.
    pub fn machine(&self) -> Option<&str> {
        self.postgres.as_ref().map(|_| &*self.host_name)
    }

    /// The database's time, in milliseconds. Heartbeats use it, so machines need not agree on the time.
    pub async fn clock(&self) -> Result<i64> {
        self.number(sqlx::query("SELECT now FROM clock")).await
    }

    /// All the rows of a query.
    async fn rows<T: for<'r> FromRow<'r, AnyRow>>(&self, query: Statement<'_>) -> Result<Vec<T>> {
        let rows = query.fetch_all(&mut *self.connect().await?).await?;
        Ok(rows.iter().map(T::from_row).collect::<sqlx::Result<_>>()?)
    }

    /// The first row of a query, if it has one.
    async fn row<T: for<'r> FromRow<'r, AnyRow>>(&self, query: Statement<'_>) -> Result<Option<T>> {
        let row = query.fetch_optional(&mut *self.connect().await?).await?;
        Ok(row.as_ref().map(T::from_row).transpose()?)
    }

    /// The one number that a query gives.
    async fn number(&self, query: Statement<'_>) -> Result<i64> {
        let row = query.fetch_one(&mut *self.connect().await?).await?;
        Ok(sqlx::Row::try_get(&row, 0)?)
    }

    /// Whether a query has any row.
    async fn exists(&self, query: Statement<'_>) -> Result<bool> {
        let row = query.fetch_optional(&mut *self.connect().await?).await?;
        Ok(row.is_some())
    }

    /// Runs one statement, and returns how many rows it changed.
    async fn execute(&self, statement: Statement<'_>) -> Result<u64> {
        if self.claim.is_none() {
            let done = statement.execute(&mut *self.connect().await?).await?;
            return Ok(done.rows_affected());
        }
        let mut transaction = self.begin().await?;
        let done = statement.execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(done.rows_affected())
    }
}

/// A name that is easy to read aloud and to type: it has no letters that look like digits.
fn random_name() -> String {
    const LETTERS: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
    let letter = |_| char::from(LETTERS[fastrand::usize(..LETTERS.len())]);
    (0..10).map(letter).collect()
}
