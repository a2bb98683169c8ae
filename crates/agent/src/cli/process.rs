//! Starts a CLI in a fresh home, and turns what it prints into events.

use std::{pin::pin, time::Duration};

use anyhow::Result;
use pullwright_protocol::{Event, without_colours};
use pullwright_sandbox::{
    Command, Process,
    cut::{Cut, cut, shorten},
    shell::{PROFILE, refusal_notes},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    time::timeout,
};

use super::{
    HOME, Invocation, SERVER, images,
    server::Server,
    transcript::Transcript,
    vendor::{Launch, LaunchOptions, Output},
};

const PROMPT: &str = include_str!("../../prompts/cli.md");
const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_SHOWN_BYTES: usize = 40_000;
const MAX_ERROR_BYTES: usize = 1000;
/// How long output may trail the exit. Only a process left in the background makes us wait.
const TRAILING: Duration = Duration::from_secs(2);
/// A shell's exit code for a program that is missing.
const NOT_FOUND: i32 = 127;

/// Runs the CLI. It is found before the repository's profile can change `PATH`, and our variables
/// come after the profile's.
const RUN: &str = r#"program=$(command -v "$2") || exit 127
    [[ ! -f $1 ]] || source "$1"
    shift 2; while [[ $1 != -- ]]; do export "$1"; shift; done; shift
    exec "$program" "$@""#;

/// How a CLI's process ended.
pub(super) enum Exit {
    /// It finished its turn, with these last words.
    Replied(String),
    /// The cause and the remedy.
    Failed(String),
}

/// What a CLI has printed about how its work went.
#[derive(Default)]
struct Report {
    /// Its last words since a tool's result.
    reply: String,
    is_finished: bool,
    failure: Option<String>,
}

impl Invocation<'_> {
    /// Runs the CLI until it exits.
    pub(super) async fn run_process(&self, server: &Server<'_>) -> Result<Exit> {
        let launch = self.prepare(server).await?;
        let process = self.sandbox.spawn(&self.command(&launch)).await?;
        let Process {
            mut stdin,
            stdout,
            stderr,
            mut exit,
        } = process;
        let mut report = Report::default();
        let mut errors = Cut::new(MAX_ERROR_BYTES);
        let feed = async move {
            // It may exit without reading, and its exit code then says why.
            let _ = stdin.write_all(launch.input.as_bytes()).await;
        };
        let code = {
            let mut streams = pin!(async {
                let follow = self.follow(stdout, server.port, &mut report);
                let ((), (), followed) = tokio::join!(feed, errors.drain(stderr), follow);
                followed
            });
            tokio::select! {
                code = &mut exit => {
                    if let Ok(followed) = timeout(TRAILING, streams).await {
                        followed?;
                    }
                    code?
                }
                followed = &mut streams => {
                    followed?;
                    exit.await?
                }
            }
        };
        Ok(self.explain_exit(code, report, &errors))
    }

    fn explain_exit(&self, code: i32, report: Report, errors: &Cut) -> Exit {
        let vendor = self.cli.vendor;
        if report.is_finished && report.failure.is_none() {
            return Exit::Replied(report.reply);
        }
        if code == NOT_FOUND {
            return Exit::Failed(format!("{}.", vendor.missing()));
        }
        let reason = report.failure.unwrap_or_else(|| errors.text());
        Exit::Failed(format!(
            "`{}` ended early, with exit code {code} ({}). Try it with `pullwright doctor`.",
            vendor.program,
            shorten(reason.trim(), MAX_ERROR_BYTES)
        ))
    }

    /// Works out how the process is started, and writes its home.
    async fn prepare(&self, server: &Server<'_>) -> Result<Launch> {
        let transcript = self.transcript.lock().await;
        let named = self
            .own_tools()
            .map(|tool| format!("`{0}` (`mcp__{SERVER}__{0}`)", tool.name));
        let tools_prompt = PROMPT.replace("{tools}", &Vec::from_iter(named).join(", "));
        let image_list = images::list(&transcript.images);
        let session = transcript.session.as_ref();
        let options = LaunchOptions {
            model: &self.cli.choice.model,
            narrates: self.cli.client.narrates(),
            effort: self.cli.choice.effort.unwrap_or_default(),
            system: &format!("{}\n\n{tools_prompt}{image_list}", transcript.system),
            session: session.map(|session| session.id.as_str()),
            prompt: &transcript.prompt(),
            // A session has them already.
            images: if session.is_some() {
                &[]
            } else {
                &transcript.images
            },
            url: &format!("http://127.0.0.1:{}", server.port),
            placeholder: &server.placeholder,
        };
        let launch = (self.cli.vendor.launch)(&options)?;
        self.write_home(&launch, &transcript).await?;
        Ok(launch)
    }

    /// Writes the home from what is stored, so that every process starts as it would in a new
    /// sandbox.
    async fn write_home(&self, launch: &Launch, transcript: &Transcript) -> Result<()> {
        let renew = Command::bash(r#"rm -rf "$1"; mkdir -p "$1" && cat > "$1/$2""#)
            .arg(HOME)
            .arg(launch.file_name);
        self.sandbox
            .output(&renew, launch.file_content.as_bytes(), 0)
            .await?;
        for (position, image) in transcript.images.iter().enumerate() {
            let path = images::path(position, image);
            self.sandbox.write(&path, &images::content(image)).await?;
        }
        if let Some(session) = &transcript.session {
            let path = format!("{HOME}/{}", session.path);
            self.sandbox.write(&path, session.text.as_bytes()).await?;
        }
        Ok(())
    }

    fn command(&self, launch: &Launch) -> Command {
        let env = launch
            .env
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        Command::bash(RUN)
            .arg(PROFILE)
            .arg(self.cli.vendor.program)
            .args(env)
            .arg("--")
            .args(&launch.args)
    }

    /// Reads the CLI's output to its end. Passes over a line that is too long, is not JSON, or is
    /// an event that we do not know.
    async fn follow(
        &self,
        stdout: Box<dyn AsyncRead + Send + Unpin>,
        port: u16,
        report: &mut Report,
    ) -> Result<()> {
        let mut stdout = BufReader::new(stdout);
        while let Some(line) = read_line(&mut stdout).await {
            let line = serde_json::from_slice(&line).unwrap_or_default();
            for output in (self.cli.vendor.translate)(&line) {
                match output {
                    Output::Session(id) => {
                        let _ = self.session.set(id);
                    }
                    Output::Finished => report.is_finished = true,
                    Output::Failed(cause) => report.failure = Some(cause),
                    Output::Event(event) => self.emit(event, port, report).await?,
                }
            }
        }
        Ok(())
    }

    /// Emits one of the CLI's events. Codex counts its calls from 0 in each process, so their ids
    /// gain the process's port.
    async fn emit(&self, mut event: Event, port: u16, report: &mut Report) -> Result<()> {
        match &mut event {
            Event::Thinking { content } if content.trim().is_empty() => return Ok(()),
            Event::Thinking { content } => report.reply.clone_from(content),
            Event::ToolCall { id, .. } => *id = format!("{id}_{port}"),
            Event::ToolResult { id, output, .. } => {
                report.reply.clear();
                *id = format!("{id}_{port}");
                output.push_str(&refusal_notes(self.sandbox));
                let plain = without_colours(output);
                *output = cut(&self.sandbox.secrets().mask(&plain), MAX_SHOWN_BYTES);
            }
            _ => {}
        }
        self.host.emit(event).await
    }
}

/// The next line, or the next [`MAX_LINE_BYTES`] of it. `None` once the stream has ended or broken.
async fn read_line(stream: &mut BufReader<impl AsyncRead + Unpin>) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    let mut limited = stream.take(MAX_LINE_BYTES);
    match limited.read_until(b'\n', &mut line).await {
        Ok(0) | Err(_) => None,
        Ok(_) => Some(line),
    }
}
