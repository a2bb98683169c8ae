//! Several processes on one PostgreSQL, each with a folder of its own.

use std::time::Duration;

use fake_github::{Issue, Repo, When};
use fake_model::hang;
use rustix::process::Signal;
use serde_json::json;

use crate::{browser::*, load::*, server::*, world::*};

async fn on_postgres() -> (World, Repo, Issue) {
    let (mut world, repo, issue) = World::with_sign_in().await;
    world.use_postgres().await;
    (world, repo, issue)
}

#[tokio::test]
async fn three_workers_publish_each_queued_run_once() {
    work_off(20, 3, Duration::from_millis(500)).await;
}

#[tokio::test]
async fn any_server_shows_and_steers_a_run_on_any_worker() {
    let (world, ..) = on_postgres().await;
    let (one, other, _worker) =
        tokio::join!(world.serve_alone(), world.serve_alone(), world.worker(0));
    let alice = Browser::person(&world, &one, "alice").await;
    let elsewhere = Browser {
        url: other.url.clone(),
        origin: other.url.clone(),
        ..alice.clone()
    };
    let streamed = sh("sleep 2")
        .saying("Thinking aloud.")
        .after(Duration::from_secs(1));
    world.model.script([
        streamed.paced(Duration::from_millis(20)),
        sh("sleep 600.080002"),
    ]);

    alice.connect("tab").await.unwrap().start_issue().await;
    world.states_become(&["working"]).await;
    let mut socket = elsewhere
        .connect(&world.sql("SELECT id FROM runs").await[0])
        .await
        .unwrap();
    // Text that streams is never stored, so only NOTIFY can have brought it.
    socket.until("delta").await;
    socket
        .say(json!({"type": "message", "content": "Mind the docs"}))
        .await;
    eventually("the second command runs", async || {
        is_running("sleep 600.080002")
    })
    .await;
    socket.say(json!({"type": "cancel"})).await;

    socket.until("cancelled").await;
    eventually("the command ends", async || !is_running("sleep 600.080002")).await;
    assert_has(&world.model.requests()[1].raw, "Mind the docs");
}

#[tokio::test]
async fn a_paused_worker_is_replaced_and_writes_nothing_when_it_wakes() {
    let (world, repo, issue) = on_postgres().await;
    let (server, paused) = tokio::join!(world.serve_alone(), world.worker(0));
    world.count_to_two(Duration::ZERO);
    // It has pushed, and is about to hear that there is no pull request yet.
    let look = world.github.hold_next("GET", "/pulls", When::After);
    server.hears(&issue, "alice", "/code count").await;
    look.reached().await;

    paused.signal(Signal::STOP);
    look.open();
    let _second = world.worker(1).await;
    reply(&issue, 0, "**Done:**").await;
    paused.signal(Signal::CONT);

    paused.logs("lost", 1).await;
    world.assert_done_once(&repo, &issue, 7).await;
    let opened = world
        .github
        .requests()
        .into_iter()
        .filter(|it| it.starts_with("POST") && it.ends_with("/pulls"));
    assert_eq!(opened.count(), 1);
}

#[tokio::test]
async fn a_comment_that_a_paused_server_slips_through_is_deleted() {
    let (world, repo, issue) = on_postgres().await;
    let paused = world.serve_alone().await;
    let post = world.github.hold_next("POST", "/comments", When::Before);
    world.count_to_two(Duration::ZERO);
    paused.hears(&issue, "alice", "/code count").await;
    post.reached().await;

    paused.signal(Signal::STOP);
    let _second = world.serve().await;
    world.assert_done_once(&repo, &issue, 7).await;
    post.open();
    eventually("it slips through", async || replies(&issue).len() == 2).await;
    paused.signal(Signal::CONT);

    eventually("it is deleted", async || replies(&issue).len() == 1).await;
    assert_has(&replies(&issue)[0], "**Done:**");
}

#[tokio::test]
async fn runs_wait_out_a_database_that_is_away_and_the_webhook_says_503() {
    let (world, repo, issue) = on_postgres().await;
    let (server, worker) = tokio::join!(world.serve_alone(), world.worker(0));
    world
        .model
        .script([sh("echo 1 >> port.txt; sleep 2.080003")]);
    world.count_to_two(Duration::ZERO);
    server.hears(&issue, "alice", "/code count").await;
    eventually("the command runs", async || is_running("sleep 2.080003")).await;

    world.set_database_away(true).await;
    let later = repo.issue(100, "alice", "Later", None);
    let refused = later.comment("alice", "/code count").delivery();
    assert_eq!(refused.send(&server.url).await, 503);
    worker.logs("waiting for the database", 2).await;
    // Longer than a worker may be silent.
    tokio::time::sleep(Duration::from_secs(5)).await;
    world.set_database_away(false).await;

    world.assert_done_once(&repo, &issue, 7).await;
    assert_eq!(world.model.request_count(), 3);
    assert_eq!(
        world
            .sql("SELECT name FROM metrics WHERE name = 'takeovers_total'")
            .await,
        [""; 0]
    );
    assert_eq!(refused.send(&server.url).await, 202);
    world.assert_done_once(&repo, &later, 100).await;
}

#[tokio::test]
async fn a_server_with_no_model_leaves_runs_to_those_that_have_one() {
    let (world, repo, issue) = on_postgres().await;
    let server = world.serve_alone().await;
    let _keyless = world
        .start(
            &["serve"],
            &[("ANTHROPIC_API_KEY", ""), ("OPENAI_API_KEY", "")],
            "listening",
        )
        .await;
    world.count_to_two(Duration::ZERO);
    server.hears(&issue, "alice", "/code count").await;
    reply(&issue, 0, "**Queued.**").await;

    let _worker = world.worker(0).await;

    world.assert_done_once(&repo, &issue, 7).await;
}

#[tokio::test]
async fn a_run_on_a_folder_stays_on_its_machine() {
    let mut world = World::new().await;
    world.use_postgres().await;
    let id = world.waiting_run().await;
    world.sql("UPDATE runs SET machine = 'elsewhere'").await;

    world
        .text(&["approve", &id])
        .await
        .exits(2)
        .says("a folder of the machine elsewhere");

    let queued = r#"{"queued":{"stage":{"working":{}},"crashes":0}}"#;
    world
        .sql(&format!(
            "UPDATE runs SET state = 'queued', phase = '{queued}'"
        ))
        .await;
    world.set("PULLWRIGHT_TOKEN", OPERATOR_TOKEN);
    world.model.script([hang()]);
    let server = world.serve().await;
    let here = json!({"repo_url": world.path(""), "task": "Go"});
    assert_eq!(
        Browser::operator(&server)
            .await
            .post("/api/runs", here)
            .await
            .0,
        201
    );
    world.states_become(&["queued", "working"]).await;
}

#[tokio::test]
async fn wrong_settings_are_named_without_the_password() {
    let (mut world, ..) = on_postgres().await;
    world.serve().await.stop().await;

    world.set("PULLWRIGHT_SECRET_KEY", "another");
    world
        .text(&["worker"])
        .await
        .exits(2)
        .says("encrypted with another key");
    world.env.remove("PULLWRIGHT_SECRET_KEY");
    world
        .text(&["serve"])
        .await
        .exits(2)
        .says("set PULLWRIGHT_SECRET_KEY");
    let url = world
        .database_url()
        .replace("pullwright@", "nobody:hunter2@");
    world.postgres = None;
    world.set("DATABASE_URL", url);
    assert_lacks(
        world
            .text(&["worker"])
            .await
            .exits(1)
            .says("Cannot open the database")
            .stderr(),
        "hunter2",
    );
    world.set(
        "DATABASE_URL",
        "postgres://localhost:1/hunter2@localhost/db",
    );
    assert_lacks(
        world.text(&["worker"]).await.exits(2).says("%2F").stderr(),
        "hunter2",
    );
    world.env.retain(|name, _| !name.ends_with("_API_KEY"));
    world.text(&["worker"]).await.exits(2).says("no model key");
}
