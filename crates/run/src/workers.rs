//! A server's workers: they take queued runs, a few at a time, and take over those of workers that have died.
//!
//! On PostgreSQL, runs come as jobs from apalis. On SQLite, and for a folder of this machine, a worker looks
//! for them itself.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use pullwright_protocol::State;
use pullwright_store::{Job, JobQueue, Lease, Run, StoreError, Write};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::TaskTracker;
use tracing::{Instrument, error, info, info_span, warn};

use crate::{
    Retention, Runner, explain,
    machine::{Input, transition},
};

/// How long a stop waits for turns to end. A run that is cut off goes on from its last checkpoint.
const GRACE: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_secs(2);
/// How often a silent owner is looked at.
const WATCH: Duration = Duration::from_millis(250);
/// After this long without the database, a process cannot tell who else was without it.
const OUT_OF_TOUCH: Duration = Duration::from_millis(2500);
/// How long living workers then get to be heard again.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(8);
/// Publishing takes no slot, but has a limit all the same.
const MAX_PUBLISHING: usize = 256;

/// The workers of one process.
struct Workers {
    runner: Runner,
    /// One for each run that may be at work.
    slots: Arc<Semaphore>,
    runs: TaskTracker,
    /// Whether this process has had the database long enough to call a silent owner dead.
    may_judge: AtomicBool,
}

impl Runner {
    /// Works on up to `count` runs at once until `stopping` is cancelled, then hands its runs back.
    pub async fn work(&self, count: usize, retention: Retention) {
        let workers = Arc::new(Workers {
            runner: self.clone(),
            slots: Arc::new(Semaphore::new(count)),
            runs: TaskTracker::new(),
            may_judge: AtomicBool::new(false),
        });
        let duties = async {
            tokio::join!(
                workers.hand_out(count > 0),
                workers.watch_owners(),
                self.keep_house(retention)
            )
        };
        let until_stopped = async {
            self.stopping.run_until_cancelled(duties).await;
            workers.runs.close();
            if timeout(GRACE, workers.runs.wait()).await.is_err() {
                warn!("some runs were cut off in mid-turn");
            }
        };
        // The jobs' heartbeats go on until the last run has stopped.
        let handle_jobs = async {
            if count > 0 {
                tokio::join!(
                    workers.handle_jobs(JobQueue::Work, count),
                    workers.handle_jobs(JobQueue::Publish, MAX_PUBLISHING)
                );
            }
            std::future::pending().await
        };
        tokio::select! {
            () = until_stopped => {}
            () = handle_jobs => {}
        }
        if let Err(error) = workers.hand_back().await {
            warn!("cannot hand runs back, so they will be taken over: {error:#}");
        }
    }

    /// Makes this process the owner of a queued run. `None` where it is not, or no longer, ours to take.
    pub async fn take(&self, run: &Run) -> Result<Option<Lease>> {
        let is_taken = self.try_apply(run, Input::Take, &[]).await?;
        Ok(is_taken.then(|| self.store.lease(run)))
    }

    /// Applies a worker's input. Returns `false` where the run has moved on since it was read.
    async fn try_apply(&self, run: &Run, input: Input, writes: &[Write]) -> Result<bool> {
        match transition(&run.phase, input) {
            Ok(next) => Ok(self.store.apply(run, &next, writes).await?),
            Err(_) => Ok(false),
        }
    }
}

impl Workers {
    /// Gives ready runs their jobs, and with `takes_runs`, takes those that no job will bring.
    async fn hand_out(&self, takes_runs: bool) {
        let mut work = self.runner.store.work_signal();
        loop {
            let mut outcome = self.runner.store.dispatch().await;
            if takes_runs && outcome.is_ok() {
                outcome = self.take_ready_runs().await;
            }
            if let Err(error) = outcome {
                error!(error = explain(&error), "cannot look for runs");
                sleep(RETRY).await;
            }
            let is_full = takes_runs && self.slots.available_permits() == 0;
            tokio::select! {
                () = work.wait() => {}
                _ = self.slots.acquire(), if is_full => {}
            }
        }
    }

    async fn take_ready_runs(&self) -> Result<()> {
        let store = &self.runner.store;
        while let Some(run) = store.next_ready(JobQueue::Publish).await? {
            self.start(&run, None).await?;
        }
        while let Ok(slot) = self.slots.clone().try_acquire_owned()
            && let Some(run) = store.next_ready(JobQueue::Work).await?
        {
            self.start(&run, Some(slot)).await?;
        }
        Ok(())
    }

    async fn handle_jobs(self: &Arc<Self>, queue: JobQueue, limit: usize) {
        let workers = self.clone();
        let handle = move |job| {
            let workers = workers.clone();
            async move {
                // To apalis, a job that ends says that its run needs no more watching.
                while let Err(error) = workers.handle(&job, queue).await {
                    error!(error = explain(&error), "cannot handle a job");
                    sleep(RETRY).await;
                }
            }
        };
        self.runner
            .store
            .handle_jobs(queue, limit, &self.runner.stopping, handle)
            .await;
    }

    /// Stays with a job until its run has been released or queued anew.
    ///
    /// A job for a run that is at work has come again, since its worker has missed its heartbeats.
    async fn handle(&self, job: &Job, queue: JobQueue) -> Result<()> {
        let store = &self.runner.store;
        loop {
            let run = match store.run(&job.run).await {
                Ok(run) if job.is_for(&run) => run,
                Ok(_) | Err(StoreError::NoSuchRun(_)) => return Ok(()),
                Err(error) => return Err(error.into()),
            };
            if run.state() == State::Working {
                if !self.requeue_if_abandoned(&run).await? {
                    sleep(WATCH).await;
                }
                continue;
            }
            let slot = async {
                match queue {
                    JobQueue::Work => self.slots.clone().acquire_owned().await.ok(),
                    JobQueue::Publish => None,
                }
            };
            let started = match self.runner.stopping.run_until_cancelled(slot).await {
                Some(slot) => self.start(&run, slot).await?,
                None => None,
            };
            match started {
                Some(task) => task.await?,
                None => store.withdraw(job).await?,
            }
        }
    }

    /// Takes a run and starts a task for it, which outlives a fault of the queue or the database.
    async fn start(
        &self,
        run: &Run,
        slot: Option<OwnedSemaphorePermit>,
    ) -> Result<Option<JoinHandle<()>>> {
        // Nobody sits waiting at a server, so its runs can outlast an outage.
        let runner = Runner {
            store: self.runner.store.patient(),
            ..self.runner.clone()
        };
        let Some(lease) = runner.take(run).await? else {
            return Ok(None);
        };
        let task = async move {
            info!("taken");
            match runner.drive(lease).await {
                Ok(Some(phase)) => info!(state = %phase.state(), "released"),
                Ok(None) => info!("lost"),
                // Its heartbeats have stopped, so it is taken over like a dead worker's.
                Err(error) => error!(
                    error = explain(&error),
                    "interrupted, and will go on from its last turn"
                ),
            }
            drop(slot);
        };
        Ok(Some(
            self.runs
                .spawn(task.instrument(info_span!("run", id = %run.id))),
        ))
    }

    /// Keeps `may_judge` up to date, and takes over the runs that no job will bring again.
    async fn watch_owners(&self) {
        let store = &self.runner.store;
        let mut last_contact = Instant::now();
        // A supervisor may have started this process just as a shared database came back.
        let mut doubts_until =
            last_contact + store.machine().map_or(Duration::ZERO, |_| OUT_OF_TOUCH);
        loop {
            let silent = timeout(OUT_OF_TOUCH, store.silent_runs()).await;
            let now = Instant::now();
            if now - last_contact > OUT_OF_TOUCH {
                doubts_until = now + BENEFIT_OF_DOUBT;
            }
            self.may_judge.store(now >= doubts_until, Ordering::Relaxed);
            if let Ok(Ok(runs)) = silent {
                last_contact = now;
                for run in runs {
                    if let Err(error) = self.requeue_if_abandoned(&run).await {
                        warn!("cannot take a run over: {error:#}");
                    }
                }
            }
            sleep(WATCH).await;
        }
    }

    /// Queues a run whose owner has died, and says whether it did. Should the owner wake, it can no longer write.
    async fn requeue_if_abandoned(&self, run: &Run) -> Result<bool> {
        if self.runner.store.owner_lives(run).await? || !self.may_judge.load(Ordering::Relaxed) {
            return Ok(false);
        }
        let is_requeued = self
            .runner
            .try_apply(run, Input::Crash, &[Write::Takeover])
            .await?;
        if is_requeued {
            warn!(run = %run.id, "taking over from a worker that has died");
        }
        Ok(is_requeued)
    }

    /// Gives up the runs and duties that this process still holds as it stops.
    async fn hand_back(&self) -> Result<()> {
        for run in self.runner.store.own_runs().await? {
            self.runner.try_apply(&run, Input::HandBack, &[]).await?;
        }
        Ok(self.runner.store.release_claims().await?)
    }
}
