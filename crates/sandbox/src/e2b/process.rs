//! A process in the sandbox, as pipes and an exit code.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail};
use async_trait::async_trait;
use base64::prelude::*;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex},
    sync::{oneshot, watch},
    task::JoinHandle,
};

use super::{
    envd::Envd,
    events::{Event, Events},
    http,
    mark::Mark,
};
use crate::{Command, Gone, Process, SHELL, Sandbox};

const OUTPUT_BUFFER_BYTES: usize = 256 * 1024;

/// The most that one round trip carries.
const INPUT_BUFFER_BYTES: usize = 4 * 1024 * 1024;

/// How long after its mark a process ends whose pipes stay open. The mark can overtake the last of
/// the output.
const GRACE: Duration = Duration::from_millis(250);

/// Where, and as whom, commands run.
pub(super) struct Shell<'a> {
    pub envd: &'a Arc<Envd>,
    pub cwd: &'a str,
    pub user: Option<&'a str>,
}

#[async_trait]
impl Sandbox for Shell<'_> {
    async fn spawn(&self, command: &Command) -> Result<Process> {
        let mark = http::unique();
        let takes_input = command.takes_input;
        let wrapper = Command::bash(include_str!("wrapper.sh"))
            .arg(&mark)
            .around(command);
        let message = json!({
            "process": {"cmd": SHELL, "args": wrapper.shell_args(), "cwd": self.cwd},
            "stdin": takes_input,
        });
        let envd = self.envd.clone();
        let user = self.user.map(String::from);
        // A task, so that a caller who gives up now still gets the process killed, by its drop.
        let started = tokio::spawn(async move {
            let mut events = envd.start(&message, user.as_deref()).await?;
            match events.next().await {
                Ok(Event::Start(pid)) => {
                    Ok(attach(envd, pid, events, Mark::new(&mark), takes_input))
                }
                Ok(_) => bail!("E2B did not say which process it started."),
                Err(error) => Err(envd.explain(error).await),
            }
        });
        started.await?
    }

    async fn close(&self) {
        self.envd.gone.cancel();
    }
}

/// Connects a process that has started to pipes, through two tasks: one relays its output, and one
/// feeds it and waits for its end.
fn attach(envd: Arc<Envd>, pid: u64, events: Events, mark: Mark, takes_input: bool) -> Process {
    let (stdin, input) = duplex(INPUT_BUFFER_BYTES);
    let (stdout, output) = duplex(OUTPUT_BUFFER_BYTES);
    let (stderr, errors) = duplex(OUTPUT_BUFFER_BYTES);
    let (exit_sender, exit) = oneshot::channel();
    let (mark_sender, marked_code) = watch::channel(None);

    let relay = Relay {
        events,
        mark,
        marked_code: mark_sender,
        output,
        errors,
    };
    let supervisor = Supervisor {
        takes_input,
        relay: tokio::spawn(relay.run(envd.clone())),
        envd,
        pid,
        marked_code,
    };
    tokio::spawn(supervisor.run(input, exit_sender));
    Process {
        stdin: Box::new(stdin),
        stdout: Box::new(stdout),
        stderr: Box::new(stderr),
        exit: Box::pin(async move { exit.await.map_err(|_| Gone)? }),
    }
}

/// The task that copies a process's events into its pipes.
struct Relay {
    events: Events,
    mark: Mark,
    /// Where the exit code that follows the mark goes.
    marked_code: watch::Sender<Option<i32>>,
    output: DuplexStream,
    errors: DuplexStream,
}

impl Relay {
    /// Runs until the process's pipes close, and returns envd's exit code.
    async fn run(mut self, envd: Arc<Envd>) -> Result<i32> {
        let copied = envd.gone.run_until_cancelled(self.copy()).await;
        drop(self.output);
        drop(self.errors);
        match copied.ok_or(Gone)? {
            Ok(code) => {
                tokio::spawn(self.events.finish());
                Ok(code)
            }
            Err(error) => Err(envd.explain(error).await),
        }
    }

    /// What nobody reads any more is dropped.
    async fn copy(&mut self) -> Result<i32> {
        loop {
            match self.events.next().await? {
                Event::Start(_) => {}
                Event::Stdout(bytes) => {
                    let _ = self.output.write_all(&bytes).await;
                }
                Event::Stderr(bytes) => {
                    let stripped = self.mark.strip(&bytes);
                    let _ = self.errors.write_all(&stripped.bytes).await;
                    if stripped.exit_code.is_some() {
                        self.marked_code.send_replace(stripped.exit_code);
                    }
                }
                Event::End(code) => {
                    let _ = self.errors.write_all(&self.mark.held).await;
                    return Ok(code);
                }
            }
        }
    }
}

/// The task that feeds a process, reports its exit code, and kills it if there is none.
struct Supervisor {
    envd: Arc<Envd>,
    pid: u64,
    takes_input: bool,
    relay: JoinHandle<Result<i32>>,
    marked_code: watch::Receiver<Option<i32>>,
}

impl Supervisor {
    async fn run(mut self, input: DuplexStream, mut exit: oneshot::Sender<Result<i32>>) {
        let fed = async {
            if self.takes_input {
                feed(&self.envd, self.pid, input).await
            } else {
                Ok(())
            }
        };
        let mut code = tokio::select! {
            Ok(code) = &mut self.relay => code,
            Some(code) = code_after_grace(self.marked_code.clone()) => Ok(code),
            Err(error) = fed => Err(error),
            () = exit.closed() => Err(Gone.into()),
        };
        // The mark has the command's own code, whatever happened after it.
        if let Some(marked) = *self.marked_code.borrow() {
            code = Ok(marked);
        }
        let may_be_running = code.is_err();
        let _ = exit.send(code);
        if may_be_running {
            let signal = json!({"process": {"pid": self.pid}, "signal": "SIGNAL_SIGTERM"});
            let _ = tokio::time::timeout(http::TIMEOUT, self.envd.call("SendSignal", signal)).await;
        }
    }
}

/// The mark's exit code, [`GRACE`] after it has come. `None` if the stream ends without one.
async fn code_after_grace(mut marked_code: watch::Receiver<Option<i32>>) -> Option<i32> {
    let code = *marked_code.wait_for(Option::is_some).await.ok()?;
    tokio::time::sleep(GRACE).await;
    code
}

/// Sends a process its input. Input that is lost on the way fails the process, which must not take
/// a part for the whole.
async fn feed(envd: &Envd, pid: u64, mut input: DuplexStream) -> Result<()> {
    let mut piece = Vec::with_capacity(INPUT_BUFFER_BYTES);
    let fed = async {
        while input.read_buf(&mut piece).await? > 0 {
            let stdin = BASE64_STANDARD.encode(&piece);
            let message = json!({"process": {"pid": pid}, "input": {"stdin": stdin}});
            envd.call("SendInput", message).await?;
            piece.clear();
        }
        envd.call("CloseStdin", json!({"process": {"pid": pid}}))
            .await
    };
    match fed.await {
        // The process has ended or closed its input, and its exit code says whether that is a
        // fault.
        Err(error) if matches!(http::status(&error), Some(404 | 500)) => Ok(()),
        Err(error) => Err(envd.explain(error).await),
        Ok(()) => Ok(()),
    }
}
