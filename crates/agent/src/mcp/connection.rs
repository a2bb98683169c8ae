//! One running server. Dropping the connection ends its process.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, Result, anyhow};
use pullwright_sandbox::{Command, Process, Sandbox, cut::Cut};
use rmcp::{
    RoleClient,
    model::ProtocolVersion,
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        IntoTransport, StreamableHttpClientTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::ExposeSecret;
use tokio::{task::JoinSet, time::timeout};

use super::{Guard, Location, Variables};

const MAX_STDERR_BYTES: usize = 1000;
/// How long a process that failed gets to finish saying why.
const LAST_WORDS: Duration = Duration::from_secs(2);

type Client = RunningService<RoleClient, ()>;

pub struct Connection {
    pub client: Client,
    _process: Option<(JoinSet<String>, Option<Group>)>,
}

/// A launcher such as `npx` has children of its own.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}

impl Connection {
    pub async fn open(
        location: &Location,
        guard: &dyn Guard,
        sandbox: Option<&dyn Sandbox>,
    ) -> Result<Self> {
        let (
            Process {
                stdin,
                stdout,
                stderr,
                exit,
            },
            group,
        ) = match location {
            Location::Sandbox { command } => {
                let command = command
                    .iter()
                    .fold(Command::bash(r#"exec -- "$@""#), Command::arg);
                (
                    sandbox
                        .context("there is no sandbox")?
                        .spawn(&command)
                        .await?,
                    None,
                )
            }
            Location::Host { command, env } => spawn(
                command,
                &env.clone().into_iter().chain(guard.env().await?).collect(),
            )?,
            Location::Http { url, bearer } => {
                let http = crate::http::client(url, None)?;
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                config.auth_header = bearer.as_ref().map(|token| token.expose_secret().into());
                let client = greet(StreamableHttpClientTransport::with_client(http, config)).await;
                // A URL can hold a key.
                let hide = |error: anyhow::Error| {
                    anyhow!(error.to_string().replace(url.as_str(), "its URL"))
                };
                return Ok(Self {
                    client: client.map_err(hide)?,
                    _process: None,
                });
            }
        };
        let mut watcher = JoinSet::new();
        watcher.spawn(async move {
            let mut said = Cut::new(MAX_STDERR_BYTES);
            let ((), exit) = tokio::join!(said.drain(stderr), exit);
            let ending = exit.map_or_else(
                |error| error.to_string(),
                |code| format!("exit code {code}"),
            );
            format!("{ending}. {}", said.text().trim())
        });
        match greet((stdout, stdin)).await {
            Ok(client) => Ok(Self {
                client,
                _process: Some((watcher, group)),
            }),
            Err(error) => match timeout(LAST_WORDS, watcher.join_next()).await {
                Ok(Some(Ok(said))) => Err(anyhow!(said)),
                _ => Err(error),
            },
        }
    }
}

async fn greet<E, A>(transport: impl IntoTransport<RoleClient, E, A>) -> Result<Client>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    ().serve_with_lifecycle(transport, lifecycle)
        .await
        .map_err(|error| match error {
            // Its own message spells out the transport's Rust type.
            ClientInitializeError::TransportError { error, .. } => anyhow!("{}", error.error),
            error => anyhow!("{error}"),
        })
}

fn spawn(command: &[String], env: &Variables) -> Result<(Process, Option<Group>)> {
    let (program, args) = command.split_first().context("its command is empty")?;
    let mut child = tokio::process::Command::new(program)
        .args(args)
        .env_clear()
        .envs(
            env.iter()
                .map(|(name, value)| (name, value.expose_secret())),
        )
        // Ours may be a repository, from which `npx` or `python -m` would load code.
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot run {program}"))?;
    let group = child
        .id()
        .and_then(|id| Pid::from_raw(id as i32))
        .map(Group);
    let process = Process {
        stdin: Box::new(child.stdin.take().context("it has no input")?),
        stdout: Box::new(child.stdout.take().context("it has no output")?),
        stderr: Box::new(child.stderr.take().context("it has no error output")?),
        exit: Box::pin(async move { Ok(child.wait().await?.code().unwrap_or(128)) }),
    };
    Ok((process, group))
}
