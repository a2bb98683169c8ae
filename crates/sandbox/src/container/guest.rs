//! A container's first process, which starts every other one. `guest.pl` is its script.
//!
//! One attached stream carries them all, because an engine's own `exec` is slow to start and cannot kill.
//! The frame `S` starts a process. Its channel takes the input and brings back the exit code, and the
//! next two bring the output and the errors.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use bollard::{Docker, container::LogOutput, query_parameters::AttachContainerOptions};
use futures::{StreamExt, TryStreamExt, future::ready};
use tokio::io::AsyncReadExt;
use tokio_util::io::StreamReader;

use crate::{Command, Gone, MAX_STDERR_BYTES, Process, SHELL, Sandbox, tunnel::channels::Channels};

const SCRIPT: &str = concat!(
    include_str!("../tunnel/channels.pl"),
    include_str!("guest.pl")
);
const CHECK: &str = r#"for tool in bash git perl; do command -v $tool >/dev/null || lacks="$lacks $tool"; done
    [ -z "$lacks" ] && exec perl -e "$0"
    echo "It lacks:$lacks. An image needs bash, git and perl." >&2"#;

/// The container's command.
pub const COMMAND: [&str; 4] = ["/bin/sh", "-c", CHECK, SCRIPT];

pub struct Guest {
    pub channels: Arc<Channels>,
    next: AtomicU32,
}

impl Guest {
    /// Starts a container that has been created. It ends when this connection does.
    pub async fn start(engine: &Docker, id: &str) -> Result<Self> {
        let options = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            // Podman would take Ctrl-P Ctrl-Q in a file's bytes as the wish to leave.
            detach_keys: Some(String::new()),
            ..Default::default()
        };
        let mut attached = engine.attach_container(id, Some(options)).await?;
        engine.start_container(id, None).await?;

        let mut said = Vec::new();
        let first = loop {
            match attached.output.try_next().await {
                Ok(Some(LogOutput::StdOut { message })) if message.starts_with(b"+") => {
                    break message;
                }
                Ok(Some(words)) if said.len() < MAX_STDERR_BYTES => said.extend(words.into_bytes()),
                _ if said.is_empty() => {
                    bail!("It ended at once. Are the limits in [sandbox] too low?")
                }
                _ => bail!("{}", String::from_utf8_lossy(&said).trim()),
            }
        };
        let rest = attached
            .output
            .map_err(io::Error::other)
            .try_filter_map(|output| {
                ready(Ok(
                    matches!(output, LogOutput::StdOut { .. }).then(|| output.into_bytes())
                ))
            });
        let output = StreamReader::new(futures::stream::iter([Ok(first)]).chain(rest));
        Ok(Self {
            channels: Channels::start(attached.input, output).await?.0,
            next: AtomicU32::new(1),
        })
    }
}

#[async_trait]
impl Sandbox for Guest {
    async fn spawn(&self, command: &Command) -> Result<Process> {
        let args = command.shell_args();
        ensure!(
            !args.iter().any(|arg| arg.contains('\0')),
            "A command cannot hold a NUL byte."
        );
        let words = format!("{}\0{}", SHELL, args.join("\0"));
        let id = self.next.fetch_add(3, Ordering::Relaxed);
        let [mut exit, stdout, stderr] = [0, 1, 2].map(|offset| self.channels.reader(id + offset));
        let stdin = self.channels.writer(id);
        self.channels.send(b'S', id, words.as_bytes()).await?;
        Ok(Process {
            stdin: Box::new(stdin),
            stdout: Box::new(stdout),
            stderr: Box::new(stderr),
            exit: Box::pin(
                async move { exit.read_u8().await.map(i32::from).map_err(|_| Gone.into()) },
            ),
        })
    }

    async fn close(&self) {
        self.channels.ended.cancel();
    }
}
