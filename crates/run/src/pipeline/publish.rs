//! Publish: the host commits the approved tree, pushes it, and opens the pull request.
//!
//! It can be repeated after any failure: it looks for its own earlier work before it writes.

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::Utc;
use minijinja::context;
use pullwright_github::{NewPull, STATUS_MARKER, outbound};
use pullwright_protocol::{Approval, Door, Event, Identity, Oid, Proof, Repository, Solution, Step, Verdict};

use super::{Attempt, Bench, Ending, approve::FORK};
use crate::{
    git::{Remote, Update},
    prompt, proof_markdown,
    run::{Basis, Destination, Push},
};

/// Leaves room, within GitHub's limit on a body, for the words that close the issue.
const MAX_SUMMARY_BYTES: usize = 40_000;
const MAX_NAMES: usize = 200;

impl Attempt<'_> {
    /// `bench` is there where this attempt did the work.
    pub(super) async fn publish(&self, bench: Option<Bench>, approval: &Approval) -> Result<Ending> {
        self.status(Step::Implementing, "Committing").await?;
        let solution =
            self.runner.store.proposal(&self.run.id).await?.context("There is no solution.")?.solution;
        let approval = approval.clone().or(&self.run.request.publish);
        let solution = Solution {
            title: approval.title.clone().unwrap_or(solution.title),
            summary: approval.summary.clone().unwrap_or(solution.summary),
            commit_message: approval.commit_message.clone().unwrap_or(solution.commit_message),
            ..solution
        };
        let bench = match bench {
            Some(bench) => bench,
            None => self.reopen().await?,
        };
        self.lease.emit(Event::Diff { data: solution.diff.clone() }).await?;

        let (branch, commit) = match self.push(&bench, &solution, &approval).await {
            Ok(pushed) => pushed,
            Err(error) => return Err(self.explain(error, &bench.basis).await?.context("Publishing failed")),
        };
        let pr_url = match (&bench.basis.destination, &bench.basis.repository) {
            (Destination::Pull { url, .. }, _) => Some(url.clone()),
            (Destination::NewPull { base, fork }, Repository::Github(repo)) => {
                let (title, body) = self.describe(&solution, *fork)?;
                let (repo, head, base) = (repo.clone(), branch.clone(), base.clone());
                let draft = approval.draft.unwrap_or(solution.proof.verdict == Verdict::Failing);
                let (github, pull) = (self.github().await?, NewPull { repo, head, base, title, body, draft });
                let opened = match github.open_pull(&pull).await {
                    // Nobody asked for a draft, and the body says that it fails.
                    Err(error)
                        if approval.draft.is_none() && draft && error.to_string().contains("draft") =>
                    {
                        github.open_pull(&NewPull { draft: false, ..pull }).await
                    }
                    opened => opened,
                };
                Some(opened.context("Publishing failed")?)
            }
            _ => None,
        };
        if let Err(error) = self.post_check(&bench, &commit, &solution.proof).await {
            self.note(format!("The verdict was not posted as a check: {error:#}")).await?;
        }
        Ok(Ending::Published { branch, pr_url })
    }

    async fn post_check(&self, bench: &Bench, commit: &Oid, proof: &Proof) -> Result<()> {
        let Repository::Github(repo) = &bench.basis.repository else { return Ok(()) };
        match self.github().await? {
            github if github.is_app() => {
                github.post_check(repo, commit, proof, &proof_markdown(proof)?).await
            }
            _ => Ok(()),
        }
    }

    /// Adds the remedy to a refused push. Where a fork refused it, the next approval goes another way.
    async fn explain(&self, error: anyhow::Error, basis: &Basis) -> Result<anyhow::Error> {
        let said = error.to_string();
        if said.contains("refusing to allow") && said.contains("workflow") {
            return Ok(anyhow!(
                "The change touches a workflow, which needs the `workflows` permission with write access. Grant it \
                 to the App or the token, then approve again."
            ));
        }
        if let (Destination::Pull { repo, .. }, Some(target)) = (&basis.destination, &basis.target)
            && Repository::Github(repo.clone()) != basis.repository
            && (said.contains("403") || said.contains("denied"))
        {
            let destination = Destination::NewPull { base: target.name.clone(), fork: true };
            self.lease.set_basis(&Basis { destination, ..basis.clone() }).await?;
            return Ok(anyhow!(FORK));
        }
        Ok(error)
    }

    /// Returns the branch that now ends in the solution's tree, and its last commit.
    async fn push(&self, bench: &Bench, solution: &Solution, approval: &Approval) -> Result<(String, Oid)> {
        let (remote, named) = match &bench.basis.destination {
            Destination::Pull { repo, branch, .. } => {
                (self.remote(&Repository::Github(repo.clone())).await?, Some(branch))
            }
            _ => (self.remote(&bench.basis.repository).await?, approval.branch.as_ref()),
        };
        let kind =
            self.run.request.issue.as_ref().map_or("task".into(), |issue| format!("issue-{}", issue.number));
        let fresh =
            (Utc::now().timestamp()..).map(|time| format!("{}{kind}-{time}", self.runner.branch_prefix));
        let earlier = self.run.push.as_ref().map(|push| &push.branch);
        for branch in named.or(earlier).cloned().into_iter().chain(fresh).take(MAX_NAMES) {
            if let Some(commit) = self.push_to(&remote, &branch, bench, solution, approval).await? {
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
        let ours = earlier.iter().find(|(commit, _)| Some(commit) == tip.as_ref());
        let (parent, update) = match (ours, &tip, &basis.destination) {
            (Some((_, tree)), ..) if *tree == solution.tree => {
                self.status(Step::Pushing, format!("Already pushed {branch}")).await?;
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
        self.lease.set_push(&Push { branch: branch.into(), commits: commits.clone() }).await?;
        self.status(Step::Pushing, format!("Pushing {branch}")).await?;
        let Err(error) = custody.push(remote, &commit, branch, update).await else { return Ok(Some(commit)) };
        // Only the reply may have been lost, or a dead attempt's push came late, or another run took the name.
        match custody.tip(remote, branch).await {
            Ok(Some(tip)) if commits.contains(&(tip.clone(), solution.tree.clone())) => Ok(Some(tip)),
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
                self.note("Git has no user.name and user.email here, so the commit is by Pullwright.")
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
        bench.custody.commit(&solution.tree, parent, &message, author).await
    }

    /// The pull request's title and body.
    fn describe(&self, solution: &Solution, continues_fork: bool) -> Result<(String, String)> {
        let number = self.run.request.issue.as_ref().map(|issue| issue.number);
        let closes = number.filter(|_| !continues_fork);
        let prefix = closes.map_or(String::new(), |number| format!("Fix #{number}: "));
        let title = solution.title.trim_start_matches(&prefix);

        let summary = &solution.summary[..solution.summary.floor_char_boundary(MAX_SUMMARY_BYTES)];
        let values = context!(
            summary => outbound::markdown(summary).trim(),
            proof => proof_markdown(&solution.proof)?,
            is_failing => solution.proof.verdict == Verdict::Failing,
            unfinished => solution.unfinished.is_some(),
            marker => STATUS_MARKER,
            closes,
            continues => number,
            model => outbound::markdown(&self.run.crew.model.model).trim(),
        );
        Ok((prefix + title, prompt::render(include_str!("../../prompts/pull-request.md"), values)?))
    }
}

fn moved(branch: &str) -> anyhow::Error {
    anyhow!(
        "Someone has changed {branch} meanwhile, and nothing of theirs was overwritten. Ask for a revision, \
         which carries the change onto their commits."
    )
}
