//! What the engine needs to know of each vendor's CLI.

use anyhow::{Context, Result};
use pullwright_protocol::{Effort, Event, Image};
use pullwright_sandbox::{Command, Sandbox};
use serde_json::Value;

use super::{claude, codex};
use crate::model::Provider;

/// One vendor's CLI: how it is installed, started and understood.
pub struct Vendor {
    pub(super) program: &'static str,
    /// Its name at npm.
    pub(super) package: &'static str,
    pub(super) launch: fn(&LaunchOptions) -> Result<Launch>,
    /// Reads one line of its output.
    pub(super) translate: fn(&Value) -> Vec<Output>,
    /// An HTTP status on which it gives up at once.
    pub(super) final_status: u16,
}

/// What one process of a CLI is to be given, in our terms.
pub(super) struct LaunchOptions<'a> {
    pub model: &'a str,
    pub effort: Effort,
    /// Whether to ask for summaries of the model's thinking.
    pub narrates: bool,
    pub system: &'a str,
    /// The id of the session to go on with.
    pub session: Option<&'a str>,
    pub prompt: &'a str,
    /// The images that go with the prompt. Each is a file too.
    pub images: &'a [Image],
    /// Where it finds the broker and our MCP server.
    pub url: &'a str,
    /// What it sends in place of a key.
    pub placeholder: &'a str,
}

/// What one process of a CLI is to be given, in its own terms.
pub(super) struct Launch {
    /// The name of a file to write in its home.
    pub file_name: &'static str,
    pub file_content: String,
    pub env: Vec<(&'static str, String)>,
    pub args: Vec<String>,
    pub input: String,
}

/// What a line of a CLI's output means.
pub(super) enum Output {
    /// The id of its session.
    Session(String),
    Event(Event),
    Finished,
    Failed(String),
}

impl Vendor {
    /// The CLI that `provider` names, if it names one.
    pub fn of(provider: Provider) -> Option<&'static Self> {
        match provider {
            Provider::Claude => Some(&claude::VENDOR),
            Provider::Codex => Some(&codex::VENDOR),
            Provider::Anthropic | Provider::Openai | Provider::OpenaiCompatible => None,
        }
    }

    /// The CLI's version. Fails with the remedy where the sandbox lacks it.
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
        let mut events = Vec::new();
        for output in (self.translate)(line) {
            if let Output::Event(event) = output {
                events.push(event);
            }
        }
        events
    }

    /// The message for a sandbox that lacks the CLI.
    pub(super) fn missing(&self) -> String {
        let Self {
            program, package, ..
        } = self;
        format!(
            "The sandbox cannot run `{program}`. Install it with `npm install --global {package}`, on this \
             machine for the local sandbox, or else in the image or template"
        )
    }
}

/// A string in a CLI's output, or an empty one for any other value.
pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// The text of content that is a string, or a list of parts.
pub(super) fn content(value: &Value) -> String {
    let Some(parts) = value.as_array() else {
        return text(value);
    };
    let texts: Vec<String> = parts.iter().map(|part| text(&part["text"])).collect();
    texts.join("\n")
}
