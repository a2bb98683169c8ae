//! Writes a request as the last one and what is new, so that a turn costs no more for being late.

use std::sync::{Mutex, PoisonError};

use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde_json::Value;

use super::{Message, Prompt};

/// What closes a request's list of messages, and the request.
const END: &[u8] = b"]}";

/// The start of a conversation's last request. It holds for as long as the prompt only gains
/// messages.
#[derive(Default)]
pub struct RequestCache(Mutex<Prefix>);

/// The bytes that the next request starts with too.
#[derive(Default)]
struct Prefix {
    bytes: Bytes,
    /// How many messages they hold.
    messages: usize,
}

/// The body of the request for `prompt`. `head` is an object that ends in the list that the
/// messages go on. `items` makes a turn's part of that list, where a turn is a reply, its results,
/// or all that the user says in a row.
pub fn body(
    prompt: Prompt<'_>,
    head: impl FnOnce() -> Value,
    items: fn(&[Message], &[Image]) -> Vec<Value>,
) -> Bytes {
    let mut prefix = prompt
        .cache
        .0
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    let mut body = prefix.bytes.to_vec();
    if body.is_empty() {
        body = head().to_string().into_bytes();
        body.truncate(body.len() - END.len());
    }
    let mut prefix_length = body.len();
    let mut written = prefix.messages;
    let new = prompt.messages.get(written..).unwrap_or_default();
    for turn in new.chunk_by(|one, next| one.is_user() && next.is_user()) {
        let images = if written == 0 { prompt.images } else { &[] };
        for item in items(turn, images) {
            append_item(&mut body, &item);
        }
        written += turn.len();
        // The user may yet say more in this turn.
        if !turn[0].is_user() {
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
