//! The container backend: Docker or Podman, through its socket alone, so the engine may be in a
//! virtual machine or on another host.

mod engine;
mod guest;
mod recipe;

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bollard::{
    Docker, body_full,
    errors::Error,
    query_parameters::{RemoveContainerOptions, UploadToContainerOptions},
};
use tokio_util::sync::DropGuard;

use self::guest::Guest;
use crate::{
    Command, Existing, Limits, Policy, Process, Sandbox, Spec,
    backend::refuse_limit,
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
        let is_podman = engine::is_podman(&engine).await?;
        let recipe = recipe::container(image, policy, spec.label, is_podman);

        // Only a container that has started removes itself, so this goes on even if the caller
        // leaves.
        let policy = policy.clone();
        let starting = tokio::spawn(async move {
            let id = engine.create_container(None, recipe).await?.id;
            let started = Self::attach(engine.clone(), id.clone(), &policy).await;
            if started.is_err() {
                let _ = destroy(&engine, &id).await;
            }
            started
        });
        starting.await?.with_context(failure)
    }

    /// Starts a container that has been created, and connects its guest and its proxy.
    async fn attach(engine: Docker, id: String, policy: &Policy) -> Result<Self> {
        if policy.limits.disk_mib.is_none() {
            let options = UploadToContainerOptions {
                path: "/".into(),
                ..Default::default()
            };
            let users = engine::read_file(&engine, &id, recipe::USERS).await;
            let files = recipe::files(users.ok())?;
            engine
                .upload_to_container(&id, Some(options), body_full(files.into()))
                .await?;
        }
        let guest = Arc::new(Guest::start(&engine, &id).await?);
        let _detach_on_drop = guest.channels.ended.clone().drop_guard();
        let connections = tunnel::listen(guest.clone(), PROXY_PORT).await?;
        let proxy = Proxy::start(&policy.network, connections);
        for port in policy.loopback_ports() {
            proxy.pass_on(port, tunnel::listen(guest.clone(), port).await?);
        }
        let container = Self {
            engine,
            id,
            guest,
            proxy,
            _detach_on_drop,
        };
        container.check_limits(policy.limits).await?;
        for (path, content) in policy.network.files() {
            container.write(path, &content).await?;
        }
        Ok(container)
    }

    /// Fails unless each limit is in force. An engine may accept a limit and then ignore it.
    async fn check_limits(&self, limits: Limits) -> Result<()> {
        let values = [limits.memory_mib, limits.processes, limits.disk_mib];
        if values.iter().all(Option::is_none) {
            return Ok(());
        }
        let command = Command::bash(include_str!("limits.sh"))
            .args(values.map(Option::unwrap_or_default))
            .args(recipe::WRITABLE);
        let printed = self.output(&command, b"", 1024).await?;
        let unenforced = String::from_utf8_lossy(&printed);

        let remedy =
            "Give the engine cgroup v2 with the memory and pids controllers, or remove the limit.";
        if unenforced.contains("memory") {
            refuse_limit(limits.memory_mib, "max_memory_mib", remedy)?;
        }
        if unenforced.contains("processes") {
            refuse_limit(limits.processes, "max_processes", remedy)?;
        }
        if self.has_volume().await? || unenforced.contains("disk") {
            let remedy = "Use an image without a VOLUME on an engine that limits tmpfs, or remove the limit.";
            refuse_limit(limits.disk_mib, "max_disk_mib", remedy)?;
        }
        Ok(())
    }

    /// Whether the image has declared a volume, which is writable and has no limit on its size.
    async fn has_volume(&self) -> Result<bool> {
        let container = self.engine.inspect_container(&self.id, None).await?;
        let mounts = container.mounts.unwrap_or_default();
        Ok(mounts
            .iter()
            .any(|mount| mount.name.as_ref().is_some_and(|name| !name.is_empty())))
    }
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

    fn take_refusals(&self) -> Vec<String> {
        self.proxy.take_refusals()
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
