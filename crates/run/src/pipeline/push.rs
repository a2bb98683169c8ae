//! Commits the approved tree and pushes it. Each commit is recorded first, so that a later owner knows its own.

use anyhow::{Error, Result, anyhow, bail, ensure};
use chrono::Utc;
use pullwright_git::{Remote, Update};
use pullwright_protocol::{
    Approval, Destination, Oid, Pushed, RepoName, Repository, Solution, Step,
};
use pullwright_store::{Push, PushedCommit};

use super::{Tenure, branch_names, commit::Commit};

const MAX_NAMES: usize = 200;

/// A branch that exists, as it concerns one run.
pub struct FoundBranch {
    pub tip: Oid,
    /// The latest of the run's commits that it holds.
    pub our_commit: Option<PushedCommit>,
    /// Whether the run's work belongs on it. Otherwise it is someone else's, of the same name.
    pub is_ours: bool,
}

impl FoundBranch {
    pub fn ends_in_our_commit(&self) -> bool {
        self.our_commit
            .as_ref()
            .is_some_and(|ours| ours.commit == self.tip)
    }

    /// Our commit of `tree`, where the branch holds it, whatever others have added since.
    fn commit_of(&self, tree: &Oid) -> Option<Oid> {
        let ours = self.our_commit.as_ref()?;
        (ours.tree == *tree).then(|| ours.commit.clone())
    }
}

/// The repository that the run pushes to.
pub async fn remote(tenure: &Tenure<'_>, fork: Option<&RepoName>) -> Result<Remote> {
    let base = tenure.base()?;
    match (&base.destination, fork) {
        (Destination::Pull { repo, .. }, _) | (_, Some(repo)) => {
            tenure.remote(&Repository::Github(repo.clone())).await
        }
        (_, None) => tenure.remote(&base.repository).await,
    }
}

/// Looks at `branch`, and for the commits that the run has recorded in it.
pub async fn look(
    tenure: &Tenure<'_>,
    remote: &Remote,
    branch: &str,
) -> Result<Option<FoundBranch>> {
    look_for(tenure, remote, branch, tenure.run.push.as_ref()).await
}

/// Whether a commit of `tree` that the run has recorded is on its branch. The push may have been refused.
pub async fn has_arrived(tenure: &Tenure<'_>, fork: Option<&RepoName>, tree: &Oid) -> Result<bool> {
    let is_of_tree = |push: &&Push| push.commits.iter().any(|commit| commit.tree == *tree);
    let Some(push) = tenure.run.push.as_ref().filter(is_of_tree) else {
        return Ok(false);
    };
    let found = look(tenure, &remote(tenure, fork).await?, &push.branch).await?;
    Ok(found.is_some_and(|found| found.commit_of(tree).is_some()))
}

async fn look_for(
    tenure: &Tenure<'_>,
    remote: &Remote,
    branch: &str,
    push: Option<&Push>,
) -> Result<Option<FoundBranch>> {
    let custody = tenure.custody()?;
    let Some(mut tip) = custody.tip(remote, branch).await? else {
        return Ok(None);
    };
    let push = push.filter(|push| push.branch == branch);
    let mut our_commit = None;
    if let Some(push) = push {
        tip = custody.mirror.fetch_branch(remote, branch).await?;
        for ours in push.commits.iter().rev() {
            if custody.mirror.is_ancestor(&ours.commit, &tip).await {
                our_commit = Some(ours.clone());
                break;
            }
        }
    }
    let is_ours = our_commit.is_some()
        || matches!(tenure.base()?.destination, Destination::Pull { .. })
        // Someone has rewritten the branch of the pull request that we opened.
        || push.is_some() && tenure.run.pull.is_some();
    Ok(Some(FoundBranch {
        tip,
        our_commit,
        is_ours,
    }))
}

/// Puts `solution` on the branch that was named or used before, or else on a new one.
pub async fn push(
    tenure: &Tenure<'_>,
    fork: Option<RepoName>,
    solution: &Solution,
    approval: &Approval,
) -> Result<Pushed> {
    let remote = remote(tenure, fork.as_ref()).await?;
    let named = match &tenure.base()?.destination {
        Destination::Pull { branch, .. } => Some(branch),
        _ => approval.branch.as_ref(),
    };
    if let Some(branch) = named
        && let Some(other) = tenure.custody()?.branch_in_the_way(&remote, branch).await?
    {
        bail!(
            "Git cannot make {branch} beside the branch {other}. Approve with another name for the branch."
        );
    }
    let mut names = Vec::from_iter(named.cloned());
    if named.is_none() {
        names.extend(used_before(tenure, &remote).await?);
        names.extend(new_names(tenure, &remote).await?.take(MAX_NAMES));
    }
    for branch in names {
        if let Some(commit) = push_to(tenure, &remote, &branch, solution, approval).await? {
            return Ok(Pushed {
                branch,
                commit,
                fork,
            });
        }
        ensure!(
            named.is_none(),
            "The branch {branch} exists already. Approve with another name for the branch."
        );
    }
    bail!("No free name for the branch was found. Approve with a name of your own.")
}

/// The branch of the run's last push. A name that a person gave counts only where that push arrived.
async fn used_before(tenure: &Tenure<'_>, remote: &Remote) -> Result<Option<String>> {
    let Some(push) = &tenure.run.push else {
        return Ok(None);
    };
    // Moving it would change what a person has in front of them.
    if let Remote::Folder(path) = remote
        && tenure.runner.git.at(path).is_on_branch(&push.branch).await
        && tenure.spec().origin.is_some()
    {
        return Ok(None);
    }
    if push.is_named {
        let found = look(tenure, remote, &push.branch).await?;
        if !found.is_some_and(|found| found.is_ours) {
            return Ok(None);
        }
    }
    Ok(Some(push.branch.clone()))
}

/// Names for a new branch, without end.
async fn new_names(
    tenure: &Tenure<'_>,
    remote: &Remote,
) -> Result<impl Iterator<Item = String> + use<>> {
    let chosen = tenure.base()?.demands.branch.clone();
    let mut form = chosen.unwrap_or_else(|| branch_names::usual(tenure));
    let now = Utc::now().timestamp();
    let custody = tenure.custody()?;
    if custody
        .branch_in_the_way(remote, &form.at(now))
        .await?
        .is_some()
    {
        form = branch_names::flat(tenure);
    }
    Ok((now..).map(move |time| form.at(time)))
}

/// Returns our commit of `solution` on `branch`. `None` means that the name belongs to someone else's branch.
async fn push_to(
    tenure: &Tenure<'_>,
    remote: &Remote,
    branch: &str,
    solution: &Solution,
    approval: &Approval,
) -> Result<Option<Oid>> {
    let found = look(tenure, remote, branch).await?;
    if let Some(commit) = found
        .as_ref()
        .and_then(|found| found.commit_of(&solution.tree))
    {
        tenure
            .status(Step::Pushing, format!("Already pushed {branch}"))
            .await?;
        return Ok(Some(commit));
    }
    let must_exist = matches!(tenure.base()?.destination, Destination::Pull { .. });
    let (parent, update) = match &found {
        None if must_exist => bail!(
            "The branch {branch} has been deleted. Restore it and approve again, or cancel, and ask on an issue."
        ),
        None => (solution.first_parent(), Update::Create),
        Some(found) if !found.is_ours => return Ok(None),
        Some(found) if found.tip == *solution.first_parent() || found.ends_in_our_commit() => {
            (&found.tip, Update::FastForward)
        }
        Some(_) => return Err(moved(branch)),
    };

    let commit = Commit::make(tenure, solution, parent, approval).await?;
    let ours = PushedCommit {
        commit: commit.id.clone(),
        tree: solution.tree.clone(),
        message: Some(commit.message.clone()),
    };
    let record = record(tenure, branch, ours, approval).await?;
    tenure
        .status(Step::Pushing, format!("Pushing {branch}"))
        .await?;
    let Err(error) = commit.put_on(tenure, remote, branch, update).await else {
        return Ok(Some(commit.id));
    };
    // Only the reply may have been lost, or a dead owner's push came late, or another run took the name.
    let Ok(Some(found)) = look_for(tenure, remote, branch, Some(&record)).await else {
        return Err(error);
    };
    match found.commit_of(&solution.tree) {
        Some(commit) => Ok(Some(commit)),
        None if !found.is_ours => Ok(None),
        None if found.tip != *parent => Err(moved(branch)),
        None => Err(error),
    }
}

/// Stores that `commit` is about to be pushed to `branch`.
async fn record(
    tenure: &Tenure<'_>,
    branch: &str,
    commit: PushedCommit,
    approval: &Approval,
) -> Result<Push> {
    let earlier = tenure.run.push.clone().filter(|push| push.branch == branch);
    let mut push = earlier.unwrap_or(Push {
        branch: branch.into(),
        is_named: approval.branch.is_some(),
        commits: Vec::new(),
    });
    push.commits.push(commit);
    tenure.lease.set_push(&push).await?;
    Ok(push)
}

fn moved(branch: &str) -> Error {
    anyhow!(
        "Someone has changed {branch} meanwhile, and nothing of theirs was overwritten. Ask for a revision, \
         which carries the change onto their commits."
    )
}
