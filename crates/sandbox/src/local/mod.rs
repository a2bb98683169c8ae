//! The local backend: one long-lived bubblewrap process, with our own program inside as its guest.
//!
//! The host sends the guest a process's pipes over a socket, so nothing is copied or multiplexed,
//! and the host never opens a path that the sandbox could have changed.

pub mod guest;
mod mounts;
mod toolchains;

use std::{
    collections::BTreeMap,
    io::{ErrorKind, IoSlice},
    mem::MaybeUninit,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, Shutdown, sendmsg};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::{UnixStream, unix::pipe},
    process::Child,
    sync::Mutex,
};

use crate::{Command, Process, Sandbox};

const STOPPED: &str = "The sandbox has stopped.";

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
    pub env: BTreeMap<String, String>,
}

pub(crate) struct Local {
    guest: UnixStream,
    running: Mutex<Option<(Child, TempDir)>>,
}

impl Local {
    pub(crate) async fn start(config: &Config, objects: Option<&Path>) -> Result<Self> {
        let Some(bwrap) = config.path.iter().map(|folder| folder.join("bwrap")).find(|path| path.is_file())
        else {
            bail!(
                "The sandbox needs bubblewrap, and `bwrap` is not on PATH. Install it: apt-get install bubblewrap"
            );
        };
        let files = mounts::make_files(&config.scratch)
            .with_context(|| format!("Cannot make the sandbox's files in {}", config.scratch.display()))?;
        let (mut guest, theirs) = socket_pair()?;
        let process = tokio::process::Command::new(&bwrap)
            .args(mounts::arguments(config, files.path(), objects)?)
            .env_clear()
            .stdin(theirs)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            // Ctrl-C is for the host, which then closes the sandbox.
            .process_group(0)
            .spawn()
            .with_context(|| format!("Cannot start {}", bwrap.display()))?;

        match guest.read_u8().await {
            Ok(_ready) => Ok(Self { guest, running: Mutex::new(Some((process, files))) }),
            Err(_) => Err(anyhow!(
                "The sandbox cannot start: {}\nBubblewrap needs unprivileged user namespaces. Allow them with \
                 `sysctl user.max_user_namespaces=15000`, on Ubuntu also with \
                 `sysctl kernel.apparmor_restrict_unprivileged_userns=0`, and in a container through its \
                 seccomp profile.",
                String::from_utf8_lossy(&process.wait_with_output().await?.stderr).trim()
            )),
        }
    }

    async fn send(&self, descriptors: [OwnedFd; 4]) -> std::io::Result<usize> {
        let descriptors = descriptors.each_ref().map(AsFd::as_fd);
        let send = || {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
            let mut ancillary = SendAncillaryBuffer::new(&mut space);
            ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
            Ok(sendmsg(&self.guest, &[IoSlice::new(&[0])], &mut ancillary, SendFlags::empty())?)
        };
        self.guest.async_io(Interest::WRITABLE, send).await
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
        self.send(theirs).await.map_err(|_| anyhow!(STOPPED))?;
        control
            .write_all(format!("{}\n", serde_json::to_string(command)?).as_bytes())
            .await
            .context(STOPPED)?;
        Ok(Process {
            stdin: Box::new(stdin),
            stdout: Box::new(stdout),
            stderr: Box::new(stderr),
            exit: Box::pin(
                async move { control.read_u8().await.map(i32::from).map_err(|_| anyhow!(STOPPED)) },
            ),
        })
    }

    async fn close(&self) {
        let Some((mut process, files)) = self.running.lock().await.take() else { return };
        // The guest leaves when its socket closes, and the kernel then ends all that it started.
        let _ = rustix::net::shutdown(&self.guest, Shutdown::Both);
        let _ = process.wait().await;
        let _ = tokio::task::spawn_blocking(move || remove(files)).await;
    }
}

/// Neither step follows a link. Go's module cache is one of the things that need the second.
fn remove(files: TempDir) {
    if std::fs::remove_dir_all(&files).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        let _ = std::process::Command::new("chmod").args(["-R", "u+rwx"]).arg(files.path()).output();
    }
}
