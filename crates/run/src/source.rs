//! From a repository's name to a commit in its mirror, and the settings that hold for it.

use anyhow::Result;
use pullwright_github::GitHub;
use pullwright_protocol::{Actor, IssueRef, Oid, RepoName, Repository};
use pullwright_sandbox::Backend;

use crate::{
    RepoConfig, Runner,
    git::{Custody, Git, Mirror, Remote},
    prompt::HouseRules,
    repo_config,
    run::{Basis, Destination},
};

impl Runner {
    pub(crate) async fn remote(&self, repository: &Repository, actor: &Actor) -> Result<Remote> {
        Ok(match repository {
            Repository::Github(repo) => {
                Remote::Github(self.accounts.github(actor).await?, repo.clone())
            }
            Repository::Local { path, .. } => Remote::Folder(path.clone()),
        })
    }

    pub(crate) async fn custody(&self, repository: &Repository, actor: &Actor) -> Result<Custody> {
        let sample = if let Repository::Local { head, .. } = repository {
            Some(head)
        } else {
            None
        };
        let mirror = Mirror::new(
            &self.git,
            &self.cache,
            &self.remote(repository, actor).await?.url(),
            sample,
        )?;
        Custody::new(mirror, &self.cache)
    }

    /// A folder is read where it is, so that nothing but its checkout waits for the mirror.
    pub(crate) fn reader(&self, mirror: &Mirror, repository: &Repository) -> Git {
        match repository {
            Repository::Local { path, .. } => self.git.at(path).offline(),
            Repository::Github(_) => mirror.git.clone(),
        }
    }

    /// A folder's `HEAD`, or the default branch, which it fetches.
    pub(crate) async fn locate_head(
        &self,
        mirror: &Mirror,
        repository: &Repository,
        actor: &Actor,
    ) -> Result<Basis> {
        match repository {
            Repository::Local { head, .. } => Ok(Basis::new(
                repository.clone(),
                head.clone(),
                Destination::LocalBranch,
            )),
            Repository::Github(repo) => {
                let (repo, base) = self
                    .accounts
                    .github(actor)
                    .await?
                    .default_branch(repo)
                    .await?;
                let repository = Repository::Github(repo);
                let commit = mirror
                    .fetch_branch(&self.remote(&repository, actor).await?, &base)
                    .await?;
                Ok(Basis::new(
                    repository,
                    commit,
                    Destination::NewPull { base, fork: false },
                ))
            }
        }
    }

    /// A repository's settings, for a decision that comes before any run.
    pub async fn config_at(
        &self,
        github: &GitHub,
        repo: &RepoName,
        commit: &Oid,
    ) -> Result<RepoConfig> {
        let file = github.file(repo, commit, repo_config::FILE).await?;
        Ok(self
            .operators_config(repo)
            .or(RepoConfig::read(&file.unwrap_or_default())?))
    }

    fn operators_config(&self, repo: &RepoName) -> RepoConfig {
        self.repos
            .get(&repo.as_str().to_lowercase())
            .cloned()
            .unwrap_or_default()
    }

    /// Flags beat the operator's file, which beats the repository's, which beats what its manifests suggest.
    pub(crate) async fn configure(
        &self,
        basis: Basis,
        issue: Option<&IssueRef>,
        rules: &HouseRules,
    ) -> Result<Basis> {
        let name = match (&basis.repository, issue) {
            _ if self.repos.is_empty() => None,
            (Repository::Github(repo), _) => Some(repo.clone()),
            (_, Some(issue)) => Some(issue.repo.clone()),
            (Repository::Local { path, .. }, None) => self.git.at(path).origin().await,
        };
        let operators = name.map(|name| self.operators_config(&name));
        let RepoConfig { setup, image, .. } = rules.inferred();
        let wants_image =
            matches!(&self.sandboxes.backend, Backend::Container(config) if config.image.is_none());
        let inferred = RepoConfig {
            setup,
            image: image.filter(|_| wants_image),
            ..RepoConfig::default()
        };
        let config = self
            .overrides
            .clone()
            .or(operators.unwrap_or_default())
            .or(rules.config()?)
            .or(inferred);
        let config = RepoConfig {
            require: config.require.max(self.require),
            ..config
        };
        Ok(Basis {
            config,
            has_submodules: rules.has_submodules(),
            ..basis
        })
    }
}
