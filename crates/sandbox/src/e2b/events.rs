//! A process's events, in Connect's frames: a flag, four bytes of length, and JSON.

use std::{io, time::Duration};

use anyhow::{Context, Result, bail};
use base64::prelude::*;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use serde_json::Value;
use tokio_util::{bytes::BytesMut, codec::LengthDelimitedCodec, io::StreamReader};

/// How often envd is asked to show that a silent stream is alive.
pub(super) const PING_SECONDS: u64 = 30;

const SILENCE_LIMIT: Duration = Duration::from_secs(4 * PING_SECONDS);
/// A shell's exit code for a process that got SIGKILL.
const KILLED: i32 = 128 + 9;

const LOST: &str = "The connection to a command in the E2B sandbox was lost. Run it again";

/// What envd reports of a process.
pub(crate) enum Event {
    /// It has started, with this process id.
    Start(u64),
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// It has ended with this exit code, and its pipes are closed.
    End(i32),
}

impl Event {
    /// `None` for a message that tells nothing, such as a ping.
    fn parse(message: &Value) -> Result<Option<Self>> {
        if let Some(error) = message["error"]["message"].as_str() {
            bail!("E2B cannot run the command: {error:.300}");
        }
        let event = &message["event"];
        let event = if let Some(pid) = event["start"]["pid"].as_u64() {
            Self::Start(pid)
        } else if let Some(data) = event["data"]["stdout"].as_str() {
            Self::Stdout(BASE64_STANDARD.decode(data).context(LOST)?)
        } else if let Some(data) = event["data"]["stderr"].as_str() {
            Self::Stderr(BASE64_STANDARD.decode(data).context(LOST)?)
        } else if let Some(end) = event.get("end") {
            // Zero is left out, and any signal is -1.
            let code = u8::try_from(end["exitCode"].as_i64().unwrap_or(0));
            Self::End(code.map_or(KILLED, i32::from))
        } else {
            return Ok(None);
        };
        Ok(Some(event))
    }
}

/// Encodes a message as one frame.
pub(super) fn frame(message: &Value) -> Vec<u8> {
    let message = message.to_string();
    let mut frame = vec![0];
    frame.extend((message.len() as u32).to_be_bytes());
    frame.extend(message.as_bytes());
    frame
}

/// One process's stream of events.
pub(crate) struct Events(BoxStream<'static, io::Result<BytesMut>>);

impl Events {
    pub fn new(response: reqwest::Response) -> Self {
        let bytes = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
        // The flag is skipped: only the last frame has one, and that frame has no event.
        Self(
            LengthDelimitedCodec::builder()
                .length_field_offset(1)
                .num_skip(5)
                .new_read(bytes)
                .boxed(),
        )
    }

    pub async fn next(&mut self) -> Result<Event> {
        loop {
            let frame = match tokio::time::timeout(SILENCE_LIMIT, self.0.next())
                .await
                .context(LOST)?
            {
                Some(frame) => frame.context(LOST)?,
                None => bail!(LOST),
            };
            let message = serde_json::from_slice(&frame).context(LOST)?;
            if let Some(event) = Event::parse(&message)? {
                return Ok(event);
            }
        }
    }

    /// Reads what follows the end, so that the connection can serve another request.
    pub async fn finish(self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.0.take(2).count()).await;
    }
}
