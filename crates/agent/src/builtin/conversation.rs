//! The conversation only grows, so each request extends the last one: caches hit and signatures
//! hold. The one exception is a restart, which begins a new conversation with a single message.

use anyhow::{Context, Result};
use pullwright_protocol::{Image, PlanItem};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::restart::Restart;
use crate::{
    Instruction, Outcome, images,
    model::{Message, Prompt, Reply, RequestCache, Tokens, ToolCall, ToolSpec, estimate},
    tools,
};

/// One stored change to a conversation. Replaying a run's entries gives its conversation.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    System(String),
    /// The tools of MCP servers. They stay as they were at the start, since signatures are bound to
    /// them.
    Tools(Vec<ToolSpec>),
    /// The images that go with the first message, also after a restart. Empty once a server has
    /// refused them.
    Images(Vec<Image>),
    /// A person's words, which every restart repeats.
    Instruction(String),
    /// The host's words, which no restart repeats.
    Notice(String),
    Message(Message),
    /// The message that replaces all before it.
    Restart(String),
    Ended(Outcome),
}

/// All that the model is sent, and the entries that have yet to be stored.
#[derive(Default)]
pub struct Conversation {
    system: String,
    tools: Vec<ToolSpec>,
    images: Vec<Image>,
    /// Whether a server has refused images.
    pub is_blind: bool,
    instructions: Vec<String>,
    /// The items of the model's latest plan.
    plan: Vec<PlanItem>,
    messages: Vec<Message>,
    cache: RequestCache,
    /// The size of the next request: the provider's last count, and an estimate for what came
    /// after.
    tokens: u64,
    /// The model's context window, in tokens.
    window: u64,
    outcome: Option<Outcome>,
    unsaved: Vec<Entry>,
}

impl Conversation {
    /// Replays the `saved` entries, then adds `instruction`.
    pub fn open(
        saved: Vec<Value>,
        instruction: Instruction,
        own_tools: &[ToolSpec],
        more_tools: &[ToolSpec],
        window: u64,
    ) -> Result<Self> {
        let mut conversation = Self {
            window,
            tools: own_tools.to_vec(),
            ..Self::default()
        };
        for entry in saved {
            let entry =
                serde_json::from_value(entry).context("The stored conversation is damaged")?;
            conversation.apply(entry);
        }
        match instruction {
            Instruction::Start {
                system,
                task,
                images,
            } => {
                conversation.append(Entry::System(system));
                if !more_tools.is_empty() {
                    conversation.append(Entry::Tools(more_tools.to_vec()));
                }
                if !images.is_empty() {
                    conversation.append(Entry::Images(images));
                }
                conversation.instruct(task);
            }
            Instruction::Continue(text) => conversation.instruct(text),
            Instruction::Notice(text) => conversation.notify(text),
            Instruction::Resume => {}
        }
        Ok(conversation)
    }

    /// Adds a person's words, after an answer to any call that has none.
    pub fn instruct(&mut self, text: String) {
        let calls = self.unanswered_calls();
        if !calls.is_empty() {
            let why = "The run was interrupted, and this call had no effect.";
            self.push(tools::not_run(&calls, why));
        }
        self.append(Entry::Instruction(text));
    }

    /// Adds the host's words, between two turns.
    pub fn notify(&mut self, text: String) {
        self.append(Entry::Notice(text));
    }

    /// The calls that have no result. A crash of the host can fall between a call and its result.
    pub fn unanswered_calls(&self) -> Vec<ToolCall> {
        match self.messages.last() {
            Some(Message::Assistant(reply)) => reply.calls.clone(),
            _ => Vec::new(),
        }
    }

    pub fn end(&mut self, outcome: &Outcome) {
        if *outcome != Outcome::Paused {
            self.append(Entry::Ended(outcome.clone()));
        }
    }

    /// How the work on the last instruction ended, if it has.
    pub fn outcome(&self) -> Option<Outcome> {
        self.outcome.clone()
    }

    pub fn push(&mut self, message: Message) {
        self.append(Entry::Message(message));
    }

    pub fn prompt(&self) -> Prompt<'_> {
        Prompt {
            system: &self.system,
            tools: &self.tools,
            images: &self.images,
            messages: &self.messages,
            cache: &self.cache,
        }
    }

    /// The entries since the last call, for the host to store.
    pub fn take_unsaved(&mut self) -> Result<Vec<Value>> {
        let mut entries = Vec::new();
        for entry in self.unsaved.drain(..) {
            entries.push(serde_json::to_value(entry)?);
        }
        Ok(entries)
    }

    /// The tokens that `reply` has used, for a server that reports no usage.
    pub fn estimate(&self, reply: &Reply) -> Tokens {
        Tokens {
            input: self.tokens,
            output: reply_tokens(reply),
            ..Tokens::default()
        }
    }

    /// Whether the model has yet to reply, so that a restart would gain nothing.
    pub fn is_fresh(&self) -> bool {
        !self.messages.iter().any(Message::is_assistant)
    }

    pub fn is_nearly_full(&self) -> bool {
        self.tokens > self.window / 5 * 4 && !self.is_fresh()
    }

    /// Adds the request for a summary. It is not stored: a restart always follows it.
    pub fn ask_for_summary(&mut self) {
        self.messages.push(Message::User(
            include_str!("../../prompts/summarise.md").into(),
        ));
    }

    /// Begins again from the task, the summary, the plan and the latest steps.
    pub fn restart(&mut self, summary: &str) -> Result<()> {
        let restart = Restart {
            instructions: &self.instructions,
            summary,
            plan: &self.plan,
            messages: &self.messages,
            window: self.window,
        };
        let text = restart.render()?;
        self.append(Entry::Restart(text));
        Ok(())
    }

    /// Takes the images out. Signatures are bound to them, so a conversation that is under way
    /// begins again.
    pub fn drop_images(&mut self) -> Result<()> {
        self.append(Entry::Images(Vec::new()));
        self.instruct(images::UNSEEN.into());
        if !self.is_fresh() {
            self.restart("")?;
        }
        Ok(())
    }

    fn append(&mut self, entry: Entry) {
        self.unsaved.push(entry.clone());
        self.apply(entry);
    }

    fn apply(&mut self, entry: Entry) {
        let only_adds = matches!(
            entry,
            Entry::Instruction(_) | Entry::Notice(_) | Entry::Message(_) | Entry::Ended(_)
        );
        if !only_adds {
            self.cache = RequestCache::default();
        }
        match entry {
            Entry::System(system) => {
                self.system = system;
                self.tokens = self.fixed_tokens();
            }
            Entry::Tools(more) => {
                self.tools.extend(more);
                self.tokens = self.fixed_tokens();
            }
            Entry::Images(images) => {
                self.tokens = self.tokens.saturating_sub(self.image_tokens());
                self.is_blind = images.is_empty();
                self.images = images;
                self.tokens = self.tokens.saturating_add(self.image_tokens());
            }
            Entry::Instruction(text) => {
                self.outcome = None;
                self.instructions.push(text.clone());
                self.add_message(Message::User(text));
            }
            Entry::Notice(text) => {
                self.outcome = None;
                self.add_message(Message::User(text));
            }
            Entry::Restart(text) => {
                self.messages.clear();
                self.tokens = self.fixed_tokens();
                self.add_message(Message::User(text));
            }
            Entry::Message(message) => self.add_message(message),
            Entry::Ended(outcome) => self.outcome = Some(outcome),
        }
    }

    fn add_message(&mut self, message: Message) {
        self.tokens = self.tokens.saturating_add(message_tokens(&message));
        if let Message::Assistant(reply) = &message {
            if let Some(counted) = reply.tokens {
                self.tokens = counted.input.saturating_add(counted.output);
            }
            if let Some(plan) = reply.calls.iter().rev().find_map(tools::plan_in) {
                self.plan = plan;
            }
        }
        self.messages.push(message);
    }

    /// The size of the parts of a request that a restart keeps.
    fn fixed_tokens(&self) -> u64 {
        tokens(&self.system) + tokens(&json!(self.tools).to_string()) + self.image_tokens()
    }

    fn image_tokens(&self) -> u64 {
        self.images.len() as u64 * estimate::IMAGE_TOKENS
    }
}

fn tokens(text: &str) -> u64 {
    estimate::tokens(text.len())
}

fn message_tokens(message: &Message) -> u64 {
    match message {
        Message::User(text) => tokens(text),
        Message::Results(results) => {
            let texts: u64 = results.iter().map(|result| tokens(&result.output)).sum();
            texts + message.images().count() as u64 * estimate::IMAGE_TOKENS
        }
        Message::Assistant(reply) => reply_tokens(reply),
    }
}

fn reply_tokens(reply: &Reply) -> u64 {
    let calls: u64 = reply
        .calls
        .iter()
        .map(|call| tokens(&call.input.to_string()))
        .sum();
    tokens(&reply.text) + tokens(&reply.reasoning) + calls
}
