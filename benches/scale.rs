//! Many runs at once, many queued, many stored, and many crashes.

use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::json;

use crate::{browser::*, load::*, median, status_mib, world::*};

const SECOND: Duration = Duration::from_secs(1);

pub async fn memory() {
    let (mut world, ..) = World::with_sign_in().await;
    world.set("PULLWRIGHT_WORKERS", 100);
    let door = world.serve_alone().await;
    let (operator, idle) = (
        Browser::operator(&door).await,
        status_mib(&door.child, "VmRSS:"),
    );
    world
        .model
        .respond(|request| match request.results().len() {
            turn @ ..20 => sh(format!("echo {turn} >> port.txt; seq {turn} 1000")).after(SECOND),
            _ => submit().after(SECOND),
        });
    for _ in 0..100 {
        assert_eq!(
            operator
                .post(
                    "/api/runs",
                    json!({"repo_url": "acme/widgets", "task": "Count"})
                )
                .await
                .0,
            201
        );
    }
    door.stop().await;
    let server = world.serve().await;
    world.states_become(&["working"; 100]).await;
    while world
        .sql("SELECT id FROM runs WHERE state IN ('queued', 'working')")
        .await
        != [""; 0]
    {
        tokio::time::sleep(SECOND).await;
    }
    world.states_become(&["waiting"; 100]).await;
    let peak = status_mib(&server.child, "VmHWM:");
    println!(
        "100 runs at once: {idle:.0} MiB idle, {peak:.0} MiB at most, {:.2} MiB each",
        (peak - idle) / 100.0
    );
}

pub async fn throughput() {
    for (runs, workers) in [(1000, 3), (200, 1)] {
        let minutes = work_off(runs, workers, SECOND / 2).await.as_secs_f64() / 60.0;
        println!(
            "{runs} runs on {workers} workers, each published once: {:.0} a minute",
            runs as f64 / minutes
        );
    }
}

async fn on(
    database: &str,
    (mut world, repo, _): (World, fake_github::Repo, fake_github::Issue),
) -> (World, fake_github::Repo) {
    if database == "PostgreSQL" {
        world.use_postgres().await;
    }
    (world, repo)
}

pub async fn history() {
    for database in ["SQLite", "PostgreSQL"] {
        let http = client();
        let (small, large) = (
            with_history(database, 1000).await,
            with_history(database, 100_000).await,
        );
        for (who, paths) in [
            (0, &["/api/runs"][..]),
            (1, &["/api/runs"]),
            (0, &["/api/runs?state=done"]),
            (0, &["/api/runs/bbbbbbbbb5", "/api/runs/bbbbbbbbb5/events"]),
        ] {
            let mut times = [Vec::new(), Vec::new()];
            for _ in 0..100 {
                for (times, (.., browsers)) in times.iter_mut().zip([&small, &large]) {
                    let start = Instant::now();
                    for path in paths {
                        let browser: &Browser = &browsers[who];
                        let request = http
                            .get(format!("{}{path}", browser.url))
                            .header("cookie", browser.cookie_header());
                        request
                            .send()
                            .await
                            .unwrap()
                            .error_for_status()
                            .unwrap()
                            .bytes()
                            .await
                            .unwrap();
                    }
                    times.push(start.elapsed().as_secs_f64() * 1000.0);
                }
            }
            let ([few, many], who) = (times.map(median), ["the operator", "a person"][who]);
            println!(
                "{database}, {} as {who}: {few:.2} ms with 1,000 runs, {many:.2} ms with 100,000",
                paths[0]
            );
        }
    }
}

/// Copies of one real run, with the start of its journal. One has all of it.
async fn with_history(database: &str, runs: u32) -> (World, crate::server::Server, [Browser; 2]) {
    let (world, _) = on(database, World::with_sign_in().await).await;
    world.count_to_two(Duration::ZERO);
    let id = world
        .json(&["fix", "acme/widgets#7", "--yes"])
        .await
        .exits(0)
        .id();
    let columns =
        "state, title, spec, usage, base, push, repository, door, phase, actor, epoch, seen_at";
    world
        .sql(&format!(
            "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {runs} - 1)
             INSERT INTO runs (id, created_at, {columns})
             SELECT substr('bbbbbbbbbb', length('' || n) + 1) || n, created_at - n, {columns} FROM runs, copies;
             INSERT INTO journal SELECT id, seq, record FROM runs, journal
                 WHERE run_id = '{id}' AND id <> run_id AND (seq < 4 OR id = 'bbbbbbbbb5');
             {}",
            if world.postgres.is_some() { "ANALYZE" } else { "" }
        ))
        .await;
    let server = world.serve().await;
    let browsers = [
        Browser::operator(&server).await,
        Browser::person(&world, &server, "alice").await,
    ];
    (world, server, browsers)
}

pub async fn kills() {
    for database in ["SQLite", "PostgreSQL"] {
        let recoveries = join_all((0..10).map(async |seed| {
            let (mut world, repo) = on(database, World::with_app().await).await;
            world.set("PULLWRIGHT_MAX_RUNS_PER_HOUR", 100);
            kill_at_random(&world, &repo, seed, 20).await
        }));
        let recoveries = recoveries.await.concat();
        assert!(!recoveries.is_empty(), "no kill met a working run");
        println!(
            "{database}: 200 kills, nothing lost or twice. {} hit a run at work, which went on within {:.1?}",
            recoveries.len(),
            recoveries.iter().max().unwrap()
        );
    }
}

/// A worker on a core that it shares with 200 busy processes, beside one that is free to take its runs.
pub async fn starved() {
    const BUSY: usize = 200;
    const RUNS: u32 = 4;
    for database in ["SQLite", "PostgreSQL"] {
        let (world, repo) = on(database, World::with_app().await).await;
        world.count_to_two(Duration::from_secs(20));
        let server = world.serve_alone().await;
        let starved = world.start(&["worker"], &[], "working").await;
        let issues =
            Vec::from_iter((1..=RUNS).map(|nth| repo.issue(100 * nth, "alice", "Count", None)));
        for issue in &issues {
            server.hears(issue, "alice", "/code count").await;
        }
        starved.logs("taken", RUNS as usize).await;
        let _rival = world.start(&["worker"], &[], "working").await;

        let pid = starved.child.id().unwrap().to_string();
        let pin = world
            .command("taskset")
            .args(["--all-tasks", "--pid", "--cpu-list", "0", &pid])
            .spawn();
        Ran::wait(pin.unwrap()).await.exits(0);
        let spin = ["--cpu-list", "0", "sh", "-c", "while :; do :; done"];
        let busy =
            Vec::from_iter((0..BUSY).map(|_| world.command("taskset").args(spin).spawn().unwrap()));
        let start = Instant::now();
        let mut longest_silence = 0;
        while start.elapsed() < Duration::from_secs(90) {
            let silences = "SELECT '' || ((SELECT now FROM clock) - seen_at) FROM runs WHERE state = 'working'";
            for silence in world.sql(silences).await {
                longest_silence = longest_silence.max(silence.parse().unwrap());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        drop(busy);

        for (nth, issue) in (1..).zip(&issues) {
            world.assert_done_once(&repo, issue, 100 * nth).await;
        }
        let taken_over = world.sql("SELECT id FROM runs WHERE epoch > 1").await.len();
        assert_eq!(taken_over, 0);
        println!(
            "{database}: a worker beside {BUSY} busy processes kept its {RUNS} runs for 90 s. \
             Its longest silence was {:.1?}",
            Duration::from_millis(longest_silence)
        );
    }
}
