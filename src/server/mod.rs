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
    io::{Write, stdout},
    net::{Ipv4Addr, Ipv6Addr},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use axum::{
    Json, Router, middleware,
    routing::{get, post},
    serve::ListenerExt,
};
use pullwright_agent::ModelChoice;
use pullwright_protocol::{Refusal::Misuse, api::DemoTask};
use pullwright_run::Runner;
use secrecy::ExposeSecret;
use serde_json::json;
use tokio::net::TcpListener;
use tower_http::compression::CompressionLayer;
use tracing::{info, warn};
use url::Url;

use self::caller::AccessCache;
use crate::{
    bot::Bot,
    config::{ServerSettings, Settings},
    credentials::Credentials,
    demo,
    service::Service,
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
    bot: Bot,
    demo: Option<DemoTask>,
}

type Shared = axum::extract::State<Arc<Server>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Real,
    Demo,
}

pub async fn serve(settings: Settings, mode: Mode) -> Result<()> {
    let settings = if mode == Mode::Demo {
        settings.for_demo()
    } else {
        settings
    };
    let options = settings.server()?;
    let address = (options.host.as_str(), options.port);
    let taken = |error| {
        Misuse(format!(
            "Cannot listen on {}:{}: {error}. Set HOST or PORT.",
            address.0, address.1
        ))
    };
    let listener = TcpListener::bind(address).await.map_err(taken)?;
    let mut local = listener.local_addr()?;
    if local.ip().is_unspecified() {
        local.set_ip(if local.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    let local_url: Url = format!("http://{local}").parse()?;
    let server = Arc::new(Server::new(settings, options, &local_url, mode).await?);
    info!(url = local_url.origin().ascii_serialization(), "listening");

    let stopping = &server.runner.stopping;
    let http = axum::serve(
        listener.tap_io(|socket| drop(socket.set_nodelay(true))),
        routes(server.clone()),
    );
    let http = tokio::spawn(
        http.with_graceful_shutdown(stopping.clone().cancelled_owned())
            .into_future(),
    );
    let finish_requests = async {
        stopping.cancelled().await;
        let _ = tokio::time::timeout(GRACE, http).await;
    };
    let ServerSettings {
        workers, retention, ..
    } = server.options;
    // Without a model it would take runs from the processes that have one, and fail them.
    let is_idle = server.model.is_err() && server.runner.store.machine().is_some();
    let workers = if is_idle { 0 } else { workers };
    tokio::join!(
        finish_requests,
        server.bot.run(),
        server.runner.work(workers, retention)
    );
    Ok(())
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
        let (model, demo) = match mode {
            Mode::Demo => demo::stage(&settings, &mut runner)
                .await
                .map(|(task, model)| (Ok(model), Some(task)))?,
            Mode::Real => {
                let model = settings
                    .model()
                    .and_then(|model| runner.engines.check(&model).and(Ok(model)));
                (model.map_err(|error| format!("{error:#}")), None)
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
        Ok(Self {
            bot: Bot::new(
                runner.clone(),
                credentials.clone(),
                model.clone(),
                options.clone(),
                &public_url,
            ),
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
    let token = vault.get_or_make("operator-token", random_token()?).await?;
    let _ = writeln!(
        stdout(),
        "Sign in as the operator: {public_url}auth/token?token={token}"
    );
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
        .layer(middleware::from_fn_with_state(
            server.clone(),
            guard::protect,
        ))
        .route("/health", get(async || Json(json!({ "status": "ok" }))))
        .route("/webhook", post(webhook::receive))
        .with_state(server)
}
