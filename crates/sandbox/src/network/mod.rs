//! One network policy for a whole run, and the proxy that enforces it for sandboxes on this
//! machine.

mod forward;
mod java;
mod loopback;
mod proxy;
mod rules;

use std::sync::Arc;

use hyper_util::client::proxy::matcher::Matcher;

pub(crate) use self::rules::PRIVATE;
pub use self::{
    proxy::Proxy,
    rules::{HostRule, Reach},
};

/// Where a sandbox finds the proxy, on its own loopback interface.
pub(crate) const PROXY_PORT: u16 = 3128;

/// Where a sandbox finds the operator's certificates.
pub const CERTIFICATES: &str = "/var/tmp/.pullwright-certificates.pem";

/// The variables from which programs take their proxy.
const PROXY_VARIABLES: [&str; 6] = [
    "http_proxy",
    "https_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
];

/// The variables from which programs take the certificates to trust.
const CERTIFICATE_VARIABLES: [&str; 7] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
];

/// The network policy: what a sandbox may reach, and by which way.
#[derive(Clone, Default)]
pub struct Network {
    pub reach: Reach,
    /// Hosts that are allowed whatever the reach, even at private addresses.
    pub allow_hosts: Vec<HostRule>,
    pub upstream: Upstream,
    /// A PEM bundle that replaces the sandbox's own, for an upstream that signs traffic anew.
    pub certificates: Option<Arc<[u8]>>,
}

/// The operator's own proxies, as in the variables of these names.
#[derive(Clone, Default)]
pub struct Upstream {
    pub http_proxy: String,
    pub https_proxy: String,
    pub no_proxy: String,
}

impl Upstream {
    fn matcher(&self) -> Matcher {
        Matcher::builder()
            .http(&self.http_proxy)
            .https(&self.https_proxy)
            .no(&self.no_proxy)
            .build()
    }
}

impl Network {
    /// The variables that lead a sandbox's programs to the proxy and the certificates.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        let mut env = Vec::new();
        for name in PROXY_VARIABLES {
            env.push((name, format!("http://127.0.0.1:{PROXY_PORT}")));
        }
        for name in ["no_proxy", "NO_PROXY"] {
            env.push((name, "localhost,127.0.0.1,::1".into()));
        }
        env.push(("NODE_USE_ENV_PROXY", "1".into()));
        env.push((
            "JAVA_TOOL_OPTIONS",
            java::options(self.certificates.is_some()),
        ));
        if self.certificates.is_some() {
            for name in CERTIFICATE_VARIABLES {
                env.push((name, CERTIFICATES.into()));
            }
        }
        env
    }

    /// The files of certificates that those variables name, each with its content.
    pub(crate) fn files(&self) -> Vec<(&'static str, Vec<u8>)> {
        match &self.certificates {
            Some(pem) => vec![
                (CERTIFICATES, pem.to_vec()),
                (java::TRUST_STORE, java::trust_store(pem)),
            ],
            None => Vec::new(),
        }
    }
}
