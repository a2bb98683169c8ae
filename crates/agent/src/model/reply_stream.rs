//! Reads a response's stream of events into a reply.

use std::collections::VecDeque;

use reqwest::Response;
use serde_json::Value;

use super::fault::Fault;
use super::refusal::{ImageState, Refusal};
use super::{Client, Endpoint, OnProgress, Progress, Reply, sse};

/// The longest stream. A token costs some hundred bytes on the wire, so a real reply is well below
/// this.
const MAX_STREAM_BYTES: usize = 32 << 20;
const GARBLED: &str = "The model server sent a garbled stream.";
const CUT_OFF: &str = "The model server closed the connection before the reply was whole.";

impl Client {
    /// Reads a reply to its end, and reports its text on the way.
    pub(super) async fn read(
        &self,
        response: Response,
        images: ImageState,
        progress: &OnProgress<'_>,
    ) -> Result<Reply, Fault> {
        let mut events = Events::new(&self.endpoint, response);
        let mut builder = self.protocol.reply_builder();
        loop {
            let data = match events.next().await {
                Ok(Some(data)) => data,
                Ok(None) => break,
                Err(_) if builder.is_whole() => break,
                Err(fault) => return Err(fault),
            };
            let event: Value = match data.trim() {
                "" => continue,
                // Some compatible servers give no other sign of the end.
                "[DONE]" if self.is_chat() => return builder.finish(),
                "[DONE]" => break,
                data => serde_json::from_str(data).map_err(|_| Fault::costly(GARBLED))?,
            };
            if let Some(refusal) = Refusal::in_event(&event) {
                return Err(refusal.fault(&self.endpoint, images));
            }
            let text = builder.push(&event);
            if !text.is_empty() {
                progress(Progress::Text(text));
            }
            // Only Chat Completions sends something of use, its usage, after the reply's end.
            if builder.is_whole() && !self.is_chat() {
                break;
            }
        }
        if !builder.is_whole() {
            return Err(Fault::transient(CUT_OFF));
        }
        builder.finish()
    }
}

/// A response's events, up to [`MAX_STREAM_BYTES`].
struct Events<'a> {
    endpoint: &'a Endpoint,
    response: Response,
    reader: sse::Reader,
    unread: VecDeque<sse::Event>,
    total_bytes: usize,
}

impl<'a> Events<'a> {
    fn new(endpoint: &'a Endpoint, response: Response) -> Self {
        Self {
            endpoint,
            response,
            reader: sse::Reader::default(),
            unread: VecDeque::new(),
            total_bytes: 0,
        }
    }

    /// The next event's data, or `None` at the end of the stream.
    async fn next(&mut self) -> Result<Option<String>, Fault> {
        loop {
            if let Some(event) = self.unread.pop_front() {
                let data = String::from_utf8(event.data).map_err(|_| Fault::costly(GARBLED))?;
                return Ok(Some(data));
            }
            let chunk = match self.response.chunk().await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => return Ok(None),
                Err(error) => return Err(Fault::transport(self.endpoint, error)),
            };
            self.total_bytes += chunk.len();
            if self.total_bytes > MAX_STREAM_BYTES {
                let what = format!("a reply of more than {} MB", MAX_STREAM_BYTES >> 20);
                return Err(Fault::wrong_server(self.endpoint, &what));
            }
            self.unread.extend(self.reader.push(&chunk));
        }
    }
}
