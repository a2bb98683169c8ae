//! A process in the sandbox, as pipes and an exit code.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail};
use async_trait::async_trait;
use base64::prelude::*;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex},
    sync::{oneshot, watch},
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

/// The mark can overtake the last of the output, so a process whose pipes stay open ends this much later.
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
        let (mark, takes_input) = (http::unique(), command.takes_input);
        let wrapper = Command::bash(include_str!("wrapper.sh"))
            .arg(&mark)
            .around(command);
        let message = json!({
            "process": {"cmd": SHELL, "args": wrapper.shell_args(), "cwd": self.cwd},
            "stdin": takes_input,
        });
        let (envd, user) = (self.envd.clone(), self.user.map(String::from));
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

fn attach(envd: Arc<Envd>, pid: u64, mut events: Events, mark: Mark, takes_input: bool) -> Process {
    let (stdin, input) = duplex(INPUT_BUFFER_BYTES);
    let ((stdout, output), (stderr, errors)) =
        (duplex(OUTPUT_BUFFER_BYTES), duplex(OUTPUT_BUFFER_BYTES));
    let (mut exit, exited) = oneshot::channel();
    let (mark_seen, mut marked) = watch::channel(None);

    let sandbox = envd.clone();
    let mut relayed = tokio::spawn(async move {
        let relay = relay(&mut events, mark, &mark_seen, output, errors);
        match sandbox.gone.run_until_cancelled(relay).await.ok_or(Gone)? {
            Ok(code) => {
                tokio::spawn(events.finish());
                Ok(code)
            }
            Err(error) => Err(sandbox.explain(error).await),
        }
    });
    tokio::spawn(async move {
        let seen = marked.clone();
        let marked = async {
            let code = *marked.wait_for(Option::is_some).await.ok()?;
            tokio::time::sleep(GRACE).await;
            code
        };
        let fed = async {
            if takes_input {
                feed(&envd, pid, input).await
            } else {
                Ok(())
            }
        };
        let code = tokio::select! {
            Ok(code) = &mut relayed => code,
            Some(code) = marked => Ok(code),
            Err(error) = fed => Err(error),
            () = exit.closed() => Err(Gone.into()),
        };
        let code = seen.borrow().map_or(code, Ok);
        let may_be_running = code.is_err();
        let _ = exit.send(code);
        if may_be_running {
            let signal = json!({"process": {"pid": pid}, "signal": "SIGNAL_SIGTERM"});
            let _ = tokio::time::timeout(http::TIMEOUT, envd.call("SendSignal", signal)).await;
        }
    });
    Process {
        stdin: Box::new(stdin),
        stdout: Box::new(stdout),
        stderr: Box::new(stderr),
        exit: Box::pin(async move { exited.await.map_err(|_| Gone)? }),
    }
}

/// Runs until the pipes close. What nobody reads any more is dropped.
async fn relay(
    events: &mut Events,
    mut mark: Mark,
    mark_seen: &watch::Sender<Option<i32>>,
    mut output: DuplexStream,
    mut errors: DuplexStream,
) -> Result<i32> {
    loop {
        match events.next().await? {
            Event::Start(_) => {}
            Event::Stdout(bytes) => drop(output.write_all(&bytes).await),
            Event::Stderr(bytes) => {
                let (bytes, code) = mark.strip(&bytes);
                let _ = errors.write_all(&bytes).await;
                if code.is_some() {
                    mark_seen.send_replace(code);
                }
            }
            Event::End(code) => {
                let _ = errors.write_all(&mark.held).await;
                return Ok(code);
            }
        }
    }
}

/// Input that is lost on the way fails the process, which must not take a part for the whole.
async fn feed(envd: &Envd, pid: u64, mut input: DuplexStream) -> Result<()> {
    let mut piece = Vec::with_capacity(INPUT_BUFFER_BYTES);
    let fed = async {
        while input.read_buf(&mut piece).await? > 0 {
            let message = json!({"process": {"pid": pid}, "input": {"stdin": BASE64_STANDARD.encode(&piece)}});
            envd.call("SendInput", message).await?;
            piece.clear();
        }
        envd.call("CloseStdin", json!({"process": {"pid": pid}}))
            .await
    };
    match fed.await {
        // The process has ended or closed its input, and its exit code says whether that is a fault.
        Err(error) if matches!(http::status(&error), Some(404 | 500)) => Ok(()),
        Err(error) => Err(envd.explain(error).await),
        Ok(()) => Ok(()),
    }
}
