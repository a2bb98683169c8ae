//! The local sandbox and the proof, each beside the same work done by hand.

use std::time::Instant;

use chrono::{DateTime, Utc};
use fake_model::{call, hang, say};
use serde_json::{Value, json};

use crate::{median, status_mib, world::*};

pub fn seconds(from: &Value, to: &Value) -> f64 {
    let at = |event: &Value| {
        event["at"]
            .as_str()
            .unwrap()
            .parse::<DateTime<Utc>>()
            .unwrap()
    };
    (at(to) - at(from)).as_seconds_f64()
}

async fn by_hand(world: &World, script: &str) -> f64 {
    let start = Instant::now();
    Ran::wait(world.command("bash").args(["-c", script]).spawn().unwrap())
        .await
        .exits(0);
    start.elapsed().as_secs_f64()
}

pub async fn checkout() {
    let world = World::new().await;
    for n in 0..10_000 {
        world.write(
            &format!("{}/{n}.txt", n % 100),
            format!("line {n}\n").repeat(100),
        )
    }
    world.git(&["config", "gc.auto", "0"]);
    world.commit(&[]);
    world.git(&["gc", "--quiet"]);
    let mut ours = Vec::new();
    let mut plain = Vec::new();
    for round in 0..6 {
        world.model.script([sh("true"), say("Seen.")]);
        let ran = world.fix().await.exits(0);
        world.git(&[
            "clone",
            "--quiet",
            "--shared",
            "--no-checkout",
            ".",
            &format!("../copy{round}"),
        ]);
        let checkout = by_hand(
            &world,
            &format!("git -C ../copy{round} checkout --quiet trunk"),
        )
        .await;
        // The first round fills the mirror.
        if round > 0 {
            ours.push(seconds(&ran.all("status")[0], &ran.last("tool_result")));
            plain.push(checkout);
        }
    }
    let ours = median(ours);
    let plain = median(plain);
    println!(
        "10,000 files: a first command ends in {ours:.2} s, git checkout {plain:.2} s, ratio {:.2}",
        ours / plain
    );
}

pub async fn output() {
    let mut peaks = Vec::new();
    for command in ["echo", "yes | head -c 500000000"] {
        let world = World::new().await;
        world.model.script([sh(command), hang()]);
        let child = world.spawn(&["fix", "--task", "Go"]);
        world.model.wait_for_requests(2).await;
        peaks.push(status_mib(&child, "VmHWM:"));
    }
    println!(
        "500 MB of output adds {:.1} MiB to a peak of {:.1} MiB",
        peaks[1] - peaks[0],
        peaks[0]
    );
}

/// The wait for a verdict, with set-up and the base's results cached. The fix has one hunk, so none is taken back.
pub async fn proof() {
    for (kind, work) in [
        ("waits", "time.sleep(0.1)"),
        ("computes", "sum(range(6_000_000))"),
    ] {
        let world = World::new().await;
        let slow = format!(
            "import pytest, time\n@pytest.mark.parametrize('n', range(100))\ndef test_slow(n):\n    {work}\n"
        );
        let first = "def test_first():\n    pass\n";
        let suite = "python3 -m pytest -q";
        world.commit(&[
            (
                ".pullwright.toml",
                &format!("setup = 'sleep 5'\ntest = '{suite}'"),
            ),
            ("test_slow.py", &slow),
            ("test_port.py", first),
        ]);
        let new = "def test_port():\n    assert open(\"port.txt\").read() == \"1\\n\"";
        let submission = json!({"title": "Mend", "summary": "", "commit_message": "", "test_command": "python3 -m pytest test_port.py"});
        let mut ours = 0.0;
        for _ in ["to fill the caches", "to measure"] {
            let edit = sh(format!(
                "echo 1 > port.txt; printf '%s' '{new}' >> test_port.py"
            ));
            world
                .model
                .script([edit, call("submit", submission.clone())]);
            let ran = world.json(&["fix", "--task", "Go"]).await.exits(3);
            let statuses = ran.all("status");
            let proposing = statuses.iter().find(|status| status["step"] == "proposing");
            assert_eq!(ran.last("proof")["verdict"], "proven");
            ours = seconds(proposing.unwrap(), &ran.last("proof"));
        }
        let once = by_hand(&world, suite).await;
        println!(
            "proof, with a suite that {kind}: {ours:.2} s; the suite by hand: {once:.2} s; ratio {:.2}",
            ours / once
        );
    }
}

/// A whole `prove` of a suite with many results, a tenth of which the change skips.
pub async fn results() {
    for count in [5_000, 50_000] {
        let world = World::new().await;
        let suite = format!(
            "seq {count} | sed \"s|.*|<testcase classname='a' name='case &'/>|; /0'/ s|/>|>$(cat port.txt)</testcase>|\" |
             {{ echo '<testsuite>'; cat; echo '</testsuite>'; }} > report.xml"
        );
        let settings = "test = 'bash suite.sh'\ntest_report = 'report.xml'";
        world.commit(&[(".pullwright.toml", settings), ("suite.sh", &suite)]);
        world.commit(&[("port.txt", "<skipped/>")]);
        let cost = crate::cost_of(&world, &["prove", "--base", "HEAD~1"]).await;
        println!("{count} results: {cost}");
    }
}

/// When the first model request leaves, with no set-up and with one of 20 seconds. Then that set-up, cold and cached.
pub async fn setup() {
    let slow =
        "setup = 'mkdir made && cd made && seq 2000 | xargs touch && sleep 20'\ntest = 'true'";
    let mut waits = [Vec::new(), Vec::new()];
    for _ in 0..7 {
        for (settings, waits) in ["", slow].into_iter().zip(&mut waits) {
            let world = World::new().await;
            world.commit(&[(".pullwright.toml", settings)]);
            world.model.script([hang()]);
            let start = Instant::now();
            let _child = world.spawn(&["fix", "--task", "Go"]);
            world.model.wait_for_requests(1).await;
            waits.push(start.elapsed().as_secs_f64() * 1000.0);
        }
    }
    let [without, with] = waits.map(median);
    println!(
        "the first request: {with:.0} ms with a set-up of 20 s, {without:.0} ms with none, ratio {:.2}",
        with / without
    );

    let world = World::new().await;
    world.commit(&[(".pullwright.toml", slow)]);
    let check = async || {
        world.json(&["check"]).await.exits(0).events()[0]["setup_seconds"]
            .as_f64()
            .unwrap()
    };
    let cold = check().await;
    let cached = check().await;
    println!(
        "set-up: {cold:.2} s cold, {cached:.2} s cached, ratio {:.3}",
        cached / cold
    );
}
