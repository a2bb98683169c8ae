//! The Action's door: one event of a GitHub workflow, taken as the App would take it.

mod results;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use chrono::Utc;
use pullwright_github::{
    GitHub,
    webhook::{self, WebhookEvent},
};
use pullwright_protocol::{
    Actor, Door, IssueRef, Oid, Phase, Policy, Purpose, Refusal::Misuse, RepoName, Repository,
    RunId, RunSpec, State,
};
use pullwright_run::{Accounts, Action, Decision, Runner};
use pullwright_store::Delivery;
use serde::Deserialize;

use crate::{
    bot::{Bot, Home},
    cli::{Exit, Terminal, proof_exit_code},
    config::Workflow,
    vault::random_token,
};

/// How often admission is tried, where GitHub cannot say yet who may ask.
const TRIES: u32 = 5;

/// The workflow's token, which every actor acts with.
struct OneToken(GitHub);

#[async_trait]
impl Accounts for OneToken {
    async fn github(&self, _: &Actor) -> Result<GitHub> {
        Ok(self.0.patient())
    }

    async fn impatient(&self, _: &Actor) -> Result<GitHub> {
        Ok(self.0.clone())
    }
}

/// `pullwright action`.
pub async fn run(terminal: &Terminal) -> Result<Exit> {
    let settings = &terminal.settings;
    let workflow = settings.workflow()?;
    let comments = settings.comments()?;
    let payload = std::fs::read(&workflow.event).context("Cannot read the workflow's event")?;
    let events = webhook::triggers(&workflow.event_name, &payload, &comments.keywords)
        .context("The workflow's event is not JSON")?;
    let is_pull = matches!(
        workflow.event_name.as_str(),
        "pull_request" | "pull_request_target"
    );
    // Whatever a pull request says, it is proved. Its author must not be able to pass the check with words.
    let command = events
        .into_iter()
        .find(|event| !is_pull && !event.command.is_quiet());
    if command.is_none() && !is_pull {
        eprintln!("The event asks nothing of Pullwright.");
        return Ok(Exit::Done);
    }

    let store = terminal.store().await?;
    let Some(github) = terminal.credentials(&store).await?.operator().await? else {
        bail!(Misuse("Set GITHUB_TOKEN for this step.".into()));
    };
    let runner = settings.runner(store, Arc::new(OneToken(github)))?;
    // The log shows the words of models and tests, which the runner must not take for its commands. It reads
    // the two streams in no order, and listens again at the next step.
    let stop = format!("::stop-commands::{}", random_token()?);
    println!("{stop}");
    eprintln!("{stop}");
    match command {
        Some(event) => {
            let home = Home::Workflow(workflow.url.clone());
            let bot = Bot::new(
                runner.clone(),
                comments,
                settings.usable_model(&runner),
                home,
            );
            obey(terminal, &runner, &bot, &workflow, event).await
        }
        None => prove(terminal, &runner, &workflow, &payload).await,
    }
}

/// Does what a person has asked for, with one comment that follows the run.
async fn obey(
    terminal: &Terminal,
    runner: &Runner,
    bot: &Bot,
    workflow: &Workflow,
    event: WebhookEvent,
) -> Result<Exit> {
    let Some(id) = admit(bot, event).await? else {
        return Ok(Exit::Done);
    };
    // A fault in the comment must not stop the run.
    let report = async { Ok(bot.report(&id).await) };
    let (phase, reported) = tokio::try_join!(terminal.carry_out(runner, &id), report)?;
    results::write(runner, workflow, &id).await?;
    reported?;
    Ok(match phase {
        Phase::Waiting {
            after_fault: false, ..
        } => Exit::Done,
        phase => (&phase).into(),
    })
}

/// Returns the run that comes of `event`, if one does.
async fn admit(bot: &Bot, event: WebhookEvent) -> Result<Option<RunId>> {
    let delivery = Delivery {
        guid: random_token()?,
        event,
        received_at: Utc::now(),
        tries: 0,
    };
    for tries in 0..TRIES {
        let decision = bot.admit(&delivery).await?;
        let started = match &decision {
            Decision::Started(id) => Some(id.clone()),
            _ => None,
        };
        if bot.respond(&delivery, decision).await?.is_some() {
            return Ok(started);
        }
        tokio::time::sleep(Duration::from_millis(500 << tries)).await;
    }
    bail!(
        "GitHub does not say whether {} may write to the repository. Run the job again.",
        delivery.event.sender
    )
}

/// The few fields that we read of a `pull_request` event.
#[derive(Deserialize)]
struct PullEvent {
    repository: EventRepository,
    pull_request: EventPull,
}

#[derive(Deserialize)]
struct EventRepository {
    full_name: RepoName,
}

#[derive(Deserialize)]
struct EventPull {
    number: u32,
    head: EventHead,
}

#[derive(Deserialize)]
struct EventHead {
    sha: Oid,
}

/// Proves the event's pull request, whoever has opened it. That takes no key, and a token that only reads.
async fn prove(
    terminal: &Terminal,
    runner: &Runner,
    workflow: &Workflow,
    payload: &[u8],
) -> Result<Exit> {
    let event: PullEvent =
        serde_json::from_slice(payload).context("The workflow's event names no pull request")?;
    let repo = event.repository.full_name;
    let spec = RunSpec {
        issue: Some(IssueRef {
            repo: repo.clone(),
            number: event.pull_request.number,
        }),
        head: Some(event.pull_request.head.sha),
        purpose: Purpose::Proof,
        ..runner.spec(
            Door::Action,
            Repository::Github(repo),
            None,
            Policy::default(),
        )
    };
    let id = runner
        .order(Actor::Operator, Action::Start(spec.into()))
        .await?;
    let phase = terminal.carry_out(runner, &id).await?;
    results::write(runner, workflow, &id).await?;
    if phase.state() == State::Done {
        return proof_exit_code(runner, &id).await;
    }
    Ok((&phase).into())
}
