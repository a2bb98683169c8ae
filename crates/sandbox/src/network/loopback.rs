//! Servers on the host's own loopback interface. Programs never ask a proxy for those, so their ports are passed on.

use std::{collections::BTreeSet, pin::pin};

use futures::{Stream, StreamExt};
use tokio::{io::copy_bidirectional, net::TcpStream};
use url::Url;

use super::{PROXY_PORT, proxy::MAX_CONNECTIONS};
use crate::{Connection, Policy};

const NAMES: [&str; 2] = ["127.0.0.1", "localhost"];

impl Policy {
    /// The ports that lead to the host: those that `allow_hosts` names, or that it allows and a variable's URL has.
    pub(crate) fn loopback_ports(&self) -> BTreeSet<u16> {
        let mut named = Vec::new();
        for rule in &self.network.allow_hosts {
            named.extend(rule.port.map(|port| (rule.host.clone(), port)));
        }
        for word in self.env.values().flat_map(|value| value.split([' ', ','])) {
            if let Ok(url) = Url::parse(word)
                && let (Some(host), Some(port)) = (url.host_str(), url.port())
                && self.network.lists(host, port)
            {
                named.push((host.into(), port));
            }
        }
        // The sandbox's user cannot listen on the lowest ports.
        named.retain(|(host, port)| {
            NAMES.contains(&host.as_str()) && *port >= 1024 && *port != PROXY_PORT
        });
        named.into_iter().map(|(_, port)| port).collect()
    }
}

/// Joins each connection to `port` of the host.
pub(super) async fn pass_on(port: u16, connections: impl Stream<Item = impl Connection>) {
    let join = |mut inside| async move {
        if let Ok(mut outside) = TcpStream::connect(("127.0.0.1", port)).await {
            let _ = copy_bidirectional(&mut inside, &mut outside).await;
        }
    };
    pin!(connections)
        .for_each_concurrent(MAX_CONNECTIONS, join)
        .await;
}
