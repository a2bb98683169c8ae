//! `pullwright serve`: the HTTP routes, with the App and the workers behind them.

mod actions;
mod api;
mod caller;
mod guard;
mod page;
mod problem;
mod setup;
mod sign_in;
mod socket;
mod webhook;

use std::{
    io::{IsTerminal, stderr},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{
    Json, Router, middleware,
    routing::{get, post},
    serve::ListenerExt,
};
use pullwright_agent::ModelChoice;
use pullwright_protocol::api::DemoTask;
use pullwright_run::{Misuse, Runner, store::Role};
use secrecy::ExposeSecret;
use serde_json::json;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tower_http::compression::CompressionLayer;
use tracing::{Level, info, warn};
use tracing_subscriber::{filter::Targets, prelude::*};
use url::Url;

use self::caller::AccessCache;
use crate::{
    bot::Bot,
    config::{ServerSettings, Settings},
    credentials::Credentials,
    demo,
    vault::{Vault, fingerprint, random_token},
};

/// How long a stop waits for requests that are under way.
const GRACE: Duration = Duration::from_secs(5);

/// What every route can reach.
struct Server {
    settings: Settings,
    options: ServerSettings,
    public_url: Url,
    runner: Runner,
    /// Or why there is none.
    model: Result<ModelChoice, String>,
    credentials: Arc<Credentials>,
    vault: Vault,
    /// Of the operator's token.
    operator_fingerprint: String,
    access: AccessCache,
    bot: Arc<Bot>,
    demo: Option<DemoTask>,
}

type Shared = axum::extract::State<Arc<Server>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Real,
    Demo,
}

pub async fn serve(settings: Settings, mode: Mode) -> Result<()> {
    let options = settings.server()?;
    start_log(options.log_level);
    let address = (options.host.as_str(), options.port);
    let taken = || Misuse(format!("Cannot listen on {}:{}. Set HOST or PORT", address.0, address.1));
    let listener = TcpListener::bind(address).await.with_context(taken)?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let local_url: Url =
        format!("http://{}", listener.local_addr()?).replace("0.0.0.0", "127.0.0.1").parse()?;
    let server = Arc::new(Server::new(settings, options, &local_url, mode).await?);
    info!(url = local_url.origin().ascii_serialization(), "listening");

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

impl Server {
    async fn new(settings: Settings, options: ServerSettings, local_url: &Url, mode: Mode) -> Result<Self> {
        let settings = if mode == Mode::Demo { settings.for_demo() } else { settings };
        let store = settings.store(Role::Server).await?;
        let vault = settings.vault(&store, Role::Server)?.context("There is no secret key.")?;
        // Fails now, and not at each sign-in, where the key is not the one that the rest was stored with.
        if vault.get::<()>("key-check").await?.is_none() {
            vault.put("key-check", &(), None).await?;
        }
        let credentials = Arc::new(settings.credentials(Role::Server, Some(vault.clone())).await?);
        credentials.oauth()?;
        let runner = settings.runner(store, credentials.clone())?;
        let mut runner = Runner { dollars_per_day: Some(options.dollars_per_day), ..runner };
        let (model, demo) = match mode {
            Mode::Demo => {
                demo::stage(&settings, &mut runner).await.map(|(task, model)| (Ok(model), Some(task)))?
            }
            Mode::Real => (settings.model().map_err(|error| format!("{error:#}")), None),
        };
        if let Err(cause) = &model {
            warn!("no run can start: {cause}");
        }
        if credentials.app()?.is_none() && mode == Mode::Real {
            warn!("there is no GitHub App yet, so /webhook refuses every delivery");
        }

        let public_url = options.public_url.clone().unwrap_or_else(|| local_url.clone());
        let operator_token = match &options.operator_token {
            Some(token) => token.expose_secret().into(),
            None => made_token(&vault, &public_url).await?,
        };
        Ok(Self {
            bot: Arc::new(Bot::new(
                runner.clone(),
                credentials.clone(),
                model.clone(),
                options.clone(),
                &public_url,
            )),
            operator_fingerprint: fingerprint(&operator_token),
            access: AccessCache::default(),
            settings,
            options,
            public_url,
            runner,
            model,
            credentials,
            vault,
            demo,
        })
    }
}

/// The operator's token where they have set none. It is made once, and printed at every start.
async fn made_token(vault: &Vault, public_url: &Url) -> Result<String> {
    const NAME: &str = "operator-token";
    let token = vault.get(NAME).await?.map_or_else(random_token, Ok)?;
    vault.put(NAME, &token, None).await?;
    crate::cli::out(format_args!("Sign in as the operator: {public_url}auth/token?token={token}"));
    Ok(token)
}

fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .merge(api::routes())
        .merge(sign_in::routes())
        .route("/setup/callback", get(setup::callback))
        .route("/ws/agent/{session_id}", get(socket::upgrade))
        .fallback(page::serve)
        .layer(CompressionLayer::new())
        .layer(middleware::from_fn_with_state(server.clone(), guard::protect))
        .route("/health", get(async || Json(json!({ "status": "ok" }))))
        .route("/webhook", post(webhook::receive))
        .with_state(server)
}

/// One JSON object a line, unless a person is reading.
fn start_log(level: Level) {
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false);
    let lines = match stderr().is_terminal() {
        true => lines.boxed(),
        false => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    let targets = Targets::new().with_target("pullwright", level).with_default(Level::ERROR);
    tracing_subscriber::registry().with(lines).with(targets).init();
}
