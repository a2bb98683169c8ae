//! Opens either kind of database, and reaches it.

use std::{fs::File, path::Path, time::Duration};

use anyhow::{Context, bail, ensure};
use backon::{ConstantBuilder, Retryable};
use pullwright_protocol::Refusal::Misuse;
use sqlx::{
    Any, AnyPool, AssertSqlSafe, Executor, PgPool,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migrator},
    pool::PoolConnection,
    postgres::PgPoolOptions,
};
use tracing::warn;
use url::{Position, Url};

use crate::{Result, Store, StoreError, Transaction};

/// How long a request waits for a connection to PostgreSQL.
const CONNECT: Duration = Duration::from_secs(5);
const CONNECTIONS: u32 = 10;
/// For news and for handing out jobs.
const POSTGRES_ONLY_CONNECTIONS: u32 = 3;
const UNTIL_IT_ANSWERS: ConstantBuilder = ConstantBuilder::new()
    .with_delay(Duration::from_millis(250))
    .without_max_times();

fn is_postgres(url: &str) -> bool {
    url.starts_with("postgres://") || url.starts_with("postgresql://")
}

/// Connects, and brings the tables up to date. `process` is our name as the owner of runs.
pub async fn open(url: &str, home: &Path, process: &str) -> anyhow::Result<AnyPool> {
    sqlx::any::install_default_drivers();
    if is_postgres(url) {
        open_postgres(url, process).await
    } else if url.starts_with("sqlite:") {
        open_sqlite(url, home).await
    } else {
        bail!(Misuse(
            "The database's URL must be like postgres://user:password@host/pullwright or \
             sqlite:///var/lib/pullwright.db"
                .into()
        ))
    }
}

async fn open_postgres(url: &str, process: &str) -> anyhow::Result<AnyPool> {
    // A password with one of these ends up in the path, which error messages would show.
    ensure!(
        Url::parse(url).is_ok_and(|url| !url[Position::BeforePath..].contains('@')),
        Misuse("The database's URL is malformed. In a password, write / as %2F, # as %23 and ? as %3F.".into())
    );
    let options = AnyPoolOptions::new()
        .max_connections(CONNECTIONS)
        .acquire_timeout(CONNECT);
    let pool = connect(options, url, postgres_session(process)).await?;
    migrate(&pool, url, sqlx::migrate!("migrations/postgres")).await?;
    Ok(pool)
}

async fn open_sqlite(url: &str, home: &Path) -> anyhow::Result<AnyPool> {
    // SQLite has no lock of its own that would keep two processes from migrating at once.
    let lock = File::create(home.join("database.lock"))?;
    let _alone = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
    let url = if url.contains('?') {
        url.into()
    } else {
        format!("{url}?mode=rwc")
    };
    // SQLite has one writer. Queueing for one connection is fairer and quicker than its own retries.
    let options = AnyPoolOptions::new()
        .max_connections(1)
        .test_before_acquire(false);
    let pool = connect(options, &url, "PRAGMA busy_timeout = 30000".into()).await?;

    let pages = sqlx::query_scalar::<_, i64>("PRAGMA page_count")
        .fetch_one(&pool)
        .await;
    let is_empty = pages.is_ok_and(|pages| pages == 0);
    if is_empty {
        // An empty file needs no journal on disk while it changes its mode.
        pool.execute("PRAGMA journal_mode = MEMORY").await?;
    }
    // Migrations need not wait for the disk: the first write after them does, for all of them.
    pool.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        .await
        .with_context(|| format!("Cannot open the database {url}"))?;
    let migrations = sqlx::migrate!("migrations/sqlite");
    if is_empty {
        create_tables(&pool, &migrations).await?;
    } else {
        migrate(&pool, &url, migrations).await?;
    }
    pool.execute("PRAGMA synchronous = FULL").await?;
    Ok(pool)
}

/// Makes today's tables in an empty file. That is far quicker than going through their history.
async fn create_tables(pool: &AnyPool, migrations: &Migrator) -> anyhow::Result<()> {
    let mut transaction = pool.begin().await?;
    transaction.execute(include_str!("../sqlite.sql")).await?;
    migrations.skip(&mut *transaction, None).await?;
    Ok(transaction.commit().await?)
}

/// A pool for what only PostgreSQL can do, where `url` is one's.
pub fn postgres(url: &str, process: &str) -> anyhow::Result<Option<PgPool>> {
    if !is_postgres(url) {
        return Ok(None);
    }
    let options = postgres_options(process).max_connections(POSTGRES_ONLY_CONNECTIONS);
    Ok(Some(options.connect_lazy(url)?))
}

pub fn postgres_options(process: &str) -> PgPoolOptions {
    let session = postgres_session(process);
    PgPoolOptions::new()
        .acquire_timeout(CONNECT)
        .after_connect(move |connection, _| {
            let session = AssertSqlSafe(session.clone());
            Box::pin(async move { connection.execute(session).await.map(drop) })
        })
}

/// The settings of each connection to PostgreSQL.
///
/// The name shows others that this process is still there. The timeout takes its locks from a process that
/// is paused in mid-transaction, before its runs are taken over.
fn postgres_session(process: &str) -> String {
    format!("SET application_name = '{process}'; SET idle_in_transaction_session_timeout = '20s'")
}

async fn connect(options: AnyPoolOptions, url: &str, session: String) -> anyhow::Result<AnyPool> {
    let name = without_secrets(url);
    let options = options.after_connect(move |connection, _| {
        let session = AssertSqlSafe(session.clone());
        Box::pin(async move { connection.execute(session).await.map(drop) })
    });
    match options.connect(url).await {
        Err(sqlx::Error::PoolTimedOut) => {
            bail!("The database {name} does not answer. Start it, or mend its URL.")
        }
        pool => pool.with_context(|| format!("Cannot open the database {name}")),
    }
}

async fn migrate(pool: &AnyPool, url: &str, tables: Migrator) -> anyhow::Result<()> {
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
    pub fn patient(&self) -> Self {
        Self {
            is_patient: true,
            ..self.clone()
        }
    }

    pub(crate) async fn connect(&self) -> Result<PoolConnection<Any>> {
        self.reach(|| self.pool.acquire()).await
    }

    /// Begins a transaction. Under a claim, it checks that first, and keeps others from taking it meanwhile.
    pub(crate) async fn begin(&self) -> Result<Transaction> {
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
        let mut is_first_failure = true;
        ask.retry(UNTIL_IT_ANSWERS)
            .when(|_| self.is_patient)
            .notify(|error, _| {
                if is_first_failure {
                    warn!(%error, "waiting for the database");
                }
                is_first_failure = false;
            })
            .await
            .map_err(StoreError::Unavailable)
    }
}
