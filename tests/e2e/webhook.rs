//! What `/webhook` answers.

use fake_github::Delivery;
use fake_model::say;
use futures::stream;
use serde_json::Value;

use crate::{server::*, world::*};

#[tokio::test]
async fn a_delivery_seen_before_starts_nothing_across_restarts() {
    let (world, _, issue) = World::with_app().await;
    let server = world.serve().await;
    world.model.script([say("Fine.")]);
    let comment = issue.comment("alice", "/code is it fine?");
    let delivery = comment.delivery();

    let (first, second) = tokio::join!(delivery.send(&server.url), delivery.send(&server.url));
    assert_eq!(first + second, 202 + 200);
    reply(&issue, 0, "Fine.").await;
    server.kill().await;

    let server = world.serve().await;
    assert_eq!(
        (
            delivery.send(&server.url).await,
            comment.delivery().send(&server.url).await
        ),
        (200, 200)
    );
    assert_eq!(
        (
            replies(&issue).len(),
            world.json(&["runs"]).await.events().len()
        ),
        (1, 1)
    );
}

#[tokio::test]
async fn bad_deliveries_are_refused() {
    let (world, _, issue) = World::with_app().await;
    let server = world.serve().await;
    let delivery = issue.comment("alice", "/code go").delivery();
    let post = async |signature: &str, body: reqwest::Body| {
        let request = client()
            .post(format!("{}/webhook", server.url))
            .header("x-hub-signature-256", signature);
        let request = request
            .header("x-github-event", "issue_comment")
            .header("x-github-delivery", "1");
        request.body(body).send().await.unwrap().status()
    };
    let endless = stream::repeat_with(|| Ok::<_, std::io::Error>(vec![b' '; 1 << 20]));

    for signature in ["", "sha256=00", &Delivery::new("ping", "{}").signature()] {
        assert_eq!(post(signature, delivery.body.clone().into()).await, 401);
    }
    assert_eq!(
        Delivery::new("issue_comment", "{not json")
            .send(&server.url)
            .await,
        400
    );
    assert_eq!(
        Delivery::new("ping", vec![b' '; (25 << 20) + 1])
            .send(&server.url)
            .await,
        413
    );
    assert_eq!(
        post("sha256=00", reqwest::Body::wrap_stream(endless)).await,
        413
    );
    assert_eq!(
        client()
            .get(format!("{}/health", server.url))
            .send()
            .await
            .unwrap()
            .status(),
        200
    );
    assert_eq!(world.json(&["runs"]).await.stdout(), "");
}

#[tokio::test]
async fn every_published_example_is_accepted() {
    let (world, ..) = World::with_app().await;
    let server = world.serve().await;
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/node_modules/@octokit/webhooks-examples/api.github.com/index.json"
    );
    let events: Vec<Value> =
        serde_json::from_slice(&std::fs::read(path).expect("run `npm ci`")).unwrap();

    let mut count = 0;
    for event in events {
        for example in event["examples"].as_array().unwrap() {
            let name = event["name"].as_str().unwrap();
            let status = Delivery::new(name, example.to_string())
                .send(&server.url)
                .await;
            // These are stored, to see later whether they call for a review or a repair.
            let is_news = matches!(
                (name, example["action"].as_str()),
                ("pull_request", Some("opened" | "ready_for_review"))
                    | ("check_run", Some("completed"))
            );
            assert!(
                status == 200 || status == 202 && is_news,
                "{name}: {status}"
            );
            count += 1;
        }
    }
    assert!(count > 300);
    assert_eq!(world.json(&["runs"]).await.stdout(), "");
}
