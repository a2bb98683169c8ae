//! Publish: the host commits the approved tree, pushes it, and opens the pull request.
//!
//! It can be repeated after any failure: it looks for its own earlier work before it writes.

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use minijinja::context;
use pullwright_github::{NewPull, outbound};
use pullwright_protocol::{Approval, Event, Identity, Oid, Solution, Step};

use super::{Attempt, Bench, Ending};
use crate::{
    git::{Remote, Update},
    prompt,
    run::{Destination, Push},
};

/// Leaves room, within GitHub's limit on a body, for the words that close the issue.
const MAX_SUMMARY_BYTES: usize = 40_000;
const MAX_NAMES: usize = 200;

impl Attempt<'_> {
    pub(super) async fn publish(&self, bench: &Bench, approval: &Approval) -> Result<Ending> {
        let solution =
            self.runner.store.proposal(&self.run.id).await?.context("There is no solution.")?.solution;
        let approval = approval.clone().or(&self.run.request.publish);
        self.status(Step::Implementing, "Committing").await?;
        self.lease.emit(Event::Diff { data: solution.diff.clone() }).await?;

        let branch = self.push(bench, &solution, &approval).await.context("Publishing failed")?;
        let pr_url = match &bench.basis.destination {
            Destination::LocalBranch => None,
            Destination::Pull { url, .. } => Some(url.clone()),
            Destination::NewPull { repo, base, fork } => {
                let (title, body) = self.describe(&solution, *fork)?;
                let (repo, head, base) = (repo.clone(), branch.clone(), base.clone());
                let pull = NewPull { repo, head, base, title, body, draft: approval.draft };
                Some(self.runner.github()?.open_pull(&pull).await.context("Publishing failed")?)
            }
        };
        Ok(Ending::Published { branch, pr_url })
    }

    /// Returns the branch that now ends in the solution's tree.
    async fn push(&self, bench: &Bench, solution: &Solution, approval: &Approval) -> Result<String> {
        let (remote, named) = match &bench.basis.destination {
            Destination::Pull { repo, branch, .. } => (self.runner.remote(repo).await?, Some(branch)),
            _ => (self.runner.source(&bench.basis.repository).await?, approval.branch.as_ref()),
        };
        let kind =
            self.run.request.issue.as_ref().map_or("task".into(), |issue| format!("issue-{}", issue.number));
        let fresh =
            (Utc::now().timestamp()..).map(|time| format!("{}{kind}-{time}", self.runner.branch_prefix));
        let earlier = self.run.push.as_ref().map(|push| &push.branch);
        for branch in named.or(earlier).cloned().into_iter().chain(fresh).take(MAX_NAMES) {
            if self.push_to(&remote, &branch, bench, solution, approval).await? {
                return Ok(branch);
            }
            ensure!(
                named.is_none(),
                "The branch {branch} exists already. Approve with another name: --branch NAME"
            );
        }
        bail!("No free name for the branch was found. Approve with one: --branch NAME")
    }

    /// `false` means that the name belongs to someone else's branch.
    async fn push_to(
        &self,
        remote: &Remote,
        branch: &str,
        bench: &Bench,
        solution: &Solution,
        approval: &Approval,
    ) -> Result<bool> {
        let Bench { basis, custody, .. } = bench;
        let tip = custody.tip(remote, branch).await?;
        let mut commits = self.run.push.clone().map_or(Vec::new(), |push| push.commits);
        let ours = commits.iter().find(|(commit, _)| Some(commit) == tip.as_ref());
        let (parent, update) = match (ours, &tip, &basis.destination) {
            (Some((_, tree)), ..) if *tree == solution.tree => {
                self.status(Step::Pushing, format!("Already pushed {branch}")).await?;
                return Ok(true);
            }
            (Some((commit, _)), ..) => {
                custody.mirror.fetch_commit(remote, commit).await?;
                (commit, Update::FastForward)
            }
            (None, Some(tip), Destination::Pull { .. }) if *tip == solution.base => {
                (tip, Update::FastForward)
            }
            (None, _, Destination::Pull { .. }) => {
                bail!("The branch {branch} has moved, and nothing on it was overwritten.")
            }
            (None, Some(_), _) => return Ok(false),
            (None, None, _) => (&solution.base, Update::Create),
        };

        let commit = self.commit(bench, solution, parent, approval).await?;
        commits.push((commit.clone(), solution.tree.clone()));
        self.lease.set_push(&Push { branch: branch.into(), commits }).await?;
        self.status(Step::Pushing, format!("Pushing {branch}")).await?;
        let Err(error) = custody.push(remote, &commit, branch, update).await else { return Ok(true) };
        // Only the reply may have been lost, or another run took the name at the same moment.
        match custody.tip(remote, branch).await {
            Ok(Some(tip)) if tip == commit => Ok(true),
            Ok(Some(_)) if update == Update::Create => Ok(false),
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
        let ours = Identity { name: "Pullwright".into(), email: "pullwright@noreply.invalid".into() };
        let author = approval.author.as_ref().unwrap_or(&ours);
        if approval.author.is_none() {
            self.note("Git has no user.name and user.email here, so the commit is by Pullwright.").await?;
        }
        let mut message =
            outbound::plain(solution.commit_message.trim(), self.run.request.issue.as_ref()) + "\n";
        if approval.signoff {
            message = bench.custody.sign_off(&message, author).await?;
        }
        bench.custody.commit(&solution.tree, parent, &message, author).await
    }

    /// The pull request's title and body.
    fn describe(&self, solution: &Solution, continues_fork: bool) -> Result<(String, String)> {
        let issue = self.run.request.issue.as_ref();
        let number = issue.map(|issue| issue.number);
        let closes = number.filter(|_| !continues_fork);
        let prefix = closes.map_or(String::new(), |number| format!("Fix #{number}: "));
        let title = outbound::plain(solution.title.trim_start_matches(&prefix), issue);

        let summary = &solution.summary[..solution.summary.floor_char_boundary(MAX_SUMMARY_BYTES)];
        let is_test_plan = |line: &str| line.starts_with('#') && line.to_lowercase().contains("test plan");
        let values = context!(
            summary => outbound::markdown(summary).trim(),
            has_test_plan => summary.lines().any(is_test_plan),
            test_command => solution.test_command.as_ref().map(|command| outbound::code_block("sh", command)),
            unfinished => solution.unfinished.as_ref().map(|cause| outbound::markdown(&cause.replace('\n', " "))),
            closes,
            continues => number,
            model => outbound::markdown(&self.run.crew.model.model).trim(),
        );
        Ok((prefix + &title, prompt::render(include_str!("../../prompts/pull-request.md"), values)?))
    }
}
