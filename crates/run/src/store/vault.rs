//! Named bytes that the server has encrypted.

use anyhow::Result;
use chrono::TimeDelta;

use super::{Store, now};

impl Store {
    pub async fn put_sealed(
        &self,
        name: &str,
        sealed: &[u8],
        life: Option<TimeDelta>,
    ) -> Result<()> {
        self.write(sqlx::query("DELETE FROM vault WHERE expires_at < $1").bind(now()))
            .await?;
        let put = sqlx::query(
            "INSERT INTO vault (name, sealed, expires_at) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET sealed = $2, expires_at = $3",
        );
        let expires_at = life.map_or(i64::MAX, |life| now() + life.num_milliseconds());
        self.write(put.bind(name).bind(sealed).bind(expires_at))
            .await
            .map(drop)
    }

    /// For good, unless the name is taken.
    pub async fn add_sealed(&self, name: &str, sealed: &[u8]) -> Result<()> {
        let add = "INSERT INTO vault (name, sealed, expires_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.write(sqlx::query(add).bind(name).bind(sealed).bind(i64::MAX))
            .await
            .map(drop)
    }

    pub async fn sealed(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let get =
            sqlx::query_scalar("SELECT sealed FROM vault WHERE name = $1 AND expires_at > $2");
        Ok(get
            .bind(name)
            .bind(now())
            .fetch_optional(&mut *self.connect().await?)
            .await?)
    }

    pub async fn remove_sealed(&self, name: &str) -> Result<()> {
        self.write(sqlx::query("DELETE FROM vault WHERE name = $1").bind(name))
            .await
            .map(drop)
    }
}
