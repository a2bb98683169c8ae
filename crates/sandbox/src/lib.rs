//! Where commands run. A sandbox only executes, and never holds a credential.

mod backend;
mod command;
pub mod container;
pub mod cut;
pub mod e2b;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod limits;
pub mod local;
pub mod network;
pub mod shell;
pub mod tunnel;

use anyhow::Result;
use async_trait::async_trait;
use pullwright_secrets::Secrets;
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::{
    backend::{Backend, Existing, Policy, Sandboxes, Spec},
    command::{Command, Process},
    limits::{Limits, LimitsInForce},
};

/// Where every process starts.
pub const WORKSPACE: &str = "/workspace";

/// Where a sandbox finds, read-only, the git objects that it was started with.
pub const LENT_OBJECTS: &str = "/run/pullwright/objects";

const HOME: &str = "/home/agent";

/// The folders that are a sandbox's own.
const WRITABLE: [&str; 4] = [WORKSPACE, HOME, "/tmp", "/var/tmp"];

/// The variables that every backend sets, unless the operator does.
pub const BASE_ENV: [(&str, &str); 3] = [("LANG", "C.UTF-8"), ("TERM", "dumb"), ("CI", "true")];
const SHELL: &str = "bash";

const MAX_STDERR_BYTES: usize = 4096;

/// The error of a sandbox that has ended, so that nothing in it can work again. Callers may start
/// another.
#[derive(Debug, thiserror::Error)]
#[error("The sandbox has stopped.")]
pub struct Gone;

/// A byte stream in both directions.
pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

/// An isolated place with a workspace, in which processes run. Everything else is built on `spawn`.
#[async_trait]
pub trait Sandbox: Send + Sync {
    /// Starts a process. Any number may run at once.
    async fn spawn(&self, command: &Command) -> Result<Process>;

    /// Ends every process and deletes every file.
    async fn close(&self);

    /// What is masked in the output of its commands.
    fn secrets(&self) -> Secrets {
        Secrets::default()
    }

    /// The limits that we enforce. `None` for a machine of its own, whose size is its limit.
    fn limits(&self) -> Option<LimitsInForce> {
        None
    }

    /// A sentence for each limit that has ended a command since the last call.
    fn take_breaches(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the network policy has refused since the last call.
    fn take_refusals(&self) -> Vec<String> {
        Vec::new()
    }

    /// Ends its connections, and refuses any more. Fails where that is not in our hands.
    fn go_offline(&self) -> Result<()> {
        anyhow::bail!(
            "This kind of sandbox cannot be taken off the network. Use local or container."
        )
    }

    /// The paths in the workspace that have been touched since the last call, where it can tell.
    ///
    /// It is a hint, which saves a look at every file. It misses what happens in folders of dependencies.
    async fn take_touched(&self) -> Option<Vec<Vec<u8>>> {
        None
    }

    /// Reads a regular file of at most `max_bytes`.
    async fn read(&self, path: &str, max_bytes: usize) -> Result<Vec<u8>> {
        // Opening a pipe or a device could wait for ever.
        let script = r#"[[ -f $1 ]] && exec cat < "$1"
            [[ -e $1 ]] && echo "$1 is not a regular file." >&2 || echo "$1 does not exist." >&2
            exit 1"#;
        let command = Command::bash(script).arg(path).reading();
        self.output(&command, b"", max_bytes).await
    }

    /// Writes a file. Makes missing folders, and keeps the mode of a file that exists.
    async fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        let script = r#"[[ -e $1 && ! -f $1 ]] && echo "$1 is not a regular file." >&2 && exit 1
            [[ $1 != */* || -d ${1%/*}/ ]] || mkdir -p -- "${1%/*}" && exec cat > "$1""#;
        let command = Command::bash(script).arg(path);
        self.output(&command, content, 0).await?;
        Ok(())
    }

    /// Runs a command to its end and returns what it printed, or fails with its error output.
    async fn output(&self, command: &Command, input: &[u8], max_bytes: usize) -> Result<Vec<u8>> {
        let process = self.spawn(command).await?;
        process.output(input, max_bytes).await
    }
}
