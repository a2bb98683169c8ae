//! The HTTP clients that all runs share, and with them their connections and root certificates.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use reqwest::{Client, redirect};
use url::Url;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);

/// The settings in which clients differ.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Settings {
    is_plain_http: bool,
    is_loopback: bool,
    idle_limit: Option<Duration>,
}

/// The shared client that suits `url`. It holds no key: each request brings its own.
pub fn client(url: &Url, idle_limit: Option<Duration>) -> reqwest::Result<Client> {
    static CLIENTS: Mutex<BTreeMap<Settings, Client>> = Mutex::new(BTreeMap::new());
    let settings = Settings {
        is_plain_http: url.scheme() == "http",
        is_loopback: matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")),
        idle_limit,
    };
    let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(client) = clients.get(&settings) {
        return Ok(client.clone());
    }
    let client = build(settings)?;
    clients.insert(settings, client.clone());
    Ok(client)
}

fn build(settings: Settings) -> reqwest::Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("pullwright/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        // Over HTTP/2 all runs would queue for one connection's streams, and stall with it.
        .http1_only()
        .connect_timeout(CONNECT_LIMIT);
    if let Some(limit) = settings.idle_limit {
        builder = builder.read_timeout(limit);
    }
    if settings.is_plain_http {
        // Loading the system's roots is slow, and nothing would use them.
        builder = builder.tls_certs_only([]);
    }
    if settings.is_loopback {
        builder = builder.no_proxy();
    }
    builder.build()
}
