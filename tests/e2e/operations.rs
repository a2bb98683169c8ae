//! Metrics, retention and a full disk. `scripts/test` runs these on both databases.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use fake_model::{hang, say};

use crate::{browser::*, server::*, world::*};

#[tokio::test]
async fn metrics_count_every_process_and_outlive_the_runs_that_retention_deletes() {
    let (mut world, repo, issue) = World::with_sign_in().await;
    world.set("PULLWRIGHT_WORKERS", 1);
    let server = world.serve().await;
    world.model.script([
        sh("echo 1 > port.txt").tokens(100, 10),
        submit().tokens(200, 20),
        hang(),
    ]);
    server.hears(&issue, "alice", "/code go").await;
    reply(&issue, 0, "**Done:**").await;
    for number in [20, 21] {
        server
            .hears(
                &repo.issue(number, "alice", "More", None),
                "alice",
                "/code go",
            )
            .await;
        server.logs("handled", number as usize - 18).await;
    }
    world.model.wait_for_requests(3).await;

    let scrape = async |server: &Server, token| {
        client()
            .get(format!("{}/metrics", server.url))
            .bearer_auth(token)
            .send()
            .await
            .unwrap()
    };
    assert_eq!(scrape(&server, "wrong").await.status(), 401);
    let text = scrape(&server, OPERATOR_TOKEN).await.text().await.unwrap();
    let ended = r#"runs_ended_total{outcome="done",verdict="untested"} 1"#;
    for line in [
        r#"runs{state="queued"} 1"#,
        r#"runs{state="working"} 1"#,
        ended,
        r#"tokens_total{kind="input"} 300"#,
        r#"tokens_total{kind="output"} 30"#,
        r#"model_seconds_bucket{le="+Inf"} 2"#,
        "queue_seconds_count 2",
        "work_seconds_count 1",
    ] {
        assert_has(&text, &format!("\npullwright_{line}\n"));
    }
    assert_has(&text, "\npullwright_cost_dollars_total 0.00");

    server.kill().await;
    world
        .sql("UPDATE runs SET created_at = created_at / 2, seen_at = seen_at / 2")
        .await;
    let server = world.serve_alone().await;
    world.states_become(&["queued", "queued"]).await;
    assert_eq!(world.sql("SELECT solution FROM solutions").await, [""; 0]);
    assert_has(
        scrape(&server, OPERATOR_TOKEN).await.text().await.unwrap(),
        ended,
    );
}

#[tokio::test]
async fn retention_keeps_to_its_settings() {
    let mut world = World::new().await;
    world.model.script([say("No."), say("No.")]);
    world.fix().await.exits(0);
    world
        .sql("UPDATE runs SET created_at = 1, seen_at = 1")
        .await;
    let mirrors = || {
        Vec::from_iter(
            fs::read_dir(world.data().join("cache/mirrors"))
                .unwrap()
                .flatten(),
        )
    };
    let old = mirrors().remove(0).path();
    let long_ago = SystemTime::now() - Duration::from_secs(31 * 86_400);
    fs::File::open(old.join("lock"))
        .unwrap()
        .set_modified(long_ago)
        .unwrap();
    world
        .json(&["fix", &world.widgets().1.url()])
        .await
        .exits(0);
    assert_eq!(mirrors().len(), 2);

    world.set("PULLWRIGHT_KEEP_RUNS_DAYS", 0);
    let server = world.serve().await;
    eventually("the old mirror goes", async || !old.exists()).await;
    server.stop().await;
    world.states_become(&["done", "done"]).await;
    world.env.remove("PULLWRIGHT_KEEP_RUNS_DAYS");
    let _server = world.serve().await;

    world.states_become(&["done"]).await;
    assert_eq!(
        fs::read_dir(world.data().join("cache/mirrors"))
            .unwrap()
            .count(),
        1
    );
}

#[tokio::test]
async fn a_full_disk_is_named_and_what_was_stored_stays() {
    let world = World::new().await;
    world.model.script([sh("echo 1 > port.txt"), submit()]);
    world.model.respond(|_| say("No."));
    let script = r#"
        pw() { "$0" "$@" ${DATABASE_URL:+--database-url "$DATABASE_URL"}; }
        pw fix --task "Refuse port 0" --branch out
        id=$(pw runs --json | cut -d '"' -f 4)
        cat /dev/zero > "$PULLWRIGHT_HOME/ballast"
        pw fix --task More 2>&1 && exit 9
        rm "$PULLWRIGHT_HOME/ballast"
        pw approve "$id""#;
    world.write("../small/.keep", "");
    let home = world.path("../small").canonicalize().unwrap();
    let mut bwrap = world.command("bwrap");
    bwrap
        .args(["--dev-bind", "/", "/", "--size", "8000000", "--tmpfs"])
        .arg(&home)
        .env("PULLWRIGHT_HOME", &home);

    let ran = Ran::wait(bwrap.args(["sh", "-c", script, &binary()]).spawn().unwrap())
        .await
        .exits(0);

    assert_has(ran.stdout(), "The disk is full");
    assert_eq!(world.git(&["show", "out:port.txt"]), "1");
}
