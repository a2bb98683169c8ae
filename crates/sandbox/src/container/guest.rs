//! A container's first process, which starts every other one. `guest.pl` is its script.
//!
//! One attached stream carries them all, because an engine's own `exec` is slow to start and cannot
//! kill. The frame `S` starts a process. Its channel takes the input and brings back the exit code,
//! and the next two bring the output and the errors.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use bollard::{
    Docker,
    container::{AttachContainerResults, LogOutput},
    query_parameters::AttachContainerOptions,
};
use futures::{StreamExt, TryStreamExt, future::ready};
use tokio::io::AsyncReadExt;
use tokio_util::{bytes::Bytes, io::StreamReader};

use crate::{Command, Gone, MAX_STDERR_BYTES, Process, SHELL, Sandbox, tunnel::channels::Channels};

const SCRIPT: &str = concat!(
    include_str!("../tunnel/channels.pl"),
    include_str!("guest.pl")
);
/// Starts the guest script, or says which tools the image lacks.
const CHECK: &str = r#"for tool in bash git perl; do command -v $tool >/dev/null || lacks="$lacks $tool"; done
    [ -z "$lacks" ] && exec perl -e "$0"
    echo "It lacks:$lacks. An image needs bash, git and perl." >&2"#;

/// The container's command.
pub const COMMAND: [&str; 4] = ["/bin/sh", "-c", CHECK, SCRIPT];

/// The host's connection to the guest.
pub struct Guest {
    pub channels: Arc<Channels>,
    next_channel: AtomicU32,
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

        let greeting = wait_until_ready(&mut attached).await?;
        let rest =
            attached
                .output
                .map_err(io::Error::other)
                .try_filter_map(|output| match output {
                    LogOutput::StdOut { message } => ready(Ok(Some(message))),
                    _ => ready(Ok(None)),
                });
        let output = StreamReader::new(futures::stream::iter([Ok(greeting)]).chain(rest));
        let (channels, _opened) = Channels::start(attached.input, output).await?;
        Ok(Self {
            channels,
            next_channel: AtomicU32::new(1),
        })
    }
}

/// The guest's first output, which says that it is ready. Fails with what the container printed
/// in its place.
async fn wait_until_ready(attached: &mut AttachContainerResults) -> Result<Bytes> {
    let mut printed = Vec::new();
    while let Ok(Some(output)) = attached.output.try_next().await {
        match output {
            LogOutput::StdOut { message } if message.starts_with(b"+") => return Ok(message),
            _ if printed.len() >= MAX_STDERR_BYTES => break,
            other => printed.extend(other.into_bytes()),
        }
    }
    if printed.is_empty() {
        bail!("It ended at once. Are the limits in [sandbox] too low?");
    }
    bail!("{}", String::from_utf8_lossy(&printed).trim())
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
        let id = self.next_channel.fetch_add(3, Ordering::Relaxed);
        let mut exit = self.channels.reader(id);
        let stdout = self.channels.reader(id + 1);
        let stderr = self.channels.reader(id + 2);
        let stdin = self.channels.writer(id);
        self.channels.send(b'S', id, words.as_bytes()).await?;
        Ok(Process {
            stdin: Box::new(stdin),
            stdout: Box::new(stdout),
            stderr: Box::new(stderr),
            exit: Box::pin(async move {
                let code = exit.read_u8().await.map_err(|_| Gone)?;
                Ok(i32::from(code))
            }),
        })
    }

    async fn close(&self) {
        self.channels.ended.cancel();
    }
}
