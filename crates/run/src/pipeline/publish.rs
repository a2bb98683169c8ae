//! Publish: the host commits the approved tree, pushes it, and opens the pull request.
//!
//! It can be repeated after any failure: it looks for its own earlier work before it writes.

use anyhow::{Context, Result, anyhow};
use minijinja::context;
use pullwright_github::{NewPull, NoDrafts, outbound};
use pullwright_protocol::{Approval, Event, Oid, Proof, Repository, Solution, Step, Verdict};

use super::{Attempt, Bench, Ending, approve::FORK};
use crate::{
    prompt, proof_markdown,
    run::{Basis, Destination},
    store::Proposal,
};

/// Leaves room, within GitHub's limit on a body, for the words that close the issue.
const MAX_SUMMARY_BYTES: usize = 40_000;

impl Attempt<'_> {
    /// `bench` is there where this attempt did the work.
    pub(super) async fn publish(
        &self,
        bench: Option<Bench>,
        approval: &Approval,
    ) -> Result<Ending> {
        self.status(Step::Implementing, "Committing").await?;
        let Proposal {
            solution,
            submission,
            ..
        } = self
            .runner
            .store
            .proposal(&self.run.id)
            .await?
            .context("There is no solution.")?;
        let approval = approval.clone().or(&self.run.request.publish);
        let solution = Solution {
            title: approval.title.clone().unwrap_or(solution.title),
            summary: approval.summary.clone().unwrap_or(solution.summary),
            commit_message: approval
                .commit_message
                .clone()
                .unwrap_or(solution.commit_message),
            ..solution
        };
        let bench = self.bench_or_reopen(bench).await?;
        self.lease
            .emit(Event::Diff {
                data: solution.diff.clone(),
            })
            .await?;

        let head_repo = self.fork(&bench.basis).await.context("Publishing failed")?;
        let (branch, commit) = match self
            .push(&bench, head_repo.as_ref(), &solution, &approval)
            .await
        {
            Ok(pushed) => pushed,
            Err(error) => {
                return Err(self
                    .explain(error, &bench.basis)
                    .await?
                    .context("Publishing failed"));
            }
        };
        let pr_url = match (&bench.basis.destination, &bench.basis.repository) {
            (Destination::Pull { url, .. }, _) => Some(url.clone()),
            (Destination::NewPull { base, .. }, Repository::Github(repo)) => {
                let (title, body) = self.describe(&solution, &bench.basis)?;
                let (repo, head, base) = (repo.clone(), branch.clone(), base.clone());
                let draft = approval
                    .draft
                    .unwrap_or(solution.proof.verdict == Verdict::Failing);
                let (github, pull) = (
                    self.github().await?,
                    NewPull {
                        repo,
                        head_repo,
                        head,
                        base,
                        title,
                        body,
                        draft,
                        key: self.run.id.to_string(),
                    },
                );
                let opened = match github.open_pull(&pull).await {
                    // Nobody asked for a draft, and the body says that it fails.
                    Err(error) if approval.draft.is_none() && error.is::<NoDrafts>() => {
                        github
                            .open_pull(&NewPull {
                                draft: false,
                                ..pull
                            })
                            .await
                    }
                    opened => opened,
                };
                Some(opened.context("Publishing failed")?.url)
            }
            _ => None,
        };
        if let Some(pull) = pr_url
            .as_ref()
            .and_then(|url| self.runner.endpoints.parse_issue(url).ok())
        {
            self.lease.set_pull(&pull, &commit).await?;
        }
        let replies = submission.map(|it| it.replies).unwrap_or_default();
        self.answer_threads(&bench.basis, &replies, Some(&commit))
            .await?;
        if let Err(error) = self.post_check(&bench, &commit, &solution.proof).await {
            self.note(format!("The verdict was not posted as a check: {error:#}"))
                .await?;
        }
        Ok(Ending::Published { branch, pr_url })
    }

    async fn post_check(&self, bench: &Bench, commit: &Oid, proof: &Proof) -> Result<()> {
        let Repository::Github(repo) = &bench.basis.repository else {
            return Ok(());
        };
        match self.github().await? {
            github if github.is_app() => {
                github
                    .post_check(repo, commit, proof, &proof_markdown(proof)?)
                    .await
            }
            _ => Ok(()),
        }
    }

    /// Adds the remedy to a refused push. Where a fork refused it, the next approval goes another way.
    async fn explain(&self, error: anyhow::Error, basis: &Basis) -> Result<anyhow::Error> {
        let said = error.to_string();
        let is_about_workflow = said.contains("refusing to allow") && said.contains("workflow");
        if is_about_workflow && self.needs_fork(basis).await?.is_some() {
            return Ok(anyhow!(
                "The push would change a workflow in your fork, which may only be behind. Sync the fork, or let \
                 the token write workflows, then approve again."
            ));
        }
        if is_about_workflow {
            return Ok(anyhow!(
                "The change touches a workflow, which needs the `workflows` permission with write access. Grant it \
                 to the App or the token, then approve again."
            ));
        }
        if let (Destination::Pull { repo, .. }, Some(target)) = (&basis.destination, &basis.target)
            && Repository::Github(repo.clone()) != basis.repository
            && (said.contains("403") || said.contains("denied"))
        {
            let destination = Destination::NewPull {
                base: target.name.clone(),
                fork: true,
            };
            self.lease
                .set_basis(&Basis {
                    destination,
                    ..basis.clone()
                })
                .await?;
            return Ok(anyhow!(FORK));
        }
        Ok(error)
    }

    /// The pull request's title and body.
    fn describe(&self, solution: &Solution, basis: &Basis) -> Result<(String, String)> {
        let number = self.run.request.issue.as_ref().map(|issue| issue.number);
        let closes = basis.closes(self.run.request.issue.as_ref());
        let prefix = closes.map_or(String::new(), |number| format!("Fix #{number}: "));
        let title = solution.title.trim_start_matches(&prefix);

        let summary = &solution.summary[..solution.summary.floor_char_boundary(MAX_SUMMARY_BYTES)];
        let values = context!(
            summary => outbound::markdown(summary).trim(),
            proof => proof_markdown(&solution.proof)?,
            is_failing => solution.proof.verdict == Verdict::Failing,
            unfinished => solution.unfinished.is_some(),
            closes,
            continues => number,
            model => outbound::markdown(&self.run.crew.model.model).trim(),
        );
        Ok((
            prefix + title,
            prompt::render(include_str!("../../prompts/pull-request.md"), values)?,
        ))
    }
}
