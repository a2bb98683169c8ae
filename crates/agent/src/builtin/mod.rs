//! The built-in engine. Its loop runs in the host, and the sandbox only executes.

mod conversation;
mod faults;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use pullwright_protocol::Event;
use tokio::{sync::mpsc, time::timeout_at};

use self::{
    conversation::Conversation,
    faults::{Faults, Slip},
};
use crate::{
    Directive, Engine, Files, Host, Job, Meter, Outcome, images,
    model::{Message, Model, ModelError, Progress, Reply, Stop, ToolCall, ToolResult},
    tools::{Effect, Tools},
};

pub struct Builtin {
    pub model: Arc<dyn Model>,
    pub context_tokens: u64,
}

#[async_trait]
impl Engine for Builtin {
    async fn work(&self, mut job: Job<'_>) -> Result<Outcome> {
        images::fit(&mut job.instruction, self.context_tokens, job.host).await?;
        let mut work = Work {
            model: &*self.model,
            conversation: Conversation::open(
                job.saved,
                job.instruction,
                job.goal,
                job.toolbox.specs(),
                self.context_tokens,
            )?,
            tools: Tools::new(
                job.goal,
                job.sandbox,
                job.toolbox,
                self.context_tokens,
                job.meter.deadline(),
            ),
            host: job.host,
            meter: job.meter,
            faults: Faults::default(),
            files: Files::Untouched,
        };
        if let Some(outcome) = work.conversation.outcome() {
            return Ok(outcome);
        }
        // The files are from before these calls too, so each takes effect once.
        let interrupted = work.conversation.unanswered_calls();
        let mut ending = if interrupted.is_empty() {
            None
        } else {
            work.act(interrupted).await?
        };
        let outcome = loop {
            match ending {
                Some(outcome) => break outcome,
                None => ending = work.turn().await?,
            }
        };
        work.conversation.end(&outcome);
        // A process in the background can write at any time, so the last save always looks.
        work.host
            .save(work.conversation.take_unsaved()?, Files::Touched)
            .await?;
        Ok(outcome)
    }
}

struct Work<'a> {
    model: &'a dyn Model,
    conversation: Conversation,
    tools: Tools<'a>,
    host: &'a dyn Host,
    meter: &'a mut Meter,
    faults: Faults,
    /// Since the last save.
    files: Files,
}

impl Work<'_> {
    /// One model call, and all that follows from it. `None` means that the work goes on.
    async fn turn(&mut self) -> Result<Option<Outcome>> {
        if let Some(limit) = self.meter.exhausted() {
            return Ok(Some(Outcome::Stopped(limit)));
        }
        match self.host.directive().await? {
            Directive::Continue => {}
            Directive::Guidance(text) => self.conversation.instruct(text),
            Directive::Stop(cause) => return Ok(Some(Outcome::Stopped(cause))),
            Directive::Pause => return Ok(Some(Outcome::Paused)),
        }
        if self.conversation.is_nearly_full() {
            return self.compact().await;
        }
        let reply = match self.ask().await? {
            Ok(reply) => reply,
            Err(ModelError::ContextOverflow) => return self.restart("").await,
            Err(ModelError::Blind(said)) => return self.drop_images(&said).await,
            Err(ModelError::Fatal(cause)) => return Ok(Some(Outcome::Stopped(cause))),
        };
        for content in [&reply.reasoning, &reply.text]
            .into_iter()
            .filter(|text| !text.trim().is_empty())
        {
            self.host
                .emit(Event::Thinking {
                    content: content.clone(),
                })
                .await?;
        }
        self.conversation.push(Message::Assistant(reply.clone()));

        if let Some(slip) = Slip::find(&reply) {
            self.conversation.push(slip.correction(&reply));
            return Ok(self.faults.slipped(slip).map(Outcome::Stopped));
        }
        match (reply.stop, reply.calls.is_empty()) {
            (Stop::Paused, true) => Ok(None),
            (_, true) => Ok(Some(Outcome::Replied(reply.text))),
            (_, false) => self.act(reply.calls).await,
        }
    }

    /// Answers every call, in order, whatever ends the work on the way.
    async fn act(&mut self, calls: Vec<ToolCall>) -> Result<Option<Outcome>> {
        self.host
            .save(self.conversation.take_unsaved()?, Files::Untouched)
            .await?;
        let (mut results, mut ending) = (Vec::new(), None);
        for call in calls {
            let ToolCall { id, name, input } = call.clone();
            self.host.emit(Event::ToolCall { id, name, input }).await?;
            let (mut result, effect) = self.tools.call(&call).await?;
            self.faults.watch(&call, &mut result);
            let ToolResult {
                id,
                output,
                is_error,
            } = result.clone();
            self.host
                .emit(Event::ToolResult {
                    id,
                    output,
                    is_error,
                })
                .await?;
            match effect {
                Effect::None => {}
                Effect::Touched => self.files = Files::Touched,
                Effect::Planned(items) => self.host.emit(Event::Plan { items }).await?,
                Effect::Ended(outcome) => ending = Some(outcome),
            }
            results.push(result);
        }
        self.conversation.push(Message::Results(results));
        Ok(ending.or(self.faults.stuck().map(Outcome::Stopped)))
    }

    /// Calls the model, and takes the last turn's checkpoint while it thinks.
    async fn ask(&mut self) -> Result<Result<Reply, ModelError>> {
        let save = self.host.save(
            self.conversation.take_unsaved()?,
            std::mem::take(&mut self.files),
        );
        let (sender, mut progress) = mpsc::unbounded_channel();
        let call = async {
            let on_progress = move |progress| drop(sender.send(progress));
            let reply = self.model.reply(self.conversation.prompt(), &on_progress);
            Ok(timeout_at(self.meter.deadline(), reply).await)
        };
        let relay = async {
            while let Some(progress) = progress.recv().await {
                match progress {
                    Progress::Text(content) => self.host.emit(Event::Delta { content }).await?,
                    Progress::Retrying(message) => self.host.emit(Event::note(message)).await?,
                }
            }
            Ok(())
        };
        let (reply, (), ()) = tokio::try_join!(call, save, relay)?;
        let reply = reply.unwrap_or_else(|_| Err(ModelError::Fatal(self.meter.out_of_time())));
        if let Ok(reply) = &reply {
            let tokens = reply
                .tokens
                .unwrap_or_else(|| self.conversation.estimate(reply));
            self.host
                .emit(Event::Usage(self.meter.count(tokens)))
                .await?;
        }
        Ok(reply)
    }

    async fn compact(&mut self) -> Result<Option<Outcome>> {
        self.conversation.ask_for_summary();
        match self.ask().await? {
            Ok(summary) => self.restart(&summary.text).await,
            Err(ModelError::ContextOverflow) => self.restart("").await,
            Err(ModelError::Blind(said)) => self.drop_images(&said).await,
            Err(ModelError::Fatal(cause)) => {
                self.conversation.restart("")?;
                Ok(Some(Outcome::Stopped(cause)))
            }
        }
    }

    async fn drop_images(&mut self, said: &str) -> Result<Option<Outcome>> {
        self.conversation.drop_images()?;
        self.host.emit(images::dropped(said)).await?;
        Ok(None)
    }

    async fn restart(&mut self, summary: &str) -> Result<Option<Outcome>> {
        if self.conversation.is_fresh() {
            let remedy = "Set PULLWRIGHT_CONTEXT_TOKENS to the model's real window, or choose a larger model.";
            return Ok(Some(Outcome::Stopped(format!(
                "{} {remedy}",
                ModelError::ContextOverflow
            ))));
        }
        self.conversation.restart(summary)?;
        self.host
            .emit(Event::note(
                "The conversation filled the model's context, and was compacted.",
            ))
            .await?;
        Ok(None)
    }
}
