//! The database that a world's processes share.

use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};

use crate::world::*;

/// Of a database on the PostgreSQL that `scripts/test` starts.
fn postgres_url(name: &str) -> String {
    let socket = std::env::var("PULLWRIGHT_TEST_POSTGRES").expect("run this through scripts/test");
    format!("postgres://pullwright@localhost/{name}?host={socket}")
}

/// The first column of each row, which must be text.
async fn query(url: &str, sql: &str) -> Vec<String> {
    sqlx::any::install_default_drivers();
    let mut connection = AnyConnection::connect(url).await.unwrap();
    let rows = sqlx::raw_sql(AssertSqlSafe(sql))
        .fetch_all(&mut connection)
        .await
        .unwrap();
    connection.close().await.unwrap();
    rows.iter().map(|row| row.get(0)).collect()
}

impl World {
    pub async fn use_postgres(&mut self) {
        if self.postgres.is_none() {
            let name = format!("world_{}", fastrand::u64(..));
            query(
                &postgres_url("postgres"),
                &format!("CREATE DATABASE {name}"),
            )
            .await;
            self.set("DATABASE_URL", postgres_url(&name));
            self.set("PULLWRIGHT_SECRET_KEY", "invented-secret-key");
            self.postgres = Some(name);
        }
    }

    pub fn database_url(&self) -> String {
        let sqlite = || format!("sqlite://{}", self.data().join("pullwright.db").display());
        self.postgres.as_deref().map_or_else(sqlite, postgres_url)
    }

    pub async fn sql(&self, sql: &str) -> Vec<String> {
        query(&self.database_url(), sql).await
    }

    /// Waits until the runs, the oldest first, are in these states.
    pub async fn states_become(&self, states: &[&str]) {
        let all = "SELECT state FROM runs ORDER BY created_at";
        eventually(&format!("the runs are {states:?}"), async || {
            self.sql(all).await == states
        })
        .await;
    }

    /// While it is away, PostgreSQL ends every connection to it and refuses new ones.
    pub async fn set_database_away(&self, is_away: bool) {
        let name = self.postgres.as_ref().unwrap();
        let server = postgres_url("postgres");
        query(
            &server,
            &format!("ALTER DATABASE {name} ALLOW_CONNECTIONS {}", !is_away),
        )
        .await;
        let end = "SELECT pg_terminate_backend(pid)::text FROM pg_stat_activity";
        query(
            &server,
            &format!("{end} WHERE datname = '{name}' AND {is_away}"),
        )
        .await;
    }
}
