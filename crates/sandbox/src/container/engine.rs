//! Finding the engine, and what it has.

use std::{collections::HashMap, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use bollard::{
    API_DEFAULT_VERSION, Docker, errors::Error, models::ImageInspect,
    query_parameters::CreateImageOptions,
};
use futures::TryStreamExt;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{Config, LABEL};

const ANSWER_SECONDS: u64 = 120;
const REMEDY: &str = "Start Docker, or Podman's service with `podman system service --time 0`. \
    If it listens elsewhere, set DOCKER_HOST to its unix:// socket.";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Listed {
    pub id: String,
    pub labels: HashMap<String, String>,
}

fn socket(config: &Config) -> Result<&str> {
    let mut paths = config
        .sockets
        .iter()
        .map(|socket| socket.trim_start_matches("unix://"));
    let missing = || {
        format!(
            "There is no container engine at {}. {REMEDY}",
            config.sockets.join(" or ")
        )
    };
    paths
        .find(|path| Path::new(path).exists())
        .with_context(missing)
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

/// Our containers. Not through bollard, which fails on a state that only Podman has, such as `stopped`.
pub async fn list(config: &Config) -> Result<Vec<Listed>> {
    let client = reqwest::Client::builder()
        .unix_socket(socket(config)?)
        .tls_certs_only([])
        .build()?;
    let query = [
        ("all", "true"),
        ("filters", &json!({ "label": [LABEL] }).to_string()),
    ];
    let request = client.get(Url::parse_with_params(
        "http://localhost/containers/json",
        query,
    )?);
    let reply = request
        .timeout(Duration::from_secs(ANSWER_SECONDS))
        .send()
        .await;
    let reply = reply.with_context(|| format!("The container engine does not answer. {REMEDY}"))?;
    Ok(reply.error_for_status()?.json().await?)
}

pub async fn is_podman(engine: &Docker) -> Result<bool> {
    Ok(engine
        .version()
        .await?
        .components
        .iter()
        .flatten()
        .any(|part| part.name.contains("Podman")))
}

/// Pulls it if it is missing.
pub async fn image(engine: &Docker, name: &str) -> Result<ImageInspect> {
    // A repository chooses the name, and it becomes part of a URL.
    let is_plain = name
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "._-/:@".contains(letter));
    let is_name = is_plain
        && name
            .split('/')
            .all(|part| part.starts_with(char::is_alphanumeric));
    ensure!(is_name, "That is not an image's name.");
    match engine.inspect_image(name).await {
        Err(Error::DockerResponseServerError {
            status_code: 404, ..
        }) => {}
        found => return Ok(found?),
    }
    // Without a tag, Docker pulls every one.
    let tag = if name
        .rsplit('/')
        .next()
        .is_some_and(|last| last.contains(':'))
    {
        ""
    } else {
        ":latest"
    };
    let options = CreateImageOptions {
        from_image: Some(format!("{name}{tag}")),
        ..Default::default()
    };
    engine
        .create_image(Some(options), None, None)
        .try_for_each(async |_| Ok(()))
        .await
        .map_err(|error| {
            let cause = if let Error::DockerStreamError { error } = error {
                error
            } else {
                error.to_string()
            };
            anyhow!("It cannot be pulled: {cause}")
        })?;
    Ok(engine.inspect_image(name).await?)
}
