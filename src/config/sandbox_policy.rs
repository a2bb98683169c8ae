//! The settings that hold for every kind of sandbox: its variables, network and limits.

use std::{collections::BTreeMap, num::NonZeroU32, path::Path, sync::Arc};

use anyhow::{Context, Result, bail};
use pullwright_sandbox::{
    Limits, Policy,
    network::{Network, Upstream},
};
use pullwright_secrets::Secrets;

use super::Settings;

/// Variables that `[sandbox] env` may not pass in, under their own name or another.
const CREDENTIALS: [&str; 14] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "OPENAI_API_KEY",
    "OPENAI_CUSTOM_HEADERS",
    "E2B_API_KEY",
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GITHUB_PRIVATE_KEY",
    "GITHUB_WEBHOOK_SECRET",
    "GITHUB_CLIENT_SECRET",
    "PULLWRIGHT_TOKEN",
    "PULLWRIGHT_SECRET_KEY",
    "DATABASE_URL",
];

/// Where systems keep the certificates that they trust.
const SYSTEM_BUNDLES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
];

impl Settings {
    /// What any sandbox is given, and what it may use.
    pub(super) fn policy(&self) -> Result<Policy> {
        let table = &self.file.sandbox;
        let env = self.passed_variables()?;
        let upstream = Upstream {
            http_proxy: self.proxy("http_proxy").into(),
            https_proxy: self.proxy("https_proxy").into(),
            no_proxy: self.in_either_case("no_proxy").unwrap_or_default().into(),
        };
        let network = Network {
            reach: table.network,
            allow_hosts: table.allow_hosts.clone(),
            upstream,
            certificates: self.certificates()?,
        };
        let limits = Limits {
            memory_mib: table.max_memory_mib.map(NonZeroU32::get),
            processes: table.max_processes.map(NonZeroU32::get),
            disk_mib: table.max_disk_mib.map(NonZeroU32::get),
        };
        Ok(Policy {
            network,
            limits,
            env,
            secrets: self.secrets(),
        })
    }

    /// What is masked: the values that the operator gives to a sandbox or to an MCP server.
    pub(super) fn secrets(&self) -> Secrets {
        let by_name = self.file.variables_passed_on().into_iter();
        let mut values = Vec::from_iter(by_name.filter_map(|name| self.env.get(name)));
        let of_repos = self
            .file
            .repo
            .values()
            .flat_map(|config| config.env.iter().flatten());
        let stated = self.file.sandbox.env.stated.iter().chain(of_repos);
        let stated = stated.filter(|(name, value)| !is_plain_word(name, value));
        values.extend(stated.map(|(_, value)| value.as_str()));
        Secrets::new(values)
    }

    /// The variables that `[sandbox] env` passes in. Fails if one holds a credential.
    fn passed_variables(&self) -> Result<BTreeMap<String, String>> {
        let variables = &self.file.sandbox.env;
        let mut passed = variables.stated.clone();
        for name in &variables.from_host {
            if let Some(value) = self.env.get(name) {
                passed.insert(name.clone(), value.to_owned());
            }
        }
        for (name, value) in &passed {
            if self.holds_credential(value) {
                bail!("Remove {name} from [sandbox] env: no credential may enter a sandbox.");
            }
        }
        Ok(passed)
    }

    fn holds_credential(&self, value: &str) -> bool {
        let mut secrets = CREDENTIALS
            .into_iter()
            .filter_map(|name| self.env.get(name));
        secrets.any(|secret| {
            // A short key is a placeholder, as local model servers take, and may be part of any
            // value by chance.
            let is_placeholder = secret.len() <= 8;
            if is_placeholder {
                value == secret
            } else {
                value.contains(secret)
            }
        })
    }

    /// The proxy that the variable `name` gives, or else `all_proxy`. Empty if there is none.
    fn proxy(&self, name: &str) -> &str {
        self.in_either_case(name)
            .or(self.in_either_case("all_proxy"))
            .unwrap_or_default()
    }

    /// A variable's value under its lower-case name, or else its upper-case one.
    fn in_either_case(&self, name: &str) -> Option<&str> {
        self.env.get(name).or(self.env.get(&name.to_uppercase()))
    }

    /// The bundle of certificates that the operator's own programs trust.
    fn certificates(&self) -> Result<Option<Arc<[u8]>>> {
        let mut bundle = String::new();
        for path in self.certificate_files() {
            let bytes = std::fs::read(path)
                .with_context(|| format!("Cannot read the certificates in {path}"))?;
            bundle += &only_certificates(&String::from_utf8_lossy(&bytes));
        }
        if bundle.is_empty() {
            return Ok(None);
        }
        Ok(Some(bundle.as_bytes().into()))
    }

    fn certificate_files(&self) -> Vec<&str> {
        let system = SYSTEM_BUNDLES
            .into_iter()
            .find(|path| Path::new(path).exists());
        let mut files = Vec::new();
        if let Some(main) = self.env.get("SSL_CERT_FILE").or(system) {
            files.push(main);
        }
        if let Some(extra) = self.env.get("NODE_EXTRA_CA_CERTS")
            && !files.contains(&extra)
        {
            files.push(extra);
        }
        files
    }
}

/// Whether a variable is like `NODE_ENV=development`. Masking that word would garble every text that has it.
fn is_plain_word(name: &str, value: &str) -> bool {
    const LONGEST_WORD: usize = 12;
    const OF_SECRETS: [&str; 8] = [
        "KEY", "TOKEN", "SECRET", "PASS", "PW", "AUTH", "CRED", "SALT",
    ];
    let name = name.to_uppercase();
    let is_word = value.len() <= LONGEST_WORD && value.bytes().all(|it| it.is_ascii_lowercase());
    is_word && !OF_SECRETS.iter().any(|part| name.contains(part))
}

/// The certificates of a PEM text, without the rest: such a file can hold a private key too.
///
/// They are copied and not decoded, so that one malformed certificate does not stop every run.
fn only_certificates(pem: &str) -> String {
    let mut certificates = String::new();
    for block in pem.split_inclusive("-----END CERTIFICATE-----") {
        if let Some(start) = block.rfind("-----BEGIN CERTIFICATE-----") {
            certificates += &block[start..];
            certificates.push('\n');
        }
    }
    certificates
}
