//! What `serve` and `worker` share: the log, the store with its secrets, the workers, and stopping.

use std::{
    io::{IsTerminal, stderr},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use pullwright_protocol::{Refusal, Refusal::Misuse};
use pullwright_run::{Caps, Runner};
use pullwright_store::Role;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::{Level, info, warn};
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    config::{ServerSettings, Settings},
    credentials::Credentials,
    vault::{KEY_CHECK, Vault},
};

/// The parts that a long-running process works with.
pub struct Service {
    /// The runner, which SIGINT and SIGTERM ask to stop.
    pub runner: Runner,
    pub credentials: Arc<Credentials>,
    pub vault: Vault,
}

impl Service {
    /// Starts the log, opens the store and the vault, and checks the credentials.
    pub async fn start(settings: &Settings, options: &ServerSettings) -> Result<Self> {
        start_log(options.log_level);
        for unused in settings.unused() {
            warn!("{unused}");
        }
        let store = settings.store(Role::Server).await?;
        let vault = settings
            .vault(&store)
            .await?
            .context("There is no secret key.")?;
        // Fails now, and not at each sign-in, where the key is not the one that the rest was stored
        // with.
        vault.get_or_make(KEY_CHECK, ()).await?;
        let credentials = settings
            .credentials(Role::Server, Some(vault.clone()))
            .await?;
        let credentials = Arc::new(credentials);
        // Keys that are incomplete or malformed fail now too, and not at their first use.
        credentials.oauth()?;
        credentials.app()?;

        let mut runner = settings.runner(store, credentials.clone())?;
        runner.caps = Caps::new(options.dollars_per_day, options.runs_per_hour);
        stop_on_signal(runner.stopping.clone())?;
        Ok(Self {
            runner,
            credentials,
            vault,
        })
    }
}

/// Cancels `stopping` at the first SIGINT or SIGTERM.
fn stop_on_signal(stopping: CancellationToken) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        info!("stopping: runs pause at the end of their turn");
        stopping.cancel();
    });
    Ok(())
}

/// `pullwright worker`: works on runs until the process is asked to stop.
pub async fn work(settings: &Settings) -> Result<()> {
    let options = settings.server()?;
    ensure!(
        options.workers > 0,
        Misuse("Mend PULLWRIGHT_WORKERS=0: a worker would do nothing.".into())
    );
    // Without a key it would take runs from the workers that have one, and fail them.
    let model = settings.model()?;
    let Service { runner, .. } = Service::start(settings, &options).await?;
    runner.engines.check(&model).map_err(Refusal::misuse)?;
    info!(workers = options.workers, "working");
    runner.work(options.workers, options.retention).await;
    Ok(())
}

/// Starts the log on standard error: one JSON object a line, unless a person is reading.
fn start_log(level: Level) {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(stderr)
        .with_target(false);
    let lines = if stderr().is_terminal() {
        lines.boxed()
    } else {
        lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed()
    };
    let targets = Targets::new()
        .with_target("pullwright", level)
        .with_default(Level::ERROR);
    tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .init();
}
