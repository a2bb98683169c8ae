//! A sandbox whose checkout is being written while the model thinks. Whatever is asked of it waits for that.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use pullwright_sandbox::{Command, Gone, Process, Sandbox, Sandboxes};
use tokio::sync::SetOnce;

use super::check_out;
use crate::{
    git::{GitFailed, Mirror},
    run::Basis,
};

pub struct Filling {
    sandbox: Arc<dyn Sandbox>,
    filled: SetOnce<Result<()>>,
}

impl Filling {
    pub fn start(sandboxes: Sandboxes, sandbox: Arc<dyn Sandbox>, mirror: Mirror, basis: Basis) -> Arc<Self> {
        let filling = Arc::new(Self { sandbox, filled: SetOnce::new() });
        let it = filling.clone();
        tokio::spawn(async move {
            let _ = it.filled.set(check_out(&sandboxes, &*it.sandbox, &mirror, &basis).await);
        });
        filling
    }

    /// Half a checkout is of no use, so a failure counts as the loss of the sandbox.
    pub async fn ready(&self) -> Result<&dyn Sandbox> {
        match self.filled.wait().await {
            Ok(()) => Ok(&*self.sandbox),
            Err(error) => Err(anyhow!(Gone).context(GitFailed(format!("{error:#}")))),
        }
    }
}

#[async_trait]
impl Sandbox for Filling {
    async fn spawn(&self, command: &Command) -> Result<Process> {
        self.ready().await?.spawn(command).await
    }

    async fn output(&self, command: &Command, input: &[u8], max_bytes: usize) -> Result<Vec<u8>> {
        self.ready().await?.output(command, input, max_bytes).await
    }

    async fn close(&self) {
        self.sandbox.close().await;
    }

    fn take_refusals(&self) -> Vec<String> {
        self.sandbox.take_refusals()
    }
}
