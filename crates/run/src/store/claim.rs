//! Duties that one process has at a time, whichever machine it is on.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use pullwright_github::Fence;
use sqlx::AnyConnection;
use tokio::time::sleep;

use super::{
    Lost, Store,
    lease::{HEARTBEAT, PRESUMED_DEAD},
    random_name,
};

const RETRY: Duration = Duration::from_millis(250);

pub(super) struct Claim {
    name: String,
    holder: String,
}

impl Claim {
    pub(super) async fn renew(&self, connection: &mut AnyConnection) -> Result<()> {
        let renew = sqlx::query(
            "UPDATE claims SET seen_at = (SELECT now FROM clock) WHERE name = $1 AND holder = $2",
        );
        ensure!(
            renew
                .bind(&self.name)
                .bind(&self.holder)
                .execute(connection)
                .await?
                .rows_affected()
                == 1,
            Lost
        );
        Ok(())
    }
}

impl Store {
    /// Waits until no living process has the duty, then does it. `duty` gets a store that refuses its writes
    /// once another process has taken over, and is then dropped.
    pub async fn exclusively<T, F>(&self, name: &str, duty: impl FnOnce(Store) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let claim = Arc::new(Claim {
            name: name.into(),
            holder: format!("{} {}", self.owner, random_name()),
        });
        while !self.try_claim(&claim).await? {
            sleep(RETRY).await;
        }
        let claimed = Self {
            claim: Some(claim.clone()),
            ..self.clone()
        };
        let lost = async {
            while !claimed.check().await.is_err_and(|error| error.is::<Lost>()) {
                sleep(HEARTBEAT).await;
            }
        };
        let outcome = tokio::select! {
            outcome = duty(claimed.clone()) => outcome,
            () = lost => Err(Lost.into()),
        };
        // Should this fail, the claim lapses by itself.
        let release = sqlx::query("DELETE FROM claims WHERE name = $1 AND holder = $2");
        let _ = self.write(release.bind(name).bind(&claim.holder)).await;
        outcome
    }

    async fn try_claim(&self, claim: &Claim) -> Result<bool> {
        let take = sqlx::query(
            "INSERT INTO claims (name, holder, seen_at) VALUES ($1, $2, (SELECT now FROM clock))
             ON CONFLICT (name) DO UPDATE SET holder = $2, seen_at = excluded.seen_at
             WHERE claims.seen_at < excluded.seen_at - $3",
        );
        Ok(self
            .write(
                take.bind(&claim.name)
                    .bind(&claim.holder)
                    .bind(PRESUMED_DEAD),
            )
            .await?
            == 1)
    }
}

#[async_trait]
impl Fence for Store {
    async fn check(&self) -> Result<()> {
        match &self.claim {
            Some(claim) => claim.renew(&mut *self.connect().await?).await,
            None => Ok(()),
        }
    }
}
