//! A revision or a resume, where something has changed since the run began.

use fake_github::{Fault, Repo};
use fake_model::{call, hang};
use serde_json::json;

use crate::{life::kill, world::*};

/// A run that has pushed its branch, and could not open its pull request. Returns its id and the branch.
async fn half_published(world: &World, repo: &Repo) -> (String, String) {
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    world.github.fail_next("POST", "/pulls", Fault::Status(403));
    let ran = world.json(&["fix", "acme/widgets#7", "--yes"]).await;
    let branch = repo.branches().into_iter().find(|name| name != "trunk");
    (ran.exits(1).id(), branch.unwrap())
}

#[tokio::test]
async fn new_words_for_a_change_that_is_pushed_still_lead_to_its_pull_request() {
    let world = World::empty().await;
    let (repo, _) = world.widgets();
    let (id, branch) = half_published(&world, &repo).await;
    repo.commit(&branch, "Add docs", &[("docs.txt", "theirs\n")]);
    let words = json!({"title": "Better", "summary": "Reworded.", "commit_message": "Better"});
    world.model.script([call("submit", words)]);

    world
        .json(&["revise", &id, "Reword it", "--yes"])
        .await
        .exits(0);

    let [pull] = &repo.pulls()[..] else {
        panic!("not one pull request")
    };
    assert_eq!((&*pull.title, &pull.head), ("Fix #7: Better", &branch));
    assert_eq!(
        repo.git(&["rev-list", "--count", &format!("trunk..{branch}")]),
        "2"
    );
}

#[tokio::test]
async fn a_kill_in_a_revision_does_not_hide_its_conflicts() {
    let world = World::empty().await;
    let (repo, issue) = world.widgets();
    let slow_on_theirs = "setup = 'test ! -f slow || sleep 2.3000$((1))'";
    repo.commit("trunk", "Set up", &[(".pullwright.toml", slow_on_theirs)]);
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    world
        .json(&["fix", &issue.url(), "--yes", "--branch", "out"])
        .await
        .exits(0);
    world.model.script([sh("echo 2 > port.txt"), submit()]);
    let pull = format!("acme/widgets#{}", repo.pulls()[0].number);
    let id = world.json(&["fix", &pull]).await.exits(3).id();
    repo.commit("out", "Clash", &[("port.txt", "3\n"), ("slow", "")]);

    let child = world.spawn(&["revise", &id, "Go on"]);
    eventually("set-up runs", async || is_running("sleep 2.30001")).await;
    kill(&world, child).await;
    world.model.script([sh("echo 2 > port.txt"), submit()]);
    world.json(&["resume", &id]).await.exits(3);

    let told = world
        .model
        .requests()
        .pop()
        .unwrap()
        .user_texts()
        .join("\n");
    assert_has(told, "Resolve the conflict in port.txt.");
}

#[tokio::test]
async fn the_file_that_a_run_began_with_holds_on_a_resume_and_a_revision() {
    let mut world = World::new().await;
    world.set("FLAVOUR", "plum");
    world.write("../own.toml", "[sandbox]\nenv = ['FLAVOUR']");
    world.model.script([hang()]);
    let child = world.spawn(&["fix", "--task", "Go", "--config", "../own.toml"]);
    world.model.wait_for_requests(1).await;
    let id = kill(&world, child).await;

    world
        .model
        .script([sh("echo $FLAVOUR > port.txt"), submit()]);
    world.json(&["resume", &id]).await.exits(3).says("+plum");

    std::fs::remove_file(world.path("../own.toml")).unwrap();
    world
        .text(&["revise", &id, "More"])
        .await
        .exits(2)
        .says("name another with --config");
}
