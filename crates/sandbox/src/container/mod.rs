//! The container backend: Docker or Podman, through its socket alone, so the engine may be in a
//! virtual machine or on another host.

mod engine;
mod guest;
mod recipe;
mod watchdog;

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bollard::{
    Docker, body_full,
    errors::Error,
    query_parameters::{RemoveContainerOptions, UploadToContainerOptions},
};
use pullwright_secrets::Secrets;
use tokio_util::sync::DropGuard;

use self::{guest::Guest, watchdog::Watchdog};
use crate::{
    Command, Existing, Limits, LimitsInForce, Policy, Process, Sandbox, Spec,
    limits::kernel_processes,
    network::{PROXY_PORT, Proxy},
    tunnel,
};

/// Docker's official image with bash, git, perl and a C compiler.
const DEFAULT_IMAGE: &str = "buildpack-deps:stable";

/// The label that marks our containers. Its value names the owner.
const LABEL: &str = "pullwright.sandbox";

/// The container backend's settings.
#[derive(Clone)]
pub struct Config {
    /// Where the engine may listen, as unix:// URLs or paths. The first that exists is used.
    pub sockets: Vec<String>,
    /// The operator's default image.
    pub image: Option<String>,
}

/// A sandbox in a container.
pub(crate) struct Container {
    engine: Docker,
    id: String,
    guest: Arc<Guest>,
    proxy: Proxy,
    secrets: Secrets,
    watchdog: Watchdog,
    _detach_on_drop: DropGuard,
}

impl Container {
    pub(crate) async fn start(config: &Config, policy: &Policy, spec: Spec<'_>) -> Result<Self> {
        let engine = engine::connect(config).await?;
        let name = spec
            .image
            .or(config.image.as_deref())
            .unwrap_or(DEFAULT_IMAGE);
        let setting = if spec.image.is_some() {
            "`image` in .pullwright.toml"
        } else {
            "[sandbox] image"
        };
        let failure =
            || format!("The sandbox cannot start from the image {name:?} (see {setting})");
        let image = engine::image(&engine, name).await.with_context(failure)?;
        let host = engine::host(config).await?;
        let limits = LimitsInForce {
            memory_mib: policy.limits.memory_of(host.mem_total),
            processes: policy.limits.processes_of(kernel_processes()),
            // Only the container can tell how much is free.
            disk_mib: 0,
            has_cgroup: host.memory_limit && host.pids_limit,
        };
        let recipe = recipe::container(image, policy, spec.label, &limits);

        // Only a container that has started removes itself, so this goes on even if the caller
        // leaves.
        let policy = policy.clone();
        let starting = tokio::spawn(async move {
            let id = engine.create_container(None, recipe).await?.id;
            let started = Self::attach(engine.clone(), id.clone(), &policy, limits).await;
            if started.is_err() {
                let _ = destroy(&engine, &id).await;
            }
            started
        });
        starting.await?.with_context(failure)
    }

    /// Starts a container that has been created, and connects its guest and its proxy.
    async fn attach(
        engine: Docker,
        id: String,
        policy: &Policy,
        mut limits: LimitsInForce,
    ) -> Result<Self> {
        let options = UploadToContainerOptions {
            path: "/".into(),
            ..Default::default()
        };
        let users = engine::read_file(&engine, &id, recipe::USERS).await;
        let files = recipe::files(users.ok())?;
        engine
            .upload_to_container(&id, Some(options), body_full(files.into()))
            .await?;
        let guest = Arc::new(Guest::start(&engine, &id).await?);
        let _detach_on_drop = guest.channels.ended.clone().drop_guard();
        let connections = tunnel::listen(guest.clone(), PROXY_PORT).await?;
        let proxy = Proxy::start(&policy.network, connections);
        for port in policy.loopback_ports() {
            proxy.pass_on(port, tunnel::listen(guest.clone(), port).await?);
        }
        limits.disk_mib = disk_limit(&guest, policy.limits).await?;
        let container = Self {
            engine,
            id,
            secrets: policy.secrets.clone(),
            watchdog: Watchdog::start(guest.clone(), limits),
            guest,
            proxy,
            _detach_on_drop,
        };
        for (path, content) in policy.network.files() {
            container.write(path, &content).await?;
        }
        Ok(container)
    }
}

/// The limit on disk, for what is free under the container's workspace.
async fn disk_limit(guest: &Guest, set: Limits) -> Result<u64> {
    let ask = Command::bash("echo $(($(stat -f -c '%a * %S' .)))").without_input();
    let answer = guest.output(&ask, b"", 100).await?;
    let free = String::from_utf8_lossy(&answer).trim().parse()?;
    Ok(set.disk_of(free))
}

#[async_trait]
impl Sandbox for Container {
    async fn spawn(&self, command: &Command) -> Result<Process> {
        self.guest.spawn(command).await
    }

    async fn close(&self) {
        let _ = destroy(&self.engine, &self.id).await;
        self.guest.close().await;
    }

    fn secrets(&self) -> Secrets {
        self.secrets.clone()
    }

    fn limits(&self) -> Option<LimitsInForce> {
        Some(self.watchdog.limits)
    }

    fn take_refusals(&self) -> Vec<String> {
        self.proxy.take_refusals()
    }

    fn go_offline(&self) -> Result<()> {
        self.proxy.go_offline();
        Ok(())
    }

    fn take_breaches(&self) -> Vec<String> {
        self.watchdog.take_breaches()
    }
}

pub(crate) async fn existing(config: &Config) -> Result<Vec<Existing>> {
    let mut existing = Vec::new();
    for mut container in engine::list(config).await? {
        if let Some(label) = container.labels.remove(LABEL) {
            existing.push(Existing {
                id: container.id,
                label,
            });
        }
    }
    Ok(existing)
}

pub(crate) async fn remove(config: &Config, id: &str) -> Result<()> {
    destroy(&engine::connect(config).await?, id).await
}

async fn destroy(engine: &Docker, id: &str) -> Result<()> {
    let options = RemoveContainerOptions {
        force: true,
        v: true,
        ..Default::default()
    };
    match engine.remove_container(id, Some(options)).await {
        // It has removed itself, or is doing so.
        Err(Error::DockerResponseServerError {
            status_code: 404 | 409,
            ..
        }) => Ok(()),
        removed => Ok(removed?),
    }
}
