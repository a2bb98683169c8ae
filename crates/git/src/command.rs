//! Runs the `git` program.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, bail, ensure};
use pullwright_protocol::{Identity, Refusal::Misuse};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

use crate::GitError;

const MAX_OUTPUT_BYTES: usize = 512 << 20;

/// The `git` program, with a folder and an environment to run in.
#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    folder: PathBuf,
    env: Vec<(OsString, OsString)>,
    config: Vec<(String, String)>,
    is_in_foreground: bool,
}

/// Ends the processes that git has started, such as its HTTP client, where it is given up before its end.
struct Helpers {
    group: Option<Pid>,
}

impl Helpers {
    fn of(git: &Child) -> Self {
        let group = git.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Self { group }
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            let _ = kill_process_group(group, Signal::TERM);
        }
    }
}

impl Git {
    /// Git gets `env`, and nothing else of this process's environment.
    pub fn new(env: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let env = Vec::from_iter(env);
        // With a whole path, starting it takes no fork of this process.
        let program = env
            .iter()
            .filter(|(name, _)| name == "PATH")
            .flat_map(|(_, path)| std::env::split_paths(path))
            .map(|folder| folder.join("git"))
            .find(|git| git.is_absolute() && git.is_file());
        let git = Self {
            program: program.unwrap_or("git".into()),
            folder: "/".into(),
            env,
            config: Vec::new(),
            is_in_foreground: false,
        };
        git.env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0")
    }

    /// The same git, in another folder.
    pub fn at(&self, folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            ..self.clone()
        }
    }

    pub(crate) fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// A git whose commits are by `identity`.
    pub(crate) fn by(self, identity: &Identity) -> Self {
        self.env("GIT_AUTHOR_NAME", &identity.name)
            .env("GIT_AUTHOR_EMAIL", &identity.email)
            .env("GIT_COMMITTER_NAME", &identity.name)
            .env("GIT_COMMITTER_EMAIL", &identity.email)
    }

    /// A git that stays in our process group, so that what it starts can ask for a passphrase at the terminal.
    pub(crate) fn in_foreground(self) -> Self {
        Self {
            is_in_foreground: true,
            ..self
        }
    }

    /// Adds a setting that beats the person's own. It travels in the environment, so it may hold a credential.
    pub fn config(mut self, key: &str, value: &str) -> Self {
        self.config.push((key.into(), value.into()));
        self
    }

    /// Runs git, and returns what it printed, less the last line break.
    pub async fn text(&self, args: &[&str]) -> Result<String> {
        let output = self.bytes(args, b"").await?;
        let output = output.strip_suffix(b"\n").unwrap_or(&output);
        Ok(String::from_utf8_lossy(output).into())
    }

    pub(crate) async fn bytes(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.run(args, input, &[0]).await
    }

    /// The first `max_bytes` that git prints. It is stopped there.
    pub(crate) async fn start_of(&self, args: &[&str], max_bytes: usize) -> Result<Vec<u8>> {
        self.run_within(args, b"", &[0], max_bytes).await
    }

    /// Runs git, which fails unless it exits with one of `good_codes`.
    pub(crate) async fn run(
        &self,
        args: &[&str],
        input: &[u8],
        good_codes: &[i32],
    ) -> Result<Vec<u8>> {
        let output = self
            .run_within(args, input, good_codes, MAX_OUTPUT_BYTES)
            .await?;
        ensure!(
            output.len() < MAX_OUTPUT_BYTES,
            "git printed more than the limit of {MAX_OUTPUT_BYTES} bytes."
        );
        Ok(output)
    }

    async fn run_within(
        &self,
        args: &[&str],
        input: &[u8],
        good_codes: &[i32],
        max_bytes: usize,
    ) -> Result<Vec<u8>> {
        let mut git = self
            .command(args)
            .spawn()
            .context("Cannot run git. Install it, or put it on PATH")?;
        let mut stdin = git.stdin.take().context("git has no input")?;
        let stdout = git.stdout.take().context("git has no output")?;
        let mut helpers = Helpers::of(&git);

        let mut output = Vec::new();
        let feed = async move { stdin.write_all(input).await };
        let read = async { stdout.take(max_bytes as u64).read_to_end(&mut output).await };
        // Git may end without reading its input. Its exit code says whether that is a fault.
        let (_, length, end) = tokio::join!(feed, read, git.wait_with_output());
        helpers.group = None;
        let is_cut = length? == max_bytes;

        let end = end?;
        if !is_cut && !end.status.code().is_some_and(|it| good_codes.contains(&it)) {
            let name = args.first().unwrap_or(&"");
            let said = String::from_utf8_lossy(&end.stderr);
            bail!(GitError::new(format!("git {name}: {}", said.trim())));
        }
        Ok(output)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("-C").arg(&self.folder).args(args);
        command.env_clear().envs(self.env.iter().cloned());
        command.env("GIT_CONFIG_COUNT", self.config.len().to_string());
        for (index, (key, value)) in self.config.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key);
            command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // In a group of its own, so that Ctrl-C cannot cut a push in half.
        if !self.is_in_foreground {
            command.process_group(0);
        }
        command.kill_on_drop(true);
        command
    }

    /// Refuses a name that a branch cannot have.
    pub async fn check_branch_name(&self, name: &str) -> Result<()> {
        let is_plain = |part: &str| {
            !part.is_empty()
                && part
                    .bytes()
                    .all(|it| it.is_ascii_alphanumeric() || it == b'-')
        };
        let check = ["check-ref-format", &format!("refs/heads/{name}")];
        // Most names are plain, and need no git to judge them.
        let is_valid = name.split('/').all(is_plain) || self.text(&check).await.is_ok();
        let is_misleading = name == "HEAD" || name.starts_with('-') || name.starts_with("refs/");
        ensure!(
            is_valid && !is_misleading,
            Misuse(format!(
                "{name:?} cannot be a branch's name. Use letters, digits, - and /."
            ))
        );
        Ok(())
    }
}
