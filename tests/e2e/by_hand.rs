//! A person's own files: `checkout`, `revise --from` and `fix --uncommitted`.

use std::fs;

use fake_model::call;
use serde_json::json;

use crate::world::*;

#[tokio::test]
async fn checkout_makes_a_branch_and_touches_nothing_else() {
    let world = World::new().await;
    let id = world.waiting_run().await;
    world.write("port.txt", "my edit\n");
    fs::remove_dir_all(world.data().join("cache")).unwrap();

    for _ in 0..2 {
        let ran = world.json(&["checkout", &id]).await.exits(0);
        assert_eq!(ran.last("checkout")["branch"], format!("swe/{id}"));
    }
    for (name, cause) in [
        ("trunk", "exists already"),
        ("a..b", "a..b"),
        ("swe", "another name"),
    ] {
        world
            .text(&["checkout", &id, "--branch", name])
            .await
            .exits(2)
            .says(cause);
    }

    assert_eq!(world.git(&["show", &format!("swe/{id}:port.txt")]), "1");
    assert_eq!(
        world.git(&["status", "--short", "--branch"]),
        "## trunk\n M port.txt"
    );
    assert_eq!(world.json(&["runs"]).await.events()[0]["state"], "waiting");
}

#[tokio::test]
async fn commits_with_text_are_what_the_model_goes_on_from() {
    let world = World::new().await;
    let id = world.waiting_run().await;
    world.git(&["switch", "--create", "mine"]);
    world.commit(&[("port.txt", "mine\n")]);
    world.model.script([sh("echo more >> port.txt"), submit()]);

    let ran = world
        .json(&["revise", &id, "--from", "HEAD", "Add more"])
        .await
        .exits(3);

    assert_has(ran.solution()["diff"].as_str().unwrap(), "+mine\n+more");
}

#[tokio::test]
async fn commits_that_do_not_fit_are_refused_and_the_solution_stays() {
    let world = World::new().await;
    let id = world.waiting_run().await;
    world.git(&["switch", "--orphan", "unrelated"]);
    world.commit(&[("port.txt", "2\n")]);

    for (name, cause) in [
        ("unrelated", "does not descend"),
        ("trunk", "no change"),
        ("missing", "no branch or commit"),
        ("--all", "no branch or commit"),
    ] {
        world
            .text(&["revise", &id, &format!("--from={name}")])
            .await
            .exits(2)
            .says(cause);
    }

    world
        .text(&["approve", &id, "--branch", "out"])
        .await
        .exits(0);
    assert_eq!(world.git(&["show", "out:port.txt"]), "1");
}

#[tokio::test]
async fn commits_that_touch_a_protected_path_wait_for_a_person() {
    let world = World::new().await;
    let id = world.waiting_run().await;
    world.git(&["switch", "--create", "mine"]);
    world.commit(&[(".github/workflows/ci.yml", "on: push\n")]);

    let ran = world
        .json(&["revise", &id, "--from", "mine", "--yes"])
        .await
        .exits(3);

    assert_has(
        ran.last("status")["waiting"]["reasons"].to_string(),
        ".github/workflows/ci.yml",
    );
    assert_eq!(world.model.request_count(), 2);
}

#[tokio::test]
async fn newer_commits_of_the_base_are_no_part_of_the_change() {
    let world = World::empty().await;
    let (repo, issue) = world.widgets();
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let id = world.json(&["fix", &issue.url()]).await.exits(3).id();
    repo.commit("trunk", "Add docs", &[("docs.txt", "theirs\n")]);
    world.git(&[
        "clone",
        &repo.git(&["rev-parse", "--absolute-git-dir"]),
        ".",
    ]);
    world.commit(&[("port.txt", "2\n")]);

    let ran = world
        .json(&["revise", &id, "--from", "HEAD", "--yes"])
        .await
        .exits(0);

    assert_eq!(ran.solution()["changes"].as_array().unwrap().len(), 1);
    let head = &repo.pulls()[0].head;
    assert_eq!(
        repo.git(&["diff", "--name-only", &format!("trunk...{head}")]),
        "port.txt"
    );
}

#[tokio::test]
async fn nor_are_those_of_the_branch_that_a_folder_was_on_unless_the_work_is_among_them() {
    for (branch, files) in [("mine", 1), ("trunk", 2)] {
        let world = World::new().await;
        let id = world.waiting_run().await;
        world.commit(&[("docs.txt", "newer\n")]);
        world.git(&["switch", "--force-create", branch]);
        world.commit(&[("port.txt", "2\n")]);
        world.write("port.txt", "3\n");

        let revise = ["revise", &id, "--from", "HEAD", "--yes"];
        let ran = world.json(&revise).await.exits(0).says("work is left out");

        assert_eq!(ran.solution()["changes"].as_array().unwrap().len(), files);
        let published = ran.last("done")["branch"].as_str().unwrap().to_owned();
        assert_eq!(
            world.git(&["show", &format!("{published}:docs.txt")]),
            "newer"
        );
    }
}

#[tokio::test]
async fn uncommitted_files_are_named_and_a_secret_among_them_waits_for_a_person() {
    let world = World::new().await;
    world.write(".env", "TOKEN=ghp_x7Kq2LmN9pRs4TvW8yZa3BcD6eFg1HjK5MnP\n");
    world.model.script([sh("echo 1 > port.txt"), submit()]);

    let fix = ["fix", "--task", "Go", "--uncommitted", "--yes"];
    let ran = world.text(&fix).await.exits(3);

    ran.says("a commit of its own: .env.")
        .says("It adds a secret to .env");
}

#[tokio::test]
async fn a_retry_reads_the_working_tree_again_and_keeps_the_work() {
    let world = World::new().await;
    world.write("note.txt", "first\n");
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    let fix = ["fix", "--task", "Go", "--uncommitted", "--branch", "out"];
    let id = world.json(&fix).await.exits(3).id();
    world.text(&["cancel", &id]).await.exits(0);
    world.write("note.txt", "second\n");
    fs::remove_dir_all(world.data().join("cache")).unwrap();
    world.model.script([submit()]);

    world.json(&["retry", &id, "--yes"]).await.exits(0);

    assert_eq!(
        world.git(&["show", "out^:note.txt", "out:port.txt"]),
        "second\n1"
    );
}

#[tokio::test]
async fn uncommitted_work_is_the_start_and_stays_untouched() {
    let world = World::new().await;
    world.commit(&[(".gitignore", "secret.env\n"), ("gone.txt", "")]);
    let test = "grep -q 1 port.txt && echo 'ok 1' || { echo 'not ok 1'; exit 1; }";
    world.write("tests/port.sh", test);
    world.write("staged.txt", "staged\n");
    world.git(&["add", "staged.txt"]);
    world.write("secret.env", "KEY=1\n");
    fs::remove_file(world.path("gone.txt")).unwrap();
    let state = || {
        (
            world.git(&["status", "--short", "--branch"]),
            world.git(&["count-objects"]),
        )
    };
    let before = state();
    let words = json!({"title": "Mend", "summary": "", "commit_message": "Mend", "test_command": "bash tests/port.sh"});
    world
        .model
        .script([sh("ls -A; echo 1 > port.txt"), call("submit", words)]);

    let ran = world
        .json(&["fix", "--task", "Pass my test", "--uncommitted"])
        .await
        .exits(3);

    assert_eq!(ran.solution()["proof"]["verdict"], "proven");
    let seen = world.model.requests()[1].last_result();
    assert_has(&seen, "staged.txt");
    assert_lacks(&seen, "secret.env");
    assert_lacks(&seen, "gone.txt");
    assert_eq!(state(), before);

    fs::remove_dir_all(world.data().join("cache")).unwrap();
    world
        .text(&["approve", &ran.id(), "--branch", "out"])
        .await
        .exits(0);
    assert_eq!(world.git(&["show", "out:tests/port.sh"]), test);
    assert_eq!(
        world.git(&["diff", "--name-only", "out^", "out"]),
        "port.txt"
    );
    assert_eq!(state().0, before.0);
}

#[tokio::test]
async fn the_model_is_told_where_uncommitted_work_was_left_out() {
    let world = World::new().await;
    world.waiting_run().await;
    world.write("tests/new.sh", "false");
    world.waiting_run().await;

    let requests = world.model.requests();
    assert_lacks(requests[0].user_texts().concat(), "left out");
    assert_has(
        requests[2].user_texts().concat(),
        "uncommitted work that was left out",
    );
}
