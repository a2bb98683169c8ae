//! What a sandbox is asked to run, and the process that results.

use anyhow::{Result, bail, ensure};
use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, sink};

use crate::{MAX_STDERR_BYTES, SHELL};

/// A bash script and its arguments.
#[derive(Clone, Debug)]
pub struct Command {
    script: String,
    args: Vec<String>,
    pub(crate) takes_input: bool,
    only_reads: bool,
}

impl Command {
    /// A command that runs `script`. Values belong in [`Self::arg`], where they stay text.
    pub fn bash(script: &str) -> Self {
        Self {
            script: script.into(),
            args: Vec::new(),
            takes_input: true,
            only_reads: false,
        }
    }

    /// Adds an argument, which the script finds as `$1`, `$2`…
    pub fn arg(mut self, arg: impl ToString) -> Self {
        self.args.push(arg.to_string());
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl ToString>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.to_string()));
        self
    }

    /// Makes the input empty, which saves a remote sandbox the round trip that closes it.
    pub fn without_input(mut self) -> Self {
        self.takes_input = false;
        self
    }

    /// Marks it as one that only reads files, so that it need not wait for a sandbox's set-up.
    pub fn reading(mut self) -> Self {
        self.only_reads = true;
        self
    }

    pub fn only_reads(&self) -> bool {
        self.only_reads
    }

    /// The arguments that [`SHELL`] is started with.
    pub(crate) fn shell_args(&self) -> Vec<String> {
        let script = if self.takes_input {
            self.script.clone()
        } else {
            format!("exec </dev/null; {}", self.script)
        };
        let mut args = vec!["-c".into(), script, SHELL.into()];
        args.extend_from_slice(&self.args);
        args
    }

    /// Adds the command line that runs `inner` as further arguments, for a wrapper script.
    pub(crate) fn around(self, inner: &Self) -> Self {
        self.arg(SHELL).args(inner.shell_args())
    }
}

/// A running process in a sandbox.
pub struct Process {
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    pub stderr: Box<dyn AsyncRead + Send + Unpin>,
    /// The exit code, as a shell gives it. Dropping this early kills the process and its children.
    pub exit: BoxFuture<'static, Result<i32>>,
}

impl Process {
    /// Feeds the process `input` and returns what it printed, or fails with its error output.
    pub(crate) async fn output(self, input: &[u8], max_bytes: usize) -> Result<Vec<u8>> {
        let mut stdin = self.stdin;
        let feed = async move {
            // A command may end without reading; its exit code says whether that is a fault.
            let _ = stdin.write_all(input).await;
            Ok(())
        };
        let ((), printed, errors, code) = tokio::try_join!(
            feed,
            read_all(self.stdout, max_bytes),
            read_errors(self.stderr),
            self.exit
        )?;
        if code == 0 {
            return Ok(printed);
        }
        if errors.is_empty() {
            bail!("A command in the sandbox ended with exit code {code}.");
        }
        bail!("{errors}")
    }
}

/// The whole of a stream. Fails as soon as that is more than `max_bytes`.
async fn read_all(stream: impl AsyncRead + Unpin, max_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut limited = stream.take(max_bytes as u64 + 1);
    limited.read_to_end(&mut bytes).await?;
    ensure!(
        bytes.len() <= max_bytes,
        "It is larger than the limit of {max_bytes} bytes."
    );
    Ok(bytes)
}

/// The start of an error stream. The rest is discarded, so that the process never blocks on it.
async fn read_errors(stderr: impl AsyncRead + Unpin) -> Result<String> {
    let mut bytes = Vec::new();
    let mut start = stderr.take(MAX_STDERR_BYTES as u64);
    start.read_to_end(&mut bytes).await?;
    copy(&mut start.into_inner(), &mut sink()).await?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}
