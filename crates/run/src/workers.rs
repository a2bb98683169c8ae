//! Takes queued runs from the store, a few at a time.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
};
use tracing::{Instrument, error, info, info_span, warn};

use crate::{
    Runner, State,
    store::{Lease, Lost},
};

/// How long a stop waits for turns to end. A run that is cut off goes on from its last checkpoint.
const GRACE: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_secs(10);
const SWEEP: Duration = Duration::from_secs(300);

impl Runner {
    /// Works until `stopping` is cancelled, then hands its runs back.
    pub async fn work(&self, workers: usize) {
        let (slots, mut attempts) = (Arc::new(Semaphore::new(workers)), JoinSet::new());
        let sweeper = self.clone();
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            loop {
                if let Err(error) = sweeper.remove_orphans().await {
                    warn!("cannot look for orphaned sandboxes: {error:#}");
                }
                tokio::time::sleep(SWEEP).await;
            }
        }));
        while !self.stopping.is_cancelled() {
            if let Err(error) = self.take_runs(&slots, &mut attempts).await {
                error!(error = format!("{error:#}"), "cannot look for runs");
            }
            tokio::select! {
                () = self.store.wait_for_work() => {}
                Some(_) = attempts.join_next() => {}
                () = self.stopping.cancelled() => {}
            }
        }
        if tokio::time::timeout(GRACE, attempts.join_all()).await.is_err() {
            warn!("some runs were cut off in mid-turn");
        }
    }

    /// Removes the sandboxes of attempts that are over. Those of runs that we do not know are another server's.
    pub async fn remove_orphans(&self) -> Result<()> {
        for sandbox in self.sandboxes.existing().await? {
            let Some(Ok(id)) = sandbox.label.split('.').next().map(str::parse) else { continue };
            let Ok(run) = self.store.run(&id).await else { continue };
            // A terminal may only be suspended.
            let is_in_use = run.state == State::Working && Utc::now() - run.seen_at < TimeDelta::hours(1);
            if !is_in_use || run.label() != sandbox.label {
                self.sandboxes.remove(&sandbox).await?;
            }
        }
        Ok(())
    }

    async fn take_runs(&self, slots: &Arc<Semaphore>, attempts: &mut JoinSet<()>) -> Result<()> {
        if let runs @ 1.. = self.store.requeue_abandoned().await? {
            warn!(runs, "taking over from a server that has died");
        }
        while let Some(id) = self.store.next_queued(true).await? {
            self.spawn(self.store.take(&id).await?, None, attempts);
        }
        while let Ok(slot) = slots.clone().try_acquire_owned()
            && let Some(id) = self.store.next_queued(false).await?
        {
            self.spawn(self.store.take(&id).await?, Some(slot), attempts);
        }
        Ok(())
    }

    fn spawn(&self, lease: Option<Lease>, slot: Option<OwnedSemaphorePermit>, attempts: &mut JoinSet<()>) {
        let Some(lease) = lease else { return };
        let (runner, span) = (self.clone(), info_span!("run", id = %lease.id()));
        let attempt = async move {
            info!("taken");
            match runner.drive(lease.clone()).await {
                Ok(rest) => info!(?rest, "given up"),
                Err(error) => {
                    error!(error = format!("{error:#}"), "cannot record how it ended, so it is queued again");
                    tokio::time::sleep(RETRY).await;
                    while lease
                        .release(State::Queued, Vec::new(), false)
                        .await
                        .is_err_and(|error| !error.is::<Lost>())
                    {
                        tokio::time::sleep(RETRY).await;
                    }
                }
            }
            drop(slot);
        };
        attempts.spawn(attempt.instrument(span));
    }
}
