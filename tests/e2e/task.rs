//! A task on the repository in the current folder.

use fake_model::{call, say};
use serde_json::json;

use crate::world::*;

#[tokio::test]
async fn a_task_ends_in_a_branch_and_touches_nothing_else() {
    let mut world = World::new().await;
    world.env.remove("GITHUB_TOKEN");
    world.write("port.txt", "unsaved\n");
    world.write("staged.txt", "staged\n");
    world.git(&["add", "staged.txt"]);
    let state = || {
        (
            world.git_bytes(&["rev-parse", "HEAD"]),
            std::fs::read(world.path(".git/index")).unwrap(),
        )
    };
    let before = state();
    world
        .model
        .script([sh("cat *.txt; echo 1 > port.txt"), submit()]);

    let ran = world
        .json(&["fix", "--task", "Refuse port 0", "--yes"])
        .await
        .exits(0)
        .says("uncommitted work");

    let branch = ran.last("done")["branch"].as_str().unwrap().to_owned();
    assert!(
        branch
            .strip_prefix("swe/task-")
            .unwrap()
            .parse::<u64>()
            .is_ok()
    );
    assert_eq!(world.model.requests()[1].last_result(), "0\n");
    assert_eq!(world.git(&["show", &format!("{branch}:port.txt")]), "1");
    assert_eq!(state(), before);
    assert_eq!(
        world.git(&["status", "--short", "--branch"]),
        "## trunk\n M port.txt\nA  staged.txt"
    );
    assert!(world.github.requests().is_empty());
}

#[tokio::test]
async fn events_are_numbered_stored_and_replayed() {
    let world = World::new().await;
    world.model.script([
        sh("echo 1 > port.txt")
            .saying("Changing it.")
            .tokens(1000, 100),
        submit().tokens(2000, 50),
    ]);

    let ran = world.fix().await.exits(0);

    let (stored, deltas): (Vec<_>, Vec<_>) = ran
        .events()
        .into_iter()
        .partition(|event| event["type"] != "delta");
    assert_eq!(
        String::from_iter(
            deltas
                .iter()
                .map(|delta| delta["content"].as_str().unwrap())
        ),
        "Changing it."
    );
    assert!(
        stored
            .iter()
            .zip(1..)
            .all(|(event, seq)| event["seq"] == seq && event["at"].is_string())
    );
    let kinds =
        Vec::from_iter(stored.iter().map(|event| event["type"].as_str().unwrap())).join(" ");
    assert_eq!(
        kinds.replace("status ", ""),
        "queued usage thinking tool_call tool_result usage tool_call tool_result proof solution diff done"
    );
    let usage = ran.last("usage");
    assert_eq!(
        (&usage["input_tokens"], &usage["output_tokens"]),
        (&json!(3000), &json!(150))
    );
    assert!(usage["cost_usd"].as_f64().unwrap() > 0.0);
    let change =
        json!([{"path": "port.txt", "status": "modified", "additions": 1, "deletions": 1}]);
    assert_eq!(ran.solution()["changes"], change);
    assert_eq!(
        world.json(&["show", &ran.id()]).await.exits(0).events(),
        stored
    );

    let listed = world.json(&["runs"]).await.exits(0).events();
    assert_eq!(
        (listed.len(), &listed[0]["state"], &listed[0]["title"]),
        (1, &json!("done"), &json!("Refuse port 0"))
    );
    world
        .text(&["runs"])
        .await
        .exits(0)
        .says(&format!("{}  done", ran.id()));
    world
        .text(&["show", &ran.id()])
        .await
        .exits(0)
        .says("-0\n+1\n")
        .says("Branch: out");
}

#[tokio::test]
async fn with_no_change_a_reply_or_a_submission_is_an_answer() {
    let world = World::new().await;
    world.model.script([
        say("It is 0."),
        sh("echo 1 > port.txt"),
        sh("git checkout ."),
        submit(),
    ]);

    assert_eq!(
        world.fix().await.exits(0).last("done")["answer"],
        "It is 0."
    );
    assert_eq!(
        world.fix().await.exits(0).last("done")["answer"],
        "Port 0 is now refused."
    );

    assert_eq!(world.git(&["branch"]), "* trunk");
}

#[tokio::test]
async fn with_a_change_a_reply_stands_for_a_submission() {
    let world = World::new().await;
    world.model.script([call(
        "write_file",
        json!({"path": "a/b.txt", "content": "b"}),
    )]);
    world.model.script(insist("I added b."));

    assert_eq!(
        world.fix().await.exits(0).solution()["summary"],
        "I added b."
    );

    assert_eq!(
        world.git(&["log", "-1", "--format=%s", "--name-only", "out"]),
        "Refuse port 0\n\na/b.txt"
    );
}

#[tokio::test]
async fn without_an_identity_the_commit_is_ours() {
    let world = World::new().await;
    world.write("../home/.gitconfig", "");
    world.model.script([sh("echo 1 > port.txt"), submit()]);

    world
        .fix()
        .await
        .exits(0)
        .says("the commit is by Pullwright");

    assert_eq!(
        world.git(&["log", "-1", "--format=%an %cn", "out"]),
        "Pullwright Pullwright"
    );
}

#[tokio::test]
async fn runs_at_once_get_a_branch_each() {
    let world = World::new().await;
    let mut ids = Vec::new();
    for port in 1..=3 {
        world
            .model
            .script([sh(format!("echo {port} > port.txt")), submit()]);
        ids.push(world.json(&["fix", "--task", "Go"]).await.exits(3).id());
    }

    for child in Vec::from_iter(ids.iter().map(|id| world.spawn(&["approve", id]))) {
        Ran::wait(child).await.exits(0);
    }

    assert_eq!(
        world
            .git(&["branch", "--list", "swe/task-*"])
            .lines()
            .count(),
        3
    );
}

#[tokio::test]
async fn a_folder_that_cannot_be_worked_on_is_named() {
    let world = World::empty().await;
    world
        .fix()
        .await
        .exits(2)
        .says("is not in a git repository");
    world.git(&["init"]);
    world.fix().await.exits(2).says("has no commits");
    world.commit(&[("a", "")]);
    world
        .text(&["fix", "--task", " "])
        .await
        .exits(2)
        .says("is empty");
    world
        .text(&["fix", "--task", "Go", "--branch", "a..b"])
        .await
        .exits(2)
        .says("cannot be a branch's name");
    world.text(&["fix"]).await.exits(2);
    world
        .text(&["show", "nothing"])
        .await
        .exits(2)
        .says("There is no run nothing");

    assert!(world.model.requests().is_empty());
}

#[tokio::test]
async fn the_demo_needs_no_key() {
    let mut world = World::empty().await;
    world.env.retain(|name, _| name == "PATH" || name == "HOME");

    let ran = world
        .json(&["demo"])
        .await
        .exits(0)
        .says("replies are recorded");

    assert_eq!(
        (
            &ran.last("proof")["verdict"],
            &ran.last("proof")["warnings"]
        ),
        (&json!("proven"), &json!([]))
    );
    let test_runs = Vec::from_iter(
        ran.all("tool_result")
            .into_iter()
            .filter(|it| it.to_string().contains("1..5")),
    );
    assert_eq!(
        Vec::from_iter(test_runs.iter().map(|run| &run["is_error"])),
        [true, false]
    );
    let demo = world.data().join("demo");
    let done = ran.last("done");
    let file = format!("{}:version.sh", done["branch"].as_str().unwrap());
    assert_has(
        world.git(&["-C", demo.to_str().unwrap(), "show", &file]),
        "sort -C -V",
    );
}
