//! A run ends when the work does, on every engine.

use fake_model::{Turn, call, refusal, say};
use serde_json::json;

use crate::{vendor::Cli, world::*};

const ENGINES: [&str; 3] = ["builtin", "claude", "codex"];

/// A machine with an engine, and the turns in which its model runs a command, plans and submits.
async fn with(engine: &'static str, command: &str) -> (World, [Turn; 3]) {
    let world = World::new().await;
    let plan =
        json!({"items": [{"text": "Find it", "done": true}, {"text": "Mend it", "done": false}]});
    if engine == "builtin" {
        return (world, [sh(command), call("update_plan", plan), submit()]);
    }
    let cli = Cli::new(engine, world);
    let turns = [
        cli.sh(command),
        cli.tool("mcp__pullwright__update_plan", plan),
        cli.submit(),
    ];
    (cli.world, turns)
}

#[tokio::test]
async fn a_progress_note_gets_a_reminder() {
    for engine in ENGINES {
        let (world, [edit, plan, submit]) = with(engine, "echo 1 > port.txt").await;
        world.model.script([
            edit,
            say("Now the plan."),
            plan,
            say("Next I will write the fix."),
            submit,
        ]);

        let ran = world.fix().await.exits(0);

        assert_eq!(ran.solution()["title"], "Refuse port 0");
        let requests = world.model.requests();
        assert_has(&requests[2].raw, "files that you have not submitted");
        assert_has(&requests[4].raw, r"still has these open:\n- Mend it\n");
    }
}

#[tokio::test]
async fn after_two_reminders_a_reply_is_the_answer() {
    let (world, [_, plan, _]) = with("builtin", "").await;
    world
        .model
        .script([plan, say("Soon."), say("Soon."), say("It cannot be done.")]);

    let ran = world.fix().await.exits(0);

    assert_eq!(ran.last("done")["answer"], "It cannot be done.");
    world.model.assert_finished();
}

#[tokio::test]
async fn the_model_is_told_to_submit_while_it_still_can() {
    let limits = [
        ("PULLWRIGHT_MAX_TURNS", 6, "turns: 3 left"),
        ("PULLWRIGHT_MAX_COST", 1, "on cost"),
    ];
    for (engine, (limit, value, words)) in ENGINES.into_iter().zip(limits.into_iter().cycle()) {
        let (mut world, [edit, _, submit]) = with(engine, "date +%N | tee -a port.txt").await;
        world.set(limit, value);
        world
            .model
            .respond(move |request| match request.raw.contains(words) {
                true => submit.clone(),
                false => edit.clone().tokens(1000, 18_000),
            });

        let ran = world.fix().await.exits(0);

        assert!(ran.solution()["unfinished"].is_null());
        assert_eq!(world.model.request_count(), 4, "{engine}");
    }
}

#[tokio::test]
async fn a_refusal_shows_its_category() {
    for engine in ["builtin", "claude"] {
        let (world, _) = with(engine, "").await;
        world.model.respond(|_| refusal().category("cyber"));

        let ran = world.fix().await.exits(1);

        assert_has(
            ran.last("error")["message"].to_string(),
            "refused to go on (category: cyber)",
        );
    }
}

#[tokio::test]
async fn the_vendors_fall_back_model_goes_on_and_is_paid_at_its_own_price() {
    let (world, [edit, _, submit]) = with("builtin", "echo 1 > port.txt").await;
    let edit = edit.thinking("Hm.").by_fallback("claude-opus-5");
    world.model.script([
        refusal().category("cyber").tokens(1000, 0),
        edit.tokens(1000, 100),
        submit.tokens(0, 0),
    ]);

    let ran = world
        .fix()
        .await
        .exits(0)
        .says("(category: cyber), so claude-opus-5 goes on");

    assert_eq!(ran.all("tool_call").len(), 2);
    let cost = ran.last("usage")["cost_usd"].as_f64().unwrap();
    assert!((cost - (0.003 + 0.0075)).abs() < 1e-9, "{cost}");
    world.model.assert_finished();
}

#[tokio::test]
async fn claude_code_may_name_its_model_by_an_alias_and_turn_to_another() {
    let (mut world, [edit, _, submit]) = with("claude", "echo 1 > port.txt").await;
    world.set("PULLWRIGHT_MODEL", "sonnet");
    world
        .model
        .respond(move |request| match request.results().len() {
            _ if request.body["model"] == "claude-sonnet-5-6" => refusal().category("cyber"),
            0 => edit.clone(),
            _ => submit.clone(),
        });

    let ran = world
        .fix()
        .await
        .exits(0)
        .says("The work goes on with claude-");

    assert!(ran.last("usage")["cost_usd"].as_f64() > Some(0.0));
}

#[tokio::test]
async fn one_dear_turn_brings_no_warning_and_an_answer_in_the_last_turn_stands() {
    let (mut world, [look, plan, _]) = with("builtin", "true").await;
    world.set("PULLWRIGHT_MAX_TURNS", 5);
    world.model.script([
        plan.clone().tokens(1000, 150_000),
        look.clone(),
        plan,
        look,
        say("Because."),
    ]);

    let ran = world.fix().await.exits(0);

    assert_lacks(&world.model.requests()[1].raw, "near its limit");
    assert_eq!(ran.last("done")["answer"], "Because.");
}
