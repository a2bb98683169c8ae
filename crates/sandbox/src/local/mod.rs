//! The local backend: one long-lived bubblewrap process, with our own program inside as its guest.
//!
//! The host sends the guest a process's pipes over a socket, so nothing is copied or multiplexed,
//! and the host never opens a path that the sandbox could have changed.

mod blocked;
pub mod guest;
mod links;
mod mounts;
mod toolchains;

use std::{io::ErrorKind, os::fd::OwnedFd, path::PathBuf, process::Stdio, time::Duration};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures::{Stream, stream};
use rustix::net::Shutdown;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::{TcpListener, TcpStream, UnixStream, unix::pipe},
    process::Child,
    sync::Mutex,
};

use crate::{
    Command, Existing, Gone, Policy, Process, Sandbox, Spec, backend::refuse_limit, network::Proxy,
};

/// The local backend's settings.
#[derive(Clone, Default)]
pub struct Config {
    /// A program that calls [`guest::serve`] when its first argument is [`guest::ARGUMENT`].
    pub guest: PathBuf,
    /// The folder that holds each sandbox's files.
    pub scratch: PathBuf,
    /// The operator's `PATH`, where bubblewrap and the toolchains are found.
    pub path: Vec<PathBuf>,
    pub home: PathBuf,
    pub rustup_home: PathBuf,
    /// Folders that are never shown, and neither is a folder above them. The home folder counts as
    /// one.
    pub private: Vec<PathBuf>,
    /// More host folders, shown at the same path.
    pub read_only: Vec<PathBuf>,
}

/// A sandbox on this machine.
pub(crate) struct Local {
    /// The socket on which the guest takes requests.
    guest: UnixStream,
    proxy: Proxy,
    /// `None` once the sandbox is closed.
    running: Mutex<Option<Running>>,
}

/// What closing a sandbox has to clean up.
struct Running {
    bubblewrap: Child,
    files: TempDir,
}

impl Local {
    pub(crate) async fn start(config: &Config, policy: &Policy, spec: Spec<'_>) -> Result<Self> {
        let remedy = "Use PULLWRIGHT_SANDBOX=container, or limit the whole service with systemd.";
        refuse_limit(policy.limits.memory_mib, "max_memory_mib", remedy)?;
        refuse_limit(policy.limits.processes, "max_processes", remedy)?;
        let program = find_bubblewrap(config)?;
        let scratch = &config.scratch;
        let files = mounts::make_files(scratch, spec.label, &policy.network)
            .with_context(|| format!("Cannot make the sandbox's files in {}", scratch.display()))?;
        let arguments = mounts::arguments(config, policy, files.path(), spec.objects)?;
        let (guest, theirs) = socket_pair()?;
        let bubblewrap = tokio::process::Command::new(&program)
            .args(arguments)
            .env_clear()
            .stdin(theirs)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            // Ctrl-C is for the host, which then closes the sandbox.
            .process_group(0)
            .spawn()
            .with_context(|| format!("Cannot start {}", program.display()))?;

        let receive = || guest.async_io(Interest::READABLE, || guest::receive(&guest));
        let Ok(Some([listener])) = receive().await else {
            let output = bubblewrap.wait_with_output().await?;
            let stderr = String::from_utf8_lossy(&output.stderr);
            let remedy = blocked::remedy(&stderr);
            bail!("The sandbox cannot start: {}\n{remedy}", stderr.trim());
        };
        let proxy = Proxy::start(&policy.network, connections(listener)?);
        for port in policy.loopback_ports() {
            let [listener] = receive().await?.ok_or(Gone)?;
            proxy.pass_on(port, connections(listener)?);
        }
        Ok(Self {
            guest,
            proxy,
            running: Mutex::new(Some(Running { bubblewrap, files })),
        })
    }
}

fn find_bubblewrap(config: &Config) -> Result<PathBuf> {
    let mut candidates = config.path.iter().map(|folder| folder.join("bwrap"));
    candidates.find(|path| path.is_file()).context(
        "The sandbox needs bubblewrap, and `bwrap` is not on PATH. Install it: apt-get install bubblewrap",
    )
}

/// The connections to a listening socket that the guest has handed over.
fn connections(listener: OwnedFd) -> Result<impl Stream<Item = TcpStream>> {
    let listener = std::net::TcpListener::from(listener);
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    Ok(stream::unfold(listener, async |listener| {
        loop {
            match listener.accept().await {
                Ok((connection, _)) => return Some((connection, listener)),
                // Such as a lack of descriptors, which passes.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }))
}

/// A connected pair of sockets: our end, and one to hand over.
fn socket_pair() -> Result<(UnixStream, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((UnixStream::from_std(ours)?, theirs.into()))
}

#[async_trait]
impl Sandbox for Local {
    async fn spawn(&self, command: &Command) -> Result<Process> {
        let (mut control, their_control) = socket_pair()?;
        let (stdin, their_stdin) = pipe::pipe()?;
        let (their_stdout, stdout) = pipe::pipe()?;
        let (their_stderr, stderr) = pipe::pipe()?;
        let theirs = [
            their_control,
            their_stdin.into_blocking_fd()?,
            their_stdout.into_blocking_fd()?,
            their_stderr.into_blocking_fd()?,
        ];
        self.guest
            .async_io(Interest::WRITABLE, || guest::send(&self.guest, &theirs))
            .await
            .map_err(|_| Gone)?;
        drop(theirs);
        let request = serde_json::to_string(&command.shell_args())? + "\n";
        control
            .write_all(request.as_bytes())
            .await
            .map_err(|_| Gone)?;
        Ok(Process {
            stdin: Box::new(stdin),
            stdout: Box::new(stdout),
            stderr: Box::new(stderr),
            exit: Box::pin(async move {
                let code = control.read_u8().await.map_err(|_| Gone)?;
                Ok(i32::from(code))
            }),
        })
    }

    async fn close(&self) {
        let Some(mut running) = self.running.lock().await.take() else {
            return;
        };
        // The guest leaves when its socket closes, and the kernel then ends all that it started.
        let _ = rustix::net::shutdown(&self.guest, Shutdown::Both);
        let _ = running.bubblewrap.wait().await;
        let _ = remove_files(running.files.keep()).await;
    }

    fn take_refusals(&self) -> Vec<String> {
        self.proxy.take_refusals()
    }
}

/// The sandboxes that have a folder, which a process that is killed leaves behind.
pub(crate) fn existing(config: &Config) -> Result<Vec<Existing>> {
    let Ok(entries) = std::fs::read_dir(&config.scratch) else {
        return Ok(Vec::new());
    };
    let mut existing = Vec::new();
    for entry in entries.flatten() {
        if let Ok(id) = entry.file_name().into_string()
            && let Some((label, _)) = id.split_once('-')
        {
            let label = label.to_owned();
            existing.push(Existing { id, label });
        }
    }
    Ok(existing)
}

pub(crate) async fn remove(config: &Config, id: &str) -> Result<()> {
    remove_files(config.scratch.join(id)).await
}

/// Deletes a sandbox's folder, and follows no link. Read-only folders, such as Go's module cache,
/// need the second try.
async fn remove_files(folder: PathBuf) -> Result<()> {
    match tokio::fs::remove_dir_all(&folder).await {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            tokio::process::Command::new("chmod")
                .args(["-R", "u+rwx"])
                .arg(&folder)
                .output()
                .await?;
            Ok(tokio::fs::remove_dir_all(&folder).await?)
        }
        // Its owner was just closing it.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => Ok(removed?),
    }
}
