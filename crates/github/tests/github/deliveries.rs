use chrono::Utc;
use fake_github::{Delivery, FakeGitHub, Fault};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use crate::{assert_fails, start_app};

/// A server that accepts every delivery.
async fn receiver() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            stream.read_line(&mut String::new()).await.unwrap();
            stream
                .write_all(b"HTTP/1.1 202 Accepted\r\ncontent-length: 0\r\n\r\n")
                .await
                .unwrap();
            tokio::io::copy(&mut stream, &mut tokio::io::sink())
                .await
                .ok();
        }
    });
    url
}

#[tokio::test]
async fn missed_deliveries_are_listed_until_one_attempt_arrives() {
    let (fake, repo, github) = start_app().await;
    let issue = repo.issue(7, "alice", "Title", None);
    let server = receiver().await;
    (0..300).for_each(|_| issue.opened_delivery().miss());
    let since = Utc::now();
    let [unanswered, refused, mended] = [(); 3].map(|()| issue.opened_delivery());
    unanswered.miss();
    mended.miss();
    (0..150).for_each(|_| {
        Delivery {
            event: "star".into(),
            ..issue.opened_delivery()
        }
        .miss()
    });
    assert_eq!(refused.send(FakeGitHub::start().await.url()).await, 404);
    assert_eq!(mended.send(&server).await, 202);
    unanswered.miss();

    let missed = github.missed_deliveries(since).await.unwrap();
    assert_eq!(
        Vec::from_iter(missed.iter().map(|it| &it.guid)),
        [&unanswered.guid, &refused.guid]
    );
    assert_eq!(fake.requests().len(), 2);

    fake.hook(&server);
    fake.fail_next("POST", "/attempts", Fault::Status(503));
    github.redeliver(missed[0].id).await.unwrap();
    while !fake.deliveries().contains(&(unanswered.guid.clone(), 202)) {
        tokio::task::yield_now().await;
    }
    assert_eq!(github.missed_deliveries(since).await.unwrap(), missed[1..]);
    assert_fails(github.redeliver(1).await, "no longer has it");

    fake.remove_webhook();
    assert_eq!(github.missed_deliveries(since).await.unwrap(), []);
}
