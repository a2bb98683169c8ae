//! Writes a request as the last one and what is new, so that a turn costs no more for being late.

use std::sync::{Mutex, PoisonError};

use hyper::body::Bytes;
use pullwright_protocol::Image;
use serde_json::Value;

use super::{Message, Prompt};

/// The start of a conversation's last request. It holds for as long as the prompt only gains messages.
#[derive(Default)]
pub struct Sent(Mutex<Start>);

#[derive(Default)]
struct Start {
    bytes: Bytes,
    messages: usize,
}

/// `head` ends in the list that the messages go on. `items` makes a turn's part of that list, where
/// a turn is a reply, its results, or all that the user says in a row.
pub fn body(
    prompt: Prompt<'_>,
    head: impl FnOnce() -> Value,
    items: fn(&[Message], &[Image]) -> Vec<Value>,
) -> Bytes {
    let mut start = prompt.sent.0.lock().unwrap_or_else(PoisonError::into_inner);
    let mut body = start.bytes.to_vec();
    if body.is_empty() {
        body = head().to_string().into_bytes();
        body.truncate(body.len() - "]}".len());
    }
    let (mut length, mut position) = (body.len(), start.messages);
    let new = prompt.messages.get(position..).unwrap_or_default();
    for turn in
        new.chunk_by(|one, next| matches!((one, next), (Message::User(_), Message::User(_))))
    {
        for item in items(turn, if position == 0 { prompt.images } else { &[] }) {
            if !body.ends_with(b"[") {
                body.push(b',');
            }
            serde_json::to_writer(&mut body, &item).expect("a value can be written to memory");
        }
        position += turn.len();
        // The user may yet say more in this turn.
        if !matches!(turn[0], Message::User(_)) {
            (length, start.messages) = (body.len(), position);
        }
    }
    body.extend(b"]}");
    let body = Bytes::from(body.into_boxed_slice());
    start.bytes = body.slice(..length);
    body
}
