//! `pullwright serve`: the HTTP routes, with the App and the workers behind them.

mod webhook;

use std::{
    io::{IsTerminal, stderr},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{
    Json, Router,
    routing::{get, post},
    serve::ListenerExt,
};
use pullwright_run::{Misuse, Runner, store::Role};
use serde_json::json;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tracing::{Level, info, warn};
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    bot::Bot,
    config::{Credentials, ServerSettings, Settings},
};

/// How long a stop waits for requests that are under way.
const GRACE: Duration = Duration::from_secs(5);

/// What every route can reach.
struct Server {
    runner: Runner,
    credentials: Arc<Credentials>,
    options: ServerSettings,
    bot: Arc<Bot>,
}

pub async fn serve(settings: &Settings) -> Result<()> {
    let options = settings.server()?;
    start_log(options.log_level);
    let credentials = Arc::new(settings.credentials(Role::Server));
    if credentials.app()?.is_none() {
        warn!("there is no GitHub App, so /webhook refuses every delivery");
    }
    if let Err(error) = settings.model().and_then(|model| settings.engines.check(&model)) {
        warn!("no run can start: {error:#}");
    }
    let runner = settings.runner(settings.store(Role::Server).await?, credentials.clone());
    let runner = Runner { dollars_per_day: Some(options.dollars_per_day), ..runner };
    let bot = Arc::new(Bot::new(runner.clone(), credentials.clone(), settings, options.clone()));

    let address = (options.host.as_str(), options.port);
    let taken = || Misuse(format!("Cannot listen on {}:{}. Set HOST or PORT", address.0, address.1));
    let listener = TcpListener::bind(address).await.with_context(taken)?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    info!(url = format!("http://{}", listener.local_addr()?), "listening");

    let server = Arc::new(Server { runner, credentials, options, bot });
    let stopping = &server.runner.stopping;
    let http = axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), routes(server.clone()));
    let http = tokio::spawn(http.with_graceful_shutdown(stopping.clone().cancelled_owned()).into_future());
    let bot = tokio::spawn(server.bot.clone().run());
    let stop = async {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        info!("stopping: runs pause at the end of their turn");
        stopping.cancel();
        let _ = tokio::time::timeout(GRACE, http).await;
    };
    tokio::join!(stop, server.runner.work(server.options.workers));
    // What the App has not done yet is in the store, for the next start.
    bot.abort();
    Ok(())
}

fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/health", get(async || Json(json!({ "status": "ok" }))))
        .route("/webhook", post(webhook::receive))
        .with_state(server)
}

/// One JSON object a line, unless a person is reading.
fn start_log(level: Level) {
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false);
    let lines = if stderr().is_terminal() {
        lines.boxed()
    } else {
        lines.json().flatten_event(true).with_span_list(false).boxed()
    };
    let targets = Targets::new().with_target("pullwright", level).with_default(Level::ERROR);
    tracing_subscriber::registry().with(lines).with(targets).init();
}
