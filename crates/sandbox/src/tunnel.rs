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

pub type Connections<'a> = stream::BoxStream<'a, Box<dyn Connection>>;

/// Returns when 127.0.0.1:`port` accepts connections. The stream ends with the sandbox, and dropping it
/// closes the port and its connections. While it is polled, a listener that was killed is started again.
pub async fn listen<'a>(
    spawner: impl Deref<Target: Sandbox> + Send + 'a,
    port: u16,
) -> Result<Connections<'a>> {
    let first = listen_once(&*spawner, port).await?;
    let later = stream::unfold(spawner, move |spawner| async move {
        loop {
            match listen_once(&*spawner, port).await {
                Ok(connections) => return Some((connections, spawner)),
                Err(error) if error.is::<Gone>() => return None,
                Err(_) => tokio::time::sleep(RESTART_PAUSE).await,
            }
        }
    });
    Ok(first.chain(later.flatten()).boxed())
}

/// The stream ends where the listener is killed.
async fn listen_once(spawner: &(impl Sandbox + ?Sized), port: u16) -> Result<Connections<'static>> {
    let command = Command::bash(r#"LC_ALL=C exec perl -e "$1" "$2""#)
        .arg(SCRIPT)
        .arg(port);
    let Process {
        stdin,
        stdout,
        stderr,
        exit,
    } = spawner.spawn(&command).await?;
    let Ok((channels, mut opened)) = Channels::start(stdin, stdout).await else {
        let mut said = Vec::new();
        stderr
            .take(MAX_STDERR_BYTES as u64)
            .read_to_end(&mut said)
            .await?;
        exit.await?;
        bail!(
            "Cannot listen on port {port} in the sandbox: {}",
            String::from_utf8_lossy(&said).trim()
        );
    };
    let running = (exit, stderr, channels.ended.clone().drop_guard());
    Ok(Box::pin(stream::poll_fn(move |context| {
        let _running = &running;
        opened.poll_recv(context)
    })))
}
