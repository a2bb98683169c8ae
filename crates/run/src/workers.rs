//! Takes queued runs from the store, a few at a time.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tracing::{Instrument, error, info, info_span, warn};

use crate::{
    Retention, Runner, explain,
    store::{Lease, Lost},
};

/// How long a stop waits for turns to end. A run that is cut off goes on from its last checkpoint.
const GRACE: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_secs(2);
/// Without the database for this long, a process cannot tell who else was.
const OUT_OF_TOUCH: Duration = Duration::from_millis(2500);
/// For living workers to be heard again after that.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(8);

impl Runner {
    /// Works until `stopping` is cancelled, then hands its runs back.
    pub async fn work(&self, workers: usize, retention: Retention) {
        let (slots, mut attempts) = (Arc::new(Semaphore::new(workers)), JoinSet::new());
        let take_runs = async {
            loop {
                if let Err(error) = self.take_runs(&slots, &mut attempts).await {
                    error!(error = explain(&error), "cannot look for runs");
                    sleep(RETRY).await;
                }
                tokio::select! {
                    () = self.store.wait_for_work() => {}
                    Some(_) = attempts.join_next() => {}
                }
            }
        };
        let take_runs = async {
            if workers > 0 {
                take_runs.await
            }
        };
        let duties = async {
            tokio::join!(
                take_runs,
                self.watch_other_workers(),
                self.keep_house(retention)
            )
        };
        self.stopping.run_until_cancelled(duties).await;
        if timeout(GRACE, attempts.join_all()).await.is_err() {
            warn!("some runs were cut off in mid-turn");
        }
        if let Err(error) = self.store.hand_back().await {
            warn!("cannot hand runs back, so they will be taken over: {error:#}");
        }
    }

    async fn watch_other_workers(&self) {
        // A supervisor starts a process again just as the database comes back.
        let at_first = self
            .store
            .machine()
            .map_or(Duration::ZERO, |_| OUT_OF_TOUCH);
        let (mut in_touch, mut trusts_until) = (Instant::now(), Instant::now() + at_first);
        loop {
            if self.store.clock().await.is_ok() {
                if std::mem::replace(&mut in_touch, Instant::now()).elapsed() > OUT_OF_TOUCH {
                    trusts_until = in_touch + BENEFIT_OF_DOUBT;
                }
                if in_touch >= trusts_until
                    && let Ok(runs @ 1..) = self.store.requeue_abandoned().await
                {
                    warn!(runs, "taking over from a worker that has died");
                }
            }
            sleep(Duration::from_millis(250)).await;
        }
    }

    async fn take_runs(&self, slots: &Arc<Semaphore>, attempts: &mut JoinSet<()>) -> Result<()> {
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

    fn spawn(
        &self,
        lease: Option<Lease>,
        slot: Option<OwnedSemaphorePermit>,
        attempts: &mut JoinSet<()>,
    ) {
        let Some(lease) = lease else { return };
        let runner = Runner {
            store: self.store.patient(),
            ..self.clone()
        };
        let span = info_span!("run", id = %lease.id());
        let attempt = async move {
            info!("taken");
            match runner.drive(lease.clone()).await {
                Ok(rest) => info!(?rest, "given up"),
                Err(error) => {
                    error!(
                        error = explain(&error),
                        "interrupted, and will go on from its last turn"
                    );
                    sleep(RETRY).await;
                    while lease
                        .abandon()
                        .await
                        .is_err_and(|error| !error.is::<Lost>())
                    {
                        sleep(RETRY).await;
                    }
                }
            }
            drop(slot);
        };
        attempts.spawn(attempt.instrument(span));
    }
}
