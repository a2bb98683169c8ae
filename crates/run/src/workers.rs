//! Takes queued runs from the store, a few at a time.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
};
use tracing::{Instrument, error, info, info_span, warn};

use crate::{Runner, store::Lease};

/// How long a stop waits for turns to end. A run that is cut off goes on from its last checkpoint.
const GRACE: Duration = Duration::from_secs(20);

impl Runner {
    /// Works until `stopping` is cancelled, then hands its runs back.
    pub async fn work(&self, workers: usize) {
        let (slots, mut attempts) = (Arc::new(Semaphore::new(workers)), JoinSet::new());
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
            match runner.drive(lease).await {
                Ok(rest) => info!(?rest, "given up"),
                Err(error) => error!(error = format!("{error:#}"), "cannot record how it ended"),
            }
            drop(slot);
        };
        attempts.spawn(attempt.instrument(span));
    }
}
