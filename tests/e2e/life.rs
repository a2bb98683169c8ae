//! Where a run's features meet: crashes, faults, revisions and approvals in pairs.
//! `scripts/test` runs these on both databases.

use std::{fs, time::Duration};

use fake_github::{Fault, When};
use fake_model::{Turn, call, hang, say};
use serde_json::json;
use tokio::process::Child;

use crate::{backends, browser::*, review, server::*, world::*};

/// Kills a terminal's command, and returns its run's id once `resume` would take that.
pub async fn kill(world: &World, mut child: Child) -> String {
    child.kill().await.unwrap();
    world
        .sql("UPDATE runs SET seen_at = 0 WHERE state = 'working'")
        .await;
    world.json(&["runs"]).await.id()
}

/// Starts `args`, and kills it while the model thinks about a turn that wrote 1 into `port.txt`.
async fn kill_at_work(world: &World, args: &[&str]) -> String {
    world.model.script([sh("echo 1 > port.txt"), hang()]);
    let child = world.spawn(args);
    world.model.wait_for_requests(2).await;
    eventually("a checkpoint", async || {
        world.sql("SELECT snapshot FROM checkpoints").await.len() == 1
    })
    .await;
    kill(world, child).await
}

fn claim(command: &str) -> Turn {
    call(
        "submit",
        json!({"title": "Mend", "summary": "Done.", "commit_message": "Mend", "test_command": command}),
    )
}

fn delete_cache(world: &World) {
    fs::remove_dir_all(world.data().join("cache")).unwrap();
}

#[tokio::test]
async fn the_operators_settings_hold_on_a_resume_that_lacks_them_and_only_a_flag_replaces_a_limit()
{
    let mut world = World::new().await;
    world.set("PULLWRIGHT_MAX_TURNS", 2);
    world.write("../strict.toml", "require = 'proven'");
    let fix = [
        "fix",
        "--task",
        "Go",
        "--yes",
        "--config",
        "../strict.toml",
        "--setup",
        "sleep 1.15000$((1))",
    ];
    world.model.script([hang()]);
    let child = world.spawn(&fix);
    world.model.wait_for_requests(1).await;
    eventually("set-up runs", async || is_running("sleep 1.150001")).await;
    let id = kill(&world, child).await;
    world.set("PULLWRIGHT_MAX_TURNS", 50);
    world.model.script([sh("echo 1 > port.txt"), sh("true")]);

    let resumed = world.json(&["resume", &id]).await.exits(3);

    resumed.says("limit of 2 turns").says("proven is required");
    world.model.assert_finished();

    let world = World::new().await;
    let id = kill_at_work(&world, &["fix", "--task", "Go", "--max-turns", "2"]).await;
    world.model.script([sh("true"), sh("echo")]);
    world
        .json(&["resume", &id, "--max-turns", "3"])
        .await
        .exits(3)
        .says("limit of 3 turns");
}

#[tokio::test]
async fn a_run_stays_in_its_kind_of_sandbox_unless_a_flag_says_otherwise() {
    let backends::Setting { mut world, e2b, .. } = backends::on("e2b").await;
    let id = world.waiting_run().await;
    world.env.remove("PULLWRIGHT_SANDBOX");
    let on_e2b = async |world: &World, args: &[&str]| {
        world.model.script([sh("sleep 1"), submit()]);
        let calls = world.model.request_count();
        let child = world.spawn(args);
        world.model.wait_for_requests(calls + 1).await;
        let running = e2b.running();
        Ran::wait(child).await.exits(3);
        running == 1
    };
    assert!(on_e2b(&world, &["revise", &id, "More"]).await);

    world.env.remove("E2B_API_KEY");
    world
        .text(&["revise", &id, "More"])
        .await
        .exits(2)
        .says("began in the e2b sandbox");
    assert!(!on_e2b(&world, &["revise", &id, "More", "--sandbox", "local"]).await);
}

#[tokio::test]
async fn a_failure_is_not_hidden_by_a_reply_a_revision_or_a_submission_with_no_command() {
    let world = World::new().await;
    let verdict = |ran: Ran| ran.exits(3).solution()["proof"]["verdict"].take();
    world
        .model
        .script([sh("echo 1 > port.txt"), claim("grep 9 port.txt"), hang()]);
    let child = world.spawn(&["fix", "--task", "Go"]);
    world.model.wait_for_requests(3).await;
    let id = kill(&world, child).await;

    world.model.script([sh("echo 2 > port.txt")]);
    world.model.script(insist("I cannot."));
    world.model.script([say("I really cannot.")]);
    assert_eq!(verdict(world.json(&["resume", &id]).await), "failing");
    world
        .model
        .script([sh("echo 3 > port.txt"), submit(), claim(" ")]);
    assert_eq!(
        verdict(world.json(&["revise", &id, "Again"]).await),
        "failing"
    );
    world.model.script([claim("grep 3 port.txt")]);
    assert_eq!(
        verdict(world.json(&["revise", &id, "Again"]).await),
        "passing"
    );

    world.model.assert_finished();
}

#[tokio::test]
async fn a_message_to_a_review_that_has_nothing_to_do_is_answered_once() {
    let (world, repo, _) = World::with_sign_in().await;
    let pull = review::pull(&repo);
    world.model.script([review::review(json!([]))]);
    let server = world.serve().await;
    server.hears(&pull, "alice", "/code review").await;
    reply(&pull, 0, "**Reviewed:**").await;
    server.stop().await;
    let server = world.serve_alone().await;
    server.hears(&pull, "alice", "/code review").await;
    world.states_become(&["done", "queued"]).await;
    let id = world.json(&["runs"]).await.id();
    let message = json!({"content": "Be strict"});
    assert_eq!(
        Browser::operator(&server)
            .await
            .post(&format!("/api/runs/{id}/revise"), message)
            .await
            .0,
        202
    );

    let _worker = world.start(&["worker"], &[], "working").await;

    reply(&pull, 1, "Nothing is new since the last review").await;
    world.states_become(&["done", "done"]).await;
    assert_eq!(
        world.json(&["show", &id]).await.steps(),
        ["cloning", "done"]
    );
}

#[tokio::test]
async fn after_a_kill_the_branch_and_the_pull_request_are_the_same_whatever_others_did_to_them() {
    for write in ["/git-receive-pack", "/pulls"] {
        let world = World::empty().await;
        let (repo, issue) = world.widgets();
        world.count_to_two(Duration::ZERO);
        let gate = world.github.hold_next("POST", write, When::After);
        let child = world.spawn(&["fix", &issue.url(), "--yes"]);
        gate.reached().await;
        let id = kill(&world, child).await;
        gate.open();
        let branch = repo
            .branches()
            .into_iter()
            .find(|it| it != "trunk")
            .unwrap();
        let theirs = repo.commit(&branch, "Format", &[("port.txt", "tidy\n")]);
        if write == "/pulls" {
            repo.close_pull_from(&branch);
        }

        let ran = world.json(&["resume", &id]).await.exits(0);

        assert_eq!(
            (repo.branches().len(), repo.pulls().len()),
            (2, 1),
            "{write}"
        );
        assert_eq!(ran.last("done")["pr_url"], repo.pulls()[0].url);
        assert_eq!(repo.git(&["rev-parse", &branch]), theirs);
        assert_eq!(ran.stdout().contains("closed or merged"), write == "/pulls");
    }
}

#[tokio::test]
async fn a_revision_after_a_late_failure_updates_the_pull_request_and_keeps_what_others_added() {
    let world = World::empty().await;
    let (repo, issue) = world.widgets();
    world
        .model
        .script([sh("echo 1 > port.txt"), claim("grep first README || true")]);
    // The pull request is opened, and neither the reply nor the next look says so.
    let gate = world.github.hold_next("GET", "/pulls", When::After);
    let child = world.spawn(&["fix", &issue.url(), "--yes", "--json"]);
    gate.reached().await;
    world.github.fail_next("POST", "/pulls", Fault::LostReply);
    world.github.fail_next("GET", "/pulls", Fault::Status(403));
    gate.open();
    let id = Ran::wait(child).await.exits(1).id();
    let branch = repo.pulls().remove(0).head;
    repo.commit(&branch, "Add docs", &[("docs.txt", "theirs\n")]);

    world
        .model
        .script([sh("echo 2 > port.txt"), claim("grep 2 port.txt")]);
    world
        .json(&["revise", &id, "Use 2", "--yes"])
        .await
        .exits(0)
        .says("carried onto its new head");

    let [pull] = &repo.pulls()[..] else {
        panic!("not one pull request")
    };
    assert_has(&pull.body, "grep 2 port.txt");
    assert_lacks(&pull.body, "grep first");
    let file = |name| repo.git(&["show", &format!("{branch}:{name}")]);
    assert_eq!([file("port.txt"), file("docs.txt")], ["2", "theirs"]);
    assert_eq!(repo.branches().len(), 2);
}

#[tokio::test]
async fn approve_publishes_only_what_was_shown_from_this_home_or_is_named() {
    let (world, repo, issue) = World::with_sign_in().await;
    world.model.script([
        sh("echo 1 > port.txt"),
        submit(),
        sh("echo 2 > port.txt"),
        submit(),
    ]);
    let first = world.json(&["fix", &issue.url()]).await.exits(3);
    let id = first.id();
    let old_tree = first.solution()["tree"].as_str().unwrap().to_owned();
    assert_has(
        first.stderr(),
        &format!("approve {id} --tree {}", &old_tree[..12]),
    );
    let server = world.serve().await;
    let alice = Browser::person(&world, &server, "alice").await;
    let revise = async |turns: Vec<Turn>| {
        world.model.script(turns);
        assert_eq!(
            alice
                .post(
                    &format!("/api/runs/{id}/revise"),
                    json!({"content": "More"})
                )
                .await
                .0,
            202
        );
        world.states_become(&["waiting"]).await;
    };
    let show = format!("pullwright show {id}");
    let operator = Browser::operator(&server).await;

    revise(Vec::new()).await;
    world.text(&["approve", &id]).await.exits(1).says(&show);
    assert_eq!(
        operator
            .post(&format!("/api/runs/{id}/approve"), json!({}))
            .await
            .0,
        409
    );
    world.text(&["show", &id, "--diff"]).await.exits(0);
    world
        .text(&["approve", &id, "--tree", &old_tree])
        .await
        .exits(1)
        .says(&show);
    world
        .text(&["approve", &id, "--tree", "HEAD"])
        .await
        .exits(2);
    // The same files, in other words.
    revise(vec![claim("true")]).await;
    world.text(&["approve", &id]).await.exits(1).says(&show);
    let tree = world
        .sql("SELECT snapshot FROM checkpoints ORDER BY seq DESC LIMIT 1")
        .await;
    let tree: serde_json::Value = serde_json::from_str(&tree[0]).unwrap();
    let with_tree = ["approve", &id, "--tree", tree["tree"].as_str().unwrap()];
    world.text(&with_tree).await.exits(1).says(&show);
    assert_eq!(repo.branches(), ["trunk"]);

    world.text(&["show", &id]).await.exits(0);
    world
        .text(&["approve", &id, "--branch", "out"])
        .await
        .exits(0);
    assert_eq!(repo.git(&["show", "out:port.txt"]), "2");
}

#[tokio::test]
async fn approve_needs_no_show_for_a_runs_only_solution_or_with_its_tree() {
    let world = World::new().await;
    let forget = || fs::remove_dir_all(world.data().join("shown")).unwrap();
    let id = world.waiting_run().await;
    forget();
    world.text(&["approve", &id]).await.exits(0);

    let id = world.waiting_run().await;
    world.model.script([sh("echo 2 > port.txt"), submit()]);
    let solution = world
        .json(&["revise", &id, "Use 2"])
        .await
        .exits(3)
        .solution();
    forget();
    world.text(&["approve", &id]).await.exits(1);
    let tree = solution["tree"].as_str().unwrap()[..7].to_uppercase();
    world
        .text(&["approve", &id, "--tree", &tree, "--branch", "out"])
        .await
        .exits(0);
    assert_eq!(world.git(&["show", "out:port.txt"]), "2");
}

#[tokio::test]
async fn a_refused_push_or_a_missing_branch_leaves_a_mirror_with_a_malformed_commit_alone() {
    let world = World::new().await;
    let tree = world.git(&["rev-parse", "HEAD^{tree}"]);
    let signature = "A <a@example.com> 1700000000 +05300";
    world.write(
        "../commit",
        format!("tree {tree}\nauthor {signature}\ncommitter {signature}\n\nOld\n"),
    );
    let old = world.git(&[
        "hash-object",
        "-t",
        "commit",
        "-w",
        "--literally",
        "../commit",
    ]);
    world.git(&["reset", "--soft", &old]);
    world.commit(&[("new.txt", "")]);
    world.write(
        ".git/hooks/pre-receive",
        "#!/bin/sh\necho Not today; exit 1",
    );
    Ran::wait(
        world
            .command("chmod")
            .args(["+x", ".git/hooks/pre-receive"])
            .spawn()
            .unwrap(),
    )
    .await
    .exits(0);
    world.model.script([sh("echo 1 > port.txt"), submit()]);

    let refused = world.fix().await.exits(1).says("Not today");
    fs::remove_file(world.path(".git/hooks/pre-receive")).unwrap();
    fs::rename(world.path(".git"), world.path("../moved")).unwrap();
    let id = refused.id();
    let missing = world.json(&["approve", &id]).await.exits(1);

    assert_lacks(refused.stdout() + &missing.stdout(), "damaged");
    fs::rename(world.path("../moved"), world.path(".git")).unwrap();
    world.json(&["approve", &id]).await.exits(0);
}

#[tokio::test]
async fn a_mirror_is_repacked_now_and_then() {
    let world = World::new().await;
    world.model.respond(|_| say("Seen."));
    let mut text = String::from_iter((0..40_000).map(|_| fastrand::alphanumeric()));
    for commit in 0..24 {
        text += &format!("\n{commit}");
        world.commit(&[("large.txt", &text)]);
        world.fix().await.exits(0);
    }

    let mirror = fs::read_dir(world.data().join("cache/mirrors"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let counts = world.git(&[
        "--git-dir",
        mirror.path().to_str().unwrap(),
        "count-objects",
        "-v",
    ]);
    let count = |name| {
        counts
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    // One copy of the file takes 30 KiB.
    assert!(
        count("count: ") < 24 && count("size-pack: ") < 4 * 30,
        "{counts}"
    );
}

#[tokio::test]
async fn a_fetch_that_breaks_off_after_a_restart_is_made_again() {
    let world = World::empty().await;
    let (repo, issue) = world.widgets();
    let id = kill_at_work(&world, &["fix", &issue.url(), "--yes", "--branch", "out"]).await;
    delete_cache(&world);
    for _ in 0..3 {
        world
            .github
            .fail_next("POST", "/git-upload-pack", Fault::BreakOff);
    }
    world.model.script([submit()]);

    world.json(&["resume", &id]).await.exits(0);

    assert_eq!(repo.git(&["show", "out:port.txt"]), "1");
}

#[tokio::test]
async fn a_run_whose_repository_has_moved_waits_with_its_work_and_goes_on_once_it_is_back() {
    let world = World::new().await;
    let id = kill_at_work(&world, &["fix", "--task", "Go", "--yes", "--branch", "out"]).await;
    delete_cache(&world);
    fs::rename(world.path(".git"), world.path("../moved")).unwrap();

    let stalled = world
        .json(&["resume", &id])
        .await
        .exits(1)
        .says("Put it back")
        .says(&format!("resume {id}"));

    assert_eq!(stalled.last("status")["waiting"]["on"], "resume");
    world
        .text(&["approve", &id])
        .await
        .exits(1)
        .says("has no solution yet");
    fs::rename(world.path("../moved"), world.path(".git")).unwrap();
    world.model.script([submit()]);
    world.json(&["resume", &id]).await.exits(0);
    assert_eq!(world.git(&["show", "out:port.txt"]), "1");
}

#[tokio::test]
async fn a_comment_says_that_work_is_out_of_reach_and_the_next_one_goes_on_with_it() {
    let (world, repo, issue) = World::with_app().await;
    let server = world.serve().await;
    world.model.script([sh("echo 1 > port.txt"), hang()]);
    server.hears(&issue, "alice", "/code go").await;
    world.model.wait_for_requests(2).await;
    eventually("a checkpoint", async || {
        world.sql("SELECT snapshot FROM checkpoints").await.len() == 1
    })
    .await;
    server.kill().await;
    delete_cache(&world);
    let away = repo.path().with_extension("away");
    fs::rename(repo.path().join("objects"), &away).unwrap();
    fs::create_dir(repo.path().join("objects")).unwrap();

    let server = world.serve().await;

    assert_has(
        reply(&issue, 0, "**Interrupted.**").await,
        "The work so far is kept",
    );
    fs::rename(&away, repo.path().join("objects")).unwrap();
    world.model.script([submit()]);
    server.hears(&issue, "alice", "/code").await;
    reply(&issue, 0, "**Done:**").await;
    assert_eq!(
        repo.git(&["show", &format!("{}:port.txt", repo.pulls()[0].head)]),
        "1"
    );
}

#[tokio::test]
async fn work_whose_sandbox_cannot_start_again_waits_as_an_unfinished_solution() {
    let mut world = World::new().await;
    let id = kill_at_work(&world, &["fix", "--task", "Go", "--yes"]).await;
    world.set(
        "DOCKER_HOST",
        format!("unix://{}", world.path("../no-engine").display()),
    );

    let ran = world
        .json(&["resume", &id, "--sandbox", "container"])
        .await
        .exits(3);

    assert_has(ran.solution()["diff"].as_str().unwrap(), "+1");
    assert_has(
        ran.last("status")["waiting"]["reasons"][0]
            .as_str()
            .unwrap(),
        "The work is unfinished",
    );
}

#[tokio::test]
async fn a_run_waits_out_a_full_disk() {
    let world = World::new().await;
    world.model.script([
        sh("echo 1 >> port.txt"),
        sh("echo 2 >> port.txt").after(Duration::from_secs(2)),
    ]);
    // A command that met the full disk is tried again, as a model would.
    world
        .model
        .respond(|request| match request.last_result().as_str() {
            "0\n1\n2\n" => submit(),
            _ => sh("seq 0 2 | tee port.txt"),
        });
    let script = r#"
        "$0" fix --task Count --yes --branch out ${DATABASE_URL:+--database-url "$DATABASE_URL"} &
        until [ -e ../fill ]; do sleep 0.05; done
        cat /dev/zero > "$PULLWRIGHT_HOME/ballast"
        sleep 6
        rm "$PULLWRIGHT_HOME/ballast"
        wait $!"#;
    world.write("../small/.keep", "");
    let home = world.path("../small").canonicalize().unwrap();
    let mut bwrap = world.command("bwrap");
    bwrap
        .args(["--dev-bind", "/", "/", "--size", "16000000", "--tmpfs"])
        .arg(&home);
    let child = bwrap
        .env("PULLWRIGHT_HOME", &home)
        .args(["sh", "-c", script, &binary()])
        .spawn()
        .unwrap();

    world.model.wait_for_requests(2).await;
    world.write("../fill", "");

    Ran::wait(child)
        .await
        .exits(0)
        .says("goes on from its last turn");
    assert_eq!(world.git(&["show", "out:port.txt"]), "0\n1\n2");
}
