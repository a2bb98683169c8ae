//! Writes a request as the last one and what is new, so that a turn costs no more for being late.

use std::sync::{Mutex, MutexGuard, PoisonError};

use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde_json::Value;

use super::{Message, Prompt, Reply};

/// What closes a request's list of messages, and the request.
const END: &[u8] = b"]}";

/// The start of a conversation's last request. It holds for as long as the prompt only gains
/// messages.
#[derive(Default)]
pub struct RequestCache(Mutex<Prefix>);

impl RequestCache {
    /// Forgets the last request, whose start the next one does not share.
    pub(super) fn clear(&self) {
        *self.prefix() = Prefix::default();
    }

    fn prefix(&self) -> MutexGuard<'_, Prefix> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One side's turn: a reply, or all that is sent between two replies.
pub struct Turn<'a> {
    pub messages: &'a [Message],
    /// The task's images, in the first turn.
    pub images: &'a [Image],
    /// The reply that it follows.
    pub after: Option<&'a Reply>,
    /// Whether this request or the one before ends with it. A provider looks only so far back from a cache
    /// marker, so both are marked.
    pub ends_request: bool,
}

/// The bytes that the next request starts with too.
#[derive(Default)]
struct Prefix {
    bytes: Bytes,
    /// How many messages they hold.
    messages: usize,
}

/// The body of the request for `prompt`. `head` is an object that ends in the list that the
/// messages go on. `items` makes a turn's part of that list.
pub fn body(
    prompt: Prompt<'_>,
    head: impl FnOnce() -> Value,
    items: impl Fn(Turn<'_>) -> Vec<Value>,
) -> Bytes {
    let mut prefix = prompt.cache.prefix();
    let mut body = prefix.bytes.to_vec();
    if body.is_empty() {
        body = head().to_string().into_bytes();
        body.truncate(body.len() - END.len());
    }
    let mut prefix_length = body.len();
    let mut written = prefix.messages;
    let new = prompt.messages.get(written..).unwrap_or_default();
    let turns =
        Vec::from_iter(new.chunk_by(|one, next| !one.is_assistant() && !next.is_assistant()));
    for (position, messages) in turns.iter().enumerate() {
        // The last three turns will be written again, since their markers move on.
        let is_settled = position + 3 < turns.len();
        let turn = Turn {
            messages,
            images: if written == 0 { prompt.images } else { &[] },
            after: match prompt.messages[..written].last() {
                Some(Message::Assistant(reply)) => Some(reply),
                _ => None,
            },
            ends_request: !is_settled && !messages[0].is_assistant(),
        };
        for item in items(turn) {
            append_item(&mut body, &item);
        }
        written += messages.len();
        if is_settled {
            prefix_length = body.len();
            prefix.messages = written;
        }
    }
    body.extend(END);
    let body = Bytes::from(body.into_boxed_slice());
    prefix.bytes = body.slice(..prefix_length);
    body
}

/// Appends to a JSON list that is still open.
fn append_item(body: &mut Vec<u8>, item: &Value) {
    if !body.ends_with(b"[") {
        body.push(b',');
    }
    serde_json::to_writer(body, item).expect("a value can be written to memory");
}
