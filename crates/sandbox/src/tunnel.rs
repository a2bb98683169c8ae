//! Brings the host the connections that are made to a port inside a sandbox, on any backend.

pub(crate) mod channels;

use std::{ops::Deref, time::Duration};

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use tokio::io::AsyncReadExt;

use self::channels::Channels;
use crate::{Command, Connection, Gone, MAX_STDERR_BYTES, Process, Sandbox};

const SCRIPT: &str = concat!(
    include_str!("tunnel/channels.pl"),
    include_str!("tunnel/listen.pl")
);
const RESTART_PAUSE: Duration = Duration::from_millis(200);

/// The connections that are made to one port, as they arrive.
pub type Connections<'a> = stream::BoxStream<'a, Box<dyn Connection>>;

/// Listens on 127.0.0.1:`port` in the sandbox, and returns once that accepts connections. The
/// stream ends with the sandbox, and dropping it closes the port and its connections. While it is
/// polled, a listener that was killed is started again.
pub async fn listen<'a>(
    sandbox: impl Deref<Target: Sandbox> + Send + 'a,
    port: u16,
) -> Result<Connections<'a>> {
    let first = listen_once(&*sandbox, port).await?;
    let later = stream::unfold(sandbox, move |sandbox| async move {
        loop {
            match listen_once(&*sandbox, port).await {
                Ok(connections) => return Some((connections, sandbox)),
                Err(error) if error.is::<Gone>() => return None,
                Err(_) => tokio::time::sleep(RESTART_PAUSE).await,
            }
        }
    });
    Ok(first.chain(later.flatten()).boxed())
}

/// Starts one listener process. The stream ends when that is killed.
async fn listen_once(sandbox: &(impl Sandbox + ?Sized), port: u16) -> Result<Connections<'static>> {
    let command = Command::bash(r#"LC_ALL=C exec perl -e "$1" "$2""#)
        .arg(SCRIPT)
        .arg(port);
    let Process {
        stdin,
        stdout,
        stderr,
        exit,
    } = sandbox.spawn(&command).await?;
    let Ok((channels, mut opened)) = Channels::start(stdin, stdout).await else {
        let mut errors = Vec::new();
        stderr
            .take(MAX_STDERR_BYTES as u64)
            .read_to_end(&mut errors)
            .await?;
        exit.await?;
        bail!(
            "Cannot listen on port {port} in the sandbox: {}",
            String::from_utf8_lossy(&errors).trim()
        );
    };
    // The stream owns these, so that dropping it ends the listener.
    let close_on_drop = channels.ended.clone().drop_guard();
    let listener = (exit, stderr, close_on_drop);
    Ok(Box::pin(stream::poll_fn(move |context| {
        let _owned = &listener;
        opened.poll_recv(context)
    })))
}
