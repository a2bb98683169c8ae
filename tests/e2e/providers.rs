//! Models and gateways as operators have them.

use fake_model::{KEY, raw, say};
use serde_json::json;

use crate::{gateway::cached_share, vendor::Cli, world::*};

#[tokio::test]
async fn effort_reaches_every_engines_model_and_its_narration_is_seen() {
    for (provider, pointer) in [
        ("anthropic", "/output_config/effort"),
        ("openai", "/reasoning/effort"),
        ("openai-compatible", "/reasoning_effort"),
        ("claude", "/output_config/effort"),
        ("codex", "/reasoning/effort"),
    ] {
        let mut world = match provider {
            "claude" | "codex" => Cli::new(provider, World::new().await).world,
            _ => World::with_provider(provider).await,
        };
        if provider == "openai-compatible" {
            world.set("PULLWRIGHT_MODEL", "openai/gpt-6.2-sol");
        }
        world
            .model
            .respond(|_| say("No.").thinking("Reading the parser."));

        let ran = world.fix().await.exits(0);
        world
            .json(&["fix", "--task", "Why?", "--effort", "High"])
            .await
            .exits(0);

        let efforts = world
            .model
            .requests()
            .into_iter()
            .map(|it| it.body.pointer(pointer).cloned());
        assert_eq!(
            Vec::from_iter(efforts.flatten()),
            ["medium", "high"],
            "{provider}"
        );
        assert_eq!(
            ran.all("thinking")[0]["content"],
            "Reading the parser.",
            "{provider}"
        );
    }
}

#[tokio::test]
async fn a_gateway_gets_its_token_and_headers_and_no_error_repeats_them() {
    let mut world = World::new().await;
    world.env.remove("ANTHROPIC_API_KEY");
    world.set("ANTHROPIC_AUTH_TOKEN", KEY);
    world.set("ANTHROPIC_WORKSPACE_ID", "wrkspc_1");
    world.set(
        "ANTHROPIC_CUSTOM_HEADERS",
        "X-Pass: open:sesame\r\nanthropic-beta: own",
    );
    world
        .model
        .respond(|_| raw(403, "text/plain", "open:sesame has expired"));

    for provider in ["anthropic", "claude"] {
        if provider == "claude" {
            world = Cli::new(provider, world).world;
        }
        world.fix().await.exits(1).says("[key] has expired");

        let header = |name| world.model.header(name).join(",");
        assert_eq!(header("authorization"), format!("Bearer {KEY}"));
        assert_eq!(header("x-api-key"), "");
        assert_eq!(header("x-pass"), "open:sesame");
        assert_eq!(header("anthropic-workspace-id"), "wrkspc_1");
        let betas = header("anthropic-beta");
        assert!(betas.ends_with("own"), "{betas}");
        assert_eq!(betas.contains("claude-code"), provider == "claude");
    }

    world.set("PROVIDER", "openai");
    world.set("OPENAI_ORG_ID", "org-1");
    world.set("OPENAI_CUSTOM_HEADERS", "X-Team: red");
    world.fix().await.exits(1);
    assert_eq!(world.model.header("openai-organization"), ["org-1"]);
    assert_eq!(world.model.header("x-team"), ["red"]);
    world.set("OPENAI_CUSTOM_HEADERS", "X-Team=red");
    world
        .text(&["runs"])
        .await
        .exits(2)
        .says("Mend OPENAI_CUSTOM_HEADERS: line 1");
}

#[tokio::test]
async fn an_unpriced_model_is_free_only_on_a_local_server_with_no_key() {
    let mut world = World::with_provider("openai-compatible").await;
    world.model.respond(|_| say("No."));
    assert!(world.fix().await.last("usage")["cost_usd"].is_null());

    world.env.remove("OPENAI_API_KEY");
    assert_eq!(world.fix().await.last("usage")["cost_usd"], 0.0);

    world.set("PULLWRIGHT_MODEL", "anthropic/claude-sonnet-5.6");
    assert!(world.fix().await.last("usage")["cost_usd"].as_f64() > Some(0.0));
}

#[tokio::test]
async fn the_operator_can_state_every_fact() {
    let world = World::with_provider("openai-compatible").await;
    world.configure("[model.small-model]\ncontext_tokens = 400000\noutput_tokens = 70000\nthinks = true\nfamily = 'GPT'");
    world.model.script([say("No.")]);

    world.fix().await.exits(0);

    let request = world.model.requests().remove(0);
    assert_eq!(request.body["max_completion_tokens"], 70_000);
    assert_eq!(request.body["reasoning_effort"], "medium");
    assert!(request.tool_names().contains(&"apply_patch".into()));
    let size = request.system().len() + request.body["tools"].to_string().len();
    assert!(size < 12_000, "the prompt and the tools have {size} bytes");
}

#[tokio::test]
async fn doctor_catches_a_misspelt_model_and_lets_an_unlisted_one_pass() {
    let mut world = World::new().await;
    world
        .model
        .list(&["claude-haiku-4-5-20251001", "team-coder"]);
    for (model, code, words) in [
        ("claude-sonet-5", 2, "Did you mean claude-sonnet-5?"),
        ("team-codr", 2, "Did you mean team-coder?"),
        ("claude-haiku-4-5", 0, "for a million tokens\n"),
        ("team-coderv", 0, "may serve it even so"),
        ("claude-haiku-4.5", 0, "may serve it even so"),
        ("claude-sonnet-5-9", 0, "may serve it even so"),
    ] {
        world.set("PULLWRIGHT_MODEL", model);
        world.text(&["doctor"]).await.exits(code).says(words);
    }
}

#[tokio::test]
async fn a_long_run_is_read_from_the_cache() {
    for (provider, model) in [
        ("anthropic", "claude-sonnet-5-6"),
        ("openai-compatible", "anthropic/claude-sonnet-5.6"),
    ] {
        let mut world = World::with_provider(provider).await;
        world.set("PULLWRIGHT_MODEL", model);
        let share = cached_share(&world).await;
        assert!(share > 0.9, "{provider}: {share}");
    }
}

#[tokio::test]
async fn long_turns_with_no_cache_reads_get_one_note() {
    let world = World::new().await;
    let turns = (0..7).map(|turn| sh(format!("echo {turn} > port.txt")).tokens(30_000, 10));
    world.model.script(turns.chain([submit()]));

    let notes = json!(world.fix().await.exits(0).all("note")).to_string();

    assert_eq!(notes.matches("reports no cache reads").count(), 1);
}

#[tokio::test]
async fn thinking_that_is_no_longer_accepted_costs_no_run() {
    let world = World::new().await;
    let stale = raw(
        400,
        "text/plain",
        "messages.1.content.0: Invalid `signature` in `thinking` block",
    );
    world
        .model
        .script([sh("echo 1 > port.txt").thinking("Hm."), stale, submit()]);

    world.fix().await.exits(0).says("goes on from the plan");
}

#[tokio::test]
async fn codex_goes_on_where_summaries_are_refused() {
    let cli = Cli::new("codex", World::new().await);
    cli.world.model.respond(
        |request| match request.body["reasoning"]["summary"].as_str() {
            Some("auto") => raw(
                400,
                "text/plain",
                "Your organization must be verified to generate reasoning summaries",
            ),
            _ => say("No."),
        },
    );

    assert_eq!(cli.world.fix().await.exits(0).last("done")["answer"], "No.");
    assert_eq!(cli.world.model.request_count(), 2);
}
