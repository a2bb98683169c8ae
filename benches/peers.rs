//! Pullwright's own overhead beside that of other agents, each against the same scripted model.

use std::{
    fs,
    path::Path,
    process::Stdio,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use fake_model::{Turn, raw, say};
use serde_json::json;
use tokio::process::Command;

use crate::{REPEATS, median, vendor::Cli, world::*};

const TURNS: usize = 20;
const TASK: &str = "Append the numbers to port.txt.";

#[derive(Clone, Copy, Debug)]
enum Agent {
    Pullwright,
    ClaudeCode,
    ClaudeCodeBare,
    Codex,
    /// mini-swe-agent.
    Mini,
}

/// An agent that is ready to start, with what its model will say.
struct Prepared {
    world: World,
    command: Command,
    turns: Vec<Turn>,
}

impl Agent {
    async fn prepare(self) -> Prepared {
        let world = World::new().await;
        let commands = (1..=TURNS).map(|nth| format!("echo {nth} >> port.txt"));
        let claude = "-p --output-format stream-json --verbose --model claude-sonnet-5-5 \
            --permission-mode dontAsk --allowedTools Bash";
        let (name, flags) = match self {
            Self::Pullwright => {
                let mut command = world.command(binary());
                command.args(["fix", "--task", TASK, "--yes", "--json", "--branch", "out"]);
                let turns = commands.map(sh).chain([submit()]).collect();
                return Prepared {
                    world,
                    command,
                    turns,
                };
            }
            Self::Mini => return mini_swe_agent(world, commands),
            Self::ClaudeCode => ("claude", claude.to_owned()),
            Self::ClaudeCodeBare => ("claude", format!("{claude} --bare")),
            Self::Codex => (
                "codex",
                "exec --json -s danger-full-access -m gpt-6.2-sol".into(),
            ),
        };
        let cli = Cli::new(name, world);
        let mut command = cli.alone();
        command.args(flags.split(' ')).args(["--", TASK]);
        let turns = commands
            .map(|it| cli.sh(&it))
            .chain([say("Done.")])
            .collect();
        Prepared {
            world: cli.world,
            command,
            turns,
        }
    }
}

/// `scripts/bench` installs it.
fn mini_swe_agent(world: World, commands: impl Iterator<Item = String>) -> Prepared {
    let binaries = std::env::var("PULLWRIGHT_BINARIES").expect("scripts/bench sets this");
    let mut command = world.command(Path::new(&binaries).join("../mini-swe-agent/bin/mini"));
    command
        .args([
            "--yolo",
            "--exit-immediately",
            "-l",
            "0",
            "-m",
            "openai/gpt-4o",
            "-t",
            TASK,
        ])
        .env("MSWEA_CONFIGURED", "true")
        .env("MSWEA_COST_TRACKING", "ignore_errors")
        .env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    let last = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT".to_owned();
    // It does not stream.
    let bash = |(number, command)| {
        let function =
            json!({ "name": "bash", "arguments": json!({ "command": command }).to_string() });
        let call =
            json!({ "id": format!("call_{number}"), "type": "function", "function": function });
        let message = json!({ "role": "assistant", "content": "Next.", "tool_calls": [call] });
        let choice = json!({ "index": 0, "message": message, "finish_reason": "tool_calls" });
        let usage = json!({ "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 });
        let reply = json!({ "id": "1", "object": "chat.completion", "model": "gpt-4o", "choices": [choice], "usage": usage });
        raw(200, "application/json", reply.to_string())
    };
    let turns = commands.chain([last]).enumerate().map(bash).collect();
    Prepared {
        world,
        command,
        turns,
    }
}

/// Milliseconds to the first request, milliseconds of each turn less the model's, and the peak in MiB.
async fn measure(agent: Agent, thinking: Duration) -> [f64; 3] {
    let Prepared {
        world,
        mut command,
        turns,
    } = agent.prepare().await;
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let log = arrivals.clone();
    world.model.respond(move |_| {
        let mut log = log.lock().unwrap();
        log.push(Instant::now());
        turns[log.len() - 1].clone().after(thinking)
    });

    let start = Instant::now();
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let pid = child.id().unwrap().to_string();
    let mut peak = 0;
    let status = loop {
        peak = peak.max(resident_pages(&pid));
        if let Ok(status) = tokio::time::timeout(Duration::from_millis(20), child.wait()).await {
            break status.unwrap();
        }
    };

    assert!(status.success(), "{agent:?}: {status}");
    let appended = match agent {
        Agent::Pullwright => world.git(&["show", "out:port.txt"]),
        _ => fs::read_to_string(world.path("port.txt")).unwrap(),
    };
    assert_eq!(appended.lines().count(), TURNS + 1, "{agent:?}");
    let arrivals = arrivals.lock().unwrap();
    let turn = (arrivals[TURNS] - arrivals[0]) / TURNS as u32 - thinking;
    let [first, turn] = [arrivals[0] - start, turn].map(|time| time.as_secs_f64() * 1000.0);
    [
        first,
        turn,
        (peak * rustix::param::page_size()) as f64 / f64::from(1 << 20),
    ]
}

/// The memory of a process and of all below it.
fn resident_pages(pid: &str) -> usize {
    const FORKED_WITHOUT_EXEC: usize = 0x40;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let fields = Vec::from_iter(stat.rsplit(") ").next().unwrap().split(' '));
    let number = |index: usize| fields.get(index).map_or(0, |it| it.parse().unwrap_or(0));
    // Such a process only shows its parent's pages.
    let mut pages = if number(6) & FORKED_WITHOUT_EXEC == 0 {
        number(21)
    } else {
        0
    };
    for thread in fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten()
    {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        pages += children
            .split_whitespace()
            .map(resident_pages)
            .sum::<usize>();
    }
    pages
}

pub async fn compare() {
    use Agent::*;
    let agents = [Pullwright, ClaudeCode, ClaudeCodeBare, Codex, Mini];
    let mut runs = agents.map(|_| Vec::new());
    // They take turns, since the machine's speed drifts. The first round only warms the caches.
    for round in 0..=2 * REPEATS - 1 {
        for (agent, runs) in agents.into_iter().zip(&mut runs) {
            let [start, turn, peak] = measure(agent, Duration::from_millis(100)).await;
            let [_, instant_turn, _] = measure(agent, Duration::ZERO).await;
            if round > 0 {
                runs.push([start, turn, instant_turn, peak]);
            }
        }
    }
    let medians = runs.map(|runs| {
        [0, 1, 2, 3].map(|column| median(runs.iter().map(|run| run[column]).collect()))
    });
    println!(
        "ms to the first request, ms a turn, ms a turn with an instant model, MiB at the peak"
    );
    for (agent, figures) in agents.iter().zip(medians) {
        println!("{agent:?}: {figures:.1?}");
    }
    let best = |column: usize| {
        medians[1..]
            .iter()
            .map(|it| it[column])
            .fold(f64::MAX, f64::min)
    };
    let ratios = [0, 1, 2, 3].map(|column| medians[0][column] / best(column));
    println!("Pullwright over the best of the others: {ratios:.2?}");
}
