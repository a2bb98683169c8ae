//! Which commit a run works on, and where its work will go.

use anyhow::{Context, Result, ensure};
use pullwright_git::Remote;
use pullwright_github::{Access, Pull, Thread};
use pullwright_protocol::{Base, Branch, Destination, Oid, Purpose, RepoName, Repository};

use super::Tenure;

/// Finds the run's base, and fetches what that names on GitHub. Its settings are still to be read.
pub async fn locate(tenure: &Tenure<'_>, thread: Option<&Thread>) -> Result<Base> {
    let mirror = &tenure.custody()?.mirror;
    let asked = &tenure.spec().repository;
    let (Repository::Github(_), Some(thread)) = (asked, thread) else {
        return tenure
            .runner
            .locate_head(mirror, asked, &tenure.run.actor)
            .await;
    };
    let repo = &thread.issue.repo;
    let repository = Repository::Github(repo.clone());
    let source = tenure.remote(&repository).await?;

    let name = match &thread.pull {
        Some(pull) => pull.base_branch.clone(),
        None => thread.default_branch.clone().with_context(|| {
            format!("{repo} has no commits. Push a first commit, then try again.")
        })?,
    };
    let commit = mirror.fetch_branch(&source, &name).await?;
    let target = Branch { name, commit };

    let mut base = if let Some(OwnPull { branch, url }) = own_pull(tenure, thread).await? {
        let commit = mirror.fetch_branch(&source, &branch).await?;
        let repo = repo.clone();
        Base::new(repository, commit, Destination::Pull { repo, branch, url })
    } else if let Some(pull) = &thread.pull {
        ensure!(
            pull.open || tenure.is_proof(),
            "{} is closed. Reopen it, or open an issue for the new work.",
            pull.url
        );
        let head = fetch_head(tenure, &source, thread, pull).await?;
        let mut base = Base::new(repository, head, destination(tenure, repo, pull).await?);
        match tenure.spec().purpose {
            Purpose::Review => base.findings = pull.fingerprints().0.clone(),
            Purpose::FollowUp => {
                base.threads = pull.open_threads().into_iter().map(|(id, _)| id).collect()
            }
            Purpose::Change | Purpose::Repair | Purpose::Proof | Purpose::Init => {}
        }
        base
    } else {
        let destination = Destination::NewPull {
            base: target.name,
            fork: false,
        };
        return Ok(Base::new(repository, target.commit, destination));
    };
    base.target = Some(target);
    Ok(base)
}

/// Whether the run makes no commit.
fn only_reads(tenure: &Tenure<'_>) -> bool {
    tenure.is_review() || tenure.is_proof()
}

/// An open pull request that an earlier run made for the same thread.
struct OwnPull {
    branch: String,
    url: String,
}

async fn own_pull(tenure: &Tenure<'_>, thread: &Thread) -> Result<Option<OwnPull>> {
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
    let url = tenure.github().await?.find_open_pull(repo, &branch).await?;
    Ok(url.map(|url| OwnPull { branch, url }))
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
