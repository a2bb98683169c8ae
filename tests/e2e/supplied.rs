//! A model's own `setup_command` and `suite_command`.

use fake_model::{Turn, call};
use serde_json::{Value, json};

use crate::world::*;

/// A test in TAP, which needs a program that no sandbox has.
const TEST: &str = "set -e; helper; grep -q 1 port.txt && echo 'ok 1 - port' || { echo 'not ok 1 - port'; exit 1; }";
const INSTALL: &str = "mkdir -p ~/.tools/bin; cp /bin/true ~/.tools/bin/helper";

fn fix() -> Turn {
    call(
        "write_file",
        json!({"path": "tests/port.sh", "content": TEST}),
    )
    .and_call("write_file", json!({"path": "port.txt", "content": "1\n"}))
}

fn claim(mut words: Value) -> Turn {
    for name in ["title", "summary", "commit_message"] {
        words[name] = "Mend".into();
    }
    words["test_command"] = "bash tests/port.sh".into();
    call("submit", words)
}

async fn proof(world: &World, settings: &str, turns: impl IntoIterator<Item = Turn>) -> Value {
    world.commit(&[(".pullwright.toml", settings)]);
    world.model.script(turns);
    let ran = world.json(&["fix", "--task", "Go"]).await.exits(3);
    world.model.assert_finished();
    ran.last("proof")
}

#[tokio::test]
async fn tests_that_cannot_start_go_back_as_a_fault_of_the_set_up_which_the_model_mends() {
    let world = World::new().await;
    let turns = [
        fix(),
        claim(json!({})),
        claim(json!({"setup_command": INSTALL})),
    ];

    let proof = proof(&world, "test = ''", turns).await;

    let repair = world.model.requests()[2].user_texts().pop().unwrap();
    assert_has(&repair, "helper: command not found");
    assert_has(
        &repair,
        "a fault of the set-up, and says nothing of your fix",
    );
    assert_eq!(
        (&proof["verdict"], &proof["setup_command"]),
        (&json!("proven"), &json!(INSTALL))
    );
    assert_has(proof["warnings"][0].to_string(), "shaped its own test bed");
    assert_eq!(
        proof["repeat"].as_str().unwrap().matches(INSTALL).count(),
        2
    );
}

#[tokio::test]
async fn its_edits_to_tracked_files_are_undone_on_every_side() {
    let world = World::new().await;
    let meddle =
        format!("{INSTALL}; grep -q 0 port.txt && echo 1 > port.txt || rm port.txt tests/port.sh");

    let proof = proof(
        &world,
        "test = ''",
        [fix(), claim(json!({"setup_command": meddle}))],
    )
    .await;

    assert_eq!(proof["tests"]["fixed"], json!(["port"]));
}

#[tokio::test]
async fn one_that_hangs_meets_its_time_limit() {
    let world = World::new().await;
    let hangs = claim(json!({"setup_command": "sleep 1000"}));

    let proof = proof(
        &world,
        "test = ''\nmax_test_minutes = 0.05",
        [fix(), hangs.clone(), hangs],
    )
    .await;

    assert_eq!(proof["verdict"], "untested");
    assert_has(proof["warnings"].to_string(), "Timed out after 3 seconds");
}

#[tokio::test]
async fn its_suite_counts_only_where_no_known_one_can_start_and_nothing_of_it_is_kept() {
    let world = World::new().await;
    let suite = "echo 1..1; echo 'ok 1 - other'";
    for (settings, counts) in [
        ("", true),
        ("test = 'absent'", true),
        ("test = ''", false),
        ("test = 'helper'", false),
    ] {
        let words = json!({"setup_command": INSTALL, "suite_command": suite});

        let proof = proof(&world, settings, [fix(), claim(words)]).await;

        assert_eq!(proof["verdict"], "proven", "{settings}");
        assert_eq!(proof["suite_command"] == suite, counts, "{settings}");
        assert_eq!(
            proof["warnings"].as_array().unwrap().len(),
            1 + usize::from(counts),
            "{proof:#}"
        );
    }
    assert!(!world.data().join("cache/set-up").exists());
}
