//! Models that go wrong, seen through a whole run.

use fake_model::{call, rate_limited, refusal, say, spending_cap, status};
use serde_json::json;

use crate::world::*;

#[tokio::test]
async fn a_reply_cut_off_in_a_write_writes_nothing_and_retries_are_bounded() {
    for provider in PROVIDERS {
        let world = World::with_provider(provider).await;
        let write = call(
            "write_file",
            json!({"path": "port.txt", "content": "1".repeat(200)}),
        );
        world.model.script(vec![write.cut_off(); 4]);

        world.fix().await.exits(1).says("output token limit");

        assert_has(
            world.model.requests()[1].last_result(),
            "nothing was written",
        );
        world.model.assert_finished();
    }
}

#[tokio::test]
async fn passing_faults_are_retried_and_partial_replies_dropped() {
    let world = World::new().await;
    let broken = sh("echo broken >> port.txt").saying("PARTIAL");
    world.model.script([
        broken.clone().then_overloaded(),
        broken.then_disconnect(),
        rate_limited(1),
    ]);
    world.model.script([sh("echo 1 >> port.txt"), submit()]);

    let ran = world.fix().await.exits(0);

    assert_eq!((ran.all("note").len(), ran.all("thinking").len()), (3, 0));
    assert_eq!(world.git(&["show", "out:port.txt"]), "0\n1");
}

#[tokio::test]
async fn a_fatal_error_stops_at_once_and_keeps_any_work() {
    for (fault, cause) in [
        (status(401), "ANTHROPIC_API_KEY"),
        (spending_cap(), "spending"),
        (refusal(), "refused"),
    ] {
        let world = World::new().await;
        world
            .model
            .script([fault.clone(), sh("echo 1 > port.txt"), fault]);

        assert_has(world.fix().await.exits(1).last("error").to_string(), cause);
        assert_has(
            world.fix().await.exits(3).solution()["unfinished"].to_string(),
            cause,
        );

        world.model.assert_finished();
    }
}

#[tokio::test]
async fn a_compatible_servers_calls_all_run() {
    let world = World::with_provider("openai-compatible").await;
    let both = |a: &str, b: &str| {
        sh(format!("echo {a}")).and_call("run_command", json!({"command": format!("echo {b}")}))
    };

    let results = world
        .results([both("a", "b").same_index(), both("c", "d").no_index()])
        .await;

    assert_eq!(results.concat(), "a\nb\nc\nd\n");
}

#[tokio::test]
async fn a_server_that_drops_context_in_silence_is_noticed() {
    let world = World::with_provider("openai-compatible").await;
    world.commit(&[(
        "long.txt",
        &"Words that fill the window of a small model.\n".repeat(800),
    )]);
    world.model.silently_truncate(4096);
    world.model.script([
        call("read_file", json!({"path": "long.txt"})),
        say("What task?"),
    ]);

    world.fix().await.exits(1).says("OLLAMA_CONTEXT_LENGTH");
}

#[tokio::test]
async fn a_call_written_as_text_is_corrected_and_never_taken_for_an_answer() {
    let world = World::with_provider("openai-compatible").await;
    let text = say(r#"{"name": "read_file", "arguments": {"path": "port.txt"}}"#);
    world.model.script([text.clone(), say(""), sh("true")]);
    world.model.script(vec![text; 4]);

    world.fix().await.exits(1).says("tool calls as text");

    assert_has(&world.model.requests()[1].user_texts()[1], "Nothing ran");
    world.model.assert_finished();
}

#[tokio::test]
async fn going_in_circles_gets_a_warning_and_then_a_stop_that_keeps_the_work() {
    let world = World::new().await;
    world.model.script([sh("echo 1 > port.txt")]);
    world
        .model
        .script([sh("ls"), sh("pwd")].into_iter().cycle().take(10));

    world.fix().await.exits(3).says("kept repeating");

    assert_has(world.model.requests()[5].last_result(), "[Warning");
    world.model.assert_finished();
}

#[tokio::test]
async fn the_same_test_between_new_edits_is_no_circle() {
    let world = World::new().await;

    let results = world
        .results((0..10).flat_map(|n| [sh(format!("echo {n} > port.txt")), sh("false")]))
        .await;

    assert_lacks(results.concat(), "[Warning");
}

#[tokio::test]
async fn a_full_context_is_compacted_once_and_a_revision_goes_on_from_there() {
    for provider in PROVIDERS {
        let mut world = World::with_provider(provider).await;
        world.set("PULLWRIGHT_CONTEXT_TOKENS", 20_000);
        world.model.script([
            call(
                "update_plan",
                json!({"items": [{"text": "THE PLAN", "done": true}]}),
            )
            .thinking("Plan."),
            sh("echo 1 > port.txt; echo LATEST STEP")
                .and_call("update_plan", json!({}))
                .thinking("Act.")
                .tokens(17_000, 10),
            say("THE SUMMARY").and_call("run_command", json!({"command": "rm port.txt"})),
            submit(),
            submit(),
        ]);

        let id = world
            .json(&["fix", "--task", "THE TASK"])
            .await
            .exits(3)
            .says("compacted")
            .id();
        world
            .json(&["revise", &id, "Again", "--yes"])
            .await
            .exits(0);

        let requests = world.model.requests();
        assert!(
            requests[2].extends(&requests[1]) && requests[4].extends(&requests[3]),
            "{provider}"
        );
        let [restart] = &requests[3].user_texts()[..] else {
            panic!()
        };
        for part in ["THE TASK", "THE SUMMARY", "- [x] THE PLAN", "LATEST STEP\n"] {
            assert_has(restart, part);
        }
        world.model.assert_finished();
    }
}

#[tokio::test]
async fn an_overflow_is_compacted_unless_the_task_alone_is_too_long() {
    let world = World::new().await;
    world.model.context(6000);
    world
        .model
        .script([sh("echo 1 > port.txt; seq 9000"), submit()]);
    world.fix().await.exits(0).says("compacted");

    world.model.context(100);
    world
        .text(&["fix", "--task", "Go"])
        .await
        .exits(1)
        .says("PULLWRIGHT_CONTEXT_TOKENS");
}
