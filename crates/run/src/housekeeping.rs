//! Removes what dead processes have left, and what has grown old.

use std::time::Duration;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use pullwright_git::{Custody, Mirror};
use pullwright_protocol::State;
use tracing::{info, warn};

use crate::Runner;

const EVERY: Duration = Duration::from_secs(60);
/// Old things are deleted in one round of this many.
const RETENTION_EVERY: u64 = 60;

/// How long things are kept. `None` means for ever.
#[derive(Clone, Copy)]
pub struct Retention {
    /// A run, after its end.
    pub run: Option<TimeDelta>,
    /// A mirror, after its last use.
    pub mirror: Option<TimeDelta>,
}

impl Runner {
    pub(crate) async fn keep_house(&self, retention: Retention) {
        for round in 0.. {
            if let Err(error) = self.remove_orphans().await {
                warn!("cannot remove orphaned sandboxes: {error:#}");
            }
            if let Err(error) = self.store.index_runs().await {
                warn!("cannot index runs for searching: {error:#}");
            }
            if round % RETENTION_EVERY == 0
                && let Err(error) = self.delete_the_old(retention).await
            {
                warn!("cannot delete old runs and caches: {error:#}");
            }
            // The second round comes soon, for a process that died just now and whose runs are taken over by then.
            tokio::time::sleep(if round == 0 { EVERY / 10 } else { EVERY }).await;
        }
    }

    /// Removes the sandboxes of epochs that are over. Those of runs that we do not know are another server's.
    pub async fn remove_orphans(&self) -> Result<()> {
        Custody::remove_abandoned(&self.cache).await;
        for sandbox in self.sandboxes.existing().await? {
            let Some(Ok(id)) = sandbox.label.split('.').next().map(str::parse) else {
                continue;
            };
            let Ok(run) = self.store.run(&id).await else {
                continue;
            };
            // A terminal may only be suspended.
            let is_in_use =
                run.state() == State::Working && Utc::now() - run.seen_at < TimeDelta::hours(1);
            if !is_in_use || run.sandbox_label() != sandbox.label {
                self.sandboxes.remove(&sandbox).await?;
            }
        }
        Ok(())
    }

    async fn delete_the_old(&self, retention: Retention) -> Result<()> {
        self.setup_cache.remove_expired()?;
        if let Some(life) = retention.mirror {
            Mirror::remove_unused(&self.cache, life.to_std()?).await?;
        }
        if let Some(life) = retention.run {
            let runs = self.store.delete_old_runs(life).await?;
            if runs > 0 {
                info!(runs, "deleted old runs");
            }
        }
        Ok(self.store.delete_old_records().await?)
    }
}
