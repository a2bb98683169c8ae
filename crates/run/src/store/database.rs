//! Opens either kind of database, and reaches it.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use sqlx::{
    Any, AnyPool, Executor, PgPool,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migrator},
    pool::PoolConnection,
    postgres::PgPoolOptions,
};
use tracing::warn;
use url::{Position, Url};

use super::{Store, Transaction};
use crate::{Misuse, files::lock};

/// How long a request waits for PostgreSQL.
const CONNECT: Duration = Duration::from_secs(5);
const CONNECTIONS: u32 = 10;
/// A process that is paused in mid-transaction must not keep its locks.
const POSTGRES_SESSION: &str = "SET idle_in_transaction_session_timeout = '3s'";
const MALFORMED: &str =
    "The database's URL is malformed. In a password, write / as %2F, # as %23 and ? as %3F.";
const UNREACHABLE: &str = "The database does not answer";

/// Whether the database failed, and not the work that was using it.
pub fn is_outage(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<sqlx::Error>())
}

fn is_postgres(url: &str) -> bool {
    url.starts_with("postgres://") || url.starts_with("postgresql://")
}

/// Also brings its tables up to date.
pub(super) async fn open(url: &str, home: &Path) -> Result<AnyPool> {
    sqlx::any::install_default_drivers();
    if is_postgres(url) {
        ensure!(
            Url::parse(url).is_ok_and(|url| !url[Position::BeforePath..].contains('@')),
            Misuse(MALFORMED.into())
        );
        let options = AnyPoolOptions::new()
            .max_connections(CONNECTIONS)
            .acquire_timeout(CONNECT);
        let pool = connect(options, url, POSTGRES_SESSION).await?;
        migrate(&pool, url, sqlx::migrate!("migrations/postgres"))
            .await
            .and(Ok(pool))
    } else if url.starts_with("sqlite:") {
        let _alone = lock(home.join("database.lock")).await?;
        let url = if url.contains('?') {
            url.into()
        } else {
            format!("{url}?mode=rwc")
        };
        // SQLite has one writer. Queueing for one connection is fairer and quicker than its own retries.
        let options = AnyPoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false);
        let pool = connect(options, &url, "PRAGMA busy_timeout = 30000").await?;
        if sqlx::query_scalar::<_, i64>("PRAGMA page_count")
            .fetch_one(&pool)
            .await
            .is_ok_and(|pages| pages == 0)
        {
            // An empty file needs no journal on disk while it changes its mode.
            pool.execute("PRAGMA journal_mode = MEMORY").await?;
        }
        // Migrations need not wait for the disk: the first write after them does, for all of them.
        pool.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            .await
            .with_context(|| format!("Cannot open the database {url}"))?;
        migrate(&pool, &url, sqlx::migrate!("migrations/sqlite")).await?;
        pool.execute("PRAGMA synchronous = FULL").await?;
        Ok(pool)
    } else {
        bail!(Misuse(
            "The database's URL must be like postgres://user:password@host/pullwright or \
             sqlite:///var/lib/pullwright.db"
                .into()
        ))
    }
}

pub(super) fn postgres(url: &str) -> Result<Option<PgPool>> {
    let options = PgPoolOptions::new()
        .max_connections(3)
        .acquire_timeout(CONNECT);
    let options = options.after_connect(|connection, _| {
        Box::pin(async move { connection.execute(POSTGRES_SESSION).await.map(drop) })
    });
    Ok(is_postgres(url)
        .then(|| options.connect_lazy(url))
        .transpose()?)
}

async fn connect(options: AnyPoolOptions, url: &str, session: &'static str) -> Result<AnyPool> {
    let name = without_secrets(url);
    let options = options.after_connect(move |connection, _| {
        Box::pin(async move { connection.execute(session).await.map(drop) })
    });
    match options.connect(url).await {
        Err(sqlx::Error::PoolTimedOut) => {
            bail!("The database {name} does not answer. Start it, or mend its URL.")
        }
        pool => pool.with_context(|| format!("Cannot open the database {name}")),
    }
}

async fn migrate(pool: &AnyPool, url: &str, tables: Migrator) -> Result<()> {
    let name = without_secrets(url);
    match tables.run(pool).await {
        Ok(()) => Ok(()),
        Err(MigrateError::VersionMissing(_)) => {
            bail!("{name} is from a newer Pullwright. Upgrade this one.")
        }
        Err(error) => {
            bail!("Cannot bring the database {name} up to date. Does its user own it? ({error})")
        }
    }
}

fn without_secrets(url: &str) -> String {
    let Ok(mut url) = Url::parse(url) else {
        return url.into();
    };
    let _ = url.set_password(None);
    url.set_query(None);
    url.into()
}

impl Store {
    /// A clone that waits for a database that is away, however long.
    pub(crate) fn patient(&self) -> Self {
        Self {
            is_patient: true,
            ..self.clone()
        }
    }

    pub(super) async fn connect(&self) -> Result<PoolConnection<Any>> {
        self.reach(|| self.pool.acquire()).await
    }

    /// Under a claim, it first checks that, and keeps others from taking it until the transaction ends.
    pub(super) async fn begin(&self) -> Result<Transaction> {
        let mut transaction = self.reach(|| self.pool.begin()).await?;
        if let Some(claim) = &self.claim {
            claim.renew(&mut transaction).await?;
        }
        Ok(transaction)
    }

    async fn reach<T, F: Future<Output = sqlx::Result<T>>>(
        &self,
        ask: impl Fn() -> F,
    ) -> Result<T> {
        let mut has_said = false;
        loop {
            match ask().await {
                Err(error) if self.is_patient => {
                    if !std::mem::replace(&mut has_said, true) {
                        warn!(%error, "waiting for the database");
                    }
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
                reached => return reached.context(UNREACHABLE),
            }
        }
    }
}
