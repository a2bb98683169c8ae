//! Why the store failed.

use pullwright_protocol::RunId;

/// A failure of the store, as callers tell them apart.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The database is away or busy, and may be well again soon.
    #[error("The database does not answer")]
    Unavailable(#[source] sqlx::Error),
    #[error("The database cannot be written")]
    DiskFull(#[source] sqlx::Error),
    /// The database answered, and refused the statement. Waiting will not help.
    #[error("The database refused a query")]
    Query(#[source] sqlx::Error),
    #[error("A stored value is damaged: {0}")]
    Damaged(String),
    #[error("There is no run {0}. `pullwright runs` lists them.")]
    NoSuchRun(RunId),
    /// The run or the duty is no longer this process's.
    #[error("The run was cancelled, or another process has taken it over.")]
    Lost,
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::*;
        match &error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => {
                Self::Unavailable(error)
            }
            Database(cause) => variant_for(&cause.code().unwrap_or_default())(error),
            _ => Self::Query(error),
        }
    }
}

/// The variant for one of PostgreSQL's SQLSTATEs, which have five characters, or SQLite's result codes.
fn variant_for(code: &str) -> fn(sqlx::Error) -> StoreError {
    // Connections, a transaction that was rolled back, resources, a database that is closed, a shutdown, I/O.
    const PASSING_CLASSES: [&str; 6] = ["08", "40", "53", "55", "57", "58"];
    // A session that was idle too long, and a server that has become a standby.
    const PASSING_STATES: [&str; 2] = ["25P03", "25006"];
    const SQLITE_BUSY: u32 = 5;
    const SQLITE_LOCKED: u32 = 6;
    const SQLITE_IOERR: u32 = 10;
    const SQLITE_FULL: u32 = 13;

    if code == "53100" {
        return StoreError::DiskFull;
    }
    if code.len() == 5 {
        let is_passing =
            PASSING_STATES.contains(&code) || PASSING_CLASSES.iter().any(|it| code.starts_with(it));
        return if is_passing {
            StoreError::Unavailable
        } else {
            StoreError::Query
        };
    }
    // The low byte of an extended code is the primary one.
    match code.parse::<u32>().unwrap_or_default() & 0xff {
        SQLITE_BUSY | SQLITE_LOCKED => StoreError::Unavailable,
        SQLITE_IOERR | SQLITE_FULL => StoreError::DiskFull,
        _ => StoreError::Query,
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<pullwright_protocol::Invalid> for StoreError {
    fn from(error: pullwright_protocol::Invalid) -> Self {
        Self::Damaged(error.to_string())
    }
}
