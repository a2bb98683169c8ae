//! From a repository's name to a commit in its mirror, and the settings that hold for it.

use std::{path::Path, sync::Arc};

use anyhow::{Result, bail};
use async_trait::async_trait;
use pullwright_git::{Credentials, Custody, Git, Mirror, Remote};
use pullwright_github::GitHub;
use pullwright_proof::{Project, infer::Inferred};
use pullwright_protocol::{
    Actor, Base, Branch, Destination, IssueRef, Oid, Origin, Refusal::Misuse, RepoConfig, RepoName,
    Repository, RunSpec,
};
use pullwright_sandbox::{Backend, Sandboxes};
use pullwright_store::{Run, Uncommitted};
use secrecy::SecretString;

use crate::{Runner, rules::HouseRules};

/// An account's tokens for one repository.
struct RepoTokens {
    github: GitHub,
    repo: RepoName,
}

#[async_trait]
impl Credentials for RepoTokens {
    async fn token(&self) -> Result<SecretString> {
        self.github.git_token(&self.repo).await
    }

    async fn wait_if_new(&self) -> bool {
        self.github.wait_if_token_is_new(&self.repo).await
    }

    async fn renew(&self) -> bool {
        self.github.forget_token(&self.repo).await
    }
}

impl Runner {
    pub(crate) async fn remote(&self, repository: &Repository, actor: &Actor) -> Result<Remote> {
        Ok(match repository {
            Repository::Local { path, .. } => Remote::Folder(path.clone()),
            Repository::Github(repo) => Remote::Server {
                url: self.endpoints.clone_url(repo),
                credentials: Arc::new(RepoTokens {
                    github: self.accounts.github(actor).await?,
                    repo: repo.clone(),
                }),
            },
        })
    }

    /// The repository's mirror, with a new folder for one run's own objects.
    pub(crate) fn custody(&self, repository: &Repository) -> Result<Arc<Custody>> {
        let mirror = match repository {
            Repository::Github(repo) => Mirror::new(
                &self.git,
                &self.cache,
                &self.endpoints.clone_url(repo),
                None,
            ),
            Repository::Local { path, head } => {
                Mirror::new(&self.git, &self.cache, &path.to_string_lossy(), Some(head))
            }
        };
        Ok(Arc::new(Custody::new(mirror?, &self.cache)?))
    }

    /// The same for a run. A sealed one has a mirror of its own, which never gets a later commit.
    pub(crate) fn custody_of(&self, spec: &RunSpec) -> Result<Arc<Custody>> {
        let (Repository::Local { path, head }, true) = (&spec.repository, spec.policy.is_sealed)
        else {
            return self.custody(&spec.repository);
        };
        let mirror = self.sealed_mirror(path, head)?;
        Ok(Arc::new(Custody::new(mirror, &self.cache)?))
    }

    pub(crate) fn sealed_mirror(&self, folder: &Path, head: &Oid) -> Result<Mirror> {
        let name = format!("{} up to {head}", folder.display());
        Mirror::new(&self.git, &self.cache, &name, Some(head))
    }

    /// Brings a commit that `run` works on into `mirror`.
    pub(crate) async fn fetch_for(
        &self,
        run: &Run,
        actor: &Actor,
        mirror: &Mirror,
        commit: &Oid,
    ) -> Result<()> {
        let repository = run
            .base
            .as_ref()
            .map_or(&run.spec.repository, |base| &base.repository);
        let source = self.remote(repository, actor).await?;
        if let Some(work) = self.uncommitted_as(run, commit).await? {
            mirror.fetch_commit(&source, &work.parent).await?;
            return mirror.add_commit(commit, &work.pack).await;
        }
        mirror.fetch_commit(&source, commit).await
    }

    /// The working tree that `commit` was made of: for `run`, or for one whose files it has taken over.
    async fn uncommitted_as(&self, run: &Run, commit: &Oid) -> Result<Option<Uncommitted>> {
        let mut run = run.clone();
        while let Repository::Local { head, .. } = &run.spec.repository {
            if run.spec.uncommitted && head == commit {
                return Ok(self.store.uncommitted(&run.id).await?);
            }
            let Some(Origin::Retry(earlier)) = &run.spec.origin else {
                break;
            };
            // An ended run may have been deleted.
            let Ok(earlier) = self.store.run(earlier).await else {
                break;
            };
            run = earlier;
        }
        Ok(None)
    }

    /// A git that reads the repository's commits. A folder is read where it is, so that nothing but its
    /// checkout waits for the mirror.
    pub(crate) fn reader(&self, mirror: &Mirror, repository: &Repository) -> Git {
        match repository {
            Repository::Local { path, .. } => self.git.at(path).offline(),
            Repository::Github(_) => mirror.git.clone(),
        }
    }

    /// The branch that is named, or else a folder's `HEAD` or the default branch. It fetches what it needs.
    pub(crate) async fn locate_head(
        &self,
        mirror: &Mirror,
        repository: &Repository,
        branch: Option<&str>,
        actor: &Actor,
    ) -> Result<Base> {
        match repository {
            Repository::Local { path, head } => {
                let git = self.git.at(path);
                let mut base =
                    Base::new(repository.clone(), head.clone(), Destination::LocalBranch);
                if branch.is_none() {
                    base.started_on = git.current_branch().await;
                    return Ok(base);
                }
                let Branch { name, commit } = git.base_branch(branch).await?;
                mirror.fetch_branches(&Remote::Folder(path.clone())).await?;
                base.commit = commit;
                base.started_on = Some(name);
                Ok(base)
            }
            Repository::Github(repo) => {
                let github = self.accounts.github(actor).await?;
                let (repo, default_branch) = github.default_branch(repo).await?;
                let repository = Repository::Github(repo);
                let remote = self.remote(&repository, actor).await?;
                let branches = mirror.fetch_branches(&remote).await?;
                let Branch { name, commit } =
                    find_branch(&branches, branch.unwrap_or(&default_branch))?;
                Ok(Base::new(
                    repository,
                    commit,
                    Destination::NewPull {
                        base: name,
                        fork: false,
                    },
                ))
            }
        }
    }

    /// All that the commands of `base` need. `label` marks their sandboxes.
    pub(crate) fn project(
        &self,
        base: &Base,
        custody: Arc<Custody>,
        sandboxes: &Sandboxes,
        label: String,
    ) -> Project {
        let (url, folder) = match &base.repository {
            Repository::Github(repo) => (Some(self.endpoints.clone_url(repo)), None),
            Repository::Local { path, .. } => (None, Some(path.clone())),
        };
        Project {
            sandboxes: sandboxes.clone(),
            label,
            setup_cache: self.setup_cache.clone(),
            custody,
            commit: base.commit.clone(),
            target: base.target.clone(),
            base_branch: base.base_branch().map(|name| Branch {
                name: name.into(),
                commit: base.trusted_commit().clone(),
            }),
            config: base.config.clone(),
            pins: base.pins.clone(),
            supplied: None,
            has_submodules: base.has_submodules,
            url,
            folder,
            is_sealed: false,
            takes_hunks_back: true,
            activity: self.activity.clone(),
        }
    }

    /// A repository's settings, for a decision that comes before any run.
    pub(crate) async fn config_at(
        &self,
        github: &GitHub,
        repo: &RepoName,
        commit: &Oid,
    ) -> Result<RepoConfig> {
        let file = github.file(repo, commit, RepoConfig::FILE).await?;
        let its_own = RepoConfig::read(&file.unwrap_or_default())?;
        Ok(self
            .operators_config(&Repository::Github(repo.clone()), None)
            .await
            .or(its_own))
    }

    /// What the operator's file says of a repository. A folder goes by the issue's repository, or by its origin.
    pub(crate) async fn operators_config(
        &self,
        repository: &Repository,
        issue: Option<&IssueRef>,
    ) -> RepoConfig {
        if self.repos.is_empty() {
            return RepoConfig::default();
        }
        let name = match (repository, issue) {
            (Repository::Github(repo), _) => Some(repo.clone()),
            (Repository::Local { .. }, Some(issue)) => Some(issue.repo.clone()),
            (Repository::Local { path, .. }, None) => self.git.at(path).origin().await,
        };
        let config = name.and_then(|name| self.repos.get(&name.as_str().to_lowercase()));
        config.cloned().unwrap_or_default()
    }
}

/// The branch with this name. People also type it as their clone has it.
pub(crate) fn find_branch(branches: &[Branch], name: &str) -> Result<Branch> {
    let short = name
        .strip_prefix("origin/")
        .or(name.strip_prefix("refs/heads/"));
    let mut names = [name].into_iter().chain(short);
    match names.find_map(|name| branches.iter().find(|it| it.name == name)) {
        Some(branch) => Ok(branch.clone()),
        None if branches.is_empty() => {
            bail!("The repository has no commits. Push a first commit, then try again.")
        }
        None => {
            let newest = Vec::from_iter(branches.iter().take(5).map(|it| it.name.as_str()));
            bail!(Misuse(format!(
                "The repository has no branch {name}. Name another base, such as: {}",
                newest.join(", ")
            )))
        }
    }
}

/// The settings that are `set`, with inferred ones for the rest.
pub(crate) fn configure(set: RepoConfig, inferred: &Inferred, sandboxes: &Sandboxes) -> RepoConfig {
    let wants_image =
        matches!(&sandboxes.backend, Backend::Container(config) if config.image.is_none());
    let mut inferred = inferred.config.clone();
    inferred.image = inferred.image.filter(|_| wants_image);
    set.or(inferred)
}

/// Gives `base` the settings that are `set`, and all else that `rules` say of how its commands run.
pub(crate) fn settle(base: &mut Base, set: RepoConfig, rules: &HouseRules, sandboxes: &Sandboxes) {
    base.config = configure(set, &rules.inferred, sandboxes);
    base.pins.clone_from(&rules.inferred.pins);
    base.has_submodules = rules.has_submodules();
    base.instructions.clone_from(&rules.instructions.scoped);
}
