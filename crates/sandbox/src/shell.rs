//! Runs a person's or a model's command in the project's environment, within limits on time and
//! output.

use std::{
    fmt,
    pin::pin,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use anyhow::Result;
use futures::future::BoxFuture;
use tokio::{
    io::{AsyncRead, AsyncReadExt, copy, sink},
    time::{sleep, timeout},
};

use crate::{Command, Sandbox, cut::Cut};

/// The path of a bash script that every command sources first, where it exists.
pub const PROFILE: &str = "/var/tmp/.pullwright-profile";

const MAX_OUTPUT_BYTES: usize = 1 << 30;

/// How long output may trail the shell's exit. Only a process left in the background makes us wait.
const TRAILING: Duration = Duration::from_millis(100);

/// A shell's exit code for SIGKILL, and how long a container's watchdog may take to see that the kernel sent it.
const KILLED: i32 = 137;
const TO_HEAR_OF_A_KILL: Duration = Duration::from_millis(300);

/// Should the host run out of memory, its kernel is asked to kill a command before any other process.
const RUN: &str = r#"echo 1000 2>/dev/null >/proc/self/oom_score_adj
    export PULLWRIGHT_COMMAND=$3; [[ ! -f $2 ]] || source "$2"; exec -a bash "$BASH" -c "$1" 2>&1"#;

/// Kills a command's processes by a variable: a process can leave its group, but it passes its
/// environment on.
const KILL: &str = r#"for _ in 1 2 3; do
        for file in $(grep -lzx "PULLWRIGHT_COMMAND=$1" /proc/[0-9]*/environ); do kill -9 "${file//[^0-9]}"; done
    done 2>/dev/null; true"#;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    TimedOut(Duration),
    /// It was killed for printing too much.
    Flooded,
}

/// A command that has ended.
#[derive(Clone, Debug)]
pub struct Ran {
    /// Both streams, masked and cut to size, then whatever the sandbox refused or ended.
    pub output: String,
    pub exit: Exit,
}

impl Ran {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}

/// The output, then how the command ended unless it plainly succeeded.
impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.exit, self.output.trim_end()) {
            (Exit::Code(code), "") => write!(f, "[No output. Exit code {code}.]"),
            (Exit::Code(0), _) => f.write_str(&self.output),
            (Exit::Code(code), output) => write!(f, "{output}\n[Exit code {code}.]"),
            (Exit::TimedOut(time), output) => {
                write!(
                    f,
                    "{output}\n[Timed out after {} seconds, and killed.]",
                    time.as_secs()
                )
            }
            (Exit::Flooded, output) => write!(f, "{output}\n[Killed after 1 GiB of output.]"),
        }
    }
}

/// Runs `command` for at most `time`, and keeps `room` bytes of its output. Returns when the shell
/// does: what it left in the background keeps running.
pub async fn run(sandbox: &dyn Sandbox, command: &str, time: Duration, room: usize) -> Result<Ran> {
    run_until(
        sandbox,
        command,
        async {
            sleep(time).await;
            time
        },
        room,
    )
    .await
}

/// The same, for a limit that is not known at the start. `limit` ends when time is up, with its length.
pub async fn run_until(
    sandbox: &dyn Sandbox,
    command: &str,
    limit: impl Future<Output = Duration>,
    room: usize,
) -> Result<Ran> {
    static COMMANDS: AtomicU64 = AtomicU64::new(0);
    let number = COMMANDS.fetch_add(1, Ordering::Relaxed);
    let command = Command::bash(RUN)
        .arg(command)
        .arg(PROFILE)
        .arg(number)
        .without_input();
    let mut process = sandbox.spawn(&command).await?;

    let mut output = Cut::new(room);
    let streams = (&mut process.stdout).chain(&mut process.stderr);
    let exit = wait_for_exit(process.exit, limit, read_output(streams, &mut output)).await?;

    // A server in the background would die of a closed pipe.
    let mut stdout = process.stdout;
    tokio::spawn(async move { copy(&mut stdout, &mut sink()).await });
    if !matches!(exit, Exit::Code(_)) {
        let kill = Command::bash(KILL).arg(number);
        sandbox.output(&kill, b"", 0).await?;
    }
    if exit == Exit::Code(KILLED) {
        sleep(TO_HEAR_OF_A_KILL).await;
    }
    let mut output = output.masked_text(&sandbox.secrets()) + &refusal_notes(sandbox);
    for breach in sandbox.take_breaches() {
        output += &format!("\n[{breach}]");
    }
    Ok(Ran { output, exit })
}

/// Reads until the stream ends or passes [`MAX_OUTPUT_BYTES`], and returns how much was read.
async fn read_output(mut stream: impl AsyncRead + Unpin, output: &mut Cut) -> usize {
    let mut buffer = vec![0; 64 << 10];
    let mut total = 0;
    while let Ok(length @ 1..) = stream.read(&mut buffer).await
        && total < MAX_OUTPUT_BYTES
    {
        output.push(&buffer[..length]);
        total += length;
    }
    total
}

/// Drives `reading` until the process exits, reaches `limit`, or prints too much.
async fn wait_for_exit(
    code: BoxFuture<'static, Result<i32>>,
    limit: impl Future<Output = Duration>,
    reading: impl Future<Output = usize>,
) -> Result<Exit> {
    let mut reading = pin!(reading);
    let mut exit = pin!(async {
        tokio::select! {
            code = code => Ok(Exit::Code(code?)),
            time = limit => Ok(Exit::TimedOut(time)),
        }
    });
    tokio::select! {
        exit = &mut exit => {
            let _ = timeout(TRAILING, reading).await;
            exit
        }
        total = &mut reading => {
            if total >= MAX_OUTPUT_BYTES {
                return Ok(Exit::Flooded);
            }
            exit.await
        }
    }
}

/// What the network policy has refused, as lines to follow a command's output.
pub fn refusal_notes(sandbox: &dyn Sandbox) -> String {
    sandbox
        .take_refusals()
        .iter()
        .map(|refusal| format!("\n[{refusal}]"))
        .collect()
}
