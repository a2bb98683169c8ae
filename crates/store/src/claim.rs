//! Duties that one process has at a time, whichever machine it is on.

use std::{sync::Arc, time::Duration};

use sqlx::AnyConnection;
use tokio::time::sleep;

use crate::{
    Result, Store, StoreError,
    owner::{HEARTBEAT, SILENCE_WHEN_GONE},
    random_name,
};

const RETRY: Duration = Duration::from_millis(250);

/// One holder's right to a duty, for as long as it sends heartbeats.
pub struct Claim {
    name: String,
    /// The process's name, a space, and a name for this one claim.
    holder: String,
}

impl Claim {
    /// Sends one heartbeat, which fails where another has the duty by now.
    pub async fn renew(&self, connection: &mut AnyConnection) -> Result<()> {
        let renew = sqlx::query(
            "UPDATE claims SET seen_at = (SELECT now FROM clock) WHERE name = $1 AND holder = $2",
        )
        .bind(&self.name)
        .bind(&self.holder);
        match renew.execute(connection).await?.rows_affected() {
            0 => Err(StoreError::Lost),
            _ => Ok(()),
        }
    }
}

impl Store {
    /// Waits until no living process has the duty `name`, then does it.
    ///
    /// `duty` gets a store that refuses its writes once another process has taken over, and is then dropped.
    pub async fn exclusively<T, F>(
        &self,
        name: &str,
        duty: impl FnOnce(Store) -> F,
    ) -> anyhow::Result<T>
    where
        F: Future<Output = anyhow::Result<T>>,
    {
        let claim = Arc::new(Claim {
            name: name.into(),
            holder: format!("{} {}", self.process.name, random_name()),
        });
        while !self.try_claim(&claim).await? {
            sleep(RETRY).await;
        }
        let claimed = Self {
            claim: Some(claim.clone()),
            ..self.clone()
        };
        let keep_alive = async {
            while !matches!(claimed.check_claim().await, Err(StoreError::Lost)) {
                sleep(HEARTBEAT).await;
            }
        };
        let outcome = tokio::select! {
            outcome = duty(claimed.clone()) => outcome,
            () = keep_alive => Err(StoreError::Lost.into()),
        };
        // Should this fail, the claim lapses by itself.
        let release = sqlx::query("DELETE FROM claims WHERE name = $1 AND holder = $2");
        let _ = self.execute(release.bind(name).bind(&claim.holder)).await;
        outcome
    }

    /// Fails where this store is for a duty that another process has taken over.
    pub async fn check_claim(&self) -> Result<()> {
        match &self.claim {
            Some(claim) => claim.renew(&mut *self.connect().await?).await,
            None => Ok(()),
        }
    }

    /// Gives up every duty of this process, so that another need not wait for them to lapse.
    pub async fn release_claims(&self) -> Result<()> {
        let release = sqlx::query("DELETE FROM claims WHERE holder LIKE $1");
        self.execute(release.bind(format!("{} %", self.process.name)))
            .await?;
        Ok(())
    }

    async fn try_claim(&self, claim: &Claim) -> Result<bool> {
        let take = sqlx::query(
            "INSERT INTO claims (name, holder, seen_at) VALUES ($1, $2, (SELECT now FROM clock))
             ON CONFLICT (name) DO UPDATE SET holder = $2, seen_at = excluded.seen_at
             WHERE claims.seen_at < excluded.seen_at - $3",
        )
        .bind(&claim.name)
        .bind(&claim.holder)
        .bind(SILENCE_WHEN_GONE);
        Ok(self.execute(take).await? == 1)
    }
}
