//! The local backend: one long-lived bubblewrap process, with our own program inside as its guest.
//!
//! The host sends the guest a process's pipes over a socket, so nothing is copied or multiplexed,
//! and the host never opens a path that the sandbox could have changed.

mod blocked;
mod cgroup;
pub mod guest;
mod links;
mod mounts;
mod programs;
mod toolchains;

use std::{
    fs::File,
    io::{ErrorKind, Read},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures::{
    FutureExt, Stream,
    future::{BoxFuture, Shared},
    stream,
};
use pullwright_secrets::Secrets;
use rustix::net::Shutdown;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::{TcpListener, TcpStream, UnixStream, unix::pipe},
    process::Child,
    sync::Mutex,
};

use self::{cgroup::Cgroup, guest::Request};
use crate::{
    Command, Existing, Gone, Limits, LimitsInForce, Policy, Process, Sandbox, Spec,
    limits::kernel_processes, network::Proxy,
};

const MAX_TOUCHED_BYTES: usize = 1 << 20;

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
    secrets: Secrets,
    limits: LimitsInForce,
    /// The guest's output, on which its watchdog names the limits that were passed. Reading never waits.
    watchdog: File,
    /// The cgroup, once the guest is in it. That takes a while, and only a command has to wait for it.
    cgroup: Shared<BoxFuture<'static, Option<Arc<Cgroup>>>>,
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
        let program = find_bubblewrap(config)?;
        let scratch = &config.scratch;
        let files = mounts::make_files(scratch, spec.label, &policy.network)
            .with_context(|| format!("Cannot make the sandbox's files in {}", scratch.display()))?;
        let limits = limits_here(policy.limits, files.path())?;
        let find_mounts = {
            let (config, policy) = (config.clone(), policy.clone());
            let own = files.path().to_owned();
            let objects = spec.objects.map(Path::to_owned);
            move || mounts::arguments(&config, &policy, &limits, &own, objects.as_deref())
        };
        // It reads many folders, and the run has other things to do meanwhile.
        let arguments = tokio::task::spawn_blocking(find_mounts).await??;
        let (their_output, watchdog) = pipe::pipe()?;
        let (guest, theirs) = socket_pair()?;
        let bubblewrap = tokio::process::Command::new(&program)
            .args(arguments)
            .env_clear()
            .stdin(theirs)
            .stdout(their_output.into_blocking_fd()?)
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
            secrets: policy.secrets.clone(),
            limits,
            watchdog: watchdog.into_nonblocking_fd()?.into(),
            cgroup: confine(&bubblewrap, files.path(), limits).boxed().shared(),
            running: Mutex::new(Some(Running { bubblewrap, files })),
        })
    }

    fn cgroup(&self) -> Option<&Cgroup> {
        self.cgroup.peek()?.as_deref()
    }

    /// Sends the guest a request, with the pipes for its answer.
    async fn ask(&self, request: &Request) -> Result<Process> {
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
        let request = serde_json::to_string(request)? + "\n";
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
}

/// The limits for a sandbox whose files are in `folder`.
fn limits_here(set: Limits, folder: &Path) -> Result<LimitsInForce> {
    let memory = host_memory().min(cgroup::own_memory().unwrap_or(u64::MAX));
    let processes = kernel_processes().min(cgroup::own_processes().unwrap_or(u64::MAX));
    let disk = rustix::fs::statvfs(folder)?;
    Ok(LimitsInForce {
        memory_mib: set.memory_of(memory),
        processes: set.processes_of(processes),
        disk_mib: set.disk_of(disk.f_bavail.saturating_mul(disk.f_frsize)),
        has_cgroup: false,
    })
}

/// This machine's memory, in bytes.
fn host_memory() -> u64 {
    let about = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    // The first line is like `MemTotal: 16384 kB`.
    let kib = about
        .split_whitespace()
        .nth(1)
        .and_then(|it| it.parse().ok());
    kib.map_or(u64::MAX, |kib: u64| kib << 10)
}

/// Begins to move the guest into a new cgroup, which is named after the sandbox's `files`.
fn confine(
    bubblewrap: &Child,
    files: &Path,
    limits: LimitsInForce,
) -> impl Future<Output = Option<Arc<Cgroup>>> + use<> {
    let parent = bubblewrap.id();
    let name = files.file_name().unwrap_or_default().to_owned();
    let confining = tokio::task::spawn_blocking(move || {
        let cgroup = Cgroup::make(name.to_str()?, &limits)?;
        cgroup.adopt_child_of(parent?).ok()?;
        Some(Arc::new(cgroup))
    });
    async { confining.await.ok()? }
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
        self.cgroup.clone().await;
        self.ask(&Request::Run(command.shell_args())).await
    }

    async fn close(&self) {
        let Some(mut running) = self.running.lock().await.take() else {
            return;
        };
        // The guest leaves when its socket closes, and the kernel then ends all that it started.
        let _ = rustix::net::shutdown(&self.guest, Shutdown::Both);
        let _ = running.bubblewrap.wait().await;
        if let Some(cgroup) = self.cgroup.clone().await {
            cgroup.remove();
        }
        let _ = remove_files(running.files.keep()).await;
    }

    fn secrets(&self) -> Secrets {
        self.secrets.clone()
    }

    fn limits(&self) -> Option<LimitsInForce> {
        Some(LimitsInForce {
            has_cgroup: self.cgroup().is_some(),
            ..self.limits
        })
    }

    fn take_refusals(&self) -> Vec<String> {
        self.proxy.take_refusals()
    }

    fn go_offline(&self) -> Result<()> {
        self.proxy.go_offline();
        Ok(())
    }

    fn take_breaches(&self) -> Vec<String> {
        let mut report = Vec::new();
        // It fails once there is no more to read.
        let _ = (&self.watchdog).read_to_end(&mut report);
        if self.cgroup().is_some_and(Cgroup::has_killed) {
            report.extend(b"memory\n");
        }
        self.limits.breaches(&String::from_utf8_lossy(&report))
    }

    async fn take_touched(&self) -> Option<Vec<Vec<u8>>> {
        let answer = self.ask(&Request::Touched).await.ok()?;
        let list = answer.output(b"", MAX_TOUCHED_BYTES).await.ok()?;
        let paths = list.split(|&byte| byte == 0).filter(|it| !it.is_empty());
        Some(paths.map(Vec::from).collect())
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
