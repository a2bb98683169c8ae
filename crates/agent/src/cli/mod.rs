//! The vendors' own agents as engines. The CLI runs in the sandbox, and its key stays in the host.

mod broker;
mod claude;
mod codex;
mod images;
mod process;
mod server;
mod tools;
mod transcript;

use std::{sync::OnceLock, time::Duration};

use anyhow::{Context, Result};
use async_trait::async_trait;
use pullwright_protocol::{Event, Image};
use pullwright_sandbox::{Command, Sandbox};
use serde_json::Value;
use tokio::{
    sync::{Mutex, SetOnce, mpsc},
    time::{Instant, sleep, sleep_until},
};

use self::{
    broker::Broker,
    server::Server,
    transcript::{Entry, Transcript},
};
use crate::{
    Engine, Files, Host, Job, Outcome,
    mcp::Toolbox,
    model::{Client, Provider},
    tools::Tools,
};

/// The CLI's settings and session. Commands keep the sandbox's own home, with what set-up put there.
const HOME: &str = "/var/tmp/.pullwright-cli";
/// The name of our MCP server.
const SERVER: &str = "pullwright";
const START_LIMIT: Duration = Duration::from_secs(120);
/// For a CLI to write its session and leave, once it is refused the model.
const LEAVING_LIMIT: Duration = Duration::from_secs(5);

/// What sets one CLI apart.
pub struct Vendor {
    program: &'static str,
    package: &'static str,
    launch: fn(&Setting) -> Result<Launch>,
    translate: fn(&Value) -> Vec<Said>,
    /// An HTTP status on which it gives up at once.
    final_status: u16,
}

struct Setting<'a> {
    model: &'a str,
    system: &'a str,
    /// The session to go on with.
    session: Option<&'a str>,
    prompt: &'a str,
    /// To go with the prompt. Each is a file too.
    images: &'a [Image],
    url: &'a str,
    placeholder: &'a str,
}

struct Launch {
    /// A name in [`HOME`], and its content.
    file: (&'static str, String),
    env: Vec<(&'static str, String)>,
    args: Vec<String>,
    input: String,
}

/// What a line of a CLI's output means.
enum Said {
    Session(String),
    Event(Event),
    Finished,
    Failed(String),
}

/// Why a CLI's process gets no more replies.
#[derive(Clone)]
enum Ending {
    Outcome(Outcome),
    /// Neither CLI listens while it works, so it is started again with these words.
    Guidance(String),
}

impl Vendor {
    pub fn of(provider: Provider) -> Option<&'static Self> {
        match provider {
            Provider::Claude => Some(&claude::VENDOR),
            Provider::Codex => Some(&codex::VENDOR),
            Provider::Anthropic | Provider::Openai | Provider::OpenaiCompatible => None,
        }
    }

    /// Fails with the remedy where the sandbox lacks the CLI.
    pub async fn version(&self, sandbox: &dyn Sandbox) -> Result<String> {
        let command = Command::bash(r#"exec timeout 30 "$1" --version"#)
            .arg(self.program)
            .without_input();
        let printed = sandbox
            .output(&command, b"", 1000)
            .await
            .with_context(|| self.missing())?;
        Ok(String::from_utf8_lossy(&printed).trim().into())
    }

    /// The events in a line of its output.
    #[cfg(feature = "fuzz")]
    pub fn events(&self, line: &Value) -> Vec<Event> {
        let event = |said| {
            if let Said::Event(event) = said {
                Some(event)
            } else {
                None
            }
        };
        (self.translate)(line)
            .into_iter()
            .filter_map(event)
            .collect()
    }

    fn missing(&self) -> String {
        let Self {
            program, package, ..
        } = self;
        format!(
            "The sandbox cannot run `{program}`. Install it with `npm install --global {package}`, on this \
                 machine for the local sandbox, or else in the image or template"
        )
    }
}

pub struct Cli {
    pub vendor: &'static Vendor,
    pub client: Client,
    pub model: String,
    pub context_tokens: u64,
}

#[async_trait]
impl Engine for Cli {
    async fn work(&self, job: Job<'_>) -> Result<Outcome> {
        let Job {
            goal,
            mut instruction,
            saved,
            sandbox,
            host,
            meter,
            toolbox,
        } = job;
        crate::images::fit(&mut instruction, self.context_tokens, host).await?;
        let transcript = Mutex::new(Transcript::open(saved, instruction)?);
        if let Some(outcome) = transcript.lock().await.outcome.clone() {
            return Ok(outcome);
        }
        transcript.lock().await.save(host, Files::Untouched).await?;
        loop {
            let deadline = meter.deadline();
            let work = Work {
                cli: self,
                sandbox,
                host,
                toolbox,
                tools: Tools::new(goal, sandbox, toolbox, self.context_tokens, deadline),
                transcript: &transcript,
                session: OnceLock::new(),
                asked: SetOnce::new(),
                answered: OnceLock::new(),
                ending: SetOnce::new(),
            };
            let ending = work.run(Broker::new(&work, meter), deadline).await?;
            let entry = match &ending {
                Ending::Outcome(Outcome::Paused) => None,
                Ending::Outcome(outcome) => Some(Entry::Ended(outcome.clone())),
                Ending::Guidance(text) => Some(Entry::Instruction(text.clone())),
            };
            work.save(entry).await?;
            if let Ending::Outcome(outcome) = ending {
                return Ok(outcome);
            }
        }
    }
}

/// One process of the CLI, and all that serves it.
struct Work<'a> {
    cli: &'a Cli,
    sandbox: &'a dyn Sandbox,
    host: &'a dyn Host,
    toolbox: &'a Toolbox,
    tools: Tools<'a>,
    transcript: &'a Mutex<Transcript>,
    session: OnceLock<String>,
    asked: SetOnce<()>,
    /// Whether the model has replied. Until then, the session may lack the last instruction.
    answered: OnceLock<()>,
    ending: SetOnce<Ending>,
}

impl Work<'_> {
    async fn run(&self, mut broker: Broker<'_>, deadline: Instant) -> Result<Ending> {
        let out_of_time = broker.meter.out_of_time();
        let (sender, requests) = mpsc::channel(1);
        let (server, connections) = Server::open(self, sender).await?;
        let program = self.cli.vendor.program;
        let never_asks = async {
            if tokio::time::timeout(START_LIMIT, self.asked.wait())
                .await
                .is_ok()
            {
                std::future::pending().await
            }
        };
        let lingers = async {
            let ending = self.ending.wait().await;
            sleep(LEAVING_LIMIT).await;
            ending
        };
        let failure = tokio::select! {
            left = self.run_process(&server) => match left? {
                Ok(reply) => return Ok(self.ending_or(Outcome::Replied(reply))),
                Err(failure) => failure,
            },
            error = server.serve(connections) => return Err(error),
            Err(error) = broker.serve(requests) => return Err(error),
            ending = lingers => return Ok(ending.clone()),
            () = sleep_until(deadline) => return Ok(self.ending_or(Outcome::Stopped(out_of_time))),
            () = never_asks => format!(
                "`{program}` asked the model nothing for {} seconds. Try it with `pullwright doctor`.",
                START_LIMIT.as_secs()
            ),
        };
        // What the provider said names a remedy, and the CLI's account of it does not.
        Ok(self.ending_or(Outcome::Stopped(broker.setback.unwrap_or(failure))))
    }

    /// The first ending stands.
    fn end(&self, ending: Ending) {
        let _ = self.ending.set(ending);
    }

    fn ending_or(&self, outcome: Outcome) -> Ending {
        self.ending
            .get()
            .cloned()
            .unwrap_or(Ending::Outcome(outcome))
    }

    /// Stores the session and the files as they are now, then `entry`.
    async fn save(&self, entry: Option<Entry>) -> Result<()> {
        let mut transcript = self.transcript.lock().await;
        if let (Some(id), Some(())) = (self.session.get(), self.answered.get()) {
            transcript.read_session(self.sandbox, id).await?;
        }
        entry.into_iter().for_each(|entry| transcript.append(entry));
        transcript.save(self.host, Files::Touched).await
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// Content is a string, or a list of parts.
fn content(value: &Value) -> String {
    match value.as_array() {
        Some(parts) => Vec::from_iter(parts.iter().map(|part| text(&part["text"]))).join("\n"),
        None => text(value),
    }
}
