//! What the key broker and the sandbox add to the vendors' CLIs.

use std::time::{Duration, Instant};

use fake_model::say;

use crate::{vendor::Cli, world::*};

/// Prints the seconds to the first text and to the end, for five replies.
const ASK: &str = r#"for _ in 1 2 3 4 5; do
    start=$EPOCHREALTIME
    curl -sN -H "x-api-key: $ANTHROPIC_API_KEY" -H 'anthropic-version: 2023-06-01' "$ANTHROPIC_BASE_URL/v1/messages" \
        -d '{"model":"claude-sonnet-5-5","max_tokens":9,"stream":true,"messages":[{"role":"user","content":"Hi"}]}' |
        { grep -qm1 text_delta; first=$EPOCHREALTIME; cat >/dev/null; echo "$start $first $EPOCHREALTIME"; }
done > port.txt; echo '{"type":"result"}'"#;

pub async fn overhead() {
    stream().await;
    for name in ["claude", "codex"] {
        twenty_turns(name).await;
    }
}

fn medians(lines: &str) -> String {
    let rows = Vec::from_iter(
        lines
            .lines()
            .map(|line| Vec::from_iter(line.split(' ').flat_map(str::parse::<f64>))),
    );
    let [first, whole] = [1, 2].map(|column| {
        let mut times = Vec::from_iter(
            rows.iter()
                .map(|row| Duration::from_secs_f64(row[column] - row[0])),
        );
        times.sort();
        times[times.len() / 2]
    });
    format!("first text after {first:.0?}, whole after {whole:.3?}")
}

async fn stream() {
    let mut cli = Cli::new("claude", World::new().await);
    cli.replace(ASK);
    let world = &cli.world;
    world.model.script(vec![
        say("word ".repeat(200))
            .paced(Duration::from_millis(40));
        10
    ]);
    world.fix().await.exits(0);
    println!(
        "a reply through the broker: {}",
        medians(&world.git(&["show", "out:port.txt"]))
    );
    Ran::wait(world.command("claude").spawn().unwrap())
        .await
        .exits(0);
    println!(
        "a reply without it: {}",
        medians(&std::fs::read_to_string(world.path("port.txt")).unwrap())
    );
    world.model.assert_finished();
}

async fn twenty_turns(name: &'static str) {
    let cli = Cli::new(name, World::new().await);
    let world = &cli.world;
    let mut alone = cli.alone();
    alone.args(
        match name {
            "claude" => {
                "-p Go --model claude-sonnet-5-5 --permission-mode dontAsk --tools Bash --allowedTools Bash"
            }
            _ => "exec -s danger-full-access -m gpt-6.2-sol Go",
        }
        .split(' '),
    );

    for last in [cli.submit(), say("Done.")] {
        let turns = (0..19).map(|turn| cli.sh(&format!("echo {turn} >> port.txt")));
        world.model.script(turns.chain([last]));
    }
    let start = Instant::now();
    world.fix().await.exits(0);
    let through = start.elapsed();
    Ran::wait(alone.spawn().unwrap()).await.exits(0);
    println!(
        "20 turns of {name}: {through:.2?} through Pullwright, {:.2?} alone",
        start.elapsed() - through
    );
    world.model.assert_finished();
}

impl Cli {
    /// The CLI by itself, set to talk to the scripted model and to nothing else.
    pub fn alone(&self) -> tokio::process::Command {
        let world = &self.world;
        let settings = format!(
            "model_provider = 'fake'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
         features = {{ plugins = false, apps = false }}\nallow_login_shell = false\n\
         model_providers.fake = {{ name = 'fake', base_url = '{}/v1', env_key = 'OPENAI_API_KEY' }}",
            world.model.url()
        );
        world.write("../home/.codex/config.toml", settings);
        let mut command = world.command(self.name);
        command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        command
    }
}
