//! The host's git work. It happens in the person's repository or in our mirror, never in a sandbox's folder.

mod commit;
mod custody;
mod diff;
mod graft;
mod history;
mod hunks;
mod local;
mod mirror;
mod remote;
mod upkeep;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub(crate) use self::{
    custody::{Custody, Update},
    diff::Diff,
    mirror::Mirror,
    remote::Remote,
};

const MAX_OUTPUT_BYTES: u64 = 512 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct GitFailed(pub String);

/// The `git` program, with a folder and an environment to run in.
#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    folder: PathBuf,
    env: Vec<(OsString, OsString)>,
    config: Vec<(String, String)>,
}

impl Git {
    /// Git gets `env` and nothing else of this process's environment.
    pub fn new(env: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let env = Vec::from_iter(env);
        // With a whole path, starting it takes no fork of this process.
        let path = env
            .iter()
            .filter(|(name, _)| name == "PATH")
            .flat_map(|(_, path)| std::env::split_paths(path));
        let program = path
            .map(|folder| folder.join("git"))
            .find(|git| git.is_absolute() && git.is_file());
        let git = Self {
            program: program.unwrap_or("git".into()),
            folder: "/".into(),
            env,
            config: Vec::new(),
        };
        git.env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0")
    }

    pub fn at(&self, folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            ..self.clone()
        }
    }

    fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Beats the person's own configuration. It travels in the environment, so it may hold a credential.
    pub fn config(mut self, key: &str, value: &str) -> Self {
        self.config.push((key.into(), value.into()));
        self
    }

    /// What git printed, less its last line break.
    pub async fn text(&self, args: &[&str]) -> Result<String> {
        let output = self.bytes(args, b"").await?;
        Ok(String::from_utf8_lossy(output.strip_suffix(b"\n").unwrap_or(&output)).into())
    }

    async fn bytes(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.run(args, input, &[0]).await
    }

    /// `fine` holds the exit codes that are no failure.
    async fn run(&self, args: &[&str], input: &[u8], fine: &[i32]) -> Result<Vec<u8>> {
        let mut command = tokio::process::Command::new(&self.program);
        command
            .arg("-C")
            .arg(&self.folder)
            .args(args)
            .env_clear()
            .envs(self.env.iter().cloned());
        command.env("GIT_CONFIG_COUNT", self.config.len().to_string());
        for (index, (key, value)) in self.config.iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // In a group of its own, so that Ctrl-C cannot cut a push in half.
        let spawned = command.process_group(0).kill_on_drop(true).spawn();
        let mut git = spawned.context("Cannot run git. Install it, or put it on PATH")?;

        let (mut stdin, stdout) = git
            .stdin
            .take()
            .zip(git.stdout.take())
            .context("git has no pipes")?;
        let mut output = Vec::new();
        let feed = async move { stdin.write_all(input).await };
        let read = async { stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await };
        let (_, length, end) = tokio::join!(feed, read, git.wait_with_output());
        ensure!(
            (length? as u64) < MAX_OUTPUT_BYTES,
            "git printed more than the limit of {MAX_OUTPUT_BYTES} bytes."
        );
        match end? {
            end if end.status.code().is_some_and(|code| fine.contains(&code)) => Ok(output),
            end => {
                let said = String::from_utf8_lossy(&end.stderr);
                bail!(GitFailed(format!(
                    "git {}: {}",
                    args.first().unwrap_or(&""),
                    said.trim()
                )))
            }
        }
    }

    pub async fn check_branch_name(&self, name: &str) -> Result<()> {
        let is_plain = |part: &str| {
            !part.is_empty()
                && part
                    .bytes()
                    .all(|it| it.is_ascii_alphanumeric() || it == b'-')
        };
        // Most names are plain, and need no git to judge them.
        let is_valid = name.split('/').all(is_plain)
            || self
                .text(&["check-ref-format", &format!("refs/heads/{name}")])
                .await
                .is_ok();
        ensure!(
            is_valid && name != "HEAD" && !name.starts_with('-') && !name.starts_with("refs/"),
            crate::Misuse(format!(
                "{name:?} cannot be a branch's name. Use letters, digits, - and /."
            ))
        );
        Ok(())
    }
}
