//! Which commit a run works on, and where its work will go.

use anyhow::{Context, Result, ensure};
use pullwright_github::{Access, Pull, Thread};
use pullwright_protocol::{Door, Oid, Purpose, RepoName, Repository};

use super::Attempt;
use crate::{
    git::{Mirror, Remote},
    run::{Basis, Branch, Destination},
};

impl Attempt<'_> {
    /// Also fetches what it names on GitHub.
    pub(super) async fn locate(&self, mirror: &Mirror, thread: Option<&Thread>) -> Result<Basis> {
        let (Repository::Github(_), Some(thread)) = (&self.run.request.repository, thread) else {
            return self
                .runner
                .locate_head(mirror, &self.run.request.repository, &self.run.actor)
                .await;
        };
        let (repo, pull) = (&thread.issue.repo, thread.pull.as_ref());
        let repository = Repository::Github(repo.clone());
        let source = self.remote(&repository).await?;

        let empty = || format!("{repo} has no commits. Push a first commit, then try again.");
        let name = pull
            .map(|pull| pull.base_branch.clone())
            .or(thread.default_branch.clone())
            .with_context(empty)?;
        let target = Branch {
            commit: mirror.fetch_branch(&source, &name).await?,
            name,
        };
        if let Some((branch, url)) = self.earlier_pull(thread).await? {
            let commit = mirror.fetch_branch(&source, &branch).await?;
            let destination = Destination::Pull {
                repo: repo.clone(),
                branch,
                url,
            };
            Ok(Basis {
                target: Some(target),
                ..Basis::new(repository, commit, destination)
            })
        } else if let Some(pull) = pull {
            ensure!(
                pull.open,
                "{} is closed. Reopen it, or open an issue for the new work.",
                pull.url
            );
            let is_fork = pull.head_repo.as_ref() != Some(repo);
            // Whoever asked saw this commit of the fork, whatever has been pushed since.
            let head = self
                .run
                .request
                .head
                .as_ref()
                .filter(|_| is_fork)
                .unwrap_or(&pull.head);
            fetch_pull(mirror, &source, thread.issue.number, head).await?;
            let destination = self.destination(repo, pull).await?;
            let mut basis = Basis {
                target: Some(target),
                ..Basis::new(repository, head.clone(), destination)
            };
            match self.run.request.purpose {
                Purpose::Review => basis.findings = pull.fingerprints().clone(),
                Purpose::FollowUp => {
                    basis.threads = pull.open_threads().into_iter().map(|(id, _)| id).collect()
                }
                Purpose::Change | Purpose::Repair => {}
            }
            Ok(basis)
        } else {
            let destination = Destination::NewPull {
                base: target.name,
                fork: false,
            };
            Ok(Basis::new(repository, target.commit, destination))
        }
    }

    /// The branch and URL of a pull request that the App opened for this thread, while it is open.
    async fn earlier_pull(&self, thread: &Thread) -> Result<Option<(String, String)>> {
        let is_own_branch = thread
            .pull
            .as_ref()
            .is_some_and(|pull| pull.head_repo.as_ref() == Some(&thread.issue.repo));
        if self.run.request.door != Door::App || is_own_branch || self.is_review() {
            return Ok(None);
        }
        let Some(branch) = self
            .runner
            .store
            .last_published_branch(&thread.issue)
            .await?
        else {
            return Ok(None);
        };
        let url = self
            .github()
            .await?
            .find_open_pull(&thread.issue.repo, &branch)
            .await?;
        Ok(url.map(|url| (branch, url)))
    }

    async fn destination(&self, repo: &RepoName, pull: &Pull) -> Result<Destination> {
        if self.is_review() {
            return Ok(Destination::Review {
                url: pull.url.clone(),
            });
        }
        let github = self.github().await?;
        let can_push = match &pull.head_repo {
            // An App's token is for one repository.
            head_repo if github.is_app() => head_repo.as_ref() == Some(repo),
            Some(head_repo)
                if head_repo
                    .owner()
                    .eq_ignore_ascii_case(&github.login().await?) =>
            {
                true
            }
            Some(head_repo) if head_repo == repo || pull.maintainer_can_modify => {
                github.access(repo).await? == Access::Write
            }
            _ => false,
        };
        Ok(match pull.head_repo.clone().filter(|_| can_push) {
            Some(repo) => Destination::Pull {
                repo,
                branch: pull.head_branch.clone(),
                url: pull.url.clone(),
            },
            None => Destination::NewPull {
                base: pull.base_branch.clone(),
                fork: true,
            },
        })
    }
}

async fn fetch_pull(mirror: &Mirror, source: &Remote, number: u32, head: &Oid) -> Result<()> {
    if mirror
        .fetch_ref(source, &format!("refs/pull/{number}/head"))
        .await?
        != *head
    {
        mirror.fetch_commit(source, head).await?;
    }
    Ok(())
}
