//! The sandbox's settings.

use std::{
    collections::BTreeMap,
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pullwright_protocol::{Refusal, SandboxKind};
use pullwright_sandbox::{
    Backend, Limits, Policy, Sandboxes, container, e2b, local,
    network::{Network, Upstream},
};
use pullwright_store::Role;

use super::Settings;

/// Variables that `[sandbox] env` may not pass in, under their own name or another.
const CREDENTIALS: [&str; 11] = [
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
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
const SYSTEM_BUNDLES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
];

/// Reads `--sandbox`.
pub fn kind_parser() -> impl TypedValueParser<Value = SandboxKind> {
    PossibleValuesParser::new(["local", "container", "e2b"])
        .try_map(|name| name.parse::<SandboxKind>())
}

impl Settings {
    /// The kind of sandbox that new runs get.
    pub fn sandboxes(&self, role: Role) -> Result<Sandboxes> {
        let sandboxes = || {
            Ok(Sandboxes {
                backend: self.backend(self.sandbox_kind(role)?)?,
                policy: self.policy()?,
            })
        };
        sandboxes().map_err(Refusal::misuse)
    }

    /// The kinds besides `usual` that these settings are enough for.
    ///
    /// A server that is set to another kind never runs commands on its own machine.
    pub fn other_sandboxes(&self, role: Role, usual: &Sandboxes) -> Vec<Sandboxes> {
        let is_allowed = |kind: &SandboxKind| role == Role::Terminal || *kind != SandboxKind::Local;
        let backends = SandboxKind::ALL
            .into_iter()
            .filter(is_allowed)
            .filter_map(|kind| self.backend(kind).ok());
        let all = backends.map(|backend| Sandboxes {
            backend,
            policy: usual.policy.clone(),
        });
        all.filter(|sandboxes| sandboxes.name() != usual.name())
            .collect()
    }

    fn sandbox_kind(&self, role: Role) -> Result<SandboxKind> {
        let default = match self.env.get("E2B_API_KEY") {
            Some(_) if role == Role::Server => SandboxKind::E2b,
            _ if cfg!(target_os = "linux") => SandboxKind::Local,
            _ => SandboxKind::Container,
        };
        let from_env = self.env.parse("PULLWRIGHT_SANDBOX")?;
        Ok(self
            .sandbox_flag
            .or(from_env)
            .or(self.file.sandbox.kind)
            .unwrap_or(default))
    }

    fn backend(&self, kind: SandboxKind) -> Result<Backend> {
        let env = &self.env;
        let file = &self.file.sandbox;
        let home = dirs::home_dir().unwrap_or_else(|| self.home.clone());
        Ok(match kind {
            SandboxKind::Local => {
                if let Some(folder) = file.read_only.iter().find(|folder| !folder.is_absolute()) {
                    bail!(
                        "Mend [sandbox] read_only: {} must be a whole path, starting with /.",
                        folder.display()
                    );
                }
                Backend::Local(local::Config {
                    guest: std::env::current_exe()?,
                    scratch: self.cache().join("work"),
                    path: std::env::split_paths(env.get("PATH").unwrap_or_default()).collect(),
                    rustup_home: env
                        .parse("RUSTUP_HOME")?
                        .unwrap_or_else(|| home.join(".rustup")),
                    home,
                    private: self.private.clone(),
                    read_only: file.read_only.clone(),
                })
            }
            SandboxKind::Container => {
                let sockets = match env.get("DOCKER_HOST").or(env.get("CONTAINER_HOST")) {
                    Some(named) => vec![named.into()],
                    None => usual_sockets(&home, env.get("XDG_RUNTIME_DIR")),
                };
                Backend::Container(container::Config {
                    sockets,
                    image: file.image.clone(),
                })
            }
            SandboxKind::E2b => Backend::E2b(e2b::Config {
                key: env
                    .secret("E2B_API_KEY")
                    .context("The sandbox e2b needs E2B_API_KEY. Set it.")?,
                domain: env.parse("E2B_DOMAIN")?,
                api_url: env.url("E2B_API_URL")?,
                sandbox_url: env.url("E2B_SANDBOX_URL")?,
                template: env.parse("E2B_TEMPLATE")?,
            }),
        })
    }

    fn policy(&self) -> Result<Policy> {
        let (env, file) = (&self.env, &self.file.sandbox);
        let passed = BTreeMap::from_iter(
            file.env
                .iter()
                .filter_map(|name| Some((name.clone(), env.get(name)?.to_owned()))),
        );
        for (name, value) in &passed {
            // A short one is a placeholder, as local model servers take.
            let holds =
                |secret: &str| value == secret || secret.len() > 8 && value.contains(secret);
            let is_secret = CREDENTIALS
                .into_iter()
                .filter_map(|name| env.get(name))
                .any(holds);
            ensure!(
                !is_secret,
                "Remove {name} from [sandbox] env: no credential may enter a sandbox."
            );
        }
        let either = |name: &str| env.get(name).or(env.get(&name.to_uppercase()));
        let proxy = |name| {
            either(name)
                .or(either("all_proxy"))
                .unwrap_or_default()
                .into()
        };
        let no_proxy = either("no_proxy").unwrap_or_default().into();
        let network = Network {
            reach: file.network,
            allow_hosts: file.allow_hosts.clone(),
            upstream: Upstream {
                http_proxy: proxy("http_proxy"),
                https_proxy: proxy("https_proxy"),
                no_proxy,
            },
            certificates: self.certificates()?,
        };
        let [memory_mib, processes, disk_mib] =
            [file.max_memory_mib, file.max_processes, file.max_disk_mib]
                .map(|limit| limit.map(NonZeroU32::get));
        Ok(Policy {
            network,
            limits: Limits {
                memory_mib,
                processes,
                disk_mib,
            },
            env: passed,
        })
    }

    /// The bundle that the operator's own programs trust. Only certificates go in: such a file can hold a key too.
    fn certificates(&self) -> Result<Option<Arc<[u8]>>> {
        let system = SYSTEM_BUNDLES
            .into_iter()
            .find(|path| Path::new(path).exists());
        let (main, extra) = (
            self.env.get("SSL_CERT_FILE").or(system),
            self.env.get("NODE_EXTRA_CA_CERTS"),
        );
        let mut bundle = String::new();
        for path in main
            .into_iter()
            .chain(extra.filter(|&extra| Some(extra) != main))
        {
            let bytes = std::fs::read(path)
                .with_context(|| format!("Cannot read the certificates in {path}"))?;
            for block in
                String::from_utf8_lossy(&bytes).split_inclusive("-----END CERTIFICATE-----")
            {
                bundle.extend(
                    block
                        .rfind("-----BEGIN CERTIFICATE-----")
                        .iter()
                        .flat_map(|&start| [&block[start..], "\n"]),
                );
            }
        }
        Ok((!bundle.is_empty()).then(|| bundle.as_bytes().into()))
    }
}

fn usual_sockets(home: &Path, runtime: Option<&str>) -> Vec<String> {
    let rootless = runtime.iter().flat_map(|folder| {
        ["docker.sock", "podman/podman.sock"].map(|name| Path::new(folder).join(name))
    });
    let desktop =
        [".docker/run/docker.sock", ".colima/default/docker.sock"].map(|name| home.join(name));
    let system = ["/var/run/docker.sock", "/run/podman/podman.sock"].map(PathBuf::from);
    rootless
        .chain(desktop)
        .chain(system)
        .map(|path| path.to_string_lossy().into())
        .collect()
}
