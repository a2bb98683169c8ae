//! What a door can ask for. Each request is checked before it changes a run, so a refusal loses nothing.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use pullwright_agent::{Engines, Limits, ModelChoice};
use pullwright_github::{Endpoints, GitHub};
use pullwright_protocol::{Actor, Approval, Repository, Request, RunId};
use pullwright_sandbox::Sandboxes;
use tokio_util::sync::CancellationToken;

use crate::{
    Crew, McpServer, Misuse, Order, OutOfTurn, RepoConfig, Requirement, Run, State,
    git::Git,
    store::{Role, Store},
};

pub const DEFAULT_BRANCH_PREFIX: &str = "swe/";
const MAX_TEXT_BYTES: usize = 100_000;
const MAX_TITLE_CHARS: usize = 72;

/// A process's credentials for GitHub.
#[async_trait]
pub trait Accounts: Send + Sync {
    /// Fails with the name of the credential that this process lacks.
    async fn github(&self, actor: &Actor) -> Result<GitHub>;
}

/// Who gives an order, and the delivery that brought it, if one did.
#[derive(Clone)]
pub struct Asker {
    pub actor: Actor,
    pub cause: Option<String>,
}

impl From<Actor> for Asker {
    fn from(actor: Actor) -> Self {
        Self { actor, cause: None }
    }
}

/// All that a process brings to the runs that it works on.
#[derive(Clone)]
pub struct Runner {
    pub store: Store,
    pub git: Git,
    /// Mirrors and working files.
    pub cache: PathBuf,
    pub setup_cache_bytes: u64,
    pub sandboxes: Sandboxes,
    pub endpoints: Endpoints,
    pub engines: Engines,
    pub mcp: Vec<McpServer>,
    pub accounts: Arc<dyn Accounts>,
    pub limits: Limits,
    /// For all of a server's runs together.
    pub dollars_per_day: Option<f64>,
    pub branch_prefix: String,
    /// The operator's settings for repositories, by name in lower case.
    pub repos: HashMap<String, RepoConfig>,
    /// For every repository, which can only tighten it.
    pub require: Option<Requirement>,
    /// From flags.
    pub overrides: RepoConfig,
    /// Asks each run to pause at its turn's end.
    pub stopping: CancellationToken,
}

impl Runner {
    /// Queues a new run. `approved` means in advance.
    pub async fn start(
        &self,
        request: &Request,
        model: ModelChoice,
        approved: bool,
        asker: &Asker,
    ) -> Result<RunId> {
        self.engines.check(&model).map_err(Misuse::caused_by)?;
        self.check_approval(&request.publish).await?;
        if self.branch_prefix != DEFAULT_BRANCH_PREFIX {
            let checked = self
                .git
                .check_branch_name(&format!("{}task", self.branch_prefix))
                .await;
            checked.context("Mend branch_prefix in the configuration file")?;
        }
        request.task.as_deref().map(check_text).transpose()?;
        let uses_github =
            request.issue.is_some() || matches!(request.repository, Repository::Github(_));
        let github = if uses_github {
            Some(self.server_of(&asker.actor).await?)
        } else {
            None
        };
        let title = match (&request.issue, &request.task) {
            (Some(issue), _) => issue.to_string(),
            (None, task) => headline(task.as_deref().unwrap_or_default()),
        };
        let crew = Crew {
            model,
            sandbox: self.sandboxes.name().into(),
            github,
        };
        self.store
            .create(request, &crew, &title, &Order::Start { approved }, asker)
            .await
    }

    pub async fn approve(&self, id: &RunId, approval: Approval, asker: &Asker) -> Result<()> {
        self.check_approval(&approval).await?;
        let run = self.waiting(id, asker).await?;
        if let (Some(seen), Some(latest)) = (&approval.tree, self.store.proposal(id).await?) {
            let changed =
                OutOfTurn("The solution has changed since you saw it. Read it again.".into());
            ensure!(*seen == latest.solution.tree, changed);
        }
        let changed = OutOfTurn("The review has changed since you saw it. Read it again.".into());
        ensure!(
            approval.review.is_none() || approval.review == run.review,
            changed
        );
        self.store
            .order(&run, &Order::Publish(approval), asker)
            .await
    }

    pub async fn revise(
        &self,
        id: &RunId,
        text: &str,
        approved: bool,
        asker: &Asker,
    ) -> Result<()> {
        check_text(text)?;
        let run = self.waiting(id, asker).await?;
        self.engines
            .check(&run.crew.model)
            .map_err(Misuse::caused_by)?;
        let after = self.store.conversation_length(id).await?;
        self.store
            .order(
                &run,
                &Order::Revise {
                    text: text.into(),
                    approved,
                    after,
                },
                asker,
            )
            .await
    }

    /// Takes up a run whose process has died, at its last turn.
    pub async fn resume(&self, id: &RunId, asker: &Asker) -> Result<()> {
        let run = self.store.run(id).await?;
        let is_open = matches!(run.state, State::Queued | State::Working);
        ensure!(
            is_open,
            OutOfTurn(format!(
                "Run {id} was not interrupted: its state is {}.",
                run.state
            ))
        );
        self.check_reach(&run, asker).await?;
        if !matches!(run.order, Order::Publish(_)) {
            self.engines
                .check(&run.crew.model)
                .map_err(Misuse::caused_by)?;
        }
        let is_alive = OutOfTurn(format!(
            "Run {id} gave a sign of life a moment ago. If it has just died, try again."
        ));
        ensure!(self.store.reclaim(id, asker).await?, is_alive);
        Ok(())
    }

    /// `false` where the run is not working, and so cannot hear it.
    pub async fn guide(&self, id: &RunId, text: &str) -> Result<bool> {
        check_text(text)?;
        self.store.guide(id, text).await
    }

    /// Says so where the day's runs have cost all that they may.
    pub async fn daily_cap_reached(&self) -> Result<Option<String>> {
        let Some(cap) = self.dollars_per_day else {
            return Ok(None);
        };
        let reached = self.store.spent_today().await? >= cap;
        Ok(reached.then(|| {
            format!("Today's runs have reached the cap of ${cap} (PULLWRIGHT_MAX_COST_PER_DAY). It lifts at midnight UTC.")
        }))
    }

    /// A run that waits for a person, and that this process has the credentials for.
    async fn waiting(&self, id: &RunId, asker: &Asker) -> Result<Run> {
        let run = self.store.run(id).await?;
        let not_waiting = OutOfTurn(format!(
            "Run {id} is not waiting for approval: its state is {}.",
            run.state
        ));
        ensure!(run.state == State::Waiting, not_waiting);
        self.check_reach(&run, asker).await.map(|()| run)
    }

    async fn check_reach(&self, run: &Run, asker: &Asker) -> Result<()> {
        let id = &run.id;
        if let Some(machine) = run
            .machine
            .as_deref()
            .filter(|it| Some(*it) != self.store.machine())
            && self.store.role() == Role::Terminal
        {
            bail!(Misuse(format!(
                "Run {id} works on a folder of the machine {machine}. Go on with it there."
            )));
        }
        if let (Repository::Github(_), Some(server)) = (&run.request.repository, &run.crew.github) {
            let elsewhere = Misuse(format!(
                "Run {id} belongs to {server}. Set GITHUB_SERVER_URL to that."
            ));
            ensure!(self.server_of(&asker.actor).await? == *server, elsewhere);
        }
        Ok(())
    }

    async fn server_of(&self, actor: &Actor) -> Result<String> {
        Ok(self
            .accounts
            .github(actor)
            .await?
            .endpoints()
            .server()
            .to_string())
    }

    async fn check_approval(&self, approval: &Approval) -> Result<()> {
        for text in [&approval.title, &approval.commit_message]
            .into_iter()
            .flatten()
        {
            check_text(text)?;
            ensure!(
                !text.contains('\0'),
                Misuse("A title or a commit message cannot hold a NUL character.".into())
            );
        }
        match &approval.branch {
            Some(name) => self.git.check_branch_name(name).await,
            None => Ok(()),
        }
    }
}

fn check_text(text: &str) -> Result<()> {
    ensure!(
        !text.trim().is_empty(),
        Misuse("The text is empty. Say what you want done.".into())
    );
    let too_long = format!(
        "The text is over {MAX_TEXT_BYTES} bytes. Shorten it, or commit the bulk as a file."
    );
    ensure!(text.len() <= MAX_TEXT_BYTES, Misuse(too_long));
    Ok(())
}

/// The start of a text, as a title.
pub(crate) fn headline(text: &str) -> String {
    let line = text
        .trim()
        .lines()
        .next()
        .unwrap_or_default()
        .trim()
        .replace(char::is_control, " ");
    match line.char_indices().nth(MAX_TITLE_CHARS) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}
