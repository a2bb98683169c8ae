//! Runs on another branch than the default one.

use fake_github::Repo;
use serde_json::json;

use crate::{browser::*, server::*, world::*};

const PICK: &str = "git cherry-pick -n origin/trunk";

/// `release/1` lacks the two newest commits of `trunk`, of which the last is the fix.
fn with_release(repo: &Repo) {
    repo.commit("release/1", "Release", &[("version", "1\n")]);
    repo.commit("trunk", "Feature", &[("feature", "f\n")]);
    repo.commit("trunk", "Fix", &[("port.txt", "1\n")]);
}

fn assert_backported(repo: &Repo) {
    let pull = repo.pulls().pop().unwrap();
    assert_eq!(pull.base, "release/1");
    assert_eq!(
        repo.git(&["diff", "--name-only", "release/1", &pull.head]),
        "port.txt"
    );
}

#[tokio::test]
async fn a_backport_reads_the_other_branches_in_every_sandbox() {
    for sandbox in ["local", "container"] {
        let mut world = World::empty().await;
        world.set("PULLWRIGHT_SANDBOX", sandbox);
        world.set(
            "DOCKER_HOST",
            std::env::var("PULLWRIGHT_TEST_ENGINE").unwrap(),
        );
        world.configure(format!(
            "[sandbox]\nimage = {:?}",
            std::env::var("PULLWRIGHT_TEST_IMAGE").unwrap()
        ));
        let (repo, _) = world.widgets();
        with_release(&repo);
        world.model.script([sh(PICK), submit()]);

        let fix = ["fix", "acme/widgets#7", "--yes", "--base"];
        world
            .text(&[&fix[..], &["nope"]].concat())
            .await
            .exits(2)
            .says("no branch nope");
        world
            .text(&[&fix[..], &["origin/release/1"]].concat())
            .await
            .exits(0);

        assert_backported(&repo);
    }
}

#[tokio::test]
async fn a_comment_on_a_merged_pull_request_can_name_a_base_and_closes_nothing() {
    let (world, repo, _) = World::with_app().await;
    with_release(&repo);
    repo.commit("topic", "Topic", &[("more", "m\n")]);
    let pull = repo.pull(8, "alice", "Topic", "topic");
    repo.merge(8);
    world.model.script([sh(PICK), submit()]);
    let server = world.serve().await;

    server.hears(&pull, "alice", "/code go on").await;
    assert_lacks(reply(&pull, 0, "is merged").await, "Reopen");
    server
        .hears(&pull, "alice", "/pullwright --base `release/1` backport it")
        .await;

    reply(&pull, 1, "**Done:**").await;
    assert_backported(&repo);
    assert_has(&repo.pulls()[1].body, "Continues #8");
    assert_lacks(
        world.model.requests()[0].user_texts()[0]
            .rsplit("<trigger_comment>")
            .next()
            .unwrap(),
        "--base",
    );
}

#[tokio::test]
async fn a_second_comment_adds_to_the_pull_request_on_its_own_base() {
    let (world, repo, issue) = World::with_app().await;
    with_release(&repo);
    world
        .model
        .script([sh(PICK), submit(), sh("echo 2 > port.txt"), submit()]);
    let server = world.serve().await;

    server
        .hears(&issue, "alice", "/code --base=release/1")
        .await;
    reply(&issue, 0, "**Done:**").await;
    server.hears(&issue, "alice", "/code make it 2").await;

    reply(&issue, 1, "**Done:**").await;
    assert_backported(&repo);
    assert_has(
        &world.model.requests()[2].user_texts()[0],
        "<base_branch>release/1<",
    );
}

#[tokio::test]
async fn a_folders_run_starts_from_the_named_branch() {
    let world = World::new().await;
    world.git(&["branch", "old"]);
    world.commit(&[("port.txt", "1\n")]);
    world.model.script([sh(PICK), submit()]);

    world
        .text(&[
            "fix", "--task", "Backport", "--base", "old", "--branch", "out", "--yes",
        ])
        .await
        .exits(0);

    assert_eq!(
        world.git(&["rev-parse", "out^"]),
        world.git(&["rev-parse", "old"])
    );
}

#[tokio::test]
async fn the_api_takes_a_base() {
    let (world, repo, _) = World::with_sign_in().await;
    with_release(&repo);
    let server = world.serve().await;
    let alice = Browser::person(&world, &server, "alice").await;
    world.model.script([sh(PICK), submit()]);
    let mut socket = alice.connect("tab").await.unwrap();

    socket
        .say(json!({"type": "start", "repo_url": "acme/widgets#7", "base": "release/1"}))
        .await;
    socket.until("waiting_confirm").await;
    socket.say(json!({"type": "confirm"})).await;
    socket.until("done").await;

    assert_backported(&repo);
}
