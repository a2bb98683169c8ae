//! The network policy as E2B's egress rules, where what is allowed beats what is denied.

use std::net::IpAddr;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::network::{Network, PRIVATE, Reach};

/// The `network` field of a new sandbox. Fails on a rule that E2B cannot enforce.
pub(super) fn rules(network: &Network) -> Result<Value> {
    let mut allow = Vec::new();
    for rule in &network.allow_hosts {
        if let Some(port) = rule.port {
            bail!(
                "E2B cannot enforce the port of {}:{port} in [sandbox] allow_hosts. List the host alone.",
                rule.host
            );
        }
        // E2B takes names only when all else is denied. Under `public`, a public name needs no
        // rule.
        let host = rule.host.trim_matches(['[', ']']);
        if network.reach == Reach::Listed || host.parse::<IpAddr>().is_ok() {
            allow.push(host);
        }
    }
    let deny = match network.reach {
        Reach::Public => PRIVATE.to_vec(),
        Reach::Listed => vec!["0.0.0.0/0"],
    };
    Ok(json!({"allowPublicTraffic": false, "allowOut": allow, "denyOut": deny}))
}
