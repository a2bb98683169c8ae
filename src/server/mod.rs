//! `pullwright serve`: the HTTP routes, with the App and the workers behind them.

mod actions;
mod address;
mod api;
mod caller;
mod connections;
mod guard;
mod listing;
mod order_key;
mod page;
mod problem;
mod recent;
mod rights;
mod setup;
mod sign_in;
mod socket;
mod target;
mod visit;
mod webhook;

use std::{
    io::{Write, stdout},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use anyhow::{Result, bail};
use axum::{
    Json, Router, middleware,
    routing::{get, post},
};
use pullwright_agent::ModelChoice;
use pullwright_github::Access;
use pullwright_protocol::{Refusal::Misuse, RepoName, api::DemoTask};
use pullwright_run::Runner;
use secrecy::ExposeSecret;
use serde_json::json;
use tokio::net::TcpListener;
use tower_http::compression::CompressionLayer;
use tracing::{info, warn};
use url::Url;

use self::recent::Recent;
use crate::{
    bot::{Bot, Home},
    config::{ServerSettings, Settings},
    credentials::Credentials,
    demo,
    service::Service,
    vault::{Vault, fingerprint, random_token},
};

/// What every route can reach.
struct Server {
    settings: Settings,
    options: ServerSettings,
    public_url: Url,
    runner: Runner,
    /// The model for new runs, or why there is none.
    model: Result<ModelChoice, String>,
    credentials: Arc<Credentials>,
    vault: Vault,
    /// The fingerprint of the operator's token.
    operator_fingerprint: String,
    /// What people may do in repositories, and under which entries they may sign in, by their GitHub id.
    access: Recent<(u64, RepoName), Access>,
    rights: Recent<(u64, Option<String>), ()>,
    bot: Bot,
    /// In a demo, the one task that the recording answers.
    demo: Option<DemoTask>,
}

/// The extractor through which a route gets the server.
type Shared = axum::extract::State<Arc<Server>>;

/// Whether runs use a real model, or the demo's recording.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Real,
    Demo,
}

/// Answers requests, acts for the App and works on runs, until the process is asked to stop.
pub async fn serve(settings: Settings, mode: Mode) -> Result<()> {
    let settings = match mode {
        Mode::Real => settings,
        Mode::Demo => settings.for_demo(),
    };
    let options = settings.server()?;
    let listener = listen(&options.host, options.port).await?;
    let local_url = local_url(listener.local_addr()?)?;
    let server = Server::new(settings, options, &local_url, mode).await?;
    let server = Arc::new(server);
    info!(url = local_url.origin().ascii_serialization(), "listening");

    let stopping = server.runner.stopping.clone();
    let http = tokio::spawn(connections::serve(
        listener,
        routes(server.clone()),
        stopping,
    ));
    let _ = tokio::join!(
        http,
        server.bot.run(),
        server
            .runner
            .work(server.workers(), server.options.retention)
    );
    Ok(())
}

async fn listen(host: &str, port: u16) -> Result<TcpListener> {
    match TcpListener::bind((host, port)).await {
        Ok(listener) => Ok(listener),
        Err(error) => bail!(Misuse(format!(
            "Cannot listen on {host}:{port}: {error}. Set HOST or PORT."
        ))),
    }
}

/// The URL at which this machine reaches a listener on `address`.
fn local_url(mut address: SocketAddr) -> Result<Url> {
    if address.ip().is_unspecified() {
        let loopback = match address {
            SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
        };
        address.set_ip(loopback);
    }
    Ok(format!("http://{address}").parse()?)
}

impl Server {
    async fn new(
        settings: Settings,
        options: ServerSettings,
        local_url: &Url,
        mode: Mode,
    ) -> Result<Self> {
        let Service {
            mut runner,
            credentials,
            vault,
        } = Service::start(&settings, &options).await?;
        let mut demo = None;
        let model = match mode {
            Mode::Real => settings.usable_model(&runner),
            Mode::Demo => {
                let (task, model) = demo::stage(&settings, &mut runner).await?;
                demo = Some(task);
                Ok(model)
            }
        };
        if let Err(cause) = &model {
            warn!("no run can start: {cause}");
        }
        if credentials.app()?.is_none() && mode == Mode::Real {
            warn!("there is no GitHub App yet, so /webhook refuses every delivery");
        }

        let public_url = options
            .public_url
            .clone()
            .unwrap_or_else(|| local_url.clone());
        let operator_token = match &options.operator_token {
            Some(token) => token.expose_secret().into(),
            None => made_token(&vault, &public_url).await?,
        };
        let home = Home::Server(public_url.clone(), options.allowed_owners.clone());
        let bot = Bot::new(
            runner.clone(),
            options.comments.clone(),
            model.clone(),
            home,
        );
        Ok(Self {
            bot,
            operator_fingerprint: fingerprint(&operator_token),
            access: Recent::default(),
            rights: Recent::default(),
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

    /// How many runs this process works on at once.
    fn workers(&self) -> usize {
        let shares_database = self.runner.store.machine().is_some();
        // Without a model it would take runs from the processes that have one, and fail them.
        if self.model.is_err() && shares_database {
            return 0;
        }
        self.options.workers
    }
}

/// The operator's token where they have set none. It is made once, and printed at every start.
async fn made_token(vault: &Vault, public_url: &Url) -> Result<String> {
    let token = vault.get_or_make("operator-token", random_token()?).await?;
    let _ = writeln!(
        stdout(),
        "Sign in as the operator: {public_url}auth/token?token={token}"
    );
    Ok(token)
}

/// Every route. `/health` and `/webhook` are not for browsers, and stand outside the guard.
fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .merge(api::routes())
        .merge(sign_in::routes())
        .route("/setup/callback", get(setup::callback))
        .route("/ws/agent/{session_id}", get(socket::upgrade))
        .fallback(page::serve)
        .layer(CompressionLayer::new())
        .layer(middleware::from_fn_with_state(
            server.clone(),
            address::redirect,
        ))
        .layer(middleware::from_fn_with_state(
            server.clone(),
            guard::protect,
        ))
        .route("/health", get(async || Json(json!({ "status": "ok" }))))
        .route("/webhook", post(webhook::receive))
        .with_state(server)
}
