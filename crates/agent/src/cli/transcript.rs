//! What is stored of a CLI's work: our instructions, and its own session file as it grows.

use anyhow::{Context, Result};
use aws_lc_rs::digest::{SHA256, digest};
use pullwright_protocol::Image;
use pullwright_sandbox::{Command, Sandbox};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::HOME;
use crate::{Files, Host, Instruction, Outcome};

pub const RESUME: &str = include_str!("../../prompts/cli-resume.md");
const MAX_SESSION_BYTES: usize = 256 << 20;

/// Prints the file's path, how much of what we hold it still starts with, and the rest.
const READ: &str = r#"cd "$1" 2>/dev/null && file=$(find . -type f -name "*$2.jsonl" -print -quit) && [[ $file ]] || exit 0
    [[ $(head -c "$3" "$file" | sha256sum) == "$4"* ]] && kept=$3 || kept=0
    printf '%s\n' "$file" "$kept"; tail -c "+$((kept + 1))" "$file""#;

/// One stored change to a transcript. Replaying a run's entries gives its transcript.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    System(String),
    Images(Vec<Image>),
    /// The model has refused images.
    #[serde(rename = "blind")]
    ImagesRefused,
    Instruction(String),
    /// The session file as it is now: its first `kept` bytes as before, then `added`. It holds
    /// every instruction so far.
    Session {
        id: String,
        path: String,
        kept: usize,
        added: String,
    },
    Ended(Outcome),
}

/// A CLI's own record of its conversation.
#[derive(Default)]
pub struct Session {
    pub id: String,
    /// The file's path in the CLI's home.
    pub path: String,
    pub text: String,
}

/// All that a new process of the CLI needs to go on.
#[derive(Default)]
pub struct Transcript {
    pub system: String,
    pub images: Vec<Image>,
    pub images_refused: bool,
    pub session: Option<Session>,
    /// How the work on the last instruction ended, if it has.
    pub outcome: Option<Outcome>,
    /// The instructions that the session does not hold yet.
    pending: Vec<String>,
    unsaved: Vec<Entry>,
}

impl Transcript {
    /// Replays the `saved` entries, then adds `instruction`.
    pub fn open(saved: Vec<Value>, instruction: Instruction) -> Result<Self> {
        let mut transcript = Self::default();
        for entry in saved {
            let entry = serde_json::from_value(entry).context("The stored session is damaged")?;
            transcript.apply(entry);
        }
        match instruction {
            Instruction::Start {
                system,
                task,
                images,
            } => {
                transcript.append(Entry::System(system));
                if !images.is_empty() {
                    transcript.append(Entry::Images(images));
                }
                transcript.append(Entry::Instruction(task));
            }
            Instruction::Continue(text) | Instruction::Notice(text) => {
                transcript.append(Entry::Instruction(text))
            }
            Instruction::Resume => {}
        }
        Ok(transcript)
    }

    /// What the next process is told.
    pub fn prompt(&self) -> String {
        if self.pending.is_empty() {
            RESUME.into()
        } else {
            self.pending.join("\n\n")
        }
    }

    pub fn append(&mut self, entry: Entry) {
        self.unsaved.push(entry.clone());
        self.apply(entry);
    }

    /// Appends what the session file has gained since it was last read.
    pub async fn read_session(&mut self, sandbox: &dyn Sandbox, id: &str) -> Result<()> {
        let held = self.session.as_ref().map_or("", |session| &session.text);
        let hash = hex::encode(digest(&SHA256, held.as_bytes()));
        let command = Command::bash(READ)
            .arg(HOME)
            .arg(id)
            .arg(held.len())
            .arg(hash)
            .without_input();
        let printed = sandbox.output(&command, b"", MAX_SESSION_BYTES).await?;
        if let Some(entry) = session_entry(id, &String::from_utf8_lossy(&printed)) {
            self.append(entry);
        }
        Ok(())
    }

    /// Stores the new entries. They are kept until that is done, since the work can end in the
    /// middle of a save.
    pub async fn save(&mut self, host: &dyn Host, files: Files) -> Result<()> {
        let entries = self
            .unsaved
            .iter()
            .map(serde_json::to_value)
            .collect::<Result<_, _>>()?;
        host.save(entries, files).await?;
        self.unsaved.clear();
        Ok(())
    }

    fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::System(system) => self.system = system,
            Entry::Images(images) => self.images = images,
            Entry::ImagesRefused => self.images_refused = true,
            Entry::Instruction(text) => {
                self.pending.push(text);
                self.outcome = None;
            }
            Entry::Session {
                id,
                path,
                kept,
                added,
            } => {
                let mut text = self.session.take().unwrap_or_default().text;
                text.truncate(text.floor_char_boundary(kept));
                text.push_str(&added);
                self.session = Some(Session { id, path, text });
                self.pending.clear();
            }
            Entry::Ended(outcome) => self.outcome = Some(outcome),
        }
    }
}

/// The entry for what [`READ`] has printed. `None` if the file is missing, or has nothing new.
fn session_entry(id: &str, printed: &str) -> Option<Entry> {
    let (path, rest) = printed.split_once('\n')?;
    let (kept, rest) = rest.split_once('\n')?;
    // The last line may be half written.
    let last_line_end = rest.rfind('\n')?;
    Some(Entry::Session {
        id: id.into(),
        path: path.into(),
        kept: kept.parse().ok()?,
        added: rest[..=last_line_end].into(),
    })
}
