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

pub async fn proof() {
    let world = World::new().await;
    let test = "sleep 1; grep -q 1 port.txt && echo 'ok 1' || { echo 'not ok 1'; exit 1; }";
    world.commit(&[
        (".pullwright.toml", "setup = \"sleep 1\""),
        ("test.sh", test),
    ]);
    let submission = json!({"title": "Mend", "summary": "", "commit_message": "", "test_command": "bash test.sh"});
    world
        .model
        .script([sh("echo 1 > port.txt"), call("submit", submission)]);

    let ran = world.fix().await.exits(0);
    let proposing = ran
        .all("status")
        .into_iter()
        .find(|status| status["step"] == "proposing")
        .unwrap();
    let once = by_hand(&world, "sleep 1; ! bash test.sh").await;
    let twice = by_hand(&world, "sleep 1; ! bash test.sh && ! bash test.sh").await;
    let ours = seconds(&proposing, &ran.last("proof"));
    println!(
        "proof: {ours:.2} s; the failing side by hand: {once:.2} s, or {twice:.2} s with its failure run again"
    );
}
