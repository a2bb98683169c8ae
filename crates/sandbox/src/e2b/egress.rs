//! The network policy as E2B's egress rules, where what is allowed beats what is denied.

use std::net::IpAddr;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::network::{Network, Reach};

const PRIVATE: &str = "10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 \
    192.0.0.0/24 192.168.0.0/16 198.18.0.0/15";

pub(super) fn rules(network: &Network) -> Result<Value> {
    let mut allow = Vec::new();
    for rule in &network.allow_hosts {
        if let Some(port) = rule.port {
            bail!(
                "E2B cannot enforce the port of {}:{port} in [sandbox] allow_hosts. List the host alone.",
                rule.host
            );
        }
        // E2B takes names only when all else is denied. Under `public`, a public name needs no rule.
        let host = rule.host.trim_matches(['[', ']']);
        if network.reach == Reach::Listed || host.parse::<IpAddr>().is_ok() {
            allow.push(host);
        }
    }
    let deny = match network.reach {
        Reach::Public => PRIVATE.split_whitespace().collect(),
        Reach::Listed => vec!["0.0.0.0/0"],
    };
    Ok(json!({"allowPublicTraffic": false, "allowOut": allow, "denyOut": deny}))
}
