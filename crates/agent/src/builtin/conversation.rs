//! The conversation only grows, so each request extends the last one: caches hit and signatures hold.
//! The one exception is a restart, which begins a new conversation with a single message.

use anyhow::{Context, Result};
use minijinja::{Environment, context};
use pullwright_protocol::Image;
use pullwright_sandbox::cut::cut;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Goal, Instruction, Outcome, images,
    model::{Message, Prompt, Reply, Sent, Tokens, ToolCall, ToolResult, ToolSpec, estimate},
    tools,
};

const LATEST_STEPS: usize = 4;

/// What is stored. Replaying a run's entries gives its conversation.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    System(String),
    /// Those of MCP servers. They stay as they were at the start, since signatures are bound to them.
    Tools(Vec<ToolSpec>),
    /// They go with the first message, also after a restart. None, once a server has refused them.
    Images(Vec<Image>),
    /// A person's words, which every restart repeats.
    Instruction(String),
    Message(Message),
    Restart(String),
    Ended(Outcome),
}

#[derive(Default)]
pub struct Conversation {
    system: String,
    tools: Vec<ToolSpec>,
    images: Vec<Image>,
    instructions: Vec<String>,
    plan: Value,
    messages: Vec<Message>,
    sent: Sent,
    /// The size of the next request: the provider's last count, and an estimate for what came after.
    tokens: u64,
    window: u64,
    outcome: Option<Outcome>,
    unsaved: Vec<Entry>,
}

impl Conversation {
    pub fn open(
        saved: Vec<Value>,
        instruction: Instruction,
        goal: Goal,
        more_tools: &[ToolSpec],
        window: u64,
    ) -> Result<Self> {
        let mut conversation = Self {
            window,
            tools: tools::specs(goal).to_vec(),
            ..Self::default()
        };
        for entry in saved {
            conversation.apply(
                serde_json::from_value(entry).context("The stored conversation is damaged")?,
            );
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
            Instruction::Resume => {}
        }
        Ok(conversation)
    }

    pub fn instruct(&mut self, text: String) {
        if let calls @ [_, ..] = &self.unanswered_calls()[..] {
            self.push(tools::not_run(
                calls,
                "The run was interrupted, and this call had no effect.",
            ));
        }
        self.append(Entry::Instruction(text));
    }

    /// A fault of the host can fall between a call and its result.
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
        let Self {
            system,
            tools,
            images,
            messages,
            sent,
            ..
        } = self;
        Prompt {
            system,
            tools,
            images,
            messages,
            sent,
        }
    }

    pub fn take_unsaved(&mut self) -> Result<Vec<Value>> {
        Ok(self
            .unsaved
            .drain(..)
            .map(serde_json::to_value)
            .collect::<Result<_, _>>()?)
    }

    /// For a server that reports no usage.
    pub fn estimate(&self, reply: &Reply) -> Tokens {
        Tokens {
            input: self.tokens,
            output: reply_tokens(reply),
            ..Tokens::default()
        }
    }

    /// Whether a restart would gain nothing.
    pub fn is_fresh(&self) -> bool {
        !self
            .messages
            .iter()
            .any(|message| matches!(message, Message::Assistant(_)))
    }

    pub fn is_nearly_full(&self) -> bool {
        self.tokens > self.window / 5 * 4 && !self.is_fresh()
    }

    /// The request is not stored: a restart always follows it.
    pub fn ask_for_summary(&mut self) {
        self.messages.push(Message::User(
            include_str!("../../prompts/summarise.md").into(),
        ));
    }

    /// Begins again from the task, the summary, the plan and the latest steps. The steps are retold
    /// as text, so no call can lose its result and no signature its history.
    pub fn restart(&mut self, summary: &str) -> Result<()> {
        let room = (self.window / 16).min(4000) as usize;
        let mut steps = Vec::new();
        for pair in self.messages.windows(2) {
            if let [Message::Assistant(reply), Message::Results(results)] = pair {
                steps.extend(reply.calls.iter().zip(results));
            }
        }
        let retell = |(call, result): &(&ToolCall, &ToolResult)| {
            let (input, output) = (
                cut(&call.input.to_string(), room),
                cut(&result.output, room),
            );
            context!(name => call.name, input, output)
        };
        let steps = Vec::from_iter(
            steps[steps.len().saturating_sub(LATEST_STEPS)..]
                .iter()
                .map(retell),
        );
        let values = context!(instructions => self.instructions, summary, plan => self.plan, steps);
        let text =
            Environment::new().render_str(include_str!("../../prompts/restart.md"), values)?;
        self.append(Entry::Restart(text));
        Ok(())
    }

    /// Signatures are bound to the images, so a conversation that is under way begins again.
    pub fn drop_images(&mut self) -> Result<()> {
        self.append(Entry::Images(Vec::new()));
        self.instruct(images::UNSEEN.into());
        if self.is_fresh() {
            Ok(())
        } else {
            self.restart("")
        }
    }

    fn append(&mut self, entry: Entry) {
        self.unsaved.push(entry.clone());
        self.apply(entry);
    }

    fn apply(&mut self, entry: Entry) {
        if !matches!(
            entry,
            Entry::Instruction(_) | Entry::Message(_) | Entry::Ended(_)
        ) {
            self.sent = Sent::default();
        }
        let message = match entry {
            Entry::System(system) => {
                self.system = system;
                self.tokens = self.fixed_tokens();
                return;
            }
            Entry::Tools(more) => {
                self.tools.extend(more);
                self.tokens = self.fixed_tokens();
                return;
            }
            Entry::Images(images) => {
                self.tokens = self.tokens.saturating_sub(self.image_tokens());
                self.images = images;
                self.tokens = self.tokens.saturating_add(self.image_tokens());
                return;
            }
            Entry::Instruction(text) => {
                self.outcome = None;
                self.instructions.push(text.clone());
                Message::User(text)
            }
            Entry::Restart(text) => {
                self.messages.clear();
                self.tokens = self.fixed_tokens();
                Message::User(text)
            }
            Entry::Ended(outcome) => return self.outcome = Some(outcome),
            Entry::Message(message) => message,
        };
        self.tokens = self.tokens.saturating_add(match &message {
            Message::User(text) => tokens(text),
            Message::Results(results) => results.iter().map(|result| tokens(&result.output)).sum(),
            Message::Assistant(reply) => reply_tokens(reply),
        });
        if let Message::Assistant(reply) = &message {
            self.tokens = reply.tokens.map_or(self.tokens, |counted| {
                counted.input.saturating_add(counted.output)
            });
            let is_plan =
                |call: &&ToolCall| call.name == "update_plan" && call.input["items"].is_array();
            if let Some(call) = reply.calls.iter().rfind(is_plan) {
                self.plan = call.input["items"].clone();
            }
        }
        self.messages.push(message);
    }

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

fn reply_tokens(reply: &Reply) -> u64 {
    let calls: u64 = reply
        .calls
        .iter()
        .map(|call| tokens(&call.input.to_string()))
        .sum();
    tokens(&reply.text) + tokens(&reply.reasoning) + calls
}
