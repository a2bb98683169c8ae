//! Where commands run. A sandbox only executes, and never holds a credential.

mod backend;
pub mod container;
pub mod cut;
pub mod e2b;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod local;
pub mod network;
pub mod shell;
pub mod tunnel;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub use self::backend::{Backend, Existing, Limits, Policy, Sandboxes, Spec};

/// Where every process starts.
pub const WORKSPACE: &str = "/workspace";

/// Where a sandbox finds, read-only, the git objects that it was started with.
pub const LENT_OBJECTS: &str = "/run/pullwright/objects";

const HOME: &str = "/home/agent";

/// What every backend sets, unless the operator does.
const BASE_ENV: [(&str, &str); 3] = [("LANG", "C.UTF-8"), ("TERM", "dumb"), ("CI", "true")];
const SHELL: &str = "bash";

const MAX_STDERR_BYTES: usize = 4096;

/// The sandbox itself has ended, so nothing in it can work again. Callers may start another.
#[derive(Debug, thiserror::Error)]
#[error("The sandbox has stopped.")]
pub struct Gone;

pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

#[async_trait]
pub trait Sandbox: Send + Sync {
    /// Starts a process. Any number may run at once.
    async fn spawn(&self, command: &Command) -> Result<Process>;

    /// Ends every process and deletes every file.
    async fn close(&self);

    /// What the network policy has refused since the last call.
    fn take_refusals(&self) -> Vec<String> {
        Vec::new()
    }

    async fn read(&self, path: &str, max_bytes: usize) -> Result<Vec<u8>> {
        // Opening a pipe or a device could wait for ever.
        let script = r#"[[ -f $1 ]] && exec cat < "$1"
            [[ -e $1 ]] && echo "$1 is not a regular file." >&2 || echo "$1 does not exist." >&2
            exit 1"#;
        self.output(&Command::bash(script).arg(path), b"", max_bytes)
            .await
    }

    /// Makes missing folders, and keeps the mode of a file that exists.
    async fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        let script = r#"[[ -e $1 && ! -f $1 ]] && echo "$1 is not a regular file." >&2 && exit 1
            [[ $1 != */* || -d ${1%/*}/ ]] || mkdir -p -- "${1%/*}" && exec cat > "$1""#;
        self.output(&Command::bash(script).arg(path), content, 0)
            .await
            .map(drop)
    }

    /// Runs a command to its end and returns what it printed, or fails with its error output.
    async fn output(&self, command: &Command, input: &[u8], max_bytes: usize) -> Result<Vec<u8>> {
        let Process {
            mut stdin,
            stdout,
            mut stderr,
            exit,
        } = self.spawn(command).await?;
        let (mut printed, mut errors) = (Vec::new(), Vec::new());
        let feed = async move {
            // A command may end without reading; its exit code says whether that is a fault.
            let _ = stdin.write_all(input).await;
            Ok(())
        };
        let read = async {
            stdout
                .take(max_bytes as u64 + 1)
                .read_to_end(&mut printed)
                .await?;
            ensure!(
                printed.len() <= max_bytes,
                "It is larger than the limit of {max_bytes} bytes."
            );
            Ok(())
        };
        let read_errors = async {
            (&mut stderr)
                .take(MAX_STDERR_BYTES as u64)
                .read_to_end(&mut errors)
                .await?;
            Ok(tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?)
        };
        match (
            tokio::try_join!(feed, read, read_errors, exit)?.3,
            String::from_utf8_lossy(&errors).trim(),
        ) {
            (0, _) => Ok(printed),
            (code, "") => bail!("A command in the sandbox ended with exit code {code}."),
            (_, errors) => bail!("{errors}"),
        }
    }
}

/// A bash script and its arguments.
#[derive(Clone, Debug)]
pub struct Command {
    script: String,
    args: Vec<String>,
    takes_input: bool,
}

impl Command {
    /// Values belong in `arg`, where the script finds them as `$1`, `$2`… and they stay text.
    pub fn bash(script: &str) -> Self {
        Self {
            script: script.into(),
            args: Vec::new(),
            takes_input: true,
        }
    }

    pub fn arg(mut self, arg: impl ToString) -> Self {
        self.args.push(arg.to_string());
        self
    }

    /// Its input is empty, which saves a remote sandbox the round trip that closes it.
    pub fn without_input(self) -> Self {
        Self {
            takes_input: false,
            ..self
        }
    }

    /// What [`SHELL`] is started with.
    fn shell_args(&self) -> Vec<String> {
        let script = format!(
            "{}{}",
            if self.takes_input {
                ""
            } else {
                "exec </dev/null; "
            },
            self.script
        );
        ["-c".into(), script, SHELL.into()]
            .into_iter()
            .chain(self.args.iter().cloned())
            .collect()
    }

    /// With all the words that run `inner` as further arguments.
    fn around(self, inner: &Self) -> Self {
        inner.shell_args().iter().fold(self.arg(SHELL), Self::arg)
    }
}

pub struct Process {
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    pub stderr: Box<dyn AsyncRead + Send + Unpin>,
    /// The exit code, as a shell gives it. Dropping this early kills the process and its children.
    pub exit: BoxFuture<'static, Result<i32>>,
}
