//! The sandbox, and the server under load, against the fakes: `scripts/bench`.

#![expect(
    dead_code,
    reason = "it shares the end-to-end tests' helpers, and needs only some"
)]

mod attempts;
#[path = "../tests/e2e/browser.rs"]
mod browser;
mod clis;
#[path = "../tests/e2e/database.rs"]
mod database;
#[path = "../tests/e2e/gateway.rs"]
mod gateway;
mod growth;
#[path = "../tests/e2e/load.rs"]
mod load;
mod peers;
mod pulls;
mod sandbox;
mod scale;
#[path = "../tests/e2e/server.rs"]
mod server;
#[path = "../tests/e2e/vendor.rs"]
mod vendor;
#[path = "../tests/e2e/world.rs"]
mod world;

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use fake_github::Delivery;
use futures::{
    FutureExt, StreamExt,
    future::{LocalBoxFuture, join_all},
    stream,
};
use reqwest::RequestBuilder;
use tokio::process::Child;

use crate::{browser::*, world::*};

#[tokio::main]
async fn main() {
    let all: [(&str, LocalBoxFuture<()>); _] = [
        ("checkout", sandbox::checkout().boxed_local()),
        ("output", sandbox::output().boxed_local()),
        ("proof", sandbox::proof().boxed_local()),
        ("results", sandbox::results().boxed_local()),
        ("setup", sandbox::setup().boxed_local()),
        ("attempts", attempts::side_by_side().boxed_local()),
        ("clis", clis::overhead().boxed_local()),
        ("cache", cache().boxed_local()),
        ("peers", peers::compare().boxed_local()),
        ("burst", burst().boxed_local()),
        ("watchers", watchers().boxed_local()),
        ("memory", scale::memory().boxed_local()),
        ("throughput", scale::throughput().boxed_local()),
        ("history", scale::history().boxed_local()),
        ("kills", scale::kills().boxed_local()),
        ("starved", scale::starved().boxed_local()),
        ("review", pulls::review().boxed_local()),
        ("calls", pulls::calls().boxed_local()),
        ("turns", growth::turns().boxed_local()),
        ("files", growth::files().boxed_local()),
        ("diff", growth::diff().boxed_local()),
        ("comments", growth::comments().boxed_local()),
        ("page", page().boxed_local()),
    ];
    let named = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|argument| argument != "--bench"),
    );
    for name in &named {
        assert!(
            all.iter().any(|(known, _)| known == name),
            "there is no benchmark {name}"
        );
    }
    for (name, benchmark) in all {
        if named.is_empty() || named.iter().any(|it| it == name) {
            benchmark.await;
        }
    }
}

/// Cache reads in a long run, directly. `scripts/live` measures the same through LiteLLM.
async fn cache() {
    for (provider, model) in [
        ("anthropic", "claude-sonnet-5-6"),
        ("openai-compatible", "anthropic/claude-sonnet-5.6"),
        ("openai", "gpt-6.2-sol"),
    ] {
        let mut world = World::with_provider(provider).await;
        world.set("PULLWRIGHT_MODEL", model);
        let share = gateway::cached_share(&world).await;
        println!("{provider}: {:.1}% cache reads", share * 100.0);
    }
}

const REPEATS: usize = 3;

/// The medians of a command's time, of its CPU time, and of the peak memory of its own process.
async fn cost_of(world: &World, args: &[&str]) -> String {
    let (mut times, mut cpus, mut peaks) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..REPEATS {
        let (start, mut cpu, mut peak) = (Instant::now(), 0.0, 0.0);
        let mut child = world
            .command(binary())
            .args(args)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let status = loop {
            (cpu, peak) = (
                cpu_seconds(&child).max(cpu),
                status_mib(&child, "VmHWM:").max(peak),
            );
            if let Ok(status) = tokio::time::timeout(Duration::from_millis(2), child.wait()).await {
                break status.unwrap();
            }
        };
        assert!(status.success(), "{args:?}: {status}");
        times.push(start.elapsed().as_secs_f64());
        cpus.push(cpu);
        peaks.push(peak);
    }
    format!(
        "{:.2} s, {:.2} s of CPU, {:.1} MiB",
        median(times),
        median(cpus),
        median(peaks)
    )
}

/// With the children that it has waited for. Unlike the clock, it leaves the fakes out.
fn cpu_seconds(process: &Child) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id().unwrap())).unwrap();
    let ticks = stat
        .rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(4);
    ticks
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / 100.0
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn status_mib(process: &Child, field: &str) -> f64 {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", process.id().unwrap())).unwrap();
    // A process that has just ended has none.
    let kib = status
        .split_once(field)
        .map_or("0", |(_, rest)| rest.split_whitespace().next().unwrap());
    kib.parse::<f64>().unwrap() / 1024.0
}

/// Over 50 connections.
async fn percentiles(requests: Vec<RequestBuilder>, status: u16) -> String {
    let timed = stream::iter(requests).map(async |request| {
        let start = Instant::now();
        assert_eq!(
            request
                .send()
                .await
                .unwrap()
                .error_for_status()
                .unwrap()
                .status(),
            status
        );
        start.elapsed()
    });
    let mut times: Vec<Duration> = timed.buffer_unordered(50).collect().await;
    times.sort();
    format!(
        "median {:.1?}, 99th percentile {:.1?}",
        times[times.len() / 2],
        times[times.len() * 99 / 100]
    )
}

async fn burst() {
    let (world, repo, _) = World::with_app().await;
    let server = world.serve().await;
    println!(
        "idle server: {:.1} MiB",
        status_mib(&server.child, "VmRSS:")
    );
    world.model.script(
        (0..560).map(|turn| sh(format!("echo {turn} >> port.txt; sleep 0.1")).tokens(10, 1)),
    );
    let issues = Vec::from_iter((100..200).map(|number| repo.issue(number, "alice", "More", None)));
    let deliveries =
        Vec::from_iter((0..1000).map(|n| issues[n % 100].comment("alice", "/code go").delivery()));
    for number in 10..14 {
        server
            .hears(
                &repo.issue(number, "alice", "Busy", None),
                "alice",
                "/code go",
            )
            .await;
    }
    world.model.wait_for_requests(12).await;

    let http = client();
    let post = |delivery: &Delivery| {
        let request = http
            .post(format!("{}/webhook", server.url))
            .header("x-hub-signature-256", delivery.signature());
        request
            .header("x-github-event", &delivery.event)
            .header("x-github-delivery", &delivery.guid)
            .body(delivery.body.clone())
    };
    let health = Vec::from_iter((0..1000).map(|_| http.get(format!("{}/health", server.url))));
    println!("1,000 times /health: {}", percentiles(health, 200).await);
    println!(
        "1,000 deliveries: {}",
        percentiles(deliveries.iter().map(post).collect(), 202).await
    );
    // Only one that was stored is known the second time.
    println!(
        "the same again, all known: {}",
        percentiles(deliveries.iter().map(post).collect(), 200).await
    );
}

async fn page() {
    let mut npm = tokio::process::Command::new("npm");
    assert!(
        npm.args(["--prefix", "web", "run", "--silent", "bench"])
            .status()
            .await
            .unwrap()
            .success()
    );
}

async fn watchers() {
    let (world, ..) = World::with_sign_in().await;
    let server = world.serve().await;
    let operator = Browser::operator(&server).await;
    world.model.script(
        [sh("sleep 3")]
            .into_iter()
            .chain((0..100).map(|turn| sh(format!("echo {turn} >> port.txt")))),
    );
    world.model.script([submit()]);
    let mut first = operator.connect("tab").await.unwrap();
    first.start_issue().await;
    first.until("queued").await;
    let id = first.run_id();

    let all = join_all((0..200).map(async |_| {
        let mut watcher = operator.connect(&id).await.unwrap();
        watcher.until("waiting_confirm").await;
        watcher
    }));
    let (all, _) = tokio::join!(all, first.until("waiting_confirm"));
    let whole = all
        .iter()
        .filter(|watcher| watcher.seen == first.seen)
        .count();
    println!(
        "{whole} of 200 watchers got each of {} events once; server: {:.1} MiB",
        first.seen.len(),
        status_mib(&server.child, "VmRSS:")
    );
}
