//! A checkout that is written while the model thinks.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Error, Result, ensure};
use async_trait::async_trait;
use pullwright_sandbox::{Command, Gone, Process, Sandbox};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::check_out;
use crate::Project;

/// A sandbox whose checkout is under way. Whatever is asked of it waits for that.
///
/// Where the checkout fails, it acts as a sandbox that is [`Gone`], which is what stops an engine.
/// [`Self::take_failure`] then has the cause.
pub struct PendingCheckout {
    sandbox: Arc<dyn Sandbox>,
    succeeded: SetOnce<bool>,
    failure: Mutex<Option<Error>>,
    closing: CancellationToken,
}

impl PendingCheckout {
    pub fn start(project: Project, sandbox: Arc<dyn Sandbox>) -> Arc<Self> {
        let pending = Arc::new(Self {
            sandbox,
            succeeded: SetOnce::new(),
            failure: Mutex::new(None),
            closing: CancellationToken::new(),
        });
        tokio::spawn(pending.clone().check_out(project));
        pending
    }

    async fn check_out(self: Arc<Self>, project: Project) {
        let checkout = check_out(&project, &*self.sandbox);
        let outcome = self.closing.run_until_cancelled(checkout).await;
        // Whoever waits may end the process, and the project's temporary files must go first.
        drop(project);
        let succeeded = matches!(outcome, Some(Ok(())));
        if let Some(Err(error)) = outcome {
            *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
        }
        let _ = self.succeeded.set(succeeded);
    }

    /// Why the checkout failed, if it has.
    pub fn take_failure(&self) -> Option<Error> {
        self.failure
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
    }

    async fn ready(&self) -> Result<&dyn Sandbox> {
        ensure!(*self.succeeded.wait().await, Gone);
        Ok(&*self.sandbox)
    }
}

#[async_trait]
impl Sandbox for PendingCheckout {
    async fn spawn(&self, command: &Command) -> Result<Process> {
        self.ready().await?.spawn(command).await
    }

    async fn output(&self, command: &Command, input: &[u8], max_bytes: usize) -> Result<Vec<u8>> {
        self.ready().await?.output(command, input, max_bytes).await
    }

    async fn close(&self) {
        self.closing.cancel();
        self.succeeded.wait().await;
        self.sandbox.close().await;
    }

    fn take_refusals(&self) -> Vec<String> {
        self.sandbox.take_refusals()
    }
}
