//! Prepare: read the thread, update the mirror, check out in a sandbox, and write the prompt.

use anyhow::{Context, Result, ensure};
use pullwright_agent::Instruction;
use pullwright_github::Thread;
use pullwright_protocol::{Oid, Repository, Step};
use pullwright_sandbox::Sandbox;

use super::{Attempt, Bench};
use crate::{
    Misuse, RepoConfig,
    git::{Custody, Mirror},
    prompt::{self, HouseRules, Opening},
    run::{Basis, Branch, Destination},
    runner::headline,
    workspace,
};

impl Attempt<'_> {
    pub(super) async fn prepare(&self) -> Result<(Bench, Instruction)> {
        let request = &self.run.request;
        self.status(Step::Cloning, format!("Preparing {}", request.repository)).await?;
        let custody = self.custody()?;
        let locate = async {
            let thread = self.read_thread().await?;
            let basis = self.locate(&custody.mirror, thread.as_ref()).await?;
            Ok((thread, basis))
        };
        let (sandbox, (thread, basis), ()) =
            tokio::try_join!(self.start_sandbox(&custody.mirror), locate, self.note_uncommitted_work())?;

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

        let base_branch = match (&basis.target, &basis.destination) {
            (Some(Branch { name, .. }), _) | (None, Destination::NewPull { base: name, .. }) => {
                Some(name.as_str())
            }
            _ => None,
        };
        let context_tokens = self.runner.engines.context_tokens(&self.run.crew.model);
        let (thread, rules, config, surroundings) = (thread.as_ref(), &rules, &basis.config, &*surroundings);
        let instruction =
            Opening { request, thread, base_branch, rules, config, surroundings, context_tokens }.instruction()?;
        Ok((Bench { basis, custody, latest: None }, instruction))
    }

    pub(super) async fn prepare_revision(&self, text: &str) -> Result<(Bench, Instruction)> {
        self.status(Step::Analyzing, "Restoring the work so far").await?;
        let bench = self.reopen().await?;
        let sandbox = self.start_sandbox(&bench.custody.mirror).await?;
        let tree = bench.latest.as_ref().map(|latest| &latest.tree);
        workspace::check_out(sandbox, &bench.custody, &bench.basis, tree).await?;
        Ok((bench, prompt::revision(text)?))
    }

    /// Rebuilds the bench from the database. No cache needs to have survived.
    pub(super) async fn reopen(&self) -> Result<Bench> {
        let basis = self.run.basis.clone().context("The run was never prepared.")?;
        let (custody, source) = (self.custody()?, self.runner.source(&basis.repository).await?);
        for commit in [&basis.commit].into_iter().chain(basis.target.as_ref().map(|target| &target.commit)) {
            custody.mirror.fetch_commit(&source, commit).await?;
        }
        let (mut latest, mut seq) = (None, 1);
        while let Some(checkpoint) = self.lease.checkpoint(seq).await? {
            custody.import(&checkpoint.pack).await?;
            (latest, seq) = (Some(checkpoint.snapshot), seq + 1);
        }
        Ok(Bench { basis, custody, latest })
    }

    fn custody(&self) -> Result<Custody> {
        let (git, cache) = (&self.runner.git, &self.runner.cache);
        let mirror = match &self.run.request.repository {
            Repository::Github(repo) => {
                Mirror::new(git, cache, &self.runner.github()?.endpoints().clone_url(repo), None)
            }
            Repository::Local { path, head } => Mirror::new(git, cache, &path.to_string_lossy(), Some(head)),
        };
        Custody::new(mirror?, &cache.join("work"))
    }

    async fn start_sandbox(&self, mirror: &Mirror) -> Result<&dyn Sandbox> {
        let sandbox =
            self.runner.sandboxes.start(Some(&mirror.objects())).await.map_err(Misuse::caused_by)?;
        Ok(&**self.sandbox.get_or_init(|| sandbox))
    }

    async fn read_thread(&self) -> Result<Option<Thread>> {
        let Some(issue) = &self.run.request.issue else { return Ok(None) };
        let thread = self.runner.github()?.thread(issue, None).await?;
        self.lease.set_title(&headline(&thread.title.sanitise_line())).await?;
        Ok(Some(thread))
    }

    /// Fetches the commit to work on, and decides where the work will go.
    async fn locate(&self, mirror: &Mirror, thread: Option<&Thread>) -> Result<Basis> {
        let repository = match (&self.run.request.repository, thread) {
            (Repository::Github(_), Some(thread)) => Repository::Github(thread.issue.repo.clone()),
            (repository, _) => repository.clone(),
        };
        let source = self.runner.source(&repository).await?;
        let basis = |commit: Oid, destination, target| Basis {
            repository: repository.clone(),
            commit,
            destination,
            target,
            config: RepoConfig::default(),
        };
        let repo = match &repository {
            Repository::Github(repo) => repo.clone(),
            Repository::Local { head, .. } => {
                mirror.fetch_commit(&source, head).await?;
                return Ok(basis(head.clone(), Destination::LocalBranch, None));
            }
        };
        let thread = thread.context("A run on GitHub needs an issue.")?;
        let Some(pull) = &thread.pull else {
            let empty = || format!("{repo} has no commits. Push a first commit, then try again.");
            let base = thread.default_branch.clone().with_context(empty)?;
            let commit = mirror.fetch_ref(&source, &format!("refs/heads/{base}")).await?;
            return Ok(basis(commit, Destination::NewPull { repo, base, fork: false }, None));
        };

        ensure!(pull.open, "{} is closed. Reopen it, or open an issue for the new work.", pull.url);
        let name = pull.base_branch.clone();
        let commit = mirror.fetch_ref(&source, &format!("refs/heads/{name}")).await?;
        // The head stays the one that the thread showed, whatever has been pushed since.
        if mirror.fetch_ref(&source, &format!("refs/pull/{}/head", thread.issue.number)).await? != pull.head {
            mirror.fetch_commit(&source, &pull.head).await?;
        }
        let destination = match pull.head_repo.as_ref() == Some(&repo) {
            true => Destination::Pull { repo, branch: pull.head_branch.clone(), url: pull.url.clone() },
            false => Destination::NewPull { repo, base: name.clone(), fork: true },
        };
        Ok(basis(pull.head.clone(), destination, Some(Branch { name, commit })))
    }

    /// Says so before any money is spent. The push checks again.
    async fn check_chosen_branch(&self, custody: &Custody, basis: &Basis) -> Result<()> {
        let Some(branch) = &self.run.request.publish.branch else { return Ok(()) };
        let misuse = if let Destination::Pull { url, .. } = &basis.destination {
            format!("The commit goes on the branch of {url}. Leave out --branch.")
        } else if custody.tip(&self.runner.source(&basis.repository).await?, branch).await?.is_some() {
            format!("The branch {branch} exists already. Choose another name with --branch.")
        } else {
            return Ok(());
        };
        Err(Misuse(misuse).into())
    }

    async fn note_uncommitted_work(&self) -> Result<()> {
        if let Repository::Local { path, .. } = &self.run.request.repository
            && self.runner.git.at(path).has_uncommitted_work().await?
        {
            self.note("Your uncommitted work is left out: the run starts from HEAD.").await?;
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
