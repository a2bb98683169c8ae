//! The local backend: one long-lived bubblewrap process, with our own program inside as its guest.
//!
//! The host sends the guest a process's pipes over a socket, so nothing is copied or multiplexed,
//! and the host never opens a path that the sandbox could have changed.

mod blocked;
pub mod guest;
mod mounts;
mod toolchains;

use std::{io::ErrorKind, os::fd::OwnedFd, path::PathBuf, process::Stdio, time::Duration};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures::stream;
use rustix::net::Shutdown;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::{TcpListener, UnixStream, unix::pipe},
    process::Child,
    sync::Mutex,
};

use crate::{
    Command, Existing, Gone, Policy, Process, Sandbox, Spec, backend::refuse, network::Proxy,
};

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
    /// Never shown, and neither is a folder above them. The home folder counts as one.
    pub private: Vec<PathBuf>,
    /// More host folders, shown at the same path.
    pub read_only: Vec<PathBuf>,
}

pub(crate) struct Local {
    guest: UnixStream,
    proxy: Proxy,
    running: Mutex<Option<(Child, TempDir)>>,
}

impl Local {
    pub(crate) async fn start(config: &Config, policy: &Policy, spec: Spec<'_>) -> Result<Self> {
        let remedy = "Use PULLWRIGHT_SANDBOX=container, or limit the whole service with systemd.";
        refuse(policy.limits.memory_mib, "max_memory_mib", remedy)?;
        refuse(policy.limits.processes, "max_processes", remedy)?;
        let Some(bwrap) = config
            .path
            .iter()
            .map(|folder| folder.join("bwrap"))
            .find(|path| path.is_file())
        else {
            bail!(
                "The sandbox needs bubblewrap, and `bwrap` is not on PATH. Install it: apt-get install bubblewrap"
            );
        };
        let files = mounts::make_files(&config.scratch, spec.label, &policy.network).with_context(
            || {
                format!(
                    "Cannot make the sandbox's files in {}",
                    config.scratch.display()
                )
            },
        )?;
        let (guest, theirs) = socket_pair()?;
        let process = tokio::process::Command::new(&bwrap)
            .args(mounts::arguments(
                config,
                policy,
                files.path(),
                spec.objects,
            )?)
            .env_clear()
            .stdin(theirs)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            // Ctrl-C is for the host, which then closes the sandbox.
            .process_group(0)
            .spawn()
            .with_context(|| format!("Cannot start {}", bwrap.display()))?;

        let Ok(Some([listener])) = guest
            .async_io(Interest::READABLE, || guest::receive(&guest))
            .await
        else {
            let said =
                String::from_utf8_lossy(&process.wait_with_output().await?.stderr).into_owned();
            bail!(
                "The sandbox cannot start: {}\n{}",
                said.trim(),
                blocked::remedy(&said)
            );
        };
        let listener = std::net::TcpListener::from(listener);
        listener.set_nonblocking(true)?;
        let connections = stream::unfold(TcpListener::from_std(listener)?, async |listener| {
            loop {
                match listener.accept().await {
                    Ok((connection, _)) => return Some((connection, listener)),
                    // Such as a lack of descriptors, which passes.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
        let proxy = Proxy::start(&policy.network, connections);
        Ok(Self {
            guest,
            proxy,
            running: Mutex::new(Some((process, files))),
        })
    }
}

/// Our end, and one to hand over.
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
        control
            .write_all(format!("{}\n", serde_json::to_string(&command.shell_args())?).as_bytes())
            .await
            .map_err(|_| Gone)?;
        Ok(Process {
            stdin: Box::new(stdin),
            stdout: Box::new(stdout),
            stderr: Box::new(stderr),
            exit: Box::pin(async move {
                control
                    .read_u8()
                    .await
                    .map(i32::from)
                    .map_err(|_| Gone.into())
            }),
        })
    }

    async fn close(&self) {
        let Some((mut process, files)) = self.running.lock().await.take() else {
            return;
        };
        // The guest leaves when its socket closes, and the kernel then ends all that it started.
        let _ = rustix::net::shutdown(&self.guest, Shutdown::Both);
        let _ = process.wait().await;
        let _ = remove_files(files.keep()).await;
    }

    fn take_refusals(&self) -> Vec<String> {
        self.proxy.take_refusals()
    }
}

/// The folders of sandboxes, which a process that is killed leaves behind.
pub(crate) fn existing(config: &Config) -> Result<Vec<Existing>> {
    let names = std::fs::read_dir(&config.scratch)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    let existing = |id: String| {
        Some(Existing {
            label: id.split_once('-')?.0.into(),
            id,
        })
    };
    Ok(names
        .filter_map(|name| existing(name.into_string().ok()?))
        .collect())
}

pub(crate) async fn remove(config: &Config, id: &str) -> Result<()> {
    remove_files(config.scratch.join(id)).await
}

/// No step follows a link. Go's module cache is one of the things that need the second try.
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
