//! The HTTP clients that all runs share, and with them their connections and root certificates.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use reqwest::{Client, redirect};
use url::Url;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);

/// Plain HTTP, loopback, and the limit on silence.
type Kind = (bool, bool, Option<Duration>);

/// Holds no key: each request brings its own.
pub fn client(url: &Url, idle_limit: Option<Duration>) -> reqwest::Result<Client> {
    static CLIENTS: Mutex<BTreeMap<Kind, Client>> = Mutex::new(BTreeMap::new());
    let is_plain = url.scheme() == "http";
    let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let kind = (is_plain, is_local, idle_limit);
    let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(client) = clients.get(&kind) {
        return Ok(client.clone());
    }
    let mut builder = Client::builder()
        .user_agent(concat!("pullwright/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        // Over HTTP/2 all runs would queue for one connection's streams, and stall with it.
        .http1_only()
        .connect_timeout(CONNECT_LIMIT);
    if let Some(limit) = idle_limit {
        builder = builder.read_timeout(limit);
    }
    if is_plain {
        // Loading the system's roots is slow, and nothing would use them.
        builder = builder.tls_certs_only([]);
    }
    if is_local {
        builder = builder.no_proxy();
    }
    Ok(clients.entry(kind).or_insert(builder.build()?).clone())
}
