//! A workspace that is checked out and set up while the model thinks.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Error, Result, ensure};
use async_trait::async_trait;
use pullwright_sandbox::{Command, Gone, Process, Sandbox};
use pullwright_secrets::Secrets;
use tokio::sync::{Notify, SetOnce};
use tokio_util::sync::CancellationToken;

use super::check_out;
use crate::{
    Project,
    setup::{Occasion, Report, set_up},
};

/// A sandbox that is being made ready. Whatever is asked of it waits for that, but for reading.
///
/// Where that breaks off, it acts as a sandbox that is [`Gone`], which is what stops an engine.
/// [`Self::take_failure`] then has the cause.
pub struct Pending {
    sandbox: Arc<dyn Sandbox>,
    preview: Preview,
    succeeded: SetOnce<bool>,
    report: Mutex<Option<Report>>,
    failure: Mutex<Option<Error>>,
    closing: CancellationToken,
}

/// A second sandbox with the bare checkout, which answers reads until set-up ends. It starts at the first of them.
///
/// In the first, they would see set-up's work half done, and the cache would take them for set-up's own reads.
#[derive(Default)]
struct Preview {
    is_wanted: Notify,
    sandbox: OnceLock<Box<dyn Sandbox>>,
    is_filled: SetOnce<()>,
}

impl Pending {
    /// With a `leader`, set-up waits for that one's, and so takes its result from the cache.
    pub fn start(
        project: Project,
        sandbox: Arc<dyn Sandbox>,
        leader: Option<Arc<Self>>,
    ) -> Arc<Self> {
        let pending = Arc::new(Self {
            sandbox,
            preview: Preview::default(),
            succeeded: SetOnce::new(),
            report: Mutex::new(None),
            failure: Mutex::new(None),
            closing: CancellationToken::new(),
        });
        tokio::spawn(pending.clone().finish(project, leader));
        pending
    }

    async fn finish(self: Arc<Self>, project: Project, leader: Option<Arc<Self>>) {
        let outcome = self
            .closing
            .run_until_cancelled(self.prepare(&project, leader))
            .await;
        // Whoever waits may end the process, and the preview and the project's temporary files must go first.
        if let Some(sandbox) = self.preview.sandbox.get() {
            sandbox.close().await;
        }
        drop(project);
        let succeeded = matches!(outcome, Some(Ok(_)));
        match outcome {
            Some(Ok(report)) => drop(swap(&self.report, Some(report))),
            Some(Err(error)) => drop(swap(&self.failure, Some(error))),
            None => {}
        }
        let _ = self.succeeded.set(succeeded);
    }

    async fn prepare(&self, project: &Project, leader: Option<Arc<Self>>) -> Result<Report> {
        check_out(project, &*self.sandbox).await?;
        let offer_preview = async {
            // Without one, reads only wait.
            let _ = self.preview.fill_when_wanted(project).await;
            std::future::pending().await
        };
        let set_up = async {
            if let Some(leader) = leader {
                leader.succeeded.wait().await;
            }
            set_up(project, &*self.sandbox, Occasion::Work).await
        };
        tokio::select! {
            biased;
            report = set_up => report,
            never = offer_preview => never,
        }
    }

    /// How set-up went, once it has ended. Only the first to ask is told.
    pub fn take_report(&self) -> Option<Report> {
        swap(&self.report, None)
    }

    /// Why the workspace could not be made ready, if so.
    pub fn take_failure(&self) -> Option<Error> {
        swap(&self.failure, None)
    }

    /// Waits until it is ready.
    pub async fn ready(&self) -> Result<&dyn Sandbox> {
        ensure!(*self.succeeded.wait().await, Gone);
        Ok(&*self.sandbox)
    }
}

fn swap<T>(slot: &Mutex<Option<T>>, value: Option<T>) -> Option<T> {
    std::mem::replace(
        &mut slot.lock().unwrap_or_else(PoisonError::into_inner),
        value,
    )
}

impl Preview {
    async fn fill_when_wanted(&self, project: &Project) -> Result<()> {
        self.is_wanted.notified().await;
        let sandbox = project.start_sandbox().await?;
        check_out(project, &**self.sandbox.get_or_init(|| sandbox)).await?;
        let _ = self.is_filled.set(());
        Ok(())
    }

    /// What `command` prints. `None` where it fails, since set-up or a submodule may yet bring what it looks for.
    async fn output(&self, command: &Command, input: &[u8], max_bytes: usize) -> Option<Vec<u8>> {
        self.is_wanted.notify_one();
        self.is_filled.wait().await;
        self.sandbox
            .get()?
            .output(command, input, max_bytes)
            .await
            .ok()
    }
}

#[async_trait]
impl Sandbox for Pending {
    async fn spawn(&self, command: &Command) -> Result<Process> {
        self.ready().await?.spawn(command).await
    }

    async fn output(&self, command: &Command, input: &[u8], max_bytes: usize) -> Result<Vec<u8>> {
        if command.only_reads() {
            tokio::select! {
                biased;
                _ = self.succeeded.wait() => {}
                Some(output) = self.preview.output(command, input, max_bytes) => return Ok(output),
            }
        }
        self.ready().await?.output(command, input, max_bytes).await
    }

    async fn close(&self) {
        self.closing.cancel();
        self.succeeded.wait().await;
        self.sandbox.close().await;
    }

    fn secrets(&self) -> Secrets {
        self.sandbox.secrets()
    }

    async fn take_touched(&self) -> Option<Vec<Vec<u8>>> {
        self.ready().await.ok()?.take_touched().await
    }

    /// Those of set-up belong with its own output.
    fn take_breaches(&self) -> Vec<String> {
        match self.succeeded.get() {
            Some(_) => self.sandbox.take_breaches(),
            None => Vec::new(),
        }
    }

    fn take_refusals(&self) -> Vec<String> {
        self.sandbox.take_refusals()
    }
}
