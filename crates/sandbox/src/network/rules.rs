//! Which hosts and addresses a sandbox may reach. Pure functions.

use std::{net::IpAddr, sync::LazyLock};

use ipnet::IpNet;
use serde::Deserialize;
use url::Host;

use super::Network;

/// The networks of a machine's neighbours and of its provider's services.
pub const PRIVATE: [&str; 9] = [
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "168.63.129.16/32",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
];
/// Networks that are not on the public internet either, or that lead to an address that is not.
const RESERVED: [&str; 4] = ["0.0.0.0/8", "224.0.0.0/3", "2001::/32", "2002::/16"];
/// The start of the IPv6 addresses that stand for the IPv4 address in their last 32 bits.
const NAT64_PREFIX: [u16; 6] = [0x64, 0xff9b, 0, 0, 0, 0];

/// How much of the network a sandbox may reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// The public internet, and the allowed hosts.
    #[default]
    Public,
    /// The allowed hosts alone.
    Listed,
}

/// An allowed host: `host`, `*.domain` or an address, with or without `:port`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct HostRule {
    /// In lower case, with any `*.`.
    pub host: String,
    pub port: Option<u16>,
}

impl TryFrom<String> for HostRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mistake = || {
            format!(
                "{text:?} is not a host. Write mirror.example, *.example or mirror.example:8080"
            )
        };
        let (host, port) = match text.rsplit_once(':') {
            // The colons of `[::1]` start no port.
            Some((host, port)) if !text.ends_with(']') => {
                (host, Some(port.parse().map_err(|_| mistake())?))
            }
            _ => (text.as_str(), None),
        };
        let wildcard = if host.starts_with("*.") { "*." } else { "" };
        let name = &host[wildcard.len()..];
        let name = canonical(name)
            .filter(|name| !name.contains('*'))
            .ok_or_else(mistake)?;
        Ok(Self {
            host: format!("{wildcard}{name}"),
            port,
        })
    }
}

/// One spelling for each host: `0x7f.1` is `127.0.0.1`, and `Example.COM.` is `example.com`.
pub fn canonical(host: &str) -> Option<String> {
    Some(Host::parse(host.trim_end_matches('.')).ok()?.to_string())
}

/// Whether an address is on the public internet.
pub fn is_public(address: IpAddr) -> bool {
    static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
        let networks = PRIVATE.iter().chain(&RESERVED);
        networks
            .map(|network| network.parse().expect("the listed networks are valid"))
            .collect()
    });
    let address = address.to_canonical();
    if let IpAddr::V6(v6) = address {
        if v6.segments().starts_with(&NAT64_PREFIX) {
            let v4 = v6.to_bits() as u32;
            return is_public(IpAddr::V4(v4.into()));
        }
        // Only 2000::/3 is global unicast.
        if v6.segments()[0] & 0xe000 != 0x2000 {
            return false;
        }
    }
    !NOT_PUBLIC.iter().any(|network| network.contains(&address))
}

impl HostRule {
    fn matches(&self, host: &str, port: u16) -> bool {
        let is_host = match self.host.strip_prefix('*') {
            Some(domain) => host.ends_with(domain),
            None => host == self.host,
        };
        is_host && self.port.is_none_or(|allowed| allowed == port)
    }
}

impl Network {
    /// Whether `allow_hosts` has a rule for `host`, which must be canonical.
    pub fn lists(&self, host: &str, port: u16) -> bool {
        self.allow_hosts.iter().any(|rule| rule.matches(host, port))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_public_internet_is_public() {
        let private = [
            "127.0.0.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.31.0.1",
            "192.168.0.1",
            "169.254.169.254",
            "100.100.100.200",
            "255.255.255.255",
            "::",
            "::1",
            "fe80::1",
            "fd00:ec2::254",
            "ff02::1",
            "::ffff:127.0.0.1",
            "::127.0.0.1",
            "64:ff9b::10.0.0.1",
            "2002:7f00:1::",
        ];
        for address in private {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in [
            "1.1.1.1",
            "172.32.0.1",
            "100.128.0.1",
            "2606:4700::1",
            "::ffff:1.1.1.1",
            "64:ff9b::1.1.1.1",
        ] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn a_rule_matches_whole_labels_and_its_port() {
        let rules = [
            "Mirror.Example.",
            "*.corp.example",
            "db.example:5432",
            "[::1]",
        ];
        let allow_hosts = rules
            .map(|rule| String::from(rule).try_into().unwrap())
            .into();
        let network = Network {
            allow_hosts,
            ..Network::default()
        };
        let lists = |host, port| network.lists(&canonical(host).unwrap(), port);

        assert!(
            lists("MIRROR.example", 80)
                && lists("a.b.corp.example.", 443)
                && lists("db.example", 5432)
        );
        assert!(lists("[0::1]", 1));
        assert!(
            !lists("evilmirror.example", 80)
                && !lists("corp.example", 443)
                && !lists("xcorp.example", 443)
        );
        assert!(!lists("db.example", 22));
        assert_eq!(canonical("0x7f.1").unwrap(), "127.0.0.1");
        for mistake in [
            "",
            "*",
            "https://a.example",
            "a.example/path",
            "a.example:port",
            "a.*.example",
        ] {
            assert!(HostRule::try_from(mistake.to_owned()).is_err(), "{mistake}");
        }
    }
}
