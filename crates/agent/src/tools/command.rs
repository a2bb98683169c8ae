//! `run_command`.

use std::time::Duration;

use anyhow::{Result, bail};
use pullwright_sandbox::{Command, Process};
use tokio::{io::AsyncReadExt, time::timeout};

use super::{Tools, cut::Cut};

const DEFAULT_SECONDS: u64 = 300;
const MAX_SECONDS: u64 = 1800;

/// How long output may trail the shell's exit. Only a process left in the background makes us wait.
const TRAILING: Duration = Duration::from_millis(100);

impl Tools<'_> {
    pub(super) async fn run_command(&self, command: &str, seconds: Option<u64>) -> Result<String> {
        let seconds = seconds.filter(|&seconds| seconds > 0).unwrap_or(DEFAULT_SECONDS).min(MAX_SECONDS);
        let command = Command::bash(r#"exec bash -c "$1" 2>&1 </dev/null"#).arg(command);
        let Process { mut stdout, mut stderr, exit, .. } = self.sandbox.spawn(&command).await?;

        let mut output = Cut::new(self.room / 2);
        let code = {
            let mut read = std::pin::pin!(async {
                let (mut both, mut piece) = ((&mut stdout).chain(&mut stderr), vec![0; 64 * 1024]);
                while let Ok(length @ 1..) = both.read(&mut piece).await {
                    output.push(&piece[..length]);
                }
            });
            let mut exit = std::pin::pin!(timeout(Duration::from_secs(seconds), exit));
            tokio::select! {
                code = &mut exit => {
                    let _ = timeout(TRAILING, read).await;
                    code
                }
                () = &mut read => exit.await,
            }
        };
        // A server in the background would die of a closed pipe.
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });

        let output = output.text();
        match code {
            Ok(code) => match (code?, output.trim_end()) {
                (0, "") => Ok("[No output. Exit code 0.]".into()),
                (0, _) => Ok(output),
                (code, "") => bail!("[No output. Exit code {code}.]"),
                (code, output) => bail!("{output}\n[Exit code {code}.]"),
            },
            Err(_) => bail!(
                "{output}\n[Timed out after {seconds} seconds, and killed. Run less, raise timeout_seconds, or \
                 start a server in the background with &.]"
            ),
        }
    }
}
