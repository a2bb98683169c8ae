//! Which hosts and addresses a sandbox may reach. Pure functions.

use std::{net::IpAddr, sync::LazyLock};

use ipnet::IpNet;
use serde::Deserialize;
use url::Host;

use super::Network;

/// Where a machine's neighbours and its provider's services are.
pub const PRIVATE: &str = "10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 \
    192.0.0.0/24 192.168.0.0/16 198.18.0.0/15";
/// Not on the public internet either, or a way round to an address that is not.
const RESERVED: &str = "0.0.0.0/8 224.0.0.0/3 2001::/32 2002::/16";

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    #[default]
    Public,
    /// The allowed hosts alone.
    Listed,
}

/// `host`, `*.domain` or an address, with or without `:port`.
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
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| mistake())?)),
            None => (text.as_str(), None),
        };
        let (wildcard, name) = host.split_at(if host.starts_with("*.") { 2 } else { 0 });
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

pub fn is_public(address: IpAddr) -> bool {
    static NETS: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
        [PRIVATE, RESERVED]
            .into_iter()
            .flat_map(str::split_whitespace)
            .flat_map(str::parse)
            .collect()
    });
    match address.to_canonical() {
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            is_public(IpAddr::V4((v6.to_bits() as u32).into()))
        }
        IpAddr::V6(v6) if v6.segments()[0] & 0xe000 != 0x2000 => false,
        address => !NETS.iter().any(|net| net.contains(&address)),
    }
}

impl Network {
    /// `host` is canonical.
    pub fn lists(&self, host: &str, port: u16) -> bool {
        self.allow_hosts.iter().any(|rule| {
            let is_host = rule
                .host
                .strip_prefix('*')
                .map_or(host == rule.host, |domain| host.ends_with(domain));
            is_host && rule.port.is_none_or(|allowed| allowed == port)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_public_internet_is_public() {
        let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.169.254 100.100.100.200 255.255.255.255 \
            :: ::1 fe80::1 fd00:ec2::254 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1::";
        for address in private.split_whitespace() {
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
