//! Work: an engine has the sandbox, and the run keeps what it does.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use anyhow::Result;
use async_trait::async_trait;
use pullwright_agent::{
    Directive, Files, Goal, Host, Instruction, Job, Meter, Outcome, mcp::Toolbox,
};
use pullwright_protocol::{Event, Purpose, Repository, Step, Usage};
use pullwright_sandbox::Gone;
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

use super::{Attempt, Bench};
use crate::{
    explain,
    mcp::Scope,
    prompt,
    store::is_outage,
    workspace::{self, Filling},
};

const MAX_LOST_SANDBOXES: u32 = 2;

impl Attempt<'_> {
    /// Starts the MCP servers, in the present sandbox or beside it.
    async fn toolbox(&self, repository: &Repository) -> Result<Toolbox> {
        let issue = self.run.request.issue.as_ref();
        let repo = match repository {
            Repository::Github(repo) => Some(repo),
            Repository::Local { .. } => issue.map(|issue| &issue.repo),
        };
        let mut servers = Vec::new();
        for server in &self.runner.mcp {
            let scope = match (server.github, repo.cloned()) {
                (false, _) => None,
                (true, None) => continue,
                (true, Some(repo)) => match self.github().await {
                    Ok(github) => Some(Scope {
                        github,
                        repo,
                        thread: issue.map(|issue| issue.number),
                    }),
                    Err(error) => {
                        self.note(format!(
                            "The MCP server {} did not start: {error:#}",
                            server.server.name
                        ))
                        .await?;
                        continue;
                    }
                },
            };
            servers.push(server.guarded(scope));
        }
        let (toolbox, warnings) = Toolbox::start(servers, Some(self.sandbox().await?)).await;
        for warning in warnings {
            self.note(warning).await?;
        }
        Ok(toolbox)
    }

    pub(super) async fn work(
        &self,
        bench: &mut Bench,
        mut instruction: Instruction,
        meter: &mut Meter,
    ) -> Result<Outcome> {
        let engine = self.runner.engines.engine(&self.run.crew.model)?;
        self.status(
            Step::Analyzing,
            format!("Working with {}", self.run.crew.model.model),
        )
        .await?;

        let goal = match self.run.request.purpose {
            Purpose::Change | Purpose::Repair => Goal::Change,
            Purpose::FollowUp => Goal::FollowUp,
            Purpose::Review => Goal::Review,
        };
        let repository = bench.basis.repository.clone();
        let (bench, before_call) = (
            Mutex::new(bench),
            Mutex::new((meter.totals(), Instant::now())),
        );
        let (host, mut lost) = (
            &Keeper {
                attempt: self,
                bench,
                before_call,
                heard: 0.into(),
                has_result: false.into(),
            },
            0,
        );
        loop {
            let (saved, sandbox) = (self.lease.conversation().await?, &*self.sandbox().await?);
            let toolbox = &self.toolbox(&repository).await?;
            let job = Job {
                goal,
                instruction,
                saved,
                sandbox,
                host,
                toolbox,
                meter,
            };
            let mut ended = engine.work(job).await.map_err(Filling::cause);
            if ended.as_ref().is_err_and(|error| error.is::<Gone>()) && lost < MAX_LOST_SANDBOXES {
                self.note("The sandbox stopped, so the run goes on in a new one, from its last checkpoint.")
                    .await?;
                host.heard.store(0, Ordering::Relaxed);
                let Err(error) = self.restore(&**host.bench.lock().await).await else {
                    (instruction, lost) = (Instruction::Resume, lost + 1);
                    continue;
                };
                ended = Err(error);
            }
            let outcome = match ended {
                Err(error)
                    if is_outage(&error)
                        || host
                            .bench
                            .lock()
                            .await
                            .custody
                            .mirror
                            .explains(&error)
                            .await =>
                {
                    return Err(error);
                }
                // Whatever else broke, the last checkpoint stands.
                ended => ended.unwrap_or_else(|error| Outcome::Stopped(explain(&error))),
            };
            match (&outcome, host.guidance().await?) {
                (
                    Outcome::Submitted(_) | Outcome::Replied(_) | Outcome::Reviewed(_),
                    Some(late),
                ) => instruction = Instruction::Continue(late),
                _ => return Ok(outcome),
            }
        }
    }
}

struct Keeper<'a> {
    attempt: &'a Attempt<'a>,
    bench: Mutex<&'a mut Bench>,
    /// The run's totals and the time, as the latest model call began.
    before_call: Mutex<(Usage, Instant)>,
    /// The last guidance that the engine was given. Its next save holds it.
    heard: AtomicI64,
    /// Since the last save.
    has_result: AtomicBool,
}

impl Keeper<'_> {
    async fn guidance(&self) -> Result<Option<String>> {
        let guidance = self
            .attempt
            .lease
            .guidance(self.heard.load(Ordering::Relaxed))
            .await?;
        let Some((seq, _)) = guidance.last() else {
            return Ok(None);
        };
        self.heard.store(*seq, Ordering::Relaxed);
        prompt::guidance(guidance.iter().map(|(_, text)| text)).map(Some)
    }
}

#[async_trait]
impl Host for Keeper<'_> {
    async fn emit(&self, event: Event) -> Result<()> {
        self.has_result
            .fetch_or(matches!(event, Event::ToolResult { .. }), Ordering::Relaxed);
        let Event::Usage(totals) = event else {
            return self.attempt.lease.emit(event).await;
        };
        let (before, since) = std::mem::replace(
            &mut *self.before_call.lock().await,
            (totals, Instant::now()),
        );
        self.attempt
            .lease
            .count(before, totals, since.elapsed())
            .await
    }

    async fn directive(&self) -> Result<Directive> {
        let runner = self.attempt.runner;
        self.before_call.lock().await.1 = Instant::now();
        Ok(match runner.daily_cap_reached().await? {
            Some(cause) => Directive::Stop(cause),
            None if runner.stopping.is_cancelled() => Directive::Pause,
            None => self
                .guidance()
                .await?
                .map_or(Directive::Continue, Directive::Guidance),
        })
    }

    async fn save(&self, entries: Vec<Value>, files: Files) -> Result<()> {
        let (lease, heard) = (self.attempt.lease, self.heard.load(Ordering::Relaxed));
        let has_result = self.has_result.swap(false, Ordering::Relaxed);
        if files == Files::Untouched {
            lease.save(&entries, None, heard).await?;
        } else {
            let mut bench = self.bench.lock().await;
            let last = bench
                .snapshots
                .last()
                .map_or(&bench.basis.commit, |latest| &latest.tree);
            let checkpoint = workspace::checkpoint(&*self.attempt.sandbox().await?, last).await?;
            bench.custody.import(&checkpoint.pack).await?;
            let is_new = bench.snapshots.last() != Some(&checkpoint.snapshot);
            lease
                .save(&entries, is_new.then_some(&checkpoint), heard)
                .await?;
            bench
                .snapshots
                .extend(is_new.then_some(checkpoint.snapshot));
        }
        if has_result && self.attempt.run.crashes > 0 {
            lease.forgive_crashes().await?;
        }
        Ok(())
    }
}
