//! Prepare: read the thread, update the mirror, check out in a sandbox, and write the prompt.

use anyhow::Result;
use pullwright_agent::Instruction;
use pullwright_github::Thread;
use pullwright_protocol::{Repository, Step};
use pullwright_sandbox::Sandbox;

use super::{Attempt, Bench};
use crate::{
    Misuse, RepoConfig, Runner,
    git::{Custody, Mirror},
    prompt::{HouseRules, Opening},
    run::{Basis, Destination},
    runner::headline,
    workspace,
};

impl Attempt<'_> {
    pub(super) async fn prepare(&self) -> Result<(Bench, Instruction)> {
        let request = &self.run.request;
        self.status(Step::Cloning, format!("Preparing {}", request.repository)).await?;
        let custody = self.custody().await?;
        let locate = async {
            let thread = self.read_thread().await?;
            let basis = self.locate(&custody.mirror, thread.as_ref()).await?;
            Ok((thread, basis))
        };
        let (sandbox, (thread, basis), ()) =
            tokio::try_join!(self.start_sandbox(&custody.mirror), locate, self.note_surprises())?;

        // A pull request must not write its own rules.
        let rules_from = basis.target.as_ref().map_or(&basis.commit, |target| &target.commit);
        let (rules, surroundings, ()) = tokio::try_join!(
            HouseRules::read(&custody.mirror, rules_from),
            workspace::check_out(sandbox, &custody, &basis, None),
            self.check_chosen_branch(&custody, &basis),
        )?;
        let basis =
            Basis { config: self.operators_config(&basis.repository).await.or(rules.config()?), ..basis };
        self.lease.set_basis(&basis).await?;
        if rules.uses_lfs() {
            self.note("Git LFS files stay pointers in the sandbox.").await?;
        }
        if let keys @ [_, ..] = &basis.config.idle_keys()[..] {
            self.note(format!("These repository settings have no effect yet: {}.", keys.join(", "))).await?;
        }

        let context_tokens = self.runner.engines.context_tokens(&self.run.crew.model);
        let (thread, rules, surroundings) = (thread.as_ref(), &rules, &*surroundings);
        let instruction =
            Opening { request, thread, basis: &basis, rules, surroundings, context_tokens }.instruction()?;
        Ok((Bench { basis, custody, snapshots: Vec::new() }, instruction))
    }

    pub(super) async fn custody(&self) -> Result<Custody> {
        let (Runner { git, cache, .. }, repository) = (self.runner, &self.run.request.repository);
        let sample = if let Repository::Local { head, .. } = repository { Some(head) } else { None };
        let mirror = Mirror::new(git, cache, &self.remote(repository).await?.url(), sample)?;
        Custody::new(mirror, &cache.join("work"))
    }

    pub(super) async fn start_sandbox(&self, mirror: &Mirror) -> Result<&dyn Sandbox> {
        let sandbox =
            self.runner.sandboxes.start(Some(&mirror.objects())).await.map_err(Misuse::caused_by)?;
        Ok(&**self.sandbox.get_or_init(|| sandbox))
    }

    async fn read_thread(&self) -> Result<Option<Thread>> {
        let Some(issue) = &self.run.request.issue else { return Ok(None) };
        let thread = self.github().await?.thread(issue, self.run.request.frozen_at).await?;
        self.lease.set_title(&headline(&thread.title.sanitise_line())).await?;
        Ok(Some(thread))
    }

    /// Says so before any money is spent. The push checks again.
    async fn check_chosen_branch(&self, custody: &Custody, basis: &Basis) -> Result<()> {
        let Some(branch) = &self.run.request.publish.branch else { return Ok(()) };
        let misuse = if let Destination::Pull { url, .. } = &basis.destination {
            format!("The commit goes on the branch of {url}. Leave out --branch.")
        } else if custody.tip(&self.remote(&basis.repository).await?, branch).await?.is_some() {
            format!("The branch {branch} exists already. Choose another name with --branch.")
        } else {
            return Ok(());
        };
        Err(Misuse(misuse).into())
    }

    /// What the person may not expect of a run on their own repository.
    async fn note_surprises(&self) -> Result<()> {
        let Repository::Local { path, .. } = &self.run.request.repository else { return Ok(()) };
        let git = self.runner.git.at(path);
        if git.has_uncommitted_work().await {
            self.note("Your uncommitted work is left out: the run starts from HEAD.").await?;
        }
        if let Some(issue) = &self.run.request.issue
            && let Some(origin) = git.origin().await
            && !origin.name().eq_ignore_ascii_case(issue.repo.name())
        {
            self.note(format!("The issue is in {}, but this repository's origin is {origin}.", issue.repo))
                .await?;
        }
        Ok(())
    }

    async fn operators_config(&self, repository: &Repository) -> RepoConfig {
        let name = match (repository, &self.run.request.issue) {
            _ if self.runner.repos.is_empty() => None,
            (Repository::Github(repo), _) => Some(repo.clone()),
            (_, Some(issue)) => Some(issue.repo.clone()),
            (Repository::Local { path, .. }, None) => self.runner.git.at(path).origin().await,
        };
        name.and_then(|name| self.runner.repos.get(&name.as_str().to_lowercase()).cloned())
            .unwrap_or_default()
    }
}
