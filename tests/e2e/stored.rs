//! Databases from earlier releases keep opening. `scripts/test` runs these on both databases.
//!
//! `KEEP_FIXTURE=NAME` adds today's to `tests/fixtures`. Those that are there are never changed.

use std::{fs, path::Path, time::Duration};

use fake_github::{Issue, Repo};
use fake_model::{hang, say, status};

use crate::{server::*, world::*};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const STATES: [&str; 6] = [
    "done",
    "failed",
    "cancelled",
    "waiting",
    "working",
    "queued",
];

/// The same repository every time, with an issue for each state.
async fn setting() -> (World, Repo, Vec<Issue>) {
    let (mut world, ..) = World::with_app().await;
    world.set("PULLWRIGHT_SECRET_KEY", "invented-secret-key");
    world.set("PULLWRIGHT_WORKERS", 1);
    world.set("PULLWRIGHT_KEEP_RUNS_DAYS", 0);
    world.configure("[github]\napproval = \"required\"");
    ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"]
        .iter()
        .for_each(|name| world.set(name, "2026-01-01T00:00:00Z"));
    let repo = world.github.repo("acme/stored", "trunk");
    repo.collaborator("alice", "write");
    world.git(&["init", "--initial-branch=trunk"]);
    world.commit(&[("port.txt", "0\n")]);
    repo.git(&["fetch", world.path("").to_str().unwrap(), "trunk:trunk"]);
    let issues = Vec::from_iter(
        (1..)
            .zip(STATES)
            .map(|(number, state)| repo.issue(number, "alice", state, None)),
    );
    (world, repo, issues)
}

async fn run(world: &World, program: &str, args: &[&str]) -> String {
    let mut command = world.command(program);
    command
        .env("PATH", std::env::var("PATH").unwrap())
        .args(args);
    Ran::wait(command.spawn().unwrap()).await.exits(0).stdout()
}

/// As docs/operations.md says to.
async fn back_up(world: &World, file: &str) {
    match world.postgres {
        Some(_) => drop(
            run(
                world,
                "pg_dump",
                &["-Fc", "--no-owner", "-f", file, &world.database_url()],
            )
            .await,
        ),
        None => drop(world.sql(&format!("VACUUM INTO '{file}'")).await),
    }
}

async fn restore_and_go_on(file: &str) {
    let (world, repo, issues) = setting().await;
    if world.postgres.is_some() {
        run(
            &world,
            "pg_restore",
            &["--no-owner", "-d", &world.database_url(), file],
        )
        .await;
    } else {
        fs::create_dir_all(world.data()).unwrap();
        fs::copy(file, world.data().join("pullwright.db")).unwrap();
    }
    world.json(&["runs"]).await.exits(0);
    // The fake has another port each time.
    let spec = world.sql("SELECT spec FROM runs").await.remove(0);
    let old = serde_json::from_str::<serde_json::Value>(&spec).unwrap()["github"].take();
    let (old, new) = (old.as_str().unwrap(), world.github.url());
    world
        .sql(&format!(
            "UPDATE runs SET spec = replace(spec, '{old}', '{new}/')"
        ))
        .await;

    let runs = Vec::from_iter(
        world
            .json(&["runs"])
            .await
            .exits(0)
            .events()
            .into_iter()
            .rev(),
    );
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| run["state"].as_str().unwrap())),
        STATES
    );
    let ids = Vec::from_iter(runs.iter().map(|run| run["run_id"].as_str().unwrap()));
    for (id, last) in ids.iter().zip([
        "done",
        "error",
        "cancelled",
        "status",
        "tool_result",
        "queued",
    ]) {
        assert_eq!(
            world.json(&["show", id]).await.events().pop().unwrap()["type"],
            last
        );
    }
    world
        .json(&["approve", ids[3], "--branch", "out"])
        .await
        .exits(0);
    assert_eq!(
        (repo.git(&["show", "out:port.txt"]), repo.pulls().len()),
        ("0\n1".into(), 1)
    );

    world.count_to_two(Duration::ZERO);
    let _server = world.serve().await;
    for issue in &issues[4..] {
        assert_has(
            reply(issue, 0, "**Waiting for approval.**").await,
            " 0\n+1\n+2\n`",
        );
    }
}

fn extension(world: &World) -> &'static str {
    if world.postgres.is_some() {
        "pgdump"
    } else {
        "sqlite"
    }
}

#[tokio::test]
async fn every_committed_database_opens_and_its_runs_go_on() {
    let extension = extension(&World::empty().await);
    let files = fs::read_dir(FIXTURES)
        .unwrap()
        .map(|file| file.unwrap().path());
    let files =
        Vec::from_iter(files.filter(|file| file.extension().is_some_and(|it| it == extension)));
    assert!(!files.is_empty());
    for file in files {
        restore_and_go_on(file.to_str().unwrap()).await;
    }
}

#[tokio::test]
async fn a_back_up_of_todays_database_is_whole() {
    let (world, _, issues) = setting().await;
    let server = world.serve().await;
    let one = || sh("echo 1 >> port.txt");
    world.model.script([
        say("Nothing to do."),
        status(401),
        one(),
        submit(),
        one(),
        submit(),
        one(),
        hang(),
    ]);
    for (nth, issue) in issues.iter().enumerate() {
        server.hears(issue, "alice", "/code go").await;
        if STATES[nth] == "cancelled" {
            reply(issue, 0, "**Waiting").await;
            server.hears(issue, "alice", "/code cancel").await;
        }
        world.states_become(&STATES[..=nth]).await;
    }
    let checkpoints =
        "SELECT snapshot FROM checkpoints, runs WHERE run_id = id AND state = 'working'";
    eventually("a checkpoint", async || {
        world.sql(checkpoints).await.len() == 1
    })
    .await;
    reply(&issues[5], 0, "**Queued.**").await;
    server.kill().await;

    let file = world.path("../back-up");
    back_up(&world, file.to_str().unwrap()).await;

    restore_and_go_on(file.to_str().unwrap()).await;
    if let Some(name) = std::env::var_os("KEEP_FIXTURE") {
        fs::copy(
            file,
            Path::new(FIXTURES)
                .join(name)
                .with_extension(extension(&world)),
        )
        .unwrap();
    }
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_refused_and_untouched() {
    let world = World::new().await;
    let id = world.waiting_run().await;
    // It has a migration that we do not know, and lacks the last that we do.
    world.sql("UPDATE _sqlx_migrations SET version = 9999 WHERE version = (SELECT MAX(version) FROM _sqlx_migrations)").await;
    let contents = async || match world.postgres {
        Some(_) => run(&world, "pg_dump", &[&world.database_url()])
            .await
            .lines()
            .filter(|it| !it.starts_with('\\'))
            .collect::<String>()
            .into_bytes(),
        None => fs::read(world.data().join("pullwright.db")).unwrap(),
    };
    let before = contents().await;

    for command in [&["approve", &id][..], &["serve"], &["worker"]] {
        world
            .text(command)
            .await
            .exits(1)
            .says("is from a newer Pullwright");
    }

    assert!(contents().await == before);
}
