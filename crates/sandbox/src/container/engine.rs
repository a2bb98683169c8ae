//! Finding the engine, and what it has.

use std::{collections::HashMap, io::Read, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bollard::{
    API_DEFAULT_VERSION, Docker,
    errors::Error,
    models::ImageInspect,
    query_parameters::{CreateImageOptions, DownloadFromContainerOptions},
};
use futures::TryStreamExt;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use tokio::sync::OnceCell;
use url::Url;

use super::{Config, LABEL};

const ANSWER_SECONDS: u64 = 120;
const REMEDY: &str = "Start Docker, or Podman's service with `podman system service --time 0`. \
    If it listens elsewhere, set DOCKER_HOST to its unix:// socket.";

/// A container in the engine's list.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Listed {
    pub id: String,
    pub labels: HashMap<String, String>,
}

/// The machine on which the engine runs containers.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Host {
    /// In bytes.
    pub mem_total: u64,
    /// Whether it can limit memory, and processes.
    #[serde(default)]
    pub memory_limit: bool,
    #[serde(default)]
    pub pids_limit: bool,
}

/// The path of the first configured socket that exists.
fn socket(config: &Config) -> Result<&str> {
    for socket in &config.sockets {
        let path = socket.trim_start_matches("unix://");
        if Path::new(path).exists() {
            return Ok(path);
        }
    }
    bail!(
        "There is no container engine at {}. {REMEDY}",
        config.sockets.join(" or ")
    )
}

pub async fn connect(config: &Config) -> Result<Docker> {
    let socket = socket(config)?;
    let engine = Docker::connect_with_unix(socket, ANSWER_SECONDS, API_DEFAULT_VERSION)?;
    engine.negotiate_version().await.map_err(|error| {
        let error = anyhow!(error);
        anyhow!(
            "The container engine at {socket} does not answer: {}. {REMEDY}",
            error.root_cause()
        )
    })
}

/// Our containers.
pub async fn list(config: &Config) -> Result<Vec<Listed>> {
    let filters = json!({ "label": [LABEL] }).to_string();
    get(
        config,
        "containers/json",
        &[("all", "true"), ("filters", &filters)],
    )
    .await
}

/// What the engine's machine has. It is asked once, since Podman is slow to answer.
pub async fn host(config: &Config) -> Result<Host> {
    static HOST: OnceCell<Host> = OnceCell::const_new();
    HOST.get_or_try_init(|| get(config, "info", &[]))
        .await
        .copied()
}

/// Asks the engine. Not through bollard, which fails on values that only Podman has, such as the state `stopped`.
async fn get<T: DeserializeOwned>(
    config: &Config,
    path: &str,
    query: &[(&str, &str)],
) -> Result<T> {
    let client = reqwest::Client::builder()
        .unix_socket(socket(config)?)
        .tls_certs_only([])
        .build()?;
    let url = Url::parse_with_params(&format!("http://localhost/{path}"), query)?;
    let response = client
        .get(url)
        .timeout(Duration::from_secs(ANSWER_SECONDS))
        .send()
        .await
        .with_context(|| format!("The container engine does not answer. {REMEDY}"))?;
    Ok(response.error_for_status()?.json().await?)
}

/// The description of an image, which is pulled if it is missing.
pub async fn image(engine: &Docker, name: &str) -> Result<ImageInspect> {
    // A repository chooses the name, and it becomes part of a URL.
    ensure!(is_image_name(name), "That is not an image's name.");
    match engine.inspect_image(name).await {
        Err(Error::DockerResponseServerError {
            status_code: 404, ..
        }) => {
            pull(engine, name).await?;
            Ok(engine.inspect_image(name).await?)
        }
        found => Ok(found?),
    }
}

fn is_image_name(name: &str) -> bool {
    let is_plain = name
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "._-/:@".contains(letter));
    is_plain
        && name
            .split('/')
            .all(|part| part.starts_with(char::is_alphanumeric))
}

async fn pull(engine: &Docker, name: &str) -> Result<()> {
    // Without a tag, Docker pulls every one.
    let has_tag = name
        .rsplit('/')
        .next()
        .is_some_and(|last| last.contains(':'));
    let tag = if has_tag { "" } else { ":latest" };
    let options = CreateImageOptions {
        from_image: Some(format!("{name}{tag}")),
        ..Default::default()
    };
    let progress = engine.create_image(Some(options), None, None);
    match progress.try_for_each(async |_| Ok(())).await {
        Ok(()) => Ok(()),
        Err(Error::DockerStreamError { error }) => bail!("It cannot be pulled: {error}"),
        Err(error) => bail!("It cannot be pulled: {error}"),
    }
}

/// The content of a small file in a container, which need not have started.
pub async fn read_file(engine: &Docker, id: &str, path: &str) -> Result<Vec<u8>> {
    const MAX_BYTES: usize = 1 << 20;
    let options = DownloadFromContainerOptions { path: path.into() };
    let mut parts = engine.download_from_container(id, Some(options));
    let mut archive = Vec::new();
    while let Some(part) = parts.try_next().await? {
        archive.extend(part);
        ensure!(archive.len() <= MAX_BYTES, "{path} is too large.");
    }
    let mut archive = tar::Archive::new(&archive[..]);
    let mut content = Vec::new();
    archive
        .entries()?
        .next()
        .context("The archive is empty.")??
        .read_to_end(&mut content)?;
    Ok(content)
}
