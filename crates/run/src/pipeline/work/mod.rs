//! Work: an engine has the sandbox, and the run keeps what it does.

mod reminder;
mod saving;
mod scopes;

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use pullwright_agent::{
    Dialogue, Directive, Files, Goal, Host, Instruction, Job, Meter, Outcome, counted_dollars,
    mcp::Toolbox,
};
use pullwright_proof::workspace::Look;
use pullwright_protocol::{AttemptId, Event, Phase, Purpose, Repository, Step, Submission, Usage};
use pullwright_sandbox::Gone;
use pullwright_secrets::{Mask, Stream};
use pullwright_store::{Allowance, ModelCall, Write};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

use self::{saving::Saving, scopes::Scopes};
use super::{Candidate, Report, Tenure, candidate::meter, objection::objection};
use crate::{machine::Input, mcp::Scope, prompt};

const MAX_LOST_SANDBOXES: u32 = 2;
const MAX_REMINDERS: u32 = 2;
/// How many questions a model may ask on its way to one solution.
const MAX_QUESTIONS: u32 = 3;

/// Lets the candidate's engine work until it has an outcome.
pub async fn work(tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Report> {
    if !candidate.has_sandbox() {
        tenure.note("The run goes on from its last turn.").await?;
        candidate.restore(tenure, tenure.base()?).await?;
    }
    tenure
        .status(
            Step::Analyzing,
            format!("Working with {}", tenure.model()?.model),
        )
        .await?;

    let allowance = tenure.lease.allowance(candidate.id).await?;
    let mut meter = meter(tenure, &allowance)?;
    let host = EngineHost::new(tenure, candidate, &allowance);
    let mut outcome = host.work(&mut meter).await?;
    // An answer brings no new allowance, so it could not be acted on.
    if let (Outcome::Asked(asked), Some(limit)) = (&outcome, meter.exhausted()) {
        outcome = Outcome::Stopped(format!(
            "{limit} Its last words were a question: {}",
            asked.question
        ));
    }
    outcome.mask(tenure.secrets());
    // The model has done without it, and the person is still to hear.
    host.candidate.lock().await.tell_of_setup(tenure).await?;
    let input = if outcome == Outcome::Paused {
        Input::HandBack
    } else {
        Input::Worked
    };
    Ok(Report::of(input).with(Write::Outcome(
        host.id,
        serde_json::to_value(outcome)?,
        host.worked(),
    )))
}

/// The run, as the engine of one candidate sees it.
struct EngineHost<'a> {
    tenure: &'a Tenure<'a>,
    id: AttemptId,
    candidate: Mutex<&'a mut Candidate>,
    began: Instant,
    /// How long the candidate had worked before that.
    worked_before: Duration,
    turn: Mutex<Turn>,
}

/// What the host knows of the turn under way.
struct Turn {
    /// When its model call began, and the candidate's totals then.
    began: Instant,
    totals: Usage,
    /// The last guidance that the engine was given. Its next save holds it.
    heard: i64,
    /// Whether a tool has answered since the last save.
    has_result: bool,
    /// Whether the run has crashes that a finished turn would forgive.
    has_crashed: bool,
    stream: Stream,
    saving: Saving,
    scopes: Scopes,
}

impl<'a> EngineHost<'a> {
    fn new(tenure: &'a Tenure<'a>, candidate: &'a mut Candidate, allowance: &Allowance) -> Self {
        Self {
            tenure,
            id: candidate.id,
            candidate: Mutex::new(candidate),
            began: Instant::now(),
            worked_before: allowance.worked,
            turn: Mutex::new(Turn {
                began: Instant::now(),
                totals: allowance.usage,
                heard: 0,
                has_result: false,
                has_crashed: matches!(tenure.run.phase, Phase::Running { crashes: 1.., .. }),
                stream: Stream::default(),
                saving: Saving::Works,
                scopes: Scopes::of(tenure),
            }),
        }
    }

    /// Runs the engine until it has an outcome and no guidance is left, in a new sandbox where one is lost.
    async fn work(&self, meter: &mut Meter) -> Result<Outcome> {
        let mut lost_sandboxes = 0;
        let mut has_sent_back = false;
        let mut reminders = 0;
        let mut instruction = self.stored_instruction().await?;
        loop {
            let stretch = async {
                let outcome = self.run_engine(instruction, meter).await?;
                anyhow::Ok((outcome, self.save_whole().await?))
            };
            let (outcome, unsaved) = match stretch.await {
                Ok(ended) => ended,
                Err(error) if error.is::<Gone>() && lost_sandboxes < MAX_LOST_SANDBOXES => {
                    lost_sandboxes += 1;
                    self.replace_sandbox().await?;
                    instruction = self.stored_instruction().await?;
                    continue;
                }
                Err(error) => return Err(error),
            };
            if matches!(
                outcome,
                Outcome::Stopped(_) | Outcome::Unserved(_) | Outcome::Paused
            ) {
                return Ok(outcome);
            }
            if let Some(cause) = unsaved {
                if std::mem::replace(&mut has_sent_back, true) {
                    return Ok(Outcome::Stopped(format!(
                        "{cause}\nThe latest changes are missing."
                    )));
                }
                instruction = Instruction::Continue(prompt::unsaved(Some(&cause), &[])?);
                continue;
            }
            if let Some(late) = self.guidance().await? {
                instruction = Instruction::Continue(late);
                continue;
            }
            if !matches!(outcome, Outcome::Replied(_)) || reminders == MAX_REMINDERS {
                return Ok(outcome);
            }
            let Some(reminder) = self.reminder(meter).await? else {
                return Ok(outcome);
            };
            reminders += 1;
            instruction = Instruction::Notice(reminder);
        }
    }

    /// Passes on the text that streams. `None` ends it.
    async fn stream(&self, piece: Option<&str>) -> Result<()> {
        let secrets = self.tenure.secrets();
        let stream = &mut self.turn.lock().await.stream;
        let content = match piece {
            Some(piece) => stream.push(piece, secrets),
            None => std::mem::take(stream).end(secrets),
        };
        if !content.is_empty() {
            self.tenure.lease.emit(Event::Delta { content }).await?;
        }
        Ok(())
    }

    /// The instruction that the conversation does not hold yet. With none, the engine goes on where it was.
    async fn stored_instruction(&self) -> Result<Instruction> {
        let stored = self.tenure.lease.instruction(self.id).await?;
        Ok(stored.unwrap_or(Instruction::Resume))
    }

    fn goal(&self) -> Goal {
        match self.tenure.spec().purpose {
            _ if self.tenure.run.needs_plan() => Goal::Plan,
            Purpose::Change
            | Purpose::Repair
            | Purpose::Proof
            | Purpose::Init
            | Purpose::Update => Goal::Change,
            Purpose::FollowUp => Goal::FollowUp,
            Purpose::Review => Goal::Review,
        }
    }

    async fn dialogue(&self) -> Result<Dialogue> {
        let tenure = self.tenure;
        let mut asked = 0;
        let mut events = tenure.runner.store.follow(&tenure.run.id, 0);
        while let Some(record) = events.next_stored().await? {
            // Only a question that the run has waited on counts, and those name no attempt.
            match record.event {
                Event::Question { .. } if record.attempt.is_none() => asked += 1,
                Event::Solution { .. } => asked = 0,
                _ => {}
            }
        }
        Ok(Dialogue {
            questions_left: tenure
                .spec()
                .may_ask()
                .then_some(MAX_QUESTIONS.saturating_sub(asked)),
            plans_first: tenure.base()?.plans_first,
        })
    }

    async fn run_engine(&self, instruction: Instruction, meter: &mut Meter) -> Result<Outcome> {
        let engine = self.tenure.runner.engines.engine(&self.tenure.model()?)?;
        let sandbox = self.candidate.lock().await.sandbox()?;
        let job = Job {
            goal: self.goal(),
            dialogue: self.dialogue().await?,
            instruction,
            saved: self.tenure.lease.conversation(self.id).await?,
            sandbox: &*sandbox,
            host: self,
            toolbox: &self.toolbox().await?,
            meter,
        };
        match engine.work(job).await {
            Ok(outcome) => Ok(outcome),
            Err(error) => Err(self.candidate.lock().await.cause_of(error)),
        }
    }

    async fn replace_sandbox(&self) -> Result<()> {
        let note =
            "The sandbox stopped, so the run goes on in a new one, from its last checkpoint.";
        self.tenure.note(note).await?;
        // What the engine heard and had not saved is lost with its turn.
        self.turn.lock().await.heard = 0;
        self.candidate
            .lock()
            .await
            .restore(self.tenure, self.tenure.base()?)
            .await
    }

    /// Starts the MCP servers, in the present sandbox or beside it.
    async fn toolbox(&self) -> Result<Toolbox> {
        let tenure = self.tenure;
        // A server could fetch what a sealed run must not see.
        if tenure.spec().policy.is_sealed {
            return Ok(Toolbox::default());
        }
        let issue = tenure.spec().issue.as_ref();
        let repo = match &tenure.base()?.repository {
            Repository::Github(repo) => Some(repo),
            Repository::Local { .. } => issue.map(|issue| &issue.repo),
        };
        let mut servers = Vec::new();
        for mcp in &tenure.runner.mcp {
            if !mcp.github {
                servers.push(mcp.guarded(None));
                continue;
            }
            let Some(repo) = repo else {
                continue;
            };
            match tenure.github().await {
                Ok(github) => servers.push(mcp.guarded(Some(Scope {
                    github,
                    repo: repo.clone(),
                    thread: issue.map(|issue| issue.number),
                }))),
                Err(error) => {
                    tenure
                        .note(format!(
                            "The MCP server {} did not start: {error:#}",
                            mcp.server.name
                        ))
                        .await?
                }
            }
        }
        let sandbox = self.candidate.lock().await.sandbox()?;
        let (toolbox, warnings) = Toolbox::start(servers, Some(sandbox)).await;
        for warning in warnings {
            tenure.note(warning).await?;
        }
        Ok(toolbox)
    }

    /// The words of a person that the engine has not been given yet.
    async fn guidance(&self) -> Result<Option<String>> {
        let mut turn = self.turn.lock().await;
        let guidance = self.tenure.lease.guidance(self.id, turn.heard).await?;
        let Some(latest) = guidance.last() else {
            return Ok(None);
        };
        turn.heard = latest.seq;
        prompt::guidance(&guidance).map(Some)
    }

    /// How long the candidate has worked since the order.
    fn worked(&self) -> Duration {
        self.worked_before + self.began.elapsed()
    }

    /// Counts the model call that has raised the candidate's totals to `totals`.
    async fn count(&self, totals: Usage) -> Result<()> {
        let mut turn = self.turn.lock().await;
        let call = ModelCall {
            before: turn.totals,
            totals,
            dollars: (counted_dollars(&totals) - counted_dollars(&turn.totals)).clamp(0.0, 1e6),
            time: turn.began.elapsed(),
            worked: self.worked(),
        };
        turn.began = Instant::now();
        turn.totals = totals;
        Ok(self.tenure.lease.count(self.id, &call).await?)
    }
}

#[async_trait]
impl Host for EngineHost<'_> {
    async fn emit(&self, event: Event) -> Result<()> {
        if let Event::Delta { content } = &event {
            return self.stream(Some(content)).await;
        }
        self.stream(None).await?;
        match &event {
            Event::Usage(totals) => return self.count(*totals).await,
            Event::ToolCall { name, input, .. } => {
                self.turn.lock().await.scopes.note_call(name, input)
            }
            Event::ToolResult { .. } => self.turn.lock().await.has_result = true,
            _ => {}
        }
        Ok(self.tenure.lease.emit(event).await?)
    }

    async fn directive(&self) -> Result<Directive> {
        let runner = self.tenure.runner;
        self.turn.lock().await.began = Instant::now();
        if let Some(cap) = runner.daily_cap_reached().await? {
            return Ok(Directive::Stop(cap.to_string()));
        }
        if runner.stopping.is_cancelled() {
            return Ok(Directive::Pause);
        }
        if let Some(dollars) = runner.pause_at_dollars
            && counted_dollars(&runner.store.run(&self.tenure.run.id).await?.usage) >= dollars
        {
            return Ok(Directive::Pause);
        }
        let mut words = self.trouble().await?;
        words.extend(self.guidance().await?);
        if words.is_empty() {
            let instructions = self.reached_instructions().await?;
            return Ok(instructions.map_or(Directive::Continue, Directive::Notice));
        }
        Ok(Directive::Guidance(words.join("\n\n")))
    }

    async fn objection(&self, submission: &Submission) -> Result<Option<String>> {
        let candidate = &mut **self.candidate.lock().await;
        objection(self.tenure, candidate, submission).await
    }

    async fn note_written(&self, path: &str) -> Result<()> {
        let mut candidate = self.candidate.lock().await;
        candidate.recorder(self.tenure).await?.note_written(path);
        Ok(())
    }

    async fn save(&self, entries: Vec<Value>, files: Files) -> Result<()> {
        let mut turn = self.turn.lock().await;
        if entries.iter().any(scopes::is_restart) {
            turn.scopes = Scopes::of(self.tenure);
        }
        let heard = turn.heard;
        let forgives_crashes = turn.has_result && turn.has_crashed;
        turn.has_result = false;
        turn.has_crashed &= !forgives_crashes;
        drop(turn);

        // Held until the checkpoint is stored, since the next one builds on it.
        let mut candidate = self.candidate.lock().await;
        let checkpoint = match files {
            Files::Touched => self.checkpoint(&mut candidate, Look::Quick).await?,
            Files::Untouched => None,
        };
        self.tenure
            .lease
            .save(self.id, &entries, checkpoint.as_ref(), heard)
            .await?;
        if forgives_crashes {
            self.tenure.apply(Report::of(Input::Progressed)).await?;
        }
        Ok(())
    }
}
