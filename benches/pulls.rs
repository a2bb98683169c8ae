//! A large pull request beside a small one, and the calls to GitHub that each kind of run makes.

use fake_model::{call, say};
use serde_json::json;

use crate::{cost_of, server::*, world::*};

pub async fn review() {
    for (files, comments) in [(100, 50), (1000, 500)] {
        let world = World::empty().await;
        let repo = world.widgets().0;
        let names = Vec::from_iter((0..files).map(|nth| format!("src/{nth}.txt")));
        let text = "a line of the change\n".repeat(50);
        repo.commit(
            "topic",
            "Add many",
            &Vec::from_iter(names.iter().map(|name| (name.as_str(), text.as_str()))),
        );
        let pull = repo.pull(8, "alice", "Many", "topic");
        let words = "Is *this* right? ".repeat(20);
        for name in &names[..comments / 2] {
            pull.comment("bob", &words);
            pull.review_comment("bob", name, 1, &words);
        }
        let findings = json!([{"path": "src/1.txt", "line": 1, "body": "Why?"}]);
        world.model.respond(move |_| {
            call(
                "submit_review",
                json!({"summary": "Read.", "findings": findings}),
            )
        });
        let cost = cost_of(
            &world,
            &["review", &pull.url(), "--task", "All of it", "--yes"],
        )
        .await;
        println!("review of {files} files and {comments} comments: {cost}");
    }
}

pub async fn calls() {
    for turns in [2, 20] {
        let (world, repo, issue) = World::with_app().await;
        let server = world.serve().await;
        let mut counts = Vec::new();
        let mut count =
            async |kind: &str, last: fake_model::Turn, delivery: fake_github::Delivery| {
                let before = world.github.requests().len();
                let ended = counts.len() + 1;
                world.model.script(
                    (1..turns)
                        .map(|turn| sh(format!("echo {turn} >> port.txt")))
                        .chain([last]),
                );
                delivery.send(&server.url).await;
                world.states_become(&vec!["done"; ended]).await;
                eventually("the comment is final", async || {
                    world.sql("SELECT run_id FROM replies").await.is_empty()
                })
                .await;
                let requests = world.github.requests().split_off(before);
                let calls = requests
                    .iter()
                    .filter(|it| it.contains(" /api/") && !it.starts_with("PATCH"));
                counts.push(format!("{kind} {}", calls.count()));
            };
        server.hears(&issue, "alice", "/code help").await;
        reply(&issue, 0, "People").await;

        count(
            "change",
            submit(),
            issue.comment("alice", "/code go").delivery(),
        )
        .await;
        let pull = repo.get(repo.pulls()[0].number);
        count(
            "repair",
            submit(),
            repo.check(&pull.head(), "test").fail("error").delivery(),
        )
        .await;
        count(
            "follow-up",
            submit(),
            pull.request_changes("alice", "", &[("port.txt", 1, "No")])
                .0
                .delivery(),
        )
        .await;
        count(
            "review",
            say("Fine."),
            pull.comment("alice", "/code review").delivery(),
        )
        .await;
        println!(
            "API calls with {turns} turns, less comment edits: {}",
            counts.join(", ")
        );
    }
}
