//! Named bytes that the server has encrypted.

use chrono::TimeDelta;

use crate::{Result, Store, encoding::now};

impl Store {
    /// Stores `sealed` for `life`, or for good, in place of whatever had that name.
    pub async fn put_sealed(
        &self,
        name: &str,
        sealed: &[u8],
        life: Option<TimeDelta>,
    ) -> Result<()> {
        self.execute(sqlx::query("DELETE FROM vault WHERE expires_at < $1").bind(now()))
            .await?;
        let put = sqlx::query(
            "INSERT INTO vault (name, sealed, expires_at) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET sealed = $2, expires_at = $3",
        );
        let expires_at = life.map_or(i64::MAX, |life| now() + life.num_milliseconds());
        self.execute(put.bind(name).bind(sealed).bind(expires_at))
            .await?;
        Ok(())
    }

    /// Stores `sealed` for good, unless the name is taken.
    pub async fn add_sealed(&self, name: &str, sealed: &[u8]) -> Result<()> {
        let add = sqlx::query(
            "INSERT INTO vault (name, sealed, expires_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        );
        self.execute(add.bind(name).bind(sealed).bind(i64::MAX))
            .await?;
        Ok(())
    }

    pub async fn sealed(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let get = sqlx::query("SELECT sealed FROM vault WHERE name = $1 AND expires_at > $2");
        let row: Option<(Vec<u8>,)> = self.row(get.bind(name).bind(now())).await?;
        Ok(row.map(|(sealed,)| sealed))
    }

    pub async fn remove_sealed(&self, name: &str) -> Result<()> {
        self.execute(sqlx::query("DELETE FROM vault WHERE name = $1").bind(name))
            .await?;
        Ok(())
    }
}
