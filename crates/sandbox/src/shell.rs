//! Runs a person's or a model's command in the project's environment, within limits on time and output.

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use anyhow::Result;
use tokio::{io::AsyncReadExt, time::timeout};

use crate::{Command, Process, Sandbox, cut::Cut};

/// Lines of bash that every command runs first, where the file exists.
pub const PROFILE: &str = "/var/tmp/.pullwright-profile";

const MAX_OUTPUT_BYTES: usize = 1 << 30;

/// How long output may trail the shell's exit. Only a process left in the background makes us wait.
const TRAILING: Duration = Duration::from_millis(100);

const RUN: &str =
    r#"export PULLWRIGHT_COMMAND=$3; [[ ! -f $2 ]] || source "$2"; exec bash -c "$1" 2>&1"#;

/// A process can leave its group, but it passes its environment on.
const KILL: &str = r#"for _ in 1 2 3; do
        for file in $(grep -lzx "PULLWRIGHT_COMMAND=$1" /proc/[0-9]*/environ); do kill -9 "${file//[^0-9]}"; done
    done 2>/dev/null; true"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    TimedOut(Duration),
    Flooded,
}

#[derive(Clone, Debug)]
pub struct Ran {
    /// Both streams, cut to size, then whatever the network policy refused.
    pub output: String,
    pub exit: Exit,
}

impl Ran {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}

/// The output, then how it ended where that is news.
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

/// Returns when the shell does: what it left in the background keeps running. `room` is in bytes.
pub async fn run(sandbox: &dyn Sandbox, command: &str, time: Duration, room: usize) -> Result<Ran> {
    static COMMANDS: AtomicU64 = AtomicU64::new(0);
    let number = COMMANDS.fetch_add(1, Ordering::Relaxed);
    let command = Command::bash(RUN)
        .arg(command)
        .arg(PROFILE)
        .arg(number)
        .without_input();
    let Process {
        mut stdout,
        mut stderr,
        exit,
        ..
    } = sandbox.spawn(&command).await?;

    let mut output = Cut::new(room);
    let exit = {
        let mut fits = std::pin::pin!(async {
            let (mut both, mut piece, mut total) =
                ((&mut stdout).chain(&mut stderr), vec![0; 64 << 10], 0);
            while let (Ok(length @ 1..), ..MAX_OUTPUT_BYTES) = (both.read(&mut piece).await, total)
            {
                output.push(&piece[..length]);
                total += length;
            }
            total < MAX_OUTPUT_BYTES
        });
        let mut exit = std::pin::pin!(async {
            timeout(time, exit)
                .await
                .map_or(Ok(Exit::TimedOut(time)), |code| code.map(Exit::Code))
        });
        tokio::select! {
            exit = &mut exit => {
                let _ = timeout(TRAILING, fits).await;
                exit?
            }
            fits = &mut fits => if fits { exit.await? } else { Exit::Flooded },
        }
    };
    // A server in the background would die of a closed pipe.
    tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
    if !matches!(exit, Exit::Code(_)) {
        sandbox
            .output(&Command::bash(KILL).arg(number), b"", 0)
            .await?;
    }
    Ok(Ran {
        output: output.text() + &refusal_notes(sandbox),
        exit,
    })
}

/// What the network policy has refused, as lines to follow a command's output.
pub fn refusal_notes(sandbox: &dyn Sandbox) -> String {
    sandbox
        .take_refusals()
        .iter()
        .map(|refusal| format!("\n[{refusal}]"))
        .collect()
}
