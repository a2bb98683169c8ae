//! Turns, cost and time.

use fake_model::{Turn, hang};
use serde_json::json;

use crate::world::*;

fn append(count: usize) -> impl Iterator<Item = Turn> {
    (0..count).map(|number| sh(format!("echo {number} >> port.txt")).tokens(100_000, 10_000))
}

#[tokio::test]
async fn the_turn_limit_leaves_unfinished_work_and_a_revision_gets_a_fresh_allowance() {
    let mut world = World::new().await;
    let (repo, issue) = world.widgets();
    world.set("PULLWRIGHT_MAX_TURNS", 2);
    world.model.script(append(4));

    let id = world
        .json(&["fix", &issue.url(), "--yes"])
        .await
        .exits(3)
        .says("PULLWRIGHT_MAX_TURNS")
        .id();
    let revised = world.json(&["revise", &id, "Go on"]).await.exits(3);
    world
        .json(&["approve", &id, "--branch", "out"])
        .await
        .exits(0);

    assert_eq!(revised.last("usage")["input_tokens"], 400_000);
    assert_eq!(repo.git(&["show", "out:port.txt"]), "0\n0\n1\n2\n3");
    assert_has(&repo.pulls()[0].body, "This work is unfinished");
    world.model.assert_finished();
}

#[tokio::test]
async fn the_operators_price_counts_against_the_cost_limit() {
    let mut world = World::new().await;
    world.configure("[model.mine]\ninput = 10\ncached = 10\noutput = 100.0");
    world.set("PULLWRIGHT_MODEL", "mine");
    world.set("PROVIDER", "openai");
    world.model.script(append(3));

    let ran = world.fix().await.exits(3).says("limit of $5");

    assert_eq!(ran.last("usage")["cost_usd"], json!(6.0));
    world.model.assert_finished();
}

#[tokio::test]
async fn an_unknown_price_shows_as_unknown_and_counts_at_a_high_rate() {
    let mut world = World::with_provider("openai-compatible").await;
    world.set("PULLWRIGHT_MAX_COST", 1);
    world.model.script(append(1));

    let ran = world
        .fix()
        .await
        .exits(3)
        .says("count as $10 in and $50 out");

    assert_eq!(ran.last("usage").get("cost_usd"), None);
    world.text(&["runs"]).await.says("unknown");
}

#[tokio::test]
async fn the_time_limit_stops_a_command_or_a_model_and_every_call_keeps_its_result() {
    let mut world = World::new().await;
    world.set("PULLWRIGHT_MAX_MINUTES", 0.05);
    let slow = sh("echo 1 > port.txt; sleep 600")
        .and_call("run_command", json!({"command": "touch late"}));
    world.model.script([slow, hang(), submit()]);

    let id = world
        .fix()
        .await
        .exits(3)
        .says("PULLWRIGHT_MAX_MINUTES")
        .id();
    world
        .json(&["revise", &id, "Go on"])
        .await
        .exits(1)
        .says("PULLWRIGHT_MAX_MINUTES");
    world
        .json(&["revise", &id, "Go on", "--yes", "--max-minutes", "5"])
        .await
        .exits(0);

    assert_eq!(
        world.git(&["diff", "--name-only", "trunk", "out"]),
        "port.txt"
    );
    world.model.assert_finished();
}

#[tokio::test]
async fn a_repository_tightens_limits_and_never_loosens_them() {
    let mut world = World::new().await;
    world.commit(&[(".pullwright.toml", "max_turns = 3")]);

    for (operators, allowed) in [(2, 2), (9, 3)] {
        world.set("PULLWRIGHT_MAX_TURNS", operators);
        world.model.script(append(allowed));
        world
            .fix()
            .await
            .exits(3)
            .says(&format!("limit of {allowed} turns"));
    }
}

#[tokio::test]
async fn a_stop_just_after_a_stash_keeps_the_work() {
    let world = World::new().await;
    world.model.script([
        sh("echo 1 > port.txt"),
        sh("git stash"),
        sh("cat port.txt"),
        submit(),
    ]);

    let id = world
        .json(&["fix", "--task", "Go", "--max-turns", "2"])
        .await
        .exits(3)
        .says("+1")
        .id();
    world.json(&["revise", &id, "Go on"]).await.exits(3);

    assert_eq!(world.model.requests()[3].last_result(), "1\n");
}
