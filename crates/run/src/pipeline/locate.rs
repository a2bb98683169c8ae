//! Which commit a run works on, and where its work will go.

use anyhow::{Context, Result, bail};
use pullwright_git::Remote;
use pullwright_github::{Access, OpenPull, Pull, Thread};
use pullwright_protocol::{
    Base, Branch, Destination, Oid, Purpose, Refusal::Misuse, RepoName, Repository,
};

use super::Tenure;
use crate::repository::find_branch;

/// Finds the run's base, and fetches what that names on GitHub. Its settings are still to be read.
pub async fn locate(tenure: &Tenure<'_>, thread: Option<&Thread>) -> Result<Base> {
    let mirror = &tenure.custody()?.mirror;
    let spec = tenure.spec();
    let (Repository::Github(_), Some(thread)) = (&spec.repository, thread) else {
        let actor = &tenure.run.actor;
        return tenure
            .runner
            .locate_head(mirror, &spec.repository, spec.base.as_deref(), actor)
            .await;
    };
    let repo = &thread.issue.repo;
    let default_branch = thread
        .default_branch
        .as_ref()
        .with_context(|| format!("{repo} has no commits. Push a first commit, then try again."))?;
    let repository = Repository::Github(repo.clone());
    let source = tenure.remote(&repository).await?;
    let branches = mirror.fetch_branches(&source).await?;
    let asked = spec
        .base
        .as_ref()
        .map(|name| find_branch(&branches, name))
        .transpose()?;

    if let Some((branch, own)) = own_pull(tenure, thread).await?
        && asked.as_ref().is_none_or(|asked| asked.name == own.base)
    {
        let commit = find_branch(&branches, &branch)?.commit;
        let destination = Destination::Pull {
            repo: repo.clone(),
            branch,
            url: own.url,
        };
        return Ok(Base {
            target: Some(find_branch(&branches, &own.base)?),
            ..Base::new(repository, commit, destination)
        });
    }
    match (&thread.pull, asked) {
        (None, Some(asked)) => Ok(new_pull(repository, asked, false)),
        (None, None) => Ok(new_pull(
            repository,
            find_branch(&branches, default_branch)?,
            false,
        )),
        (Some(pull), Some(asked)) if asked.name != pull.base_branch || !pull.open => {
            // So that the model can pick its commits.
            fetch_head(tenure, &source, thread, pull).await?;
            let is_unreviewed_fork = !pull.merged && pull.head_repo.as_ref() != Some(repo);
            Ok(Base {
                is_backport: true,
                ..new_pull(repository, asked, is_unreviewed_fork)
            })
        }
        (Some(pull), _) => {
            check_open(tenure, pull)?;
            let head = fetch_head(tenure, &source, thread, pull).await?;
            let mut base = Base::new(repository, head, destination(tenure, repo, pull).await?);
            base.target = Some(find_branch(&branches, &pull.base_branch)?);
            match spec.purpose {
                Purpose::Review => base.findings = pull.fingerprints().0.clone(),
                Purpose::FollowUp => {
                    base.threads = pull.open_threads().into_iter().map(|(id, _)| id).collect()
                }
                _ => {}
            }
            Ok(base)
        }
    }
}

fn new_pull(repository: Repository, base: Branch, fork: bool) -> Base {
    let Branch { name, commit } = base;
    Base::new(
        repository,
        commit,
        Destination::NewPull { base: name, fork },
    )
}

fn check_open(tenure: &Tenure<'_>, pull: &Pull) -> Result<()> {
    let url = &pull.url;
    match (pull.open || tenure.is_proof(), pull.merged) {
        (true, _) => Ok(()),
        (_, true) => bail!(Misuse(format!(
            "{url} is merged. Open an issue for new work, or name a base branch for a new pull request."
        ))),
        _ => bail!("{url} is closed. Reopen it, or open an issue for the new work."),
    }
}

/// Takes a pull request's head from its branch, since what GitHub says of it lags behind a push.
pub async fn correct_head(tenure: &Tenure<'_>, thread: &mut Thread) -> Result<()> {
    let repo = &thread.issue.repo;
    let is_in_repo = |pull: &&mut Pull| pull.open && pull.head_repo.as_ref() == Some(repo);
    let (Some(pull), Repository::Github(_)) = (
        thread.pull.as_mut().filter(is_in_repo),
        &tenure.spec().repository,
    ) else {
        return Ok(());
    };
    let source = tenure.remote(&Repository::Github(repo.clone())).await?;
    let branches = tenure.custody()?.mirror.fetch_branches(&source).await?;
    if let Some(branch) = branches.into_iter().find(|it| it.name == pull.head_branch) {
        pull.head = branch.commit;
    }
    Ok(())
}

/// Whether the run makes no commit.
fn only_reads(tenure: &Tenure<'_>) -> bool {
    tenure.is_review() || tenure.is_proof()
}

/// An open pull request that an earlier run made for the same thread, with its branch.
async fn own_pull(tenure: &Tenure<'_>, thread: &Thread) -> Result<Option<(String, OpenPull)>> {
    let repo = &thread.issue.repo;
    let takes_commits = thread
        .pull
        .as_ref()
        .is_some_and(|pull| pull.head_repo.as_ref() == Some(repo));
    if !tenure.spec().policy.adds_to_own_pull || takes_commits || only_reads(tenure) {
        return Ok(None);
    }
    let Some(branch) = tenure
        .runner
        .store
        .last_published_branch(&thread.issue)
        .await?
    else {
        return Ok(None);
    };
    let pull = tenure.github().await?.find_open_pull(repo, &branch).await?;
    Ok(pull.map(|pull| (branch, pull)))
}

/// Fetches a pull request's head. For a fork, that is the commit which whoever asked saw, whatever came since.
async fn fetch_head(
    tenure: &Tenure<'_>,
    source: &Remote,
    thread: &Thread,
    pull: &Pull,
) -> Result<Oid> {
    let is_fork = pull.head_repo.as_ref() != Some(&thread.issue.repo);
    let head = match &tenure.spec().head {
        Some(seen) if is_fork || tenure.is_proof() => seen,
        _ => &pull.head,
    };
    let mirror = &tenure.custody()?.mirror;
    if pull.open && !is_fork {
        mirror.fetch_commit(source, head).await?;
        return Ok(head.clone());
    }
    let latest = mirror
        .fetch_ref(source, &format!("refs/pull/{}/head", thread.issue.number))
        .await?;
    if latest != *head {
        mirror.fetch_commit(source, head).await?;
    }
    Ok(head.clone())
}

async fn destination(tenure: &Tenure<'_>, repo: &RepoName, pull: &Pull) -> Result<Destination> {
    let url = pull.url.clone();
    if only_reads(tenure) {
        return Ok(Destination::Review { url });
    }
    Ok(match &pull.head_repo {
        Some(head_repo) if can_push(tenure, repo, head_repo, pull).await? => Destination::Pull {
            repo: head_repo.clone(),
            branch: pull.head_branch.clone(),
            url,
        },
        _ => Destination::NewPull {
            base: pull.base_branch.clone(),
            fork: true,
        },
    })
}

/// Whether whoever acts can push to the pull request's branch, which is in `head_repo`.
async fn can_push(
    tenure: &Tenure<'_>,
    repo: &RepoName,
    head_repo: &RepoName,
    pull: &Pull,
) -> Result<bool> {
    let github = tenure.github().await?;
    // An App's token is for one repository.
    if github.is_app() {
        return Ok(head_repo == repo);
    }
    if head_repo
        .owner()
        .eq_ignore_ascii_case(&github.login().await?)
    {
        return Ok(true);
    }
    let maintainers_can = head_repo == repo || pull.maintainer_can_modify;
    Ok(maintainers_can && github.access(repo).await? == Access::Write)
}
