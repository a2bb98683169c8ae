//! A person's own turn with a solution: it goes onto a local branch, and their commits come back.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pullwright_git::{Custody, Git, NewCommit, Remote, Update};
use pullwright_protocol::{
    Actor, AttemptId, Checkpoint, Handiwork, Identity, Oid, Purpose,
    Refusal::{Misuse, OutOfTurn},
    Repository, Snapshot, Solution,
};
use pullwright_store::Run;
use serde::Serialize;

use crate::{Runner, repository::find_branch};

const MAX_PACK_MIB: usize = 128;

/// Where a person's commits are.
pub struct Commits {
    /// A branch. In a folder, it may be anything that names a commit.
    pub name: String,
    /// Their own clone. With none, it is the run's repository.
    pub folder: Option<PathBuf>,
}

/// The local branch that has a solution.
#[derive(Serialize)]
pub struct CheckedOut {
    pub folder: PathBuf,
    pub branch: String,
    pub commit: Oid,
}

impl Runner {
    /// Puts a solution on a branch in `folder`, or in the run's own. It moves no branch that is there.
    pub async fn check_out(
        &self,
        run: &Run,
        attempt: AttemptId,
        folder: &Path,
        branch: Option<String>,
    ) -> Result<CheckedOut> {
        let id = &run.id;
        let Some(proposal) = self.store.proposal_of(id, attempt).await? else {
            bail!(OutOfTurn(format!(
                "Run {id} ({}) has no solution.",
                run.state()
            )));
        };
        if let Some(name) = &branch {
            self.git.check_branch_name(name).await?;
        }
        let solution = proposal.solution;
        let custody = self.custody_of(&run.spec)?;
        for parent in solution.parents() {
            self.fetch_for(run, &Actor::Operator, &custody.mirror, parent)
                .await?;
        }
        let folder = self
            .clone_of(run, &custody, solution.first_parent(), folder)
            .await?;
        let git = self.git.at(&folder);

        let usual = format!("{}{id}", self.branch_prefix);
        let numbered = (2..).map(|number| format!("{usual}-{number}"));
        let mut names = [usual.clone()].into_iter().chain(numbered);
        let (branch, tip) = loop {
            let name = branch.clone().or_else(|| names.next()).unwrap_or_default();
            match git.find_commit(&format!("refs/heads/{name}")).await {
                None => break (name, None),
                Some(tip) if git.tree_of(&tip).await? == solution.tree => break (name, Some(tip)),
                Some(_) if branch.is_some() => bail!(Misuse(format!(
                    "The branch {name} exists already. Choose another name with --branch."
                ))),
                Some(_) => {}
            }
        };
        if let Some(commit) = tip {
            return Ok(CheckedOut {
                folder,
                branch,
                commit,
            });
        }

        let remote = Remote::Folder(folder.clone());
        if let Some(other) = custody.branch_in_the_way(&remote, &branch).await? {
            bail!(Misuse(format!(
                "Git cannot make {branch} beside the branch {other}. Choose another name with --branch."
            )));
        }
        let patch = self.store.patch(id, attempt).await?;
        let commit = commit_of(&custody, &git, &solution, &patch).await?;
        custody
            .push(&remote, &commit, &branch, Update::Create)
            .await?;
        Ok(CheckedOut {
            folder,
            branch,
            commit,
        })
    }

    /// Reads a person's commits, as a checkpoint for `attempt`.
    pub(crate) async fn read_commits(
        &self,
        run: &Run,
        attempt: AttemptId,
        actor: &Actor,
        from: &Commits,
    ) -> Result<(Handiwork, Checkpoint)> {
        let name = &from.name;
        ensure!(
            run.spec.purpose != Purpose::Review,
            Misuse(format!("Run {} is a review, and takes no commits.", run.id))
        );
        let base = self.base_commit_of(run, attempt).await?;
        let custody = self.custody_of(&run.spec)?;
        self.fetch_for(run, actor, &custody.mirror, &base).await?;
        let (git, commit) = match (&from.folder, &run.spec.repository) {
            (Some(folder), _) | (None, Repository::Local { path: folder, .. }) => {
                let folder = self.clone_of(run, &custody, &base, folder).await?;
                let git = self.git.at(&folder).offline();
                let Some(commit) = git.find_commit(name).await else {
                    bail!(Misuse(format!(
                        "There is no branch or commit {name} in {}.",
                        folder.display()
                    )));
                };
                (git, commit)
            }
            (None, repository) => {
                let remote = self.remote(repository, actor).await?;
                let branches = custody.mirror.fetch_branches(&remote).await?;
                let Ok(branch) = find_branch(&branches, name) else {
                    bail!(Misuse(format!(
                        "{repository} has no branch {name}. Push it, and name it again."
                    )));
                };
                (custody.mirror.git.clone(), branch.commit)
            }
        };

        ensure!(
            git.is_ancestor(&base, &commit).await,
            Misuse(format!(
                "{name} does not descend from the run's base, {base:.12}. Rebase it onto that, or start from: \
                 pullwright checkout {}",
                run.id
            ))
        );
        let tree = git.tree_of(&commit).await?;
        ensure!(
            tree != git.tree_of(&base).await?,
            Misuse(format!(
                "{name} has the files of the run's base, and no change. Commit your work there first."
            ))
        );
        let pack = git.pack(&tree, [&base]).await?;
        ensure!(
            pack.len() <= MAX_PACK_MIB << 20,
            Misuse(format!(
                "{name} adds over {MAX_PACK_MIB} MiB. Take out what is not part of the change."
            ))
        );
        // A checkpoint that git refuses would keep the run from all its others.
        if let Err(error) = custody.import(&pack).await {
            bail!(Misuse(format!(
                "Git refuses the files of {name}: {}",
                error.root_cause()
            )));
        }
        let work = Handiwork {
            commits: git.commits_since(&base, &commit).await?,
            subject: git
                .subjects(&commit)
                .await?
                .into_iter()
                .next()
                .unwrap_or_default(),
            text: None,
        };
        let snapshot = Snapshot::of(tree, None);
        Ok((work, Checkpoint { snapshot, pack }))
    }

    /// The commit that the checkpoints of `attempt` are on.
    async fn base_commit_of(&self, run: &Run, attempt: AttemptId) -> Result<Oid> {
        let own = self.store.base_of(&run.id, attempt).await?;
        Ok(own.context("The run was never prepared.")?.commit)
    }

    /// The top of `folder`, where that is a clone of the run's repository, or else the run's own folder.
    async fn clone_of(
        &self,
        run: &Run,
        custody: &Custody,
        base: &Oid,
        folder: &Path,
    ) -> Result<PathBuf> {
        if let Ok(Repository::Local { path, head }) = self.git.repository(folder).await {
            let git = self.git.at(&path).offline();
            let has_its_name = match (&run.spec.repository, git.origin().await) {
                (Repository::Github(repo), Some(origin)) => {
                    repo.name().eq_ignore_ascii_case(origin.name())
                }
                _ => false,
            };
            let has_base = git.find_commit(base.as_str()).await.is_some();
            let is_behind = custody
                .mirror
                .git
                .find_commit(head.as_str())
                .await
                .is_some();
            if has_its_name || has_base || is_behind {
                return Ok(path);
            }
        }
        match &run.spec.repository {
            Repository::Local { path, .. } => Ok(path.clone()),
            Repository::Github(repo) => bail!(Misuse(format!(
                "{} is not in a clone of {repo}. Go to one.",
                folder.display()
            ))),
        }
    }
}

/// A commit of `solution`, by whoever commits in the person's clone.
async fn commit_of(
    custody: &Custody,
    clone: &Git,
    solution: &Solution,
    patch: &[u8],
) -> Result<Oid> {
    let tree = custody.apply_exact(&solution.base, patch).await?;
    ensure!(
        tree == solution.tree,
        "The stored patch does not give the solution's files."
    );
    let commit = NewCommit {
        tree: &tree,
        parents: &solution.parents(),
        message: &format!("{}\n", solution.commit_message.trim()),
    };
    let author = clone.identity().await.unwrap_or_else(Identity::ours);
    custody.commit(&commit, &author, None).await
}
