//! Many runs, and many crashes. The tests run a few, and the benchmarks all of them.

use std::time::{Duration, Instant};

use fake_github::{Issue, Repo};
use fake_model::Request;
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{browser::*, server::*, world::*};

impl World {
    /// Each run appends 1 and then 2 to `port.txt`, and submits.
    pub fn count_to_two(&self, reply_time: Duration) {
        self.model.respond(move |request: &Request| {
            let turn = match request.results().len() {
                done @ (0 | 1) => sh(format!("echo {} >> port.txt", done + 1)),
                _ => submit(),
            };
            turn.after(reply_time)
        });
    }

    /// Waits for the run of [`Self::count_to_two`] on this issue, and checks that all of it happened once.
    pub async fn assert_done_once(&self, repo: &Repo, issue: &Issue, number: u32) {
        reply(issue, 0, "**Done:**").await;
        eventually("its comment is final", async || {
            self.sql("SELECT run_id FROM replies").await.is_empty()
        })
        .await;
        let prefix = format!("swe/issue-{number}-");
        let branches = Vec::from_iter(
            repo.branches()
                .into_iter()
                .filter(|it| it.starts_with(&prefix)),
        );
        let pulls = repo
            .pulls()
            .into_iter()
            .filter(|pull| pull.head.starts_with(&prefix))
            .count();
        assert_eq!((replies(issue).len(), branches.len(), pulls), (1, 1, 1));
        assert_eq!(
            repo.git(&["show", &format!("{}:port.txt", branches[0])]),
            "0\n1\n2"
        );
        assert_eq!(
            repo.git(&["rev-list", "--count", &format!("trunk..{}", branches[0])]),
            "1"
        );
        let commit = repo.git(&["rev-parse", &branches[0]]);
        let runs = format!("SELECT id FROM runs WHERE thread = 'acme/widgets#{number}'");
        // Two issues that get the same fix within a second get the same commit.
        let ids = self.sql(&runs).await;
        let checks = repo.checks().into_iter().filter(|check| {
            check["head_sha"] == commit && ids.iter().any(|id| check["external_id"] == *id)
        });
        assert_eq!(checks.count(), 1);

        let journal = self
            .sql(&format!(
                "SELECT record FROM journal WHERE run_id IN ({runs}) ORDER BY seq"
            ))
            .await;
        let journal = Vec::from_iter(
            journal
                .iter()
                .map(|it| serde_json::from_str::<Value>(it).unwrap()),
        );
        assert!(
            journal
                .iter()
                .zip(1..)
                .all(|(record, seq)| record["seq"] == seq)
        );
        assert_eq!(
            journal.iter().position(|record| record["type"] == "done"),
            Some(journal.len() - 1)
        );
    }
}

/// Kills the server once in each of `kills` runs, at a random point. Returns, for those that it caught at
/// work, the time from the restart until they were taken up again.
pub async fn kill_at_random(world: &World, repo: &Repo, seed: u64, kills: u32) -> Vec<Duration> {
    let (mut random, mut server, mut recoveries) = (
        fastrand::Rng::with_seed(seed),
        world.serve().await,
        Vec::new(),
    );
    world.count_to_two(Duration::from_millis(50));
    let mut length = None;
    for number in (1..=kills + 1).map(|nth| nth * 100) {
        let (issue, calls) = (
            repo.issue(number, "alice", "Count", None),
            world.model.request_count(),
        );
        let start = Instant::now();
        server.hears(&issue, "alice", "/code count").await;
        // The first run is left alone, and shows how long one takes.
        if let Some(length) = length {
            tokio::time::sleep(Duration::mul_f64(length, random.f64())).await;
            server.kill().await;
            let (was_working, restart) = (
                !world
                    .sql("SELECT id FROM runs WHERE state = 'working'")
                    .await
                    .is_empty(),
                Instant::now(),
            );
            server = world.serve().await;
            if was_working {
                server.logs("taken", 1).await;
                recoveries.push(restart.elapsed());
            }
        }
        reply(&issue, 0, "**Done:**").await;
        length.get_or_insert(start.elapsed());
        world.assert_done_once(repo, &issue, number).await;
        assert!(
            world.model.request_count() - calls <= 4,
            "seed {seed} repeated two model calls"
        );
    }
    recoveries
}

/// Queues `count` runs of [`World::count_to_two`], starts the workers, approves each run as it waits, and
/// checks that each is published once. Returns the time from the workers' start.
pub async fn work_off(count: usize, workers: usize, reply_time: Duration) -> Duration {
    let (mut world, ..) = World::with_sign_in().await;
    world.use_postgres().await;
    world.count_to_two(reply_time);
    // One account may write to GitHub once a second, so there are several, each with a repository.
    let logins = Vec::from_iter((0..count.min(10)).map(|nth| format!("person{nth}")));
    world.set("PULLWRIGHT_ALLOWED_USERS", logins.join(","));
    let server = world.serve_alone().await;
    let people = join_all(logins.iter().map(async |login| {
        let repo = world.github.repo(&format!("acme/{login}"), "trunk");
        repo.commit("trunk", "Start", &[("port.txt", "0\n")]);
        repo.collaborator(login, "write");
        (login, repo, Vec::new())
    }));
    let mut people = people.await;
    let mut browsers = Vec::new();
    for (login, _, runs) in &mut people {
        let browser = Browser::person(&world, &server, login).await;
        for _ in 0..count / logins.len() {
            let start = json!({"repo_url": format!("acme/{login}"), "task": "Count"});
            runs.push(
                browser.post("/api/runs", start).await.1["run_id"]
                    .as_str()
                    .unwrap()
                    .to_owned(),
            );
        }
        browsers.push(browser);
    }

    let start = Instant::now();
    let workers = join_all((0..workers).map(|nth| world.worker(nth))).await;
    while world
        .sql("SELECT id FROM runs WHERE state = 'done'")
        .await
        .len()
        < count
    {
        assert_eq!(
            world
                .sql("SELECT id FROM runs WHERE state = 'failed' OR epoch > 2")
                .await,
            [""; 0]
        );
        for id in world
            .sql("SELECT id FROM runs WHERE state = 'waiting'")
            .await
        {
            let owner = people
                .iter()
                .position(|(.., runs)| runs.contains(&id))
                .unwrap();
            let (status, _) = browsers[owner]
                .post(&format!("/api/runs/{id}/approve"), json!({"branch": id}))
                .await;
            assert_eq!(status, 202);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let time = start.elapsed();

    for (_, repo, mut runs) in people {
        let mut heads = Vec::from_iter(repo.pulls().into_iter().map(|pull| pull.head));
        heads.sort();
        runs.sort();
        assert_eq!((repo.branches().len(), heads), (runs.len() + 1, runs));
    }
    assert_eq!(world.model.request_count(), 3 * count);
    for worker in workers {
        worker.logs("taken", 1).await;
    }
    time
}
