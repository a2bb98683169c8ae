//! `pullwright prove`, `/code prove` and `auto_prove`: the proof of anyone's change, with no model.

use fake_github::{Issue, Repo};
use fake_model::say;
use serde_json::json;

use crate::{server::*, verdict::calculator, world::*};

const TEST: &str =
    "grep -q 1 port.txt && echo 'ok 1 - port' || { echo 'not ok 1 - port'; exit 1; }";
const HEADLINE: &str = "Proven: `port` fails without the change and passes with it.";

/// Pull request 8, by alice. No test holds its change to `spare.txt`.
fn pull(repo: &Repo, settings: &str) -> Issue {
    let settings = format!("test = ''\n{settings}");
    repo.commit("trunk", "Set up", &[(".pullwright.toml", &settings)]);
    let change = [
        ("port.txt", "1\n"),
        ("spare.txt", "a\nb\n"),
        ("tests/port.sh", TEST),
    ];
    repo.commit("topic", "Mend", &change);
    // The proof is against the merge base.
    repo.commit("trunk", "Move on", &[("port.txt", "10\n")]);
    repo.pull(8, "alice", "Mend", "topic")
}

fn without_keys(world: &mut World) {
    world.env.retain(|name, _| !name.ends_with("_API_KEY"));
}

#[tokio::test]
async fn a_folders_head_is_proved_with_no_key_and_json_is_the_one_event() {
    let mut world = calculator(&[(".pullwright.toml", "")]).await;
    without_keys(&mut world);
    world.text(&["prove"]).await.exits(2).says("--base HEAD~1");
    world
        .text(&["prove", "--base", "nowhere"])
        .await
        .exits(2)
        .says("no branch or commit nowhere");
    world.commit(&[("port.txt", "1\n"), ("tests/port.sh", TEST)]);

    world
        .text(&["prove"])
        .await
        .exits(0)
        .says(HEADLINE)
        .says("Fixed:\n    port");
    let ran = world
        .json(&["prove", "--require", "proven"])
        .await
        .exits(1)
        .says("a clean proven is required");
    assert_eq!(ran.events().len(), 1);
    assert_eq!(ran.last("proof")["tests"]["fixed"], json!(["port"]));
    world
        .text(&["prove", "--require", "proven", "--test", ""])
        .await
        .exits(0);
    world
        .text(&["prove", "--command", "true"])
        .await
        .exits(0)
        .says("Passing:");
    world
        .text(&["prove", "--command", "false"])
        .await
        .exits(1)
        .says("Failing:");
    assert_eq!(world.model.request_count(), 0);
}

#[tokio::test]
async fn a_pull_request_is_proved_and_only_post_posts() {
    let mut world = World::empty().await;
    without_keys(&mut world);
    let (repo, issue) = world.widgets();
    let pull = pull(&repo, "");

    world
        .text(&["prove", &issue.url()])
        .await
        .exits(2)
        .says("is an issue");
    world
        .text(&["prove", &pull.url()])
        .await
        .exits(0)
        .says(HEADLINE)
        .says("spare.txt:1-2");
    assert!(pull.comments().is_empty());

    world.text(&["prove", &pull.url(), "--post"]).await.exits(0);
    let [comment] = &pull.comments()[..] else {
        panic!()
    };
    assert_has(&comment.body, HEADLINE);
}

#[tokio::test]
async fn a_comment_gets_a_check_run_with_annotations_each_time_that_it_asks() {
    let (mut world, repo, issue) = World::with_app().await;
    without_keys(&mut world);
    let server = world.serve().await;
    let pull = pull(&repo, "");

    server.hears(&issue, "alice", "/code prove").await;
    reply(&issue, 0, "Ask on a pull request").await;
    for number in 0..2 {
        server.hears(&pull, "alice", "/code prove").await;
        reply(&pull, number, HEADLINE).await;
    }

    let [check, _] = &repo.checks()[..] else {
        panic!()
    };
    assert_eq!(
        (&check["conclusion"], &check["head_sha"]),
        (&json!("success"), &json!(pull.head()))
    );
    assert_eq!(check["output"]["title"], HEADLINE);
    let annotation = &check["output"]["annotations"][0];
    assert_eq!(
        (&annotation["path"], &annotation["end_line"]),
        (&json!("spare.txt"), &json!(2))
    );
}

#[tokio::test]
async fn auto_prove_checks_each_push_of_a_writer_and_says_nothing() {
    let (world, repo, _) = World::with_app().await;
    let server = world.serve().await;
    let pull = pull(&repo, "auto_prove = true");
    repo.commit("strange", "Try", &[("port.txt", "1\n")]);
    let strangers = repo.pull(9, "mallory", "From a stranger", "strange");
    strangers.opened_delivery().send(&server.url).await;
    strangers.pushed_delivery("alice").send(&server.url).await;

    pull.opened_delivery().send(&server.url).await;
    world.states_become(&["done"]).await;
    repo.commit("topic", "Break", &[("port.txt", "2\n")]);
    pull.pushed_delivery("alice").send(&server.url).await;
    world.states_become(&["done", "done"]).await;

    let conclusions = Vec::from_iter(
        repo.checks()
            .into_iter()
            .map(|mut check| check["conclusion"].take()),
    );
    assert_eq!(conclusions, ["success", "failure"]);
    assert!(replies(&pull).is_empty() && world.model.request_count() == 0);
}

#[tokio::test]
async fn a_review_is_told_the_proof() {
    let world = World::empty().await;
    let (repo, _) = world.widgets();
    let pull = pull(&repo, "");
    world.model.script([say("Fine.")]);

    world.text(&["review", &pull.url()]).await.exits(3);

    assert_has(world.model.requests()[0].user_texts().join("\n"), HEADLINE);
}
