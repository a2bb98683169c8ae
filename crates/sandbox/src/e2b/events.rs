//! A process's events, in Connect's frames: a flag, four bytes of length, and JSON.

use std::{io, time::Duration};

use anyhow::{Context, Result, bail};
use base64::prelude::*;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use serde_json::Value;
use tokio_util::{bytes::BytesMut, codec::LengthDelimitedCodec, io::StreamReader};

pub(super) const PING_SECONDS: u64 = 30;

const LOST: &str = "The connection to a command in the E2B sandbox was lost. Run it again";

pub(crate) enum Event {
    Start(u64),
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    End(i32),
}

pub(super) fn frame(message: &Value) -> Vec<u8> {
    let message = message.to_string();
    [
        &[0][..],
        &(message.len() as u32).to_be_bytes(),
        message.as_bytes(),
    ]
    .concat()
}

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
            let frame =
                tokio::time::timeout(Duration::from_secs(4 * PING_SECONDS), self.0.next()).await;
            let frame = frame.context(LOST)?.context(LOST)?.context(LOST)?;
            let message: Value = serde_json::from_slice(&frame).context(LOST)?;
            let event = &message["event"];
            if let Some(error) = message["error"]["message"].as_str() {
                bail!("E2B cannot run the command: {error:.300}");
            } else if let Some(pid) = event["start"]["pid"].as_u64() {
                return Ok(Event::Start(pid));
            } else if let Some(data) = event["data"]["stdout"].as_str() {
                return Ok(Event::Stdout(BASE64_STANDARD.decode(data).context(LOST)?));
            } else if let Some(data) = event["data"]["stderr"].as_str() {
                return Ok(Event::Stderr(BASE64_STANDARD.decode(data).context(LOST)?));
            } else if let Some(end) = event.get("end") {
                // Zero is left out, and any signal is -1.
                let code = u8::try_from(end["exitCode"].as_i64().unwrap_or(0));
                return Ok(Event::End(code.map_or(128 + 9, i32::from)));
            }
        }
    }

    /// Reads what follows the end, so that the connection can serve another request.
    pub async fn finish(self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.0.take(2).count()).await;
    }
}
