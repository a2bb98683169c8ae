//! Named bytes that the server has encrypted.

use anyhow::Result;
use chrono::TimeDelta;

use super::{Store, now};

impl Store {
    pub async fn put_sealed(&self, name: &str, sealed: &[u8], life: Option<TimeDelta>) -> Result<()> {
        sqlx::query("DELETE FROM vault WHERE expires_at < $1").bind(now()).execute(&self.pool).await?;
        let put = sqlx::query(
            "INSERT INTO vault (name, sealed, expires_at) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET sealed = $2, expires_at = $3",
        );
        let expires_at = life.map_or(i64::MAX, |life| now() + life.num_milliseconds());
        put.bind(name).bind(sealed).bind(expires_at).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn sealed(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let get = sqlx::query_scalar("SELECT sealed FROM vault WHERE name = $1 AND expires_at > $2");
        Ok(get.bind(name).bind(now()).fetch_optional(&self.pool).await?)
    }

    pub async fn remove_sealed(&self, name: &str) -> Result<()> {
        sqlx::query("DELETE FROM vault WHERE name = $1").bind(name).execute(&self.pool).await?;
        Ok(())
    }
}
