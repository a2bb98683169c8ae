//! The private parsers, for `tests/fuzz`.

use tokio::io::{AsyncRead, AsyncWriteExt, copy, sink};

use crate::{
    e2b::{
        events::{Event, Events},
        mark::Mark,
    },
    tunnel::channels::Channels,
};

/// A process's error stream without the mark `name`, up to the first exit code or broken frame.
pub async fn e2b_errors(response: reqwest::Response, name: &str) -> Vec<u8> {
    let mut events = Events::new(response);
    let mut mark = Mark::new(name);
    let mut errors = Vec::new();
    loop {
        match events.next().await {
            Ok(Event::Stderr(bytes)) => errors.extend(mark.strip(&bytes).bytes),
            Ok(Event::Start(_) | Event::Stdout(_)) => {}
            Ok(Event::End(_)) | Err(_) => return errors,
        }
    }
}

/// Writes to each channel that `frames` opens, and reads it to its end.
pub async fn tunnel(frames: impl AsyncRead + Send + Unpin + 'static) {
    let Ok((_channels, mut opened)) = Channels::start(sink(), frames).await else {
        return;
    };
    while let Some(mut connection) = opened.recv().await {
        let _ = connection.write_all(b"hello").await;
        let _ = copy(&mut connection, &mut sink()).await;
    }
}
