//! What a door can ask for. Each request is checked before it changes a run, so a refusal loses nothing.

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pullwright_agent::{Engines, Limits, ModelChoice};
use pullwright_github::GitHub;
use pullwright_protocol::{Approval, RepoName, Repository, Request, RunId};
use pullwright_sandbox::Backend;

use crate::{
    Crew, Misuse, Order, RepoConfig, Run, State,
    git::{Git, Remote},
    store::{Lease, Store},
};

pub const DEFAULT_BRANCH_PREFIX: &str = "swe/";
const MAX_TEXT_BYTES: usize = 100_000;
const MAX_TITLE_CHARS: usize = 72;

/// All that a process brings to the runs that it works on.
#[derive(Clone)]
pub struct Runner {
    pub store: Store,
    pub git: Git,
    /// Mirrors and working files.
    pub cache: PathBuf,
    pub sandboxes: Backend,
    pub engines: Engines,
    pub github: Option<GitHub>,
    pub limits: Limits,
    pub branch_prefix: String,
    /// The operator's settings for repositories, by name in lower case.
    pub repos: HashMap<String, RepoConfig>,
}

impl Runner {
    pub async fn start(&self, request: &Request, model: ModelChoice, approved: bool) -> Result<Lease> {
        self.engines.check(&model).map_err(Misuse::caused_by)?;
        self.check_approval(&request.publish).await?;
        if self.branch_prefix != DEFAULT_BRANCH_PREFIX {
            let checked = self.git.check_branch_name(&format!("{}task", self.branch_prefix)).await;
            checked.context("Mend branch_prefix in the configuration file")?;
        }
        request.task.as_deref().map(check_text).transpose()?;
        let uses_github = request.issue.is_some() || matches!(request.repository, Repository::Github(_));
        let github = if uses_github { Some(self.github()?.endpoints().server().to_string()) } else { None };
        let title = match (&request.issue, &request.task) {
            (Some(issue), _) => issue.to_string(),
            (None, task) => headline(task.as_deref().unwrap_or_default()),
        };
        let crew = Crew { model, sandbox: self.sandboxes.name().into(), github };
        self.store.create(request, &crew, &Order::Start { approved }, &title).await
    }

    pub async fn approve(&self, id: &RunId, approval: Approval) -> Result<Lease> {
        self.check_approval(&approval).await?;
        let run = self.waiting(id).await?;
        if let (Some(seen), Some(latest)) = (&approval.tree, self.store.proposal(id).await?) {
            ensure!(
                *seen == latest.solution.tree,
                "The solution has changed since you saw it. Read it again."
            );
        }
        self.store.take(&run, &Order::Publish(approval)).await
    }

    pub async fn revise(&self, id: &RunId, text: &str, approved: bool) -> Result<Lease> {
        check_text(text)?;
        let run = self.waiting(id).await?;
        self.engines.check(&run.crew.model).map_err(Misuse::caused_by)?;
        self.store.take(&run, &Order::Revise { text: text.into(), approved }).await
    }

    /// A run that waits for a person, and that this process has the credentials for.
    async fn waiting(&self, id: &RunId) -> Result<Run> {
        let run = self.store.run(id).await?;
        ensure!(
            run.state == State::Waiting,
            "Run {id} is not waiting for approval: its state is {}.",
            run.state
        );
        if let (Repository::Github(_), Some(server)) = (&run.request.repository, &run.crew.github) {
            let is_ours = self.github()?.endpoints().server().as_str() == server;
            ensure!(is_ours, Misuse(format!("Run {id} belongs to {server}. Set GITHUB_SERVER_URL to that.")));
        }
        Ok(run)
    }

    async fn check_approval(&self, approval: &Approval) -> Result<()> {
        match &approval.branch {
            Some(name) => self.git.check_branch_name(name).await,
            None => Ok(()),
        }
    }

    pub(crate) fn github(&self) -> Result<&GitHub> {
        let Some(github) = &self.github else {
            bail!(Misuse(
                "This needs a GitHub token. Set GITHUB_TOKEN, or sign in with `gh auth login`.".into()
            ));
        };
        Ok(github)
    }

    pub(crate) async fn source(&self, repository: &Repository) -> Result<Remote> {
        match repository {
            Repository::Github(repo) => self.remote(repo).await,
            Repository::Local { path, .. } => Ok(Remote { url: path.to_string_lossy().into(), token: None }),
        }
    }

    /// Made anew for each use, since a token can expire.
    pub(crate) async fn remote(&self, repo: &RepoName) -> Result<Remote> {
        let github = self.github()?;
        Ok(Remote { url: github.endpoints().clone_url(repo), token: Some(github.git_token(repo).await?) })
    }
}

fn check_text(text: &str) -> Result<()> {
    ensure!(!text.trim().is_empty(), Misuse("The text is empty. Say what you want done.".into()));
    let too_long =
        format!("The text is over {MAX_TEXT_BYTES} bytes. Shorten it, or commit the bulk as a file.");
    ensure!(text.len() <= MAX_TEXT_BYTES, Misuse(too_long));
    Ok(())
}

/// The start of a text, as a title.
pub(crate) fn headline(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default().trim().replace(char::is_control, " ");
    match line.char_indices().nth(MAX_TITLE_CHARS) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}
