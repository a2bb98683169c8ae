//! A sandbox whose checkout is being written while the model thinks. Whatever is asked of it waits for that.

use std::{convert::identity, sync::Arc};

use anyhow::{Error, Result, anyhow, bail};
use async_trait::async_trait;
use pullwright_sandbox::{Command, Gone, Process, Sandbox, Sandboxes};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::check_out;
use crate::{
    git::{GitFailed, Mirror},
    run::Basis,
};

pub struct Filling {
    sandbox: Arc<dyn Sandbox>,
    filled: SetOnce<Result<()>>,
    closing: CancellationToken,
}

impl Filling {
    pub fn start(
        sandboxes: Sandboxes,
        sandbox: Arc<dyn Sandbox>,
        mirror: Mirror,
        basis: Basis,
    ) -> Arc<Self> {
        let filling = Arc::new(Self {
            sandbox,
            filled: SetOnce::new(),
            closing: CancellationToken::new(),
        });
        let it = filling.clone();
        tokio::spawn(async move {
            let checkout = check_out(&sandboxes, &*it.sandbox, &mirror, &basis);
            let _ = it.filled.set(
                it.closing
                    .run_until_cancelled(checkout)
                    .await
                    .unwrap_or(Err(Gone.into())),
            );
        });
        filling
    }

    /// A failed checkout also counts as [`Gone`], which is what stops an engine.
    pub async fn ready(&self) -> Result<&dyn Sandbox> {
        match self.filled.wait().await {
            Ok(()) => Ok(&*self.sandbox),
            Err(error) if error.is::<Gone>() => bail!(Gone),
            Err(error) => Err(anyhow!(Gone).context(GitFailed(format!("{error:#}")))),
        }
    }

    /// Takes [`Gone`] off a failed checkout again, since another sandbox would not help.
    pub fn cause(error: Error) -> Error {
        if error.is::<Gone>() {
            error
                .downcast::<GitFailed>()
                .map_or_else(identity, Error::from)
        } else {
            error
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
        self.closing.cancel();
        self.filled.wait().await;
        self.sandbox.close().await;
    }

    fn take_refusals(&self) -> Vec<String> {
        self.sandbox.take_refusals()
    }
}
