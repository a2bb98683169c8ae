//! Commits the approved tree and pushes it. Each commit is recorded first, so a later attempt knows its own.

use anyhow::{Result, anyhow, bail, ensure};
use chrono::Utc;
use pullwright_protocol::{Approval, Door, Identity, Oid, RepoName, Repository, Solution, Step};

use super::{Attempt, Bench};
use crate::{
    git::{Remote, Update},
    run::{Destination, Push},
};

const MAX_NAMES: usize = 200;

impl Attempt<'_> {
    /// Returns the branch that now ends in the solution's tree, and its last commit.
    pub(super) async fn push(
        &self,
        bench: &Bench,
        fork: Option<&RepoName>,
        solution: &Solution,
        approval: &Approval,
    ) -> Result<(String, Oid)> {
        let (remote, named) = match &bench.basis.destination {
            Destination::Pull { repo, branch, .. } => (
                self.remote(&Repository::Github(repo.clone())).await?,
                Some(branch),
            ),
            _ => {
                let repository = fork
                    .cloned()
                    .map_or(bench.basis.repository.clone(), Repository::Github);
                (self.remote(&repository).await?, approval.branch.as_ref())
            }
        };
        let kind = self
            .run
            .request
            .issue
            .as_ref()
            .map_or("task".into(), |issue| format!("issue-{}", issue.number));
        let fresh = (Utc::now().timestamp()..)
            .map(|time| format!("{}{kind}-{time}", self.runner.branch_prefix));
        let earlier = self.run.push.as_ref().map(|push| &push.branch);
        for branch in named
            .or(earlier)
            .cloned()
            .into_iter()
            .chain(fresh)
            .take(MAX_NAMES)
        {
            if let Some(commit) = self
                .push_to(&remote, &branch, bench, solution, approval)
                .await?
            {
                return Ok((branch, commit));
            }
            ensure!(
                named.is_none(),
                "The branch {branch} exists already. Approve with another name: --branch NAME"
            );
        }
        bail!("No free name for the branch was found. Approve with one: --branch NAME")
    }

    /// `None` means that the name belongs to someone else's branch.
    async fn push_to(
        &self,
        remote: &Remote,
        branch: &str,
        bench: &Bench,
        solution: &Solution,
        approval: &Approval,
    ) -> Result<Option<Oid>> {
        let Bench { basis, custody, .. } = bench;
        let tip = custody.tip(remote, branch).await?;
        let earlier = self.run.push.as_ref().map_or(&[][..], |push| &push.commits);
        let ours = earlier
            .iter()
            .find(|(commit, _)| Some(commit) == tip.as_ref());
        let (parent, update) = match (ours, &tip, &basis.destination) {
            (Some((_, tree)), ..) if *tree == solution.tree => {
                self.status(Step::Pushing, format!("Already pushed {branch}"))
                    .await?;
                return Ok(tip);
            }
            (Some((commit, _)), ..) => {
                custody.mirror.fetch_commit(remote, commit).await?;
                (commit, Update::FastForward)
            }
            (None, Some(tip), Destination::Pull { .. }) if *tip == solution.base => {
                (tip, Update::FastForward)
            }
            (None, _, Destination::Pull { .. }) => return Err(moved(branch)),
            (None, Some(_), _) => return Ok(None),
            (None, None, _) => (&solution.base, Update::Create),
        };

        let commit = self.commit(bench, solution, parent, approval).await?;
        let commits = [earlier, &[(commit.clone(), solution.tree.clone())]].concat();
        self.lease
            .set_push(&Push {
                branch: branch.into(),
                commits: commits.clone(),
            })
            .await?;
        self.status(Step::Pushing, format!("Pushing {branch}"))
            .await?;
        let Err(error) = custody.push(remote, &commit, branch, update).await else {
            return Ok(Some(commit));
        };
        // Only the reply may have been lost, or a dead attempt's push came late, or another run took the name.
        match custody.tip(remote, branch).await {
            Ok(Some(tip)) if commits.contains(&(tip.clone(), solution.tree.clone())) => {
                Ok(Some(tip))
            }
            Ok(Some(_)) if update == Update::Create => Ok(None),
            Ok(Some(tip)) if tip != *parent => Err(moved(branch)),
            _ => Err(error),
        }
    }

    async fn commit(
        &self,
        bench: &Bench,
        solution: &Solution,
        parent: &Oid,
        approval: &Approval,
    ) -> Result<Oid> {
        let author = &match &approval.author {
            Some(author) => author.clone(),
            None if self.run.request.door == Door::Terminal => {
                self.note(
                    "Git has no user.name and user.email here, so the commit is by Pullwright.",
                )
                .await?;
                Identity::ours()
            }
            None => match self.github().await {
                Ok(github) if github.is_app() => github.bot_identity().await?,
                _ => Identity::ours(),
            },
        };
        let mut message = format!("{}\n", solution.commit_message.trim());
        if approval.signoff {
            message = bench.custody.sign_off(&message, author).await?;
        }
        bench
            .custody
            .commit(&solution.tree, parent, &message, author)
            .await
    }
}

fn moved(branch: &str) -> anyhow::Error {
    anyhow!(
        "Someone has changed {branch} meanwhile, and nothing of theirs was overwritten. Ask for a revision, \
         which carries the change onto their commits."
    )
}
