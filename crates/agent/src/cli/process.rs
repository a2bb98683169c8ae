//! Starts a CLI in a fresh home, and turns what it prints into events.

use std::{pin::pin, time::Duration};

use anyhow::Result;
use pullwright_protocol::Event;
use pullwright_sandbox::{
    Command, Process,
    cut::{Cut, cut, shorten},
    shell::{PROFILE, refusal_notes},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    time::timeout,
};

use super::{HOME, Launch, Said, Setting, Work, images, server::Server};
use crate::Goal;

const PROMPT: &str = include_str!("../../prompts/cli.md");
const REVIEW_PROMPT: &str = include_str!("../../prompts/cli-review.md");
const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_SHOWN_BYTES: usize = 40_000;
const MAX_COMPLAINT_BYTES: usize = 1000;
/// How long output may trail the exit. Only a process left in the background makes us wait.
const TRAILING: Duration = Duration::from_secs(2);
const NOT_FOUND: i32 = 127;

/// The program is found before the repository's profile can change `PATH`, and our variables come after its.
const RUN: &str = r#"program=$(command -v "$2") || exit 127
    [[ ! -f $1 ]] || source "$1"
    shift 2; while [[ $1 != -- ]]; do export "$1"; shift; done; shift
    exec "$program" "$@""#;

#[derive(Default)]
struct Heard {
    reply: String,
    finished: bool,
    failure: Option<String>,
}

impl Work<'_> {
    /// The CLI's last words, or why it failed.
    pub(super) async fn run_process(&self, server: &Server<'_>) -> Result<Result<String, String>> {
        let (command, prompt) = self.furnish(server).await?;
        let Process {
            mut stdin,
            stdout,
            stderr,
            exit,
        } = self.sandbox.spawn(&command).await?;
        let (mut heard, mut errors) = (Heard::default(), Cut::new(MAX_COMPLAINT_BYTES));
        let code = {
            let feed = async move { drop(stdin.write_all(prompt.as_bytes()).await) };
            let read_errors = errors.drain(stderr);
            let streams = async {
                tokio::join!(
                    feed,
                    read_errors,
                    self.follow(stdout, server.port, &mut heard)
                )
                .2
            };
            let (mut streams, mut exit) = (pin!(streams), exit);
            tokio::select! {
                code = &mut exit => timeout(TRAILING, streams).await.unwrap_or(Ok(())).and(code)?,
                followed = &mut streams => {
                    followed?;
                    exit.await?
                }
            }
        };
        let vendor = self.cli.vendor;
        Ok(match heard {
            Heard {
                finished: true,
                failure: None,
                reply,
            } => Ok(reply),
            _ if code == NOT_FOUND => Err(format!("{}.", vendor.missing())),
            Heard { failure, .. } => Err(format!(
                "`{}` ended early, with exit code {code} ({}). Try it with `pullwright doctor`.",
                vendor.program,
                shorten(
                    failure.unwrap_or_else(|| errors.text()).trim(),
                    MAX_COMPLAINT_BYTES
                )
            )),
        })
    }

    /// Writes the home from what is stored, so that every process starts as it would in a new sandbox.
    async fn furnish(&self, server: &Server<'_>) -> Result<(Command, String)> {
        let (transcript, vendor) = (self.transcript.lock().await, self.cli.vendor);
        let tools = if self.tools.goal == Goal::Review {
            REVIEW_PROMPT
        } else {
            PROMPT
        };
        let Launch {
            file: (name, content),
            env,
            args,
            input,
        } = (vendor.launch)(&Setting {
            model: &self.cli.model,
            system: &format!(
                "{}\n\n{tools}{}",
                transcript.system,
                images::list(&transcript.images)
            ),
            session: transcript.session.as_ref().map(|session| &*session.id),
            prompt: &transcript.prompt(),
            images: if transcript.session.is_none() {
                &transcript.images
            } else {
                &[]
            },
            url: &format!("http://127.0.0.1:{}", server.port),
            placeholder: &server.placeholder,
        })?;
        let renew = Command::bash(r#"rm -rf "$1"; mkdir -p "$1" && cat > "$1/$2""#)
            .arg(HOME)
            .arg(name);
        self.sandbox.output(&renew, content.as_bytes(), 0).await?;
        for (position, image) in transcript.images.iter().enumerate() {
            self.sandbox
                .write(&images::path(position, image), &images::content(image))
                .await?;
        }
        if let Some(session) = &transcript.session {
            self.sandbox
                .write(&format!("{HOME}/{}", session.path), session.text.as_bytes())
                .await?;
        }
        let env = env
            .into_iter()
            .map(|(name, value)| format!("{name}={value}"));
        let command = Command::bash(RUN).arg(PROFILE).arg(vendor.program);
        Ok((
            env.chain(["--".into()])
                .chain(args)
                .fold(command, Command::arg),
            input,
        ))
    }

    /// Passes over a line that is too long, is not JSON, or is an event that we do not know.
    async fn follow(
        &self,
        stdout: Box<dyn AsyncRead + Send + Unpin>,
        port: u16,
        heard: &mut Heard,
    ) -> Result<()> {
        let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
        // Codex counts from 0 in each process.
        let unique = |id| format!("{id}_{port}");
        while let Ok(1..) = (&mut stdout)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .await
        {
            for said in
                (self.cli.vendor.translate)(&serde_json::from_slice(&line).unwrap_or_default())
            {
                match said {
                    Said::Session(id) => drop(self.session.set(id)),
                    Said::Finished => heard.finished = true,
                    Said::Failed(cause) => heard.failure = Some(cause),
                    Said::Event(Event::Thinking { content }) if content.trim().is_empty() => {}
                    Said::Event(Event::Thinking { content }) => {
                        heard.reply.clone_from(&content);
                        self.host.emit(Event::Thinking { content }).await?;
                    }
                    Said::Event(Event::ToolResult {
                        id,
                        output,
                        is_error,
                    }) => {
                        heard.reply.clear();
                        let output = cut(&(output + &refusal_notes(self.sandbox)), MAX_SHOWN_BYTES);
                        self.host
                            .emit(Event::ToolResult {
                                id: unique(id),
                                output,
                                is_error,
                            })
                            .await?;
                    }
                    Said::Event(Event::ToolCall { id, name, input }) => {
                        self.host
                            .emit(Event::ToolCall {
                                id: unique(id),
                                name,
                                input,
                            })
                            .await?
                    }
                    Said::Event(event) => self.host.emit(event).await?,
                }
            }
            line.clear();
        }
        Ok(())
    }
}
