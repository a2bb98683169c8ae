//! The container backend: Docker or Podman, through its socket alone, so the engine may be in a virtual
//! machine or on another host.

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
    backend::refuse,
    network::{CERTIFICATES, PROXY_PORT, Proxy},
    tunnel,
};

/// Docker's official image with bash, git, perl and a C compiler.
const DEFAULT_IMAGE: &str = "buildpack-deps:stable";

const LABEL: &str = "pullwright.sandbox";

#[derive(Clone)]
pub struct Config {
    /// Where the engine may listen, as unix:// URLs or paths. The first that exists is used.
    pub sockets: Vec<String>,
    /// The operator's default.
    pub image: Option<String>,
}

pub(crate) struct Container {
    engine: Docker,
    id: String,
    guest: Arc<Guest>,
    proxy: Proxy,
    _attached: DropGuard,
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
        let recipe =
            recipe::container(image, policy, spec.label, engine::is_podman(&engine).await?);

        // Only a container that has started removes itself, so this goes on even if the caller leaves.
        let policy = policy.clone();
        let starting = tokio::spawn(async move {
            let id = engine.create_container(None, recipe).await?.id;
            let started = Self::enter(engine.clone(), id.clone(), &policy).await;
            if started.is_err() {
                let _ = destroy(&engine, &id).await;
            }
            started
        });
        starting.await?.with_context(failure)
    }

    async fn enter(engine: Docker, id: String, policy: &Policy) -> Result<Self> {
        if policy.limits.disk_mib.is_none() {
            let options = UploadToContainerOptions {
                path: "/".into(),
                ..Default::default()
            };
            engine
                .upload_to_container(&id, Some(options), body_full(recipe::folders()?.into()))
                .await?;
        }
        let guest = Arc::new(Guest::start(&engine, &id).await?);
        let _attached = guest.channels.ended.clone().drop_guard();
        let proxy = Proxy::start(
            &policy.network,
            tunnel::listen(guest.clone(), PROXY_PORT).await?,
        );
        let container = Self {
            engine,
            id,
            guest,
            proxy,
            _attached,
        };
        container.verify(policy.limits).await?;
        if let Some(certificates) = &policy.network.certificates {
            container.write(CERTIFICATES, certificates).await?;
        }
        Ok(container)
    }

    async fn verify(
        &self,
        Limits {
            memory_mib,
            processes,
            disk_mib,
        }: Limits,
    ) -> Result<()> {
        if memory_mib.or(processes).or(disk_mib).is_none() {
            return Ok(());
        }
        let limits = [memory_mib, processes, disk_mib].map(Option::unwrap_or_default);
        let command = limits
            .iter()
            .fold(Command::bash(include_str!("limits.sh")), Command::arg);
        let loose = self
            .output(
                &recipe::WRITABLE.iter().fold(command, Command::arg),
                b"",
                1024,
            )
            .await?;
        let loose = String::from_utf8_lossy(&loose);
        let remedy =
            "Give the engine cgroup v2 with the memory and pids controllers, or remove the limit.";
        refuse(
            memory_mib.filter(|_| loose.contains("memory")),
            "max_memory_mib",
            remedy,
        )?;
        refuse(
            processes.filter(|_| loose.contains("processes")),
            "max_processes",
            remedy,
        )?;
        let mounts = self.engine.inspect_container(&self.id, None).await?.mounts;
        let has_volume = mounts
            .iter()
            .flatten()
            .any(|mount| mount.name.as_ref().is_some_and(|name| !name.is_empty()));
        let remedy =
            "Use an image without a VOLUME on an engine that limits tmpfs, or remove the limit.";
        refuse(
            disk_mib.filter(|_| has_volume || loose.contains("disk")),
            "max_disk_mib",
            remedy,
        )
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
    let existing = |mut found: engine::Listed| {
        Some(Existing {
            id: found.id,
            label: found.labels.remove(LABEL)?,
        })
    };
    Ok(engine::list(config)
        .await?
        .into_iter()
        .filter_map(existing)
        .collect())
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
