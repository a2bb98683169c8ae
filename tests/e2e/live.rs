//! Against LiteLLM's proxy and llama.cpp's server: `scripts/live`.

use fake_model::{call, refusal, say, status};
use serde_json::json;

use crate::{gateway::*, world::*};

const ROUTES: [(&str, &str); 3] = [
    ("anthropic", "claude-sonnet-5-5"),
    ("openai-compatible", "claude-sonnet-5-5"),
    ("openai", "gpt-6.1-sol"),
];

#[tokio::test]
#[ignore = "needs LiteLLM: use scripts/live"]
async fn litellm_passes_on_thinking_images_errors_and_the_cache() {
    let mut world = World::new().await;
    world.write("logo.png", fake_github::png(4, 4));
    world.commit(&[]);
    let _proxy = through_litellm(&mut world).await;
    for (provider, model) in ROUTES {
        world.set("PROVIDER", provider);
        world.set("PULLWRIGHT_MODEL", model);
        world.text(&["doctor"]).await.exits(0);

        let look = call("read_file", json!({"path": "logo.png"})).thinking("A picture.");
        world.model.script([
            look,
            sh("echo 1 > port.txt"),
            say("Nearly.").thinking("Hm."),
            submit(),
        ]);
        let ran = world
            .json(&["fix", "--task", "Refuse port 0"])
            .await
            .exits(3);
        world.model.assert_finished();
        assert_eq!(ran.all("thinking")[0]["content"], "A picture.");
        assert_eq!(world.model.requests().pop().unwrap().images().len(), 1);

        world.model.script([status(400)]);
        world.fix().await.exits(1).says("Scripted error 400");
        world.model.script([refusal()]);
        world.fix().await.exits(1).says("refused to go on");

        let share = cached_share(&world).await;
        println!(
            "{provider} through LiteLLM: {:.1}% cache reads",
            share * 100.0
        );
        assert!(share > 0.9);
    }
}

#[tokio::test]
#[ignore = "needs llama.cpp and a model: use scripts/live"]
async fn a_tiny_model_on_llama_cpp_ends_cleanly_with_the_right_cause() {
    let model = installed("PULLWRIGHT_TEST_GGUF");
    for window in ["8192", "1024"] {
        let mut world = World::with_provider("openai-compatible").await;
        let args = [
            "--model",
            &model,
            "--alias",
            "small-model",
            "--jinja",
            "--ctx-size",
            window,
            "--seed",
            "1",
            "--threads",
            "1",
        ];
        let server = start(
            &world,
            &installed("PULLWRIGHT_TEST_LLAMA"),
            &args,
            "/health",
        )
        .await;
        world.env.remove("OPENAI_API_KEY");
        world.set("OPENAI_BASE_URL", format!("{}/v1", server.url));
        world.set("PULLWRIGHT_CONTEXT_TOKENS", 8192);
        world.set("PULLWRIGHT_MAX_TURNS", 6);
        world.configure("[model.small-model]\noutput_tokens = 256");
        world
            .text(&["doctor"])
            .await
            .exits(0)
            .says("$0 in and $0 out");

        let ran = world.fix().await;

        let last = ran.events().pop().unwrap();
        println!("With a window of {window}: {last}");
        if window == "1024" {
            ran.exits(1).says("does not fit the model's context window");
            continue;
        }
        let cause = last["message"].as_str().unwrap_or_default();
        let is_the_models = cause.starts_with("The model keeps")
            || cause.starts_with("The model's replies")
            || cause.contains("6 turns");
        assert!(last["answer"].is_string() || is_the_models, "{last}");
        assert_eq!(ran.last("usage")["cost_usd"], 0.0);
    }
}
