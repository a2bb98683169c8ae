//! Servers that we did not write, and a long run through them.

use std::{net::TcpListener, process::Stdio, time::Duration};

use fake_model::{KEY, call};
use serde_json::json;
use tokio::process::Child;

use crate::world::*;

/// A server on a port of its own, until this is dropped.
pub struct Running {
    pub url: String,
    _process: Child,
}

/// What `scripts/live` has installed.
pub fn installed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: use scripts/live"))
}

/// Starts `program` with nothing of this machine's environment, and waits until `route` answers.
pub async fn start(world: &World, program: &str, args: &[&str], route: &str) -> Running {
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let mut command = world.command(program);
    command
        .env_clear()
        .env("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        .env("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True");
    command
        .args(args)
        .args(["--host", "127.0.0.1", "--port", &port.to_string()]);
    let process = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let url = format!("http://127.0.0.1:{port}");
    for _ in 0..600 {
        let answer = client().get(format!("{url}{route}")).send().await;
        if answer.is_ok_and(|it| it.status().is_success()) {
            return Running {
                url,
                _process: process,
            };
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    panic!("{program} did not start");
}

/// Puts LiteLLM's proxy between Pullwright and the scripted model.
pub async fn through_litellm(world: &mut World) -> Running {
    let url = world.model.url();
    let route = |name: &str, vendor: &str, base: String| {
        let params = json!({"model": format!("{vendor}/{name}"), "api_base": base, "api_key": KEY});
        json!({"model_name": name, "litellm_params": params})
    };
    let models = [
        route("claude-sonnet-5-5", "anthropic", url.clone()),
        route("gpt-6.1-sol", "openai", format!("{url}/v1")),
    ];
    let config = json!({"model_list": models, "general_settings": {"master_key": "sk-invented-gateway-key"}});
    world.write("../litellm.yaml", config.to_string());
    let args = ["--config", "../litellm.yaml", "--telemetry", "False"];
    let proxy = start(
        world,
        &installed("PULLWRIGHT_TEST_LITELLM"),
        &args,
        "/health/liveliness",
    )
    .await;
    world.env.remove("ANTHROPIC_API_KEY");
    world.set("ANTHROPIC_AUTH_TOKEN", "sk-invented-gateway-key");
    world.set("OPENAI_API_KEY", "sk-invented-gateway-key");
    world.set("ANTHROPIC_BASE_URL", &proxy.url);
    world.set("OPENAI_BASE_URL", format!("{}/v1", proxy.url));
    proxy
}

/// The share of input tokens that are cache reads, in a run of 60 turns with a repair.
pub async fn cached_share(world: &World) -> f64 {
    world.model.cache();
    let look = |turn: u32| sh(format!("seq {turn}000 {turn}400")).thinking("Next.");
    // More blocks than a provider looks back over.
    let many = (0..12).fold(look(99), |turn, line| {
        turn.and_call("run_command", json!({"command": format!("echo {line}")}))
    });
    let words = json!({"title": "Refuse port 0", "summary": "Done.", "commit_message": "Port", "test_command": "grep 2 port.txt"});
    world.model.script((1..=40).map(look));
    world
        .model
        .script([many, sh("echo 1 > port.txt"), call("submit", words.clone())]);
    world.model.script((41..=55).map(look));
    world
        .model
        .script([sh("echo 2 > port.txt"), call("submit", words)]);

    let ran = world
        .json(&["fix", "--task", "Refuse port 0"])
        .await
        .exits(3);

    world.model.assert_finished();
    let usage = ran.last("usage");
    usage["cached_tokens"].as_f64().unwrap() / usage["input_tokens"].as_f64().unwrap()
}
