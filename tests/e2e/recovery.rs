//! Crashes and damage. `scripts/test` runs these on both databases.

use std::{fs, path::PathBuf, time::Duration};

use fake_github::When;
use fake_model::{hang, say};
use futures::future::join_all;

use crate::{load::*, server::*, world::*};

#[tokio::test]
async fn a_server_that_is_killed_at_random_loses_nothing_and_does_nothing_twice() {
    let recoveries = join_all((1..=3).map(async |seed| {
        let (world, repo, _) = World::with_app().await;
        kill_at_random(&world, &repo, seed, 2).await
    }));

    assert!(
        !recoveries.await.concat().is_empty(),
        "no kill met a working run"
    );
}

#[tokio::test]
async fn a_crash_after_github_acted_and_before_its_reply_writes_nothing_twice() {
    join_all(
        ["/comments", "/git/refs", "/pulls", "/check-runs"].map(async |write| {
            let (world, repo, issue) = World::with_app().await;
            let (server, gate) = (
                world.serve().await,
                world.github.hold_next("POST", write, When::After),
            );
            world.count_to_two(Duration::ZERO);
            server.hears(&issue, "alice", "/code count").await;

            gate.reached().await;
            server.kill().await;
            gate.open();
            let _server = world.serve().await;

            world.assert_done_once(&repo, &issue, 7).await;
        }),
    )
    .await;
}

#[tokio::test]
async fn a_dead_servers_push_that_comes_late_makes_no_second_branch() {
    let (world, repo, issue) = World::with_app().await;
    let [first, second] =
        [(); 2].map(|()| world.github.hold_next("POST", "/git/refs", When::Before));
    let server = world.serve().await;
    world.count_to_two(Duration::ZERO);
    server.hears(&issue, "alice", "/code count").await;

    first.reached().await;
    server.kill().await;
    let _server = world.serve().await;
    second.reached().await;
    first.open();
    eventually("the dead server's push arrives", async || {
        repo.branches().len() == 2
    })
    .await;
    second.open();

    world.assert_done_once(&repo, &issue, 7).await;
}

#[tokio::test]
async fn a_run_that_keeps_killing_its_worker_stops_and_keeps_its_work() {
    let (world, repo, issue) = World::with_app().await;
    let mut server = world.serve().await;
    world
        .model
        .script([sh("echo 1 > port.txt"), hang(), hang(), hang()]);
    server.hears(&issue, "alice", "/code count").await;
    eventually("a checkpoint", async || {
        world.sql("SELECT snapshot FROM checkpoints").await.len() == 1
    })
    .await;

    for calls in 2..=4 {
        world.model.wait_for_requests(calls).await;
        server.kill().await;
        server = world.serve().await;
    }

    let waiting = reply(&issue, 0, "**Waiting for approval.**").await;
    ["died 3 times", "unfinished", "+1"]
        .iter()
        .for_each(|part| assert_has(&waiting, part));
    assert_eq!((world.model.request_count(), repo.pulls().len()), (4, 0));
    let left = |folder| {
        fs::read_dir(world.data().join("cache").join(folder))
            .unwrap()
            .count()
    };
    eventually("what the dead left is removed", async || {
        left("objects") + left("work") == 0
    })
    .await;
}

#[tokio::test]
async fn a_proof_that_keeps_killing_its_worker_leaves_the_models_words() {
    let (world, _, issue) = World::with_app().await;
    let mut server = world.serve().await;
    let marker = format!("sleep 6004{}", fastrand::u32(..100_000));
    let words = serde_json::json!({
        "title": "Mend", "summary": "In my own words.", "commit_message": "Mend",
        "test_command": format!("exec {marker}"),
    });
    world
        .model
        .script([sh("echo 1 > port.txt"), fake_model::call("submit", words)]);
    server.hears(&issue, "alice", "/code go").await;

    for _ in 0..3 {
        eventually("the proof runs", async || is_running(&marker)).await;
        server.kill().await;
        eventually("the proof has died", async || !is_running(&marker)).await;
        server = world.serve().await;
    }

    let waiting = reply(&issue, 0, "**Waiting for approval.**").await;
    assert_has(&waiting, "died 3 times");
    assert_has(&waiting, "In my own words.");
}

#[tokio::test]
async fn a_run_that_only_reads_between_crashes_goes_on() {
    let (world, _, issue) = World::with_app().await;
    let mut server = world.serve().await;
    world.model.script(
        (1..=3)
            .flat_map(|nth| [sh(format!("echo {nth}")), hang()])
            .chain([fake_model::say("Because.")]),
    );
    server.hears(&issue, "alice", "/code why?").await;

    for nth in 1..=3 {
        let saved = r#"SELECT entry FROM conversation, runs WHERE phase LIKE '%"crashes":0%' AND entry LIKE '%is_error%'"#;
        world.model.wait_for_requests(2 * nth).await;
        eventually("the turn is saved", async || {
            world.sql(saved).await.len() == nth
        })
        .await;
        server.kill().await;
        server = world.serve().await;
    }

    reply(&issue, 0, "Because.").await;
}

#[tokio::test]
async fn a_late_command_that_newer_ones_have_overtaken_does_nothing() {
    let (world, _, issue) = World::with_app().await;
    let server = world.serve().await;
    world.model.script([hang()]);
    let mut late = issue.comment("alice", "/code cancel").delivery();
    let mut body: serde_json::Value = serde_json::from_slice(&late.body).unwrap();
    body["comment"]["created_at"] = "2026-01-01T00:00:00Z".into();
    late.body = body.to_string().into();
    server.hears(&issue, "alice", "/code count").await;
    reply(&issue, 0, "Run").await;

    assert_eq!(late.send(&server.url).await, 202);

    reply(&issue, 1, "reached me only now").await;
    world.states_become(&["working"]).await;
}

#[tokio::test]
async fn a_crash_gives_no_fresh_allowance() {
    let (mut world, _, issue) = World::with_app().await;
    world.set("PULLWRIGHT_MAX_TURNS", 3);
    let server = world.serve().await;
    world.model.script([
        sh("echo 1 >> port.txt"),
        sh("echo 2 >> port.txt"),
        hang(),
        sh("echo 3 >> port.txt"),
    ]);
    server.hears(&issue, "alice", "/code count").await;

    world.model.wait_for_requests(3).await;
    server.kill().await;
    let _server = world.serve().await;

    assert_has(reply(&issue, 0, "limit of 3 turns").await, "+1\n+2\n+3");
    world.model.assert_finished();
}

#[tokio::test]
async fn a_delivery_that_came_while_the_server_was_down_is_asked_for_again() {
    let (world, repo, issue) = World::with_app().await;
    world.count_to_two(Duration::ZERO);
    issue.comment("alice", "/code count").delivery().miss();
    let listing = world
        .github
        .hold_next("GET", "/hook/deliveries", When::Before);

    let server = world.serve().await;
    world.github.hook(&server.url);
    listing.open();

    world.assert_done_once(&repo, &issue, 7).await;
    assert_eq!(
        Vec::from_iter(
            world
                .github
                .deliveries()
                .into_iter()
                .map(|(_, status)| status)
        ),
        [0, 202]
    );
}

#[tokio::test]
async fn a_busy_repository_does_not_starve_another() {
    let (world, busy, _) = World::with_app().await;
    let quiet = world.github.repo("acme/quiet", "trunk");
    quiet.commit("trunk", "Start", &[("port.txt", "0\n")]);
    quiet.collaborator("alice", "write");
    let server = world.serve_alone().await;
    for number in 10..14 {
        server
            .hears(
                &busy.issue(number, "alice", "Busy", None),
                "alice",
                "/code why?",
            )
            .await;
    }
    world.states_become(&["queued"; 4]).await;
    server
        .hears(
            &quiet.issue(1, "alice", "Quiet", None),
            "alice",
            "/code why?",
        )
        .await;
    world.states_become(&["queued"; 5]).await;
    world.model.respond(|_| fake_model::say("Because."));

    let _worker = world
        .start(&["worker"], &[("PULLWRIGHT_WORKERS", "1")], "working")
        .await;

    world.states_become(&["done"; 5]).await;
    let is_quiet = |request: &fake_model::Request| request.raw.contains("acme/quiet");
    assert_eq!(world.model.requests().iter().position(is_quiet), Some(1));
}

fn mirror(world: &World) -> PathBuf {
    fs::read_dir(world.data().join("cache/mirrors"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
}

#[tokio::test]
async fn a_damaged_mirror_is_fetched_again() {
    for damage in [
        "find objects -type f -exec truncate --size=9 {} +",
        "find objects -type f -delete",
        "echo '[junk' > config",
        "for ref in refs/fetched/*; do touch $ref.lock; done",
    ] {
        let world = World::empty().await;
        let (repo, issue) = world.widgets();
        world.count_to_two(Duration::ZERO);
        let waiting = world.json(&["fix", &issue.url()]).await.exits(3).id();
        let spoil = async || {
            let script = format!("chmod -R u+w .; {damage}");
            Ran::wait(
                world
                    .command("sh")
                    .args(["-c", &script])
                    .current_dir(mirror(&world))
                    .spawn()
                    .unwrap(),
            )
            .await
        };

        spoil().await.exits(0);
        repo.commit("trunk", "Move on", &[("other.txt", "")]);
        let ran = world
            .json(&["fix", &issue.url(), "--yes", "--branch", "second"])
            .await
            .exits(0);
        // Git fetches objects that are missing by itself.
        assert!(
            ran.stdout().contains("was damaged") || damage.ends_with("-delete"),
            "{damage}"
        );
        spoil().await.exits(0);
        world
            .json(&["approve", &waiting, "--branch", "first"])
            .await
            .exits(0);

        assert_eq!(
            ["first", "second"].map(|it| repo.git(&["show", &format!("{it}:port.txt")])),
            ["0\n1\n2"; 2]
        );
    }
}

#[tokio::test]
async fn a_checkout_that_fails_while_the_model_thinks_costs_no_turn() {
    let world = World::new().await;
    world
        .model
        .script([say("Seen."), sh("cat port.txt"), say("Seen.")]);
    world.fix().await.exits(0);
    // Nothing but the checkout reads this file.
    let blob = world.git(&["rev-parse", "HEAD:port.txt"]);
    fs::remove_file(
        mirror(&world)
            .join("objects")
            .join(&blob[..2])
            .join(&blob[2..]),
    )
    .unwrap();

    assert_lacks(
        world.fix().await.exits(0).says("was damaged").stdout(),
        "sandbox stopped",
    );

    assert_eq!(world.model.requests()[2].results(), ["0\n"]);
    world.model.assert_finished();
}

#[tokio::test]
async fn a_cache_that_is_deleted_under_a_working_run_costs_it_nothing() {
    let (world, repo, issue) = World::with_app().await;
    let server = world.serve().await;
    world.model.script([
        sh("echo 1 >> port.txt"),
        sh("sleep 2.080001; echo 2 >> port.txt"),
    ]);
    world.count_to_two(Duration::ZERO);
    server.hears(&issue, "alice", "/code count").await;

    eventually("the second command runs", async || {
        is_running("sleep 2.080001") && world.model.request_count() == 2
    })
    .await;
    fs::remove_dir_all(world.data().join("cache")).unwrap();

    world.assert_done_once(&repo, &issue, 7).await;
}
