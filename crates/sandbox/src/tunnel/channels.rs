//! Many byte streams over one process's input and output. `channels.pl` is the other half.
//!
//! A frame is a letter, a channel's number, a length and that many bytes. `D` carries a chunk, and
//! an empty one ends the stream. `A` says that a chunk was taken, `X` that no more are wanted, and
//! `O` that the sandbox has opened a channel. A sender stays within [`WINDOW`] chunks of its
//! reader, so frames are always read at once: no stream stalls another, and memory is bounded.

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

/// The most bytes in a frame's body.
const CHUNK: usize = 65536;
/// How many chunks may be sent and not yet acknowledged.
const WINDOW: usize = 4;
/// The most channels that may be open. The script opens fewer, but nothing in a sandbox is trusted.
const MAX_OPEN: usize = 1024;

const DATA: u8 = b'D';
const ACKNOWLEDGE: u8 = b'A';
const CLOSE: u8 = b'X';
const OPEN: u8 = b'O';

/// The host's end of the multiplexer.
pub(crate) struct Channels {
    /// Encoded frames, on their way to the sandbox.
    frames: mpsc::Sender<Vec<u8>>,
    /// Where each channel's incoming chunks go.
    readers: Mutex<HashMap<u32, mpsc::Sender<Vec<u8>>>>,
    /// How many more chunks each channel may send.
    windows: Mutex<HashMap<u32, Arc<Semaphore>>>,
    /// The end of all channels. Cancelling it closes the process's input.
    pub ended: CancellationToken,
}

/// A frame from the sandbox.
struct Frame {
    kind: u8,
    id: u32,
    body: Vec<u8>,
}

impl Frame {
    async fn read(output: &mut (impl AsyncRead + Unpin)) -> Result<Self> {
        let kind = output.read_u8().await?;
        let id = output.read_u32().await?;
        let size = output.read_u32().await? as usize;
        ensure!(size <= CHUNK, "A frame is too large.");
        let mut body = vec![0; size];
        output.read_exact(&mut body).await?;
        Ok(Self { kind, id, body })
    }
}

/// The channels that the sandbox opens, as connections.
pub(crate) type Opened = mpsc::Receiver<Box<dyn Connection>>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Channels {
    /// Starts to serve the script's input and output, once it says that it is ready.
    pub async fn start(
        mut input: impl AsyncWrite + Send + Unpin + 'static,
        mut output: impl AsyncRead + Send + Unpin + 'static,
    ) -> Result<(Arc<Self>, Opened)> {
        ensure!(output.read_u8().await? == b'+', "The script did not start.");
        let (frames, mut outgoing) = mpsc::channel(16);
        let (opener, opened) = mpsc::channel(MAX_OPEN / 2);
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

    /// Acts on frames until the output ends or breaks the protocol.
    async fn receive(
        self: &Arc<Self>,
        mut output: impl AsyncRead + Unpin,
        opener: mpsc::Sender<Box<dyn Connection>>,
    ) -> Result<()> {
        let mut last_opened = 0;
        loop {
            let Frame { kind, id, body } = Frame::read(&mut output).await?;
            match kind {
                DATA => self.deliver(id, body)?,
                ACKNOWLEDGE => self.widen_window(id)?,
                CLOSE => self.close_window(id),
                OPEN if id > last_opened => {
                    last_opened = id;
                    // One that finds no room is closed.
                    let _ = opener.try_send(self.open(id)?);
                }
                _ => bail!("A bad frame."),
            }
        }
    }

    /// Hands a chunk to its channel's reader, if that still exists.
    fn deliver(&self, id: u32, chunk: Vec<u8>) -> Result<()> {
        if let Some(reader) = lock(&self.readers).get(&id)
            && let Err(mpsc::error::TrySendError::Full(_)) = reader.try_send(chunk)
        {
            bail!("The sandbox sent more than its window.");
        }
        Ok(())
    }

    fn widen_window(&self, id: u32) -> Result<()> {
        if let Some(window) = lock(&self.windows).get(&id) {
            ensure!(
                window.available_permits() < WINDOW,
                "The sandbox acknowledged a chunk that was not sent."
            );
            window.add_permits(1);
        }
        Ok(())
    }

    fn close_window(&self, id: u32) {
        if let Some(window) = lock(&self.windows).get(&id) {
            window.close();
        }
    }

    fn open(self: &Arc<Self>, id: u32) -> Result<Box<dyn Connection>> {
        let readers = lock(&self.readers).len();
        let writers = lock(&self.windows).len();
        ensure!(
            readers.max(writers) < MAX_OPEN,
            "The sandbox opened too many channels."
        );
        Ok(Box::new(join(self.reader(id), self.writer(id))))
    }

    /// Sends one frame.
    pub async fn send(&self, kind: u8, id: u32, body: &[u8]) -> Result<()> {
        let mut frame = vec![kind];
        frame.extend(id.to_be_bytes());
        frame.extend(u32::try_from(body.len())?.to_be_bytes());
        frame.extend(body);
        ensure!(!self.ended.is_cancelled(), Gone);
        self.frames.send(frame).await.map_err(|_| Gone)?;
        Ok(())
    }

    /// The stream of what the sandbox sends on a channel. Dropping it before its end sends `X`.
    pub fn reader(self: &Arc<Self>, id: u32) -> DuplexStream {
        // One more for what a process leaves in its pipe when it exits, and one for the end.
        let (sender, mut chunks) = mpsc::channel(WINDOW + 2);
        lock(&self.readers).insert(id, sender);
        let this = self.clone();
        let (mut ours, theirs) = duplex(CHUNK);
        tokio::spawn(async move {
            loop {
                let chunk = tokio::select! {
                    biased;
                    chunk = chunks.recv() => chunk,
                    _ = this.ended.cancelled() => None,
                    _dropped = ours.read_u8() => None,
                };
                let is_taken = match chunk {
                    Some(chunk) if chunk.is_empty() => break,
                    Some(chunk) => ours.write_all(&chunk).await.is_ok(),
                    None => false,
                };
                if !is_taken {
                    let _ = this.send(CLOSE, id, b"").await;
                    break;
                }
                let _ = this.send(ACKNOWLEDGE, id, b"").await;
            }
            lock(&this.readers).remove(&id);
        });
        theirs
    }

    /// A stream that sends on a channel. Shutting it down or dropping it ends the channel's data.
    pub fn writer(self: &Arc<Self>, id: u32) -> DuplexStream {
        let window = Arc::new(Semaphore::new(WINDOW));
        lock(&self.windows).insert(id, window.clone());
        let this = self.clone();
        let (mut ours, theirs) = duplex(CHUNK);
        tokio::spawn(async move {
            let copy = async {
                loop {
                    let mut chunk = Vec::with_capacity(CHUNK);
                    if ours.read_buf(&mut chunk).await? == 0 {
                        return this.send(DATA, id, b"").await;
                    }
                    window.acquire().await?.forget();
                    this.send(DATA, id, &chunk).await?;
                }
            };
            this.ended.run_until_cancelled(copy).await;
            lock(&this.windows).remove(&id);
        });
        theirs
    }
}
