//! Approving, revising and cancelling, each from a process of its own.

use std::fs;

use fake_model::{hang, status};
use rustix::process::{Pid, Signal, kill_process};

use crate::world::*;

#[tokio::test]
async fn revise_and_approve_need_only_the_database() {
    for provider in PROVIDERS {
        let mut world = World::with_provider(provider).await;
        let (repo, issue) = world.widgets();
        world.model.script([
            sh("echo 1 > port.txt; echo a > a.txt").thinking("Hm."),
            sh("echo b > b.txt"),
            submit(),
        ]);
        let first = world.json(&["fix", &issue.url()]).await.exits(3);
        let base = repo.git(&["rev-parse", "trunk"]);
        repo.commit("trunk", "Move on", &[("later.txt", "")]);

        fs::remove_dir_all(world.data().join("cache")).unwrap();
        world
            .env
            .retain(|name, _| name != "PROVIDER" && name != "PULLWRIGHT_MODEL");
        world.model.script([sh("git status --short; rm a.txt")]);
        world.model.script(insist("Removed it."));
        let second = world
            .json(&["revise", &first.id(), "Drop a.txt"])
            .await
            .exits(3);

        let requests = world.model.requests();
        assert!(requests[3].extends(&requests[2]), "{provider}");
        assert_has(requests[3].user_texts().last().unwrap(), "Drop a.txt");
        assert_eq!(
            requests[4].last_result(),
            " M port.txt\n?? a.txt\n?? b.txt\n"
        );
        assert_eq!(second.steps()[0], "analyzing");
        assert_eq!(second.solution()["summary"], "Port 0 is now refused.");

        fs::remove_dir_all(world.data().join("cache")).unwrap();
        world.env.retain(|name, _| !name.ends_with("API_KEY"));
        world
            .json(&["approve", &first.id(), "--branch", "out"])
            .await
            .exits(0);

        assert_eq!(
            second.solution()["tree"],
            repo.git(&["rev-parse", "out^{tree}"])
        );
        assert_eq!(
            repo.git(&["diff", "--name-only", &base, "out"]),
            "b.txt\nport.txt"
        );
        world.model.assert_finished();
    }
}

#[tokio::test]
async fn a_process_without_the_credential_refuses_and_names_it() {
    let mut world = World::new().await;
    let (_, issue) = world.widgets();
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let id = world.json(&["fix", &issue.url()]).await.exits(3).id();
    let whole = world.env.clone();

    world.env.remove("ANTHROPIC_API_KEY");
    world
        .text(&["revise", &id, "More"])
        .await
        .exits(2)
        .says("ANTHROPIC_API_KEY");
    world.set("GITHUB_SERVER_URL", world.model.url());
    world
        .text(&["approve", &id])
        .await
        .exits(2)
        .says("GITHUB_SERVER_URL");
    world.env.remove("GITHUB_TOKEN");
    world
        .text(&["approve", &id])
        .await
        .exits(2)
        .says("GITHUB_TOKEN");

    world.env = whole;
    world.text(&["approve", &id]).await.exits(0);
}

#[tokio::test]
async fn a_revision_that_fails_keeps_the_solution() {
    let world = World::new().await;
    let id = world.waiting_run().await;
    world.model.script([status(401)]);

    world
        .json(&["revise", &id, "More", "--yes"])
        .await
        .exits(1)
        .says("rejected the key");

    world
        .json(&["approve", &id, "--branch", "out"])
        .await
        .exits(0);
    assert_eq!(
        world.git(&["log", "-1", "--format=%s", "out"]),
        "fix: refuse port 0"
    );
}

#[tokio::test]
async fn two_approvals_publish_once() {
    let world = World::new().await;
    let id = world.waiting_run().await;

    let first = world.spawn(&["approve", &id]);
    let second = world.spawn(&["approve", &id]);
    let mut codes = [
        Ran::wait(first).await.0.status.code(),
        Ran::wait(second).await.0.status.code(),
    ];

    codes.sort();
    assert_eq!(codes, [Some(0), Some(1)]);
    assert_eq!(world.git(&["branch", "--list", "swe/*"]).lines().count(), 1);
    world
        .text(&["cancel", &id])
        .await
        .exits(1)
        .says("already ended");
}

#[tokio::test]
async fn an_existing_branch_is_never_overwritten() {
    let world = World::new().await;
    let id = world.waiting_run().await;
    world.git(&["branch", "mine"]);

    for (name, cause) in [
        ("mine", "exists already"),
        ("mine/sub", "beside the branch mine"),
    ] {
        world
            .text(&["approve", &id, "--branch", name])
            .await
            .exits(1)
            .says(cause);
    }

    assert_eq!(
        world.git(&["rev-parse", "mine"]),
        world.git(&["rev-parse", "trunk"])
    );
    world.text(&["approve", &id]).await.exits(0);
}

#[tokio::test]
async fn protected_paths_wait_whatever_was_approved_in_advance() {
    let world = World::new().await;
    let settings = "protected = [\"migrations/**\", \"!.github/**\"]";
    world.commit(&[
        (".pullwright.toml", settings),
        ("migrations/1.sql", "CREATE TABLE a;\n"),
    ]);

    for (change, path) in [
        (
            "mkdir -p .github/workflows; touch .github/workflows/ci.yml",
            ".github/workflows/ci.yml",
        ),
        ("echo > .pullwright.toml", ".pullwright.toml"),
        ("mv migrations/1.sql moved.sql", "migrations/1.sql"),
    ] {
        world.model.script([sh(change), submit()]);
        world
            .fix()
            .await
            .exits(3)
            .says(&format!("protected paths: {path}."));
    }

    assert_eq!(world.git(&["branch"]), "* trunk");
}

#[tokio::test]
async fn a_required_proof_makes_a_solution_wait() {
    let world = World::new().await;
    world.commit(&[(".pullwright.toml", "require = \"proven\"")]);
    world.model.script([sh("echo 1 > port.txt"), submit()]);

    world
        .fix()
        .await
        .exits(3)
        .says("It is untested, and proven is required");
}

#[tokio::test]
async fn a_cancelled_run_cannot_be_approved() {
    let world = World::new().await;
    let id = world.waiting_run().await;

    assert_eq!(
        world.json(&["cancel", &id]).await.exits(0).events()[0]["type"],
        "cancelled"
    );

    world
        .text(&["approve", &id])
        .await
        .exits(1)
        .says("cancelled");
    world
        .text(&["show", &id, "--diff"])
        .await
        .exits(0)
        .says("+1");
}

#[tokio::test]
async fn ctrl_c_cancels_in_mid_command_and_leaves_nothing_behind() {
    let world = World::new().await;
    world.model.script([sh("setsid sleep 60001 & sleep 600")]);
    let child = world.spawn(&["fix", "--task", "Wait", "--json"]);
    eventually("the command runs", async || is_running("sleep 60001")).await;

    kill_process(
        Pid::from_raw(child.id().unwrap() as i32).unwrap(),
        Signal::INT,
    )
    .unwrap();

    let ran = Ran::wait(child).await.exits(130);
    assert_eq!(ran.events().pop().unwrap()["type"], "cancelled");
    assert!(!is_running("sleep 60001"));
    assert_eq!(
        fs::read_dir(world.data().join("cache/work"))
            .unwrap()
            .count(),
        0
    );
}

#[tokio::test]
async fn another_process_cancels_a_working_run_which_then_writes_nothing() {
    let world = World::new().await;
    world.model.script([hang()]);
    let child = world.spawn(&["fix", "--task", "Wait", "--json"]);
    world.model.wait_for_requests(1).await;
    let id = world.json(&["runs"]).await.id();
    world
        .text(&["approve", &id])
        .await
        .exits(1)
        .says("not waiting");

    world.text(&["cancel", &id]).await.exits(0);

    let ran = Ran::wait(child).await.exits(130);
    assert_eq!(ran.events().pop().unwrap()["type"], "cancelled");
    assert_eq!(world.json(&["show", &id]).await.events(), ran.events());
}

#[tokio::test]
async fn a_killed_process_takes_its_sandbox_along_and_its_run_can_be_cancelled() {
    let world = World::new().await;
    world.model.script([sh("sleep 60002")]);
    let mut child = world.spawn(&["fix", "--task", "Wait"]);
    eventually("the command runs", async || is_running("sleep 60002")).await;

    child.kill().await.unwrap();

    eventually("the sandbox ends", async || !is_running("sleep 60002")).await;
    world
        .text(&["cancel", &world.json(&["runs"]).await.id()])
        .await
        .exits(0);
}

#[tokio::test]
async fn a_killed_run_resumes_and_its_cut_off_command_takes_effect_once() {
    let world = World::new().await;
    world.model.script([
        sh("echo 1 >> port.txt"),
        sh("echo 2 >> port.txt; sleep 3.060005"),
        submit(),
    ]);
    let mut child = world.spawn(&["fix", "--task", "Count", "--yes", "--branch", "out"]);
    eventually("the command runs", async || is_running("sleep 3.060005")).await;
    child.kill().await.unwrap();
    let id = world.json(&["runs"]).await.id();

    eventually("it resumes", async || {
        world.text(&["resume", &id]).await.0.status.success()
    })
    .await;

    assert_eq!(world.git(&["show", "out:port.txt"]), "0\n1\n2");
    world.model.assert_finished();
    world
        .text(&["resume", &id])
        .await
        .exits(1)
        .says("was not interrupted");
}
