//! What comes back from a sandbox. The input's first byte says which kind it is.

use std::{io::Cursor, path::Component};

use bstr::ByteSlice;
use pullwright_sandbox::{
    cut::{Cut, cut},
    fuzz::{e2b_errors, tunnel},
    network::{Network, Proxy, Reach},
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

use crate::{block_on, checkpoint, pieces, response, results};

pub fn check(input: &[u8]) {
    match input {
        [b'c', output @ ..] => read_checkpoint(output),
        [b'd', diff @ ..] => read_diff(&String::from_utf8_lossy(diff)),
        [b'e', frames @ ..] => block_on(read_e2b(frames)),
        [b'o', output @ ..] => read_output(output),
        [b'p', request @ ..] => block_on(ask_proxy(request)),
        [b't', frames @ ..] => block_on(tunnel(Cursor::new(frames.to_vec()))),
        _ => {}
    }
}

fn read_checkpoint(output: &[u8]) {
    let survey = checkpoint::read_survey(output);
    for path in survey.changed.iter().chain(&survey.untracked) {
        let path = std::path::Path::new(path.to_str().unwrap_or("other"));
        assert!(
            path.components()
                .all(|part| matches!(part, Component::Normal(_)))
        );
    }
    checkpoint::read_stats(output);
    for file in checkpoint::unpack(output).unwrap_or_default() {
        assert!(file.bytes.len() <= output.len());
    }
}

fn read_diff(diff: &str) {
    for hunk in pullwright_git::patch::files(diff)
        .iter()
        .flat_map(|file| &file.hunks)
    {
        assert_eq!(hunk.new_lines().is_none(), hunk.new.is_empty());
    }
}

async fn read_e2b(frames: &[u8]) {
    assert_eq!(
        e2b_errors(response(pieces(frames)), "mark").await,
        e2b_errors(response([frames]), "mark").await
    );
}

fn read_output(output: &[u8]) {
    const LIMIT: usize = 260;
    let (mut whole, mut streamed) = (Cut::new(LIMIT), Cut::new(LIMIT));
    whole.push(output);
    pieces(output).for_each(|piece| streamed.push(piece));
    assert_eq!(streamed.text(), whole.text());
    assert!(whole.text().chars().count() <= LIMIT);

    let text = String::from_utf8_lossy(output);
    assert!(cut(&text, LIMIT).len() <= LIMIT);
    let reports = vec![
        results::go::read(&text),
        results::jest::read(&text),
        results::junit::read(&text),
        results::libtest::read(&text),
        results::lines::read(&text),
        results::tap::read_ava(&text),
        results::tap::read_file(&text, "a.t"),
    ];
    let count: usize = reports.iter().map(|report| report.tests.len()).sum();
    assert_eq!(results::Results::of(reports).iter().count(), count);
}

/// With no host listed, every request is refused before a name is looked up.
async fn ask_proxy(request: &[u8]) {
    let (mut ours, theirs) = duplex(1 << 20);
    let connections =
        futures::StreamExt::chain(futures::stream::iter([theirs]), futures::stream::pending());
    let _proxy = Proxy::start(
        &Network {
            reach: Reach::Listed,
            ..Network::default()
        },
        connections,
    );
    ours.write_all(request).await.unwrap();
    // The proxy drops a client that has left before its answer.
    for _ in 0..4 {
        tokio::task::yield_now().await;
    }
    ours.shutdown().await.unwrap();
    let mut answer = Vec::new();
    ours.read_to_end(&mut answer).await.unwrap();
    assert!(
        answer.get(9) != Some(&b'2'),
        "let through: {}",
        String::from_utf8_lossy(&answer)
    );
}
