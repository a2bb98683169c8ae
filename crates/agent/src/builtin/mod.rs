//! The built-in engine. Its loop runs in the host, and the sandbox only executes.

mod conversation;
mod restart;
mod watchdog;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use pullwright_protocol::Event;
use tokio::{sync::mpsc, time::timeout_at};

use self::{
    conversation::Conversation,
    watchdog::{BadReply, Watchdog},
};
use crate::{
    Directive, Engine, Files, Host, Job, Meter, Outcome,
    billing::Bill,
    images,
    model::{
        Catalog, Facts, Message, Model, ModelError, Progress, Reply, Stop, ToolCall, ToolResult,
    },
    tools::{self, Effect, Tools},
};

/// Our own agent loop, over any model.
pub struct Builtin {
    pub model: Arc<dyn Model>,
    pub facts: Facts,
    pub catalog: Catalog,
}

#[async_trait]
impl Engine for Builtin {
    async fn work(&self, mut job: Job<'_>) -> Result<Outcome> {
        let window = self.facts.context_tokens;
        images::fit(&mut job.instruction, window, job.host).await?;
        let tools = Tools::new(
            job.goal,
            job.dialogue,
            job.sandbox,
            job.host,
            job.toolbox,
            self.facts,
            job.meter.deadline(),
        );
        let more_tools = job.toolbox.specs();
        let mut agent = Agent {
            model: &*self.model,
            catalog: &self.catalog,
            conversation: Conversation::open(
                job.saved,
                job.instruction,
                &tools.specs,
                more_tools,
                window,
            )?,
            tools,
            host: job.host,
            meter: job.meter,
            watchdog: Watchdog::default(),
            files: Files::Untouched,
        };
        if let Some(outcome) = agent.conversation.outcome() {
            return Ok(outcome);
        }
        let outcome = agent.run().await?;
        agent.conversation.end(&outcome);
        // A process in the background can write at any time, so the last save always looks.
        agent
            .host
            .save(agent.conversation.take_unsaved()?, Files::Touched)
            .await?;
        Ok(outcome)
    }
}

/// The state of the loop during one job.
struct Agent<'a> {
    model: &'a dyn Model,
    catalog: &'a Catalog,
    conversation: Conversation,
    tools: Tools<'a>,
    host: &'a dyn Host,
    meter: &'a mut Meter,
    watchdog: Watchdog,
    /// Whether a tool has touched files since the last save.
    files: Files,
}

impl Agent<'_> {
    /// Takes turns until one ends the work.
    async fn run(&mut self) -> Result<Outcome> {
        // The files are from before these calls too, so each takes effect once.
        let interrupted = self.conversation.unanswered_calls();
        if !interrupted.is_empty()
            && let Some(outcome) = self.act(interrupted).await?
        {
            return Ok(outcome);
        }
        loop {
            if let Some(outcome) = self.turn().await? {
                return Ok(outcome);
            }
        }
    }

    /// One model call, and all that follows from it. `None` means that the work goes on.
    async fn turn(&mut self) -> Result<Option<Outcome>> {
        if let Some(limit) = self.meter.exhausted() {
            return Ok(Some(Outcome::Stopped(limit)));
        }
        match self.host.directive().await? {
            Directive::Continue => {}
            Directive::Guidance(text) => self.conversation.instruct(text),
            Directive::Notice(text) => self.conversation.notify(text),
            Directive::Stop(cause) => return Ok(Some(Outcome::Stopped(cause))),
            Directive::Pause => return Ok(Some(Outcome::Paused)),
        }
        if self.conversation.is_nearly_full() {
            return self.compact().await;
        }
        if let Some(warning) = self.meter.take_warning(self.tools.goal) {
            self.conversation.notify(warning);
        }
        let reply = match self.ask().await? {
            Ok(reply) => reply,
            Err(error) => return self.recover(error).await,
        };
        self.show(&reply).await?;
        self.conversation.push(Message::Assistant(reply.clone()));

        if let Some(bad) = BadReply::find(&reply) {
            self.conversation.push(bad.correction(&reply));
            return Ok(self
                .watchdog
                .count_bad_reply(bad, &reply)
                .map(Outcome::Stopped));
        }
        if !reply.calls.is_empty() {
            return self.act(reply.calls).await;
        }
        if reply.stop == Stop::Paused {
            return Ok(None);
        }
        Ok(Some(Outcome::Replied(reply.text)))
    }

    /// Emits a reply's reasoning and its text.
    async fn show(&self, reply: &Reply) -> Result<()> {
        for text in [&reply.reasoning, &reply.text] {
            if !text.trim().is_empty() {
                let content = text.clone();
                self.host.emit(Event::Thinking { content }).await?;
            }
        }
        Ok(())
    }

    /// Answers every call, in order, whatever ends the work on the way.
    async fn act(&mut self, calls: Vec<ToolCall>) -> Result<Option<Outcome>> {
        let entries = self.conversation.take_unsaved()?;
        self.host.save(entries, Files::Untouched).await?;
        let mut results = Vec::new();
        let mut outcome = None;
        for call in calls {
            if matches!(outcome, Some(Outcome::Asked(_) | Outcome::Planned(_))) {
                results.push(tools::skipped(
                    &call,
                    "Not run: wait for the maintainer first.",
                ));
                continue;
            }
            let (result, effect) = self.call_tool(&call).await?;
            match effect {
                Effect::None => {}
                Effect::Touched => self.files = Files::Touched,
                Effect::Planned(items) => self.host.emit(Event::checklist(items)).await?,
                Effect::Ended(ended) => outcome = Some(ended),
            }
            results.push(result);
        }
        self.conversation.push(Message::Results(results));
        if outcome.is_some() {
            return Ok(outcome);
        }
        Ok(self.watchdog.stuck().map(Outcome::Stopped))
    }

    /// Runs one call, with an event before it and one after.
    async fn call_tool(&mut self, call: &ToolCall) -> Result<(ToolResult, Effect)> {
        let ToolCall { id, name, .. } = call.clone();
        let input = self.tools.shown_input(call);
        self.host.emit(Event::ToolCall { id, name, input }).await?;
        let (mut result, effect) = self.tools.call(call).await?;
        if self.conversation.is_blind && result.image.take().is_some() {
            result.output = images::UNSEEN.into();
        }
        self.watchdog.count_call(call, &mut result);
        let event = Event::ToolResult {
            id: result.id.clone(),
            output: result.output.clone(),
            is_error: result.is_error,
        };
        self.host.emit(event).await?;
        Ok((result, effect))
    }

    /// Calls the model, and takes the last turn's checkpoint while it thinks.
    async fn ask(&mut self) -> Result<Result<Reply, ModelError>> {
        let entries = self.conversation.take_unsaved()?;
        let files = std::mem::take(&mut self.files);
        let save = self.host.save(entries, files);
        let (sender, mut progress) = mpsc::unbounded_channel();
        let call = async {
            let on_progress = move |progress| {
                let _ = sender.send(progress);
            };
            let reply = self.model.reply(self.conversation.prompt(), &on_progress);
            Ok(timeout_at(self.meter.deadline(), reply).await)
        };
        let show_progress = async {
            while let Some(progress) = progress.recv().await {
                match progress {
                    Progress::Text(content) => self.host.emit(Event::Delta { content }).await?,
                    Progress::Retrying(message) => self.host.emit(Event::note(message)).await?,
                }
            }
            Ok(())
        };
        let (reply, (), ()) = tokio::try_join!(call, save, show_progress)?;
        let Ok(reply) = reply else {
            return Ok(Err(ModelError::Fatal(self.meter.out_of_time())));
        };
        if let Ok(reply) = &reply {
            let bill = Bill {
                reply,
                estimate: self.conversation.estimate(reply),
                price: self.meter.price(),
                catalog: self.catalog,
            };
            bill.settle(self.meter, self.host).await?;
        }
        Ok(reply)
    }

    /// Asks the model for a summary, and restarts the conversation from it.
    async fn compact(&mut self) -> Result<Option<Outcome>> {
        self.conversation.ask_for_summary();
        match self.ask().await? {
            Ok(summary) => self.restart(&summary.text).await,
            Err(ModelError::Fatal(cause)) => {
                self.conversation.restart("")?;
                Ok(Some(self.end_without_reply(cause)))
            }
            Err(error) => self.recover(error).await,
        }
    }

    /// A call comes to nothing where the run's time runs out, or else by the provider's fault.
    fn end_without_reply(&self, cause: String) -> Outcome {
        match self.meter.exhausted() {
            Some(_) => Outcome::Stopped(cause),
            None => Outcome::Unserved(cause),
        }
    }

    /// Changes the conversation so that `error` does not come again, or else stops.
    async fn recover(&mut self, error: ModelError) -> Result<Option<Outcome>> {
        let note = match error {
            ModelError::ContextOverflow => return self.restart("").await,
            ModelError::ImagesRefused(reason) => {
                self.conversation.drop_images()?;
                images::dropped(&reason)
            }
            ModelError::StaleThinking if !self.conversation.is_fresh() => {
                self.conversation.restart("")?;
                Event::note(format!(
                    "{error} The work goes on from the plan and the last steps."
                ))
            }
            ModelError::StaleThinking | ModelError::Fatal(_) => {
                return Ok(Some(self.end_without_reply(error.to_string())));
            }
        };
        self.host.emit(note).await?;
        Ok(None)
    }

    /// Restarts the conversation, or stops where it is already as short as it can be.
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
