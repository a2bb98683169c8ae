//! What must hold of our parsers for any input. A target panics where it does not.

mod downloads;
mod models;
mod sandbox;
mod text;

// These two need nothing else of their crate, which would take minutes to build with instruments.
#[expect(dead_code)]
#[path = "../../../crates/proof/src/workspace/checkpoint/files.rs"]
mod checkpoint;
#[expect(dead_code)]
#[path = "../../../crates/proof/src/results/mod.rs"]
mod results;

use std::{convert::Infallible, slice::Chunks};

pub type Target = fn(&[u8]);

/// Each has a folder of the same name in `seeds`.
pub const TARGETS: [(&str, Target); 5] = [
    ("inbound", text::inbound),
    ("outbound", text::outbound),
    ("downloads", downloads::check),
    ("models", models::check),
    ("sandbox", sandbox::check),
];

/// As a network may cut it. The size follows from the length, so that a seed needs no header.
fn pieces(input: &[u8]) -> Chunks<'_, u8> {
    input.chunks([1000, 2, 61, 250][input.len() % 4])
}

fn response<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> reqwest::Response {
    let pieces = Vec::from_iter(
        pieces
            .into_iter()
            .map(|piece| Ok::<_, Infallible>(piece.to_vec())),
    );
    http::Response::new(reqwest::Body::wrap_stream(futures::stream::iter(pieces))).into()
}

/// The runtime is new each time, so no task outlives its input. It cannot open a socket.
fn block_on(work: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap()
        .block_on(work);
}
