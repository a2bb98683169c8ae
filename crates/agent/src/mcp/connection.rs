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
use secrecy::{ExposeSecret, SecretString};
use tokio::{task::JoinSet, time::timeout};
use url::Url;

use super::{Guard, Location, Variables};

const MAX_STDERR_BYTES: usize = 1000;
/// How long a process that failed gets to finish saying why.
const EXIT_LIMIT: Duration = Duration::from_secs(2);

type Client = RunningService<RoleClient, ()>;

/// A client that has shaken hands with its server.
pub struct Connection {
    pub client: Client,
    /// The task that waits for the server's process, if it has one. Dropping it ends a process in a
    /// sandbox.
    _watcher: Option<JoinSet<String>>,
    _group: Option<Group>,
}

/// A process group on the host, which is killed on drop. A launcher such as `npx` has children of
/// its own.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}

impl Connection {
    /// Starts the server, or connects to it.
    pub async fn open(
        location: &Location,
        guard: &dyn Guard,
        sandbox: Option<&dyn Sandbox>,
    ) -> Result<Self> {
        match location {
            Location::Sandbox { command } => {
                let sandbox = sandbox.context("there is no sandbox")?;
                let command = Command::bash(r#"exec -- "$@""#).args(command);
                let process = sandbox.spawn(&command).await?;
                Self::over_stdio(process, None).await
            }
            Location::Host { command, env } => {
                let mut env = env.clone();
                env.extend(guard.env().await?);
                let (process, group) = spawn(command, &env)?;
                Self::over_stdio(process, group).await
            }
            Location::Http { url, bearer } => Self::over_http(url, bearer.as_ref()).await,
        }
    }

    async fn over_http(url: &Url, bearer: Option<&SecretString>) -> Result<Self> {
        let http = crate::http::client(url, None)?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        config.auth_header = bearer.map(|token| token.expose_secret().into());
        let transport = StreamableHttpClientTransport::with_client(http, config);
        match handshake(transport).await {
            Ok(client) => Ok(Self {
                client,
                _watcher: None,
                _group: None,
            }),
            // A URL can hold a key.
            Err(error) => Err(anyhow!(error.to_string().replace(url.as_str(), "its URL"))),
        }
    }

    /// Where the handshake fails, the process's exit code and error output say more than the client
    /// does.
    async fn over_stdio(process: Process, group: Option<Group>) -> Result<Self> {
        let Process {
            stdin,
            stdout,
            stderr,
            exit,
        } = process;
        let mut watcher = JoinSet::new();
        watcher.spawn(async move {
            let mut errors = Cut::new(MAX_STDERR_BYTES);
            let ((), exit) = tokio::join!(errors.drain(stderr), exit);
            let status = match exit {
                Ok(code) => format!("exit code {code}"),
                Err(error) => error.to_string(),
            };
            format!("{status}. {}", errors.text().trim())
        });
        match handshake((stdout, stdin)).await {
            Ok(client) => Ok(Self {
                client,
                _watcher: Some(watcher),
                _group: group,
            }),
            Err(error) => match timeout(EXIT_LIMIT, watcher.join_next()).await {
                Ok(Some(Ok(report))) => Err(anyhow!(report)),
                _ => Err(error),
            },
        }
    }
}

async fn handshake<E, A>(transport: impl IntoTransport<RoleClient, E, A>) -> Result<Client>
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

/// Starts a server on the host, with `env` as its whole environment.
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
