//! Commands that want more than a sandbox may have. Each stops by itself a little above the limit.

use fake_model::{Request, Turn, call};
use futures::future::join_all;
use serde_json::json;

use crate::{server::*, vendor::Cli, world::*};

const LIMITS: &str = "[sandbox]\nmax_memory_mib = 150\nmax_processes = 60\nmax_disk_mib = 30\n";

/// Each with the words that the model must get. Only the limit ends one before its time.
const HOGS: [(&str, &str); 5] = [
    (
        r#"exec perl -e 'push @all, "x" x 4e6 for 1 .. 100; sleep 100'"#,
        "limit of 150 MiB of memory",
    ),
    (
        r#"perl -e 'fork; fork; push @all, "x" x 4e6 for 1 .. 25; sleep 3'; sleep 1"#,
        "limit of 150 MiB of memory",
    ),
    (
        "set -m; for _ in {1..200}; do sleep 100 & done; wait",
        "limit of 60 processes",
    ),
    (
        "head -c 100M /dev/zero > ~/log; sleep 100",
        "limit of 30 MiB of disk",
    ),
    (
        "rm ~/log; sleep 1; exec 3> /tmp/open; rm /tmp/open; head -c 200M /dev/zero >&3; sleep 100",
        "limit of 30 MiB of disk",
    ),
];

fn hog(command: &str) -> Turn {
    call(
        "run_command",
        json!({"command": command, "timeout_seconds": 40}),
    )
}

/// Scripts a fix, a server in the background, each hog, and a look at that server.
fn script_hogs(world: &World) {
    let start = sh("echo 1 > port.txt; sleep 1000 & echo $! > /tmp/server");
    let hogs = HOGS.map(|(command, _)| hog(command));
    let end = [
        sh("sleep 0.5; kill $(cat /tmp/server) && echo alive"),
        submit(),
    ];
    world
        .model
        .script([start].into_iter().chain(hogs).chain(end));
}

fn assert_hogs_ended(world: &World, ran: Ran) {
    ran.exits(0).says("+1");
    let results = world.model.requests().pop().unwrap().results();
    for ((_, words), result) in HOGS.iter().zip(&results[1..]) {
        assert_has(result, words);
        assert_lacks(result, "Timed out");
    }
    assert_eq!(results.last().unwrap(), "alive\n");
}

const FIX: [&str; 4] = ["fix", "--task", "Go", "--yes"];

#[tokio::test]
async fn each_limit_ends_its_command_alone_in_the_local_sandbox() {
    let world = World::new().await;
    world.configure(LIMITS);
    script_hogs(&world);

    assert_hogs_ended(&world, world.text(&FIX).await);
}

#[tokio::test]
async fn an_ordinary_user_has_the_same_limits() {
    let world = World::new().await;
    world.configure(LIMITS);
    script_hogs(&world);

    let child = world.as_ordinary_user().await.args(FIX).spawn().unwrap();

    assert_hogs_ended(&world, Ran::wait(child).await);
}

#[tokio::test]
async fn a_container_has_the_same_limits() {
    let mut world = World::new().await;
    let from_script = |name| std::env::var(name).expect("scripts/test starts Podman");
    world.set("PULLWRIGHT_SANDBOX", "container");
    world.set("DOCKER_HOST", from_script("PULLWRIGHT_TEST_ENGINE"));
    world.configure(format!(
        "{LIMITS}image = {:?}",
        from_script("PULLWRIGHT_TEST_IMAGE")
    ));
    script_hogs(&world);

    assert_hogs_ended(&world, world.text(&FIX).await);
}

#[tokio::test]
async fn a_writer_that_has_ended_or_filled_memory_costs_no_bystander_its_life() {
    let world = World::new().await;
    world.configure(LIMITS);

    let results = world
        .results([
            sh("sleep 1000 & echo $! > /tmp/server"),
            sh("fallocate -l 100M ~/big; sleep 1.5; rm ~/big"),
            hog("head -c 400M /dev/zero > /dev/shm/big; sleep 100"),
            sh("rm /dev/shm/big; sleep 0.5; kill $(cat /tmp/server) && echo alive | tee port.txt"),
        ])
        .await;

    assert_has(&results[1], "limit of 30 MiB of disk");
    assert_has(&results[2], "The sandbox passed its limit");
    assert_has(&results[3], "alive");
}

#[tokio::test]
async fn a_vendors_cli_outlives_its_command_and_its_model_is_told() {
    let cli = Cli::new("claude", World::new().await);
    let world = &cli.world;
    world.configure("[sandbox]\nmax_disk_mib = 30");
    let (command, words) = HOGS[3];
    world.model.script([
        cli.sh(command),
        cli.sh("rm ~/log; echo 1 > port.txt"),
        cli.submit(),
    ]);

    world.fix().await.exits(0);

    assert_has(world.model.requests()[1].user_texts().concat(), words);
}

#[tokio::test]
async fn the_default_limits_are_a_share_of_the_host_and_spare_address_space() {
    let world = World::new().await;
    let memory = std::fs::read_to_string("/proc/meminfo").unwrap();
    let kib: u64 = memory.split_whitespace().nth(1).unwrap().parse().unwrap();

    let results = world
        .results([sh("ulimit -v; stat -f -c %i . /dev | uniq | wc -l")])
        .await;
    let ours = world.text(&["doctor"]).await;
    let theirs = Ran::wait(
        world
            .as_ordinary_user()
            .await
            .arg("doctor")
            .spawn()
            .unwrap(),
    )
    .await;

    assert_eq!(results, ["unlimited\n2\n"]);
    for doctor in [ours, theirs] {
        let said = doctor.says("MiB of disk for each sandbox").stdout();
        let (_, limits) = said.split_once("limits: ").unwrap();
        let mib: u64 = limits.split(' ').next().unwrap().parse().unwrap();
        assert!((1..=kib >> 11).contains(&mib), "{said}");
    }
}

#[tokio::test]
async fn well_behaved_runs_are_published_beside_ones_that_eat_memory_fill_the_disk_and_stall() {
    let (mut world, repo, _) = World::with_app().await;
    world.configure(LIMITS);
    world.set("PULLWRIGHT_WORKERS", 6);
    world.model.respond(|request: &Request| {
        let task = request.user_texts().concat();
        let number = (0..HOGS.len()).find(|nth| task.contains(&format!("Hog {nth}")));
        match (number, request.results().len()) {
            _ if task.contains("Stall") => sh("sleep 600"),
            (Some(number), 0..3) => hog(HOGS[number].0),
            (None, done @ (0 | 1)) => sh(format!("sleep 0.3; echo {} >> port.txt", done + 1)),
            _ => submit(),
        }
    });
    let server = world.serve().await;

    let stalled = repo.issue(99, "alice", "Stall", None);
    server.hears(&stalled, "alice", "/code").await;
    let mut issues = Vec::new();
    for number in 0..4 {
        let bad = repo.issue(100 + number, "alice", &format!("Hog {number}"), None);
        let good = repo.issue(200 + number, "alice", "Count", None);
        server.hears(&bad, "alice", "/code").await;
        server.hears(&good, "alice", "/code").await;
        issues.push((bad, good, 200 + number));
    }

    join_all(issues.iter().map(async |(bad, good, number)| {
        reply(good, 0, "**Done:**").await;
        reply(bad, 0, "Port 0 is now refused").await;
        assert_eq!(
            repo.git(&["show", &format!("{}:port.txt", branch_of(&repo, *number))]),
            "0\n1\n2"
        );
    }))
    .await;
    assert_eq!(repo.pulls().len(), 4);
    server.kill().await;
}

fn branch_of(repo: &fake_github::Repo, issue: u32) -> String {
    let prefix = format!("swe/issue-{issue}-");
    repo.branches()
        .into_iter()
        .find(|it| it.starts_with(&prefix))
        .unwrap()
}
