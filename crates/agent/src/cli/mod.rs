//! The vendors' own agents as engines. The CLI runs in the sandbox, and its key stays in the host.

mod broker;
mod claude;
mod codex;
mod images;
mod process;
mod server;
mod tools;
mod transcript;
mod vendor;

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use async_trait::async_trait;
use pullwright_sandbox::Sandbox;
use tokio::{
    sync::{Mutex, SetOnce, mpsc},
    time::{Instant, sleep, sleep_until},
};

pub use self::vendor::Vendor;
use self::{
    broker::Broker,
    process::Exit,
    server::Server,
    transcript::{Entry, Transcript},
};
use crate::{
    Engine, Files, Host, Job, ModelChoice, Outcome,
    mcp::Toolbox,
    model::{Client, Facts},
    tools::Tools,
};

/// The folder for the CLI's settings and session. Commands keep the sandbox's own home, with what
/// set-up put there.
const HOME: &str = "/var/tmp/.pullwright-cli";
/// The name of our MCP server.
const SERVER: &str = "pullwright";
/// How long a CLI may take to make its first request.
const START_LIMIT: Duration = Duration::from_secs(120);
/// How long a CLI gets to write its session and leave, once it is refused the model.
const LEAVING_LIMIT: Duration = Duration::from_secs(5);

/// Why a CLI's process gets no more replies, and what follows it.
#[derive(Clone)]
enum Shutdown {
    Finish(Outcome),
    /// A new process, with a person's guidance: neither CLI listens while it works.
    Restart(String),
}

/// The engine that runs a vendor's CLI.
pub struct Cli {
    pub vendor: &'static Vendor,
    pub client: Client,
    pub choice: ModelChoice,
    pub facts: Facts,
}

#[async_trait]
impl Engine for Cli {
    async fn work(&self, job: Job<'_>) -> Result<Outcome> {
        let Job {
            goal,
            dialogue,
            mut instruction,
            saved,
            sandbox,
            host,
            meter,
            toolbox,
        } = job;
        crate::images::fit(&mut instruction, self.facts.context_tokens, host).await?;
        let mut transcript = Transcript::open(saved, instruction)?;
        if let Some(outcome) = transcript.outcome {
            return Ok(outcome);
        }
        transcript.save(host, Files::Untouched).await?;
        let transcript = Mutex::new(transcript);
        loop {
            let deadline = meter.deadline();
            let invocation = Invocation {
                cli: self,
                sandbox,
                host,
                toolbox,
                tools: Tools::new(goal, dialogue, sandbox, host, toolbox, self.facts, deadline),
                transcript: &transcript,
                session: OnceLock::new(),
                first_request: SetOnce::new(),
                has_reply: AtomicBool::new(false),
                shutdown: SetOnce::new(),
            };
            let broker = Broker::new(&invocation, meter);
            match invocation.run(broker, deadline).await? {
                Shutdown::Restart(guidance) => {
                    invocation.save(Some(Entry::Instruction(guidance))).await?
                }
                Shutdown::Finish(Outcome::Paused) => {
                    invocation.save(None).await?;
                    return Ok(Outcome::Paused);
                }
                Shutdown::Finish(outcome) => {
                    invocation.save(Some(Entry::Ended(outcome.clone()))).await?;
                    return Ok(outcome);
                }
            }
        }
    }
}

/// One process of the CLI, and all that serves it.
struct Invocation<'a> {
    cli: &'a Cli,
    sandbox: &'a dyn Sandbox,
    host: &'a dyn Host,
    toolbox: &'a Toolbox,
    tools: Tools<'a>,
    transcript: &'a Mutex<Transcript>,
    /// The id of its session, once it has printed that.
    session: OnceLock<String>,
    /// Set when it first asks the model.
    first_request: SetOnce<()>,
    /// Whether the model has replied. Until then, the session may lack the last instruction.
    has_reply: AtomicBool,
    shutdown: SetOnce<Shutdown>,
}

impl Invocation<'_> {
    /// Runs the process and serves it, until it exits or has to be ended.
    async fn run(&self, mut broker: Broker<'_>, deadline: Instant) -> Result<Shutdown> {
        let out_of_time = broker.meter.out_of_time();
        let (sender, requests) = mpsc::channel(1);
        let (server, connections) = Server::open(self, sender).await?;
        let exit = tokio::select! {
            exit = self.run_process(&server) => exit?,
            error = server.serve(connections) => return Err(error),
            Err(error) = broker.serve(requests) => return Err(error),
            shutdown = self.overstays() => return Ok(shutdown),
            () = sleep_until(deadline) => return Ok(self.shutdown_or(Outcome::Stopped(out_of_time))),
            failure = self.never_asks() => Exit::Failed(failure),
        };
        let outcome = match (exit, broker.refusal) {
            (_, Some(refusal)) => Outcome::Stopped(refusal),
            (Exit::Replied(text), None) => Outcome::Replied(text),
            // What the provider said names a remedy, and the CLI's account of it does not.
            (Exit::Failed(failure), None) => broker
                .last_error
                .map_or(Outcome::Stopped(failure), Outcome::Unserved),
        };
        Ok(self.shutdown_or(outcome))
    }

    /// Returns the failure of a CLI that makes no request in time. Never returns for one that does.
    async fn never_asks(&self) -> String {
        let first_request = tokio::time::timeout(START_LIMIT, self.first_request.wait()).await;
        if first_request.is_ok() {
            return std::future::pending().await;
        }
        format!(
            "`{}` asked the model nothing for {} seconds. Try it with `pullwright doctor`.",
            self.cli.vendor.program,
            START_LIMIT.as_secs()
        )
    }

    /// Returns once the process has had its time to leave after a shutdown.
    async fn overstays(&self) -> Shutdown {
        let shutdown = self.shutdown.wait().await;
        sleep(LEAVING_LIMIT).await;
        shutdown.clone()
    }

    /// Refuses the process any further replies. The first reason stands.
    fn shut_down(&self, shutdown: Shutdown) {
        let _ = self.shutdown.set(shutdown);
    }

    /// Shuts down with a cause and its remedy.
    fn stop(&self, cause: String) {
        self.shut_down(Shutdown::Finish(Outcome::Stopped(cause)));
    }

    fn is_shutting_down(&self) -> bool {
        self.shutdown.get().is_some()
    }

    /// The shutdown that has begun, or else one with `outcome`.
    fn shutdown_or(&self, outcome: Outcome) -> Shutdown {
        match self.shutdown.get() {
            Some(shutdown) => shutdown.clone(),
            None => Shutdown::Finish(outcome),
        }
    }

    fn has_reply(&self) -> bool {
        self.has_reply.load(Ordering::Relaxed)
    }

    fn note_reply(&self) {
        self.has_reply.store(true, Ordering::Relaxed);
    }

    /// Stores the session and the files as they are now, then `entry`.
    async fn save(&self, entry: Option<Entry>) -> Result<()> {
        let mut transcript = self.transcript.lock().await;
        if let Some(id) = self.session.get()
            && self.has_reply()
        {
            transcript.read_session(self.sandbox, id).await?;
        }
        if let Some(entry) = entry {
            transcript.append(entry);
        }
        transcript.save(self.host, Files::Touched).await
    }
}
