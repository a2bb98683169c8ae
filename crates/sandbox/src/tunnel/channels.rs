//! Many byte streams over one process's input and output. `channels.pl` is the other half.
//!
//! A frame is a letter, a channel's number, a length and that many bytes. `D` carries a chunk, and an
//! empty one ends the stream. `A` says that a chunk was taken, `X` that no more are wanted, and `O` that
//! the sandbox has opened a channel. A sender stays within [`WINDOW`] chunks of its reader, so frames
//! are always read at once: no stream stalls another, and memory is bounded.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::{Result, bail, ensure};
use tokio::{
    io::{
        AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream, duplex, join,
    },
    sync::{Semaphore, mpsc},
};
use tokio_util::sync::CancellationToken;

use crate::{Connection, Gone};

const CHUNK: usize = 65536;
const WINDOW: usize = 4;
/// The script opens fewer, but nothing in a sandbox is trusted.
const MAX_OPEN: usize = 1024;

pub(crate) struct Channels {
    frames: mpsc::Sender<Vec<u8>>,
    readers: Mutex<HashMap<u32, mpsc::Sender<Vec<u8>>>>,
    windows: Mutex<HashMap<u32, Arc<Semaphore>>>,
    /// Cancelling it closes the process's input.
    pub ended: CancellationToken,
}

pub(crate) type Opened = mpsc::Receiver<Box<dyn Connection>>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Channels {
    /// Returns when the script is ready.
    pub async fn start(
        mut input: impl AsyncWrite + Send + Unpin + 'static,
        mut output: impl AsyncRead + Send + Unpin + 'static,
    ) -> Result<(Arc<Self>, Opened)> {
        ensure!(output.read_u8().await? == b'+', "The script did not start.");
        let ((frames, mut outgoing), (opener, opened)) =
            (mpsc::channel(16), mpsc::channel(MAX_OPEN / 2));
        let ended = CancellationToken::new();
        let channels = Arc::new(Self {
            frames,
            readers: Mutex::default(),
            windows: Mutex::default(),
            ended,
        });
        let this = channels.clone();
        tokio::spawn(async move {
            let write = async move {
                while let Some(frame) = outgoing.recv().await {
                    input.write_all(&frame).await?;
                    input.flush().await?;
                }
                anyhow::Ok(())
            };
            tokio::select! {
                _ = write => {}
                _ = this.receive(BufReader::new(output), opener) => {}
                _ = this.ended.cancelled() => {}
            }
            this.ended.cancel();
        });
        Ok((channels, opened))
    }

    async fn receive(
        self: &Arc<Self>,
        mut output: impl AsyncRead + Unpin,
        opener: mpsc::Sender<Box<dyn Connection>>,
    ) -> Result<()> {
        let mut last_opened = 0;
        loop {
            let (kind, id, size) = (
                output.read_u8().await?,
                output.read_u32().await?,
                output.read_u32().await?,
            );
            ensure!(size as usize <= CHUNK);
            let mut body = vec![0; size as usize];
            output.read_exact(&mut body).await?;
            let window = lock(&self.windows).get(&id).cloned();
            match (kind, window) {
                (b'D', _) => {
                    let sent = lock(&self.readers)
                        .get(&id)
                        .map(|reader| reader.try_send(body));
                    ensure!(!matches!(
                        sent,
                        Some(Err(mpsc::error::TrySendError::Full(_)))
                    ));
                }
                (b'A', Some(window)) if window.available_permits() < WINDOW => {
                    window.add_permits(1)
                }
                (b'X', Some(window)) => window.close(),
                (b'A' | b'X', None) => {}
                (b'O', _) if id > last_opened => {
                    ensure!(lock(&self.readers).len().max(lock(&self.windows).len()) < MAX_OPEN);
                    last_opened = id;
                    // One that finds no room is closed.
                    let _ = opener.try_send(Box::new(join(self.reader(id), self.writer(id))));
                }
                _ => bail!("A bad frame."),
            }
        }
    }

    pub async fn send(&self, kind: u8, id: u32, body: &[u8]) -> Result<()> {
        let frame = [
            &[kind][..],
            &id.to_be_bytes(),
            &u32::try_from(body.len())?.to_be_bytes(),
            body,
        ]
        .concat();
        ensure!(!self.ended.is_cancelled(), Gone);
        Ok(self.frames.send(frame).await.map_err(|_| Gone)?)
    }

    /// What the sandbox sends on a channel. Dropping it before its end sends `X`.
    pub fn reader(self: &Arc<Self>, id: u32) -> DuplexStream {
        // One more for what a process leaves in its pipe when it exits, and one for the end.
        let (sender, mut chunks) = mpsc::channel(WINDOW + 2);
        lock(&self.readers).insert(id, sender);
        let (this, (mut ours, theirs)) = (self.clone(), duplex(CHUNK));
        tokio::spawn(async move {
            loop {
                let chunk = tokio::select! {
                    biased;
                    chunk = chunks.recv() => chunk,
                    _ = this.ended.cancelled() => None,
                    _dropped = ours.read_u8() => None,
                };
                match chunk {
                    Some(chunk) if chunk.is_empty() => break,
                    Some(chunk) if ours.write_all(&chunk).await.is_ok() => {
                        drop(this.send(b'A', id, b"").await)
                    }
                    _ => break drop(this.send(b'X', id, b"").await),
                }
            }
            lock(&this.readers).remove(&id);
        });
        theirs
    }

    /// Sends on a channel. Shutting it down or dropping it ends the stream.
    pub fn writer(self: &Arc<Self>, id: u32) -> DuplexStream {
        let window = Arc::new(Semaphore::new(WINDOW));
        lock(&self.windows).insert(id, window.clone());
        let (this, (mut ours, theirs)) = (self.clone(), duplex(CHUNK));
        tokio::spawn(async move {
            let copy = async {
                loop {
                    let mut chunk = Vec::with_capacity(CHUNK);
                    if ours.read_buf(&mut chunk).await? == 0 {
                        return this.send(b'D', id, b"").await;
                    }
                    window.acquire().await?.forget();
                    this.send(b'D', id, &chunk).await?;
                }
            };
            this.ended.run_until_cancelled(copy).await;
            lock(&this.windows).remove(&id);
        });
        theirs
    }
}
