//! The E2B backend: a microVM for each sandbox, which lives for minutes unless we keep extending
//! it.

mod control;
mod egress;
mod envd;
pub(crate) mod events;
mod http;
pub(crate) mod mark;
mod process;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use base64::prelude::*;
use pullwright_secrets::Secrets;
use serde_json::json;
use tokio_util::sync::DropGuard;

use self::{control::Control, envd::Envd, process::Shell};
use crate::{BASE_ENV, Command, Existing, Gone, Policy, Process, Sandbox, Spec, WORKSPACE};

/// How often a sandbox's life is extended: far more often than needed, so that many tries may fail.
const EXTEND_EVERY: Duration = Duration::from_secs(20);

/// What the default template is asked for. Its own size is too small for most installs.
const DEFAULT_MEMORY_MIB: u32 = 2048;

/// The largest input that is sent as an argument. In base64 it still fits Linux's cap of 128 KiB.
const MAX_INLINE_BYTES: usize = 96_000;

/// The E2B backend's settings. `None` means E2B's default.
#[derive(Clone)]
pub struct Config {
    pub key: secrecy::SecretString,
    pub domain: Option<String>,
    pub api_url: Option<url::Url>,
    pub sandbox_url: Option<url::Url>,
    pub template: Option<String>,
}

/// A sandbox at E2B. Reads and writes are commands too: envd's `/files` would wait for ever on a
/// pipe, and acts as root.
pub(crate) struct E2b {
    machine: Arc<Machine>,
    secrets: Secrets,
    _ends_on_drop: DropGuard,
}

/// The microVM, which the sandbox shares with the task that keeps it alive.
struct Machine {
    id: String,
    control: Control,
    envd: Arc<Envd>,
    killed: tokio::sync::OnceCell<()>,
}

impl E2b {
    pub(crate) async fn start(config: &Config, policy: &Policy, spec: Spec<'_>) -> Result<Self> {
        refuse_limit(policy.limits.processes, "max_processes")?;
        refuse_limit(policy.limits.disk_mib, "max_disk_mib")?;
        let network = egress::rules(&policy.network)?;
        let mut env = BTreeMap::from(BASE_ENV);
        env.extend(
            policy
                .env
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str())),
        );

        let control = Control::new(config)?;
        let create = |memory_mib| control.create(spec.label, &network, json!(env), memory_mib);
        let created = match (policy.limits.memory_mib, &config.template) {
            // A template that cannot grow refuses, and starts at its own size.
            (None, None) => match create(Some(DEFAULT_MEMORY_MIB)).await {
                Err(error) if http::status(&error) == Some(400) => create(None).await?,
                created => created?,
            },
            (memory_mib, _) => create(memory_mib).await?,
        };
        let envd = Arc::new(Envd::new(config, control.client.clone(), &created));
        let machine = Arc::new(Machine {
            id: created.id,
            control,
            envd,
            killed: Default::default(),
        });
        tokio::spawn(machine.clone().keep_alive());
        let sandbox = Self {
            _ends_on_drop: machine.envd.gone.clone().drop_guard(),
            secrets: policy.secrets.clone(),
            machine,
        };
        if let Err(error) = sandbox.machine.make_workspace().await {
            sandbox.close().await;
            return Err(error)
                .context("Cannot prepare the sandbox. E2B_TEMPLATE needs bash and coreutils");
        }
        Ok(sandbox)
    }
}

/// Fails if a limit is set that E2B cannot enforce.
fn refuse_limit(limit: Option<u32>, setting: &str) -> Result<()> {
    ensure!(
        limit.is_none(),
        "This sandbox cannot enforce [sandbox] {setting}. On E2B the template sets that size. \
         Remove the setting, and choose E2B_TEMPLATE."
    );
    Ok(())
}

impl Machine {
    /// Makes an empty workspace. The ordinary user has to own it, or git would not trust it.
    async fn make_workspace(&self) -> Result<()> {
        let as_user = Shell {
            envd: &self.envd,
            cwd: "/",
            user: None,
        };
        let as_root = Shell {
            user: Some("root"),
            ..as_user
        };

        let print_owner =
            Command::bash(r#"hash base64 && printf %s "$(id -u):$(id -g)""#).without_input();
        let owner = as_user.output(&print_owner, b"", 100).await?;
        let make = Command::bash(r#"rm -rf "$1" && mkdir -m 755 "$1" && chown "$2" "$1""#)
            .arg(WORKSPACE)
            .arg(String::from_utf8_lossy(&owner))
            .without_input();
        as_root.output(&make, b"", 0).await?;
        Ok(())
    }

    fn shell(&self) -> Shell<'_> {
        Shell {
            envd: &self.envd,
            cwd: WORKSPACE,
            user: None,
        }
    }

    /// Extends the machine's life until its sandbox is dropped, and then kills it.
    async fn keep_alive(self: Arc<Self>) {
        let extend = async {
            loop {
                tokio::time::sleep(EXTEND_EVERY).await;
                let extended = self.control.extend(&self.id).await;
                if extended.is_err_and(|error| error.is::<Gone>()) {
                    return;
                }
            }
        };
        self.envd.gone.run_until_cancelled(extend).await;
        self.close().await;
    }

    async fn close(&self) {
        self.envd.gone.cancel();
        let kill = async || {
            // If this fails, the sandbox soon expires.
            let _ = self.control.kill(&self.id).await;
        };
        self.killed.get_or_init(kill).await;
    }
}

#[async_trait]
impl Sandbox for E2b {
    async fn spawn(&self, command: &Command) -> Result<Process> {
        self.machine.shell().spawn(command).await
    }

    async fn close(&self) {
        self.machine.close().await;
    }

    fn secrets(&self) -> Secrets {
        self.secrets.clone()
    }

    /// Sends a small input along with its command, which saves two round trips.
    async fn output(&self, command: &Command, input: &[u8], max_bytes: usize) -> Result<Vec<u8>> {
        let shell = self.machine.shell();
        if input.len() > MAX_INLINE_BYTES {
            return shell.output(command, input, max_bytes).await;
        }
        let command = if input.is_empty() {
            command.clone()
        } else {
            Command::bash(r#"printf %s "$1" | base64 -d | "${@:2}""#)
                .arg(BASE64_STANDARD.encode(input))
                .around(command)
        };
        shell.output(&command.without_input(), b"", max_bytes).await
    }
}

pub(crate) async fn existing(config: &Config) -> Result<Vec<Existing>> {
    Control::new(config)?.list().await
}

pub(crate) async fn remove(config: &Config, id: &str) -> Result<()> {
    Control::new(config)?.kill(id).await
}
