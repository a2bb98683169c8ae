//! Publish: the host commits the approved tree, pushes it, and opens the pull request.
//!
//! Each part is stored as done before the next begins. Each also looks for its own earlier work before it
//! writes, since a process can die between the two.

use anyhow::{Context, Error, Result, anyhow};
use pullwright_git::{GitError, GitErrorKind};
use pullwright_protocol::{
    Approval, Base, Destination, Event, Oid, Proof, Publication, Pushed, Repository, Solution, Step,
};
use pullwright_store::Proposal;

use super::{
    Candidate, Report, Tenure, approve::FORK, bare_proof, fork, pull_request, push::push, review,
    threads::answer_threads,
};
use crate::{ProofText, machine::Input, proof_markdown};

/// Does the next part of `publication`.
pub async fn publish(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    publication: &Publication,
) -> Result<Report> {
    if tenure.is_proof() {
        return bare_proof::deliver(tenure).await;
    }
    if tenure.is_review() {
        return review::post(tenure, candidate).await;
    }
    let proposal = tenure.runner.store.proposal(&tenure.run.id).await?;
    let Proposal {
        solution,
        submission,
        ..
    } = proposal.context("There is no solution.")?;
    let approval = publication.approval.clone().or(&tenure.spec().publish);
    let solution = Solution {
        title: approval.title.clone().unwrap_or(solution.title),
        summary: approval.summary.clone().unwrap_or(solution.summary),
        commit_message: approval
            .commit_message
            .clone()
            .unwrap_or(solution.commit_message),
        ..solution
    };

    let Some(pushed) = &publication.pushed else {
        let pushed = commit_and_push(tenure, candidate, &solution, &approval).await?;
        return Ok(Report::of(Input::Pushed(pushed)));
    };
    if publication.pr_url.is_none() && tenure.base()?.destination != Destination::LocalBranch {
        return pull_request::make_ready(tenure, pushed, &solution, &approval)
            .await
            .context("Publishing failed");
    }
    let replies = submission.map(|it| it.replies).unwrap_or_default();
    answer_threads(tenure, &replies, Some(&pushed.commit)).await?;
    if let Err(error) = post_check(tenure, &pushed.commit, &solution.proof).await {
        tenure
            .note(format!("The verdict was not posted as a check: {error:#}"))
            .await?;
    }
    Ok(Report::of(Input::Published))
}

async fn commit_and_push(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    solution: &Solution,
    approval: &Approval,
) -> Result<Pushed> {
    tenure.status(Step::Implementing, "Committing").await?;
    // The solution's tree is among their objects.
    candidate.snapshots(tenure).await?;
    let data = solution.diff.clone();
    tenure.lease.emit(Event::Diff { data }).await?;

    let fork = fork::fork(tenure, tenure.base()?)
        .await
        .context("Publishing failed")?;
    match push(tenure, fork, solution, approval).await {
        Ok(pushed) => Ok(pushed),
        Err(error) => Err(with_remedy(tenure, error)
            .await?
            .context("Publishing failed")),
    }
}

/// Adds the remedy to a refused push. Where someone's fork refused it, the next approval goes another way.
async fn with_remedy(tenure: &Tenure<'_>, error: Error) -> Result<Error> {
    let base = tenure.base()?;
    Ok(
        match (GitError::kind_of(&error), &base.destination, &base.target) {
            (Some(GitErrorKind::WorkflowRefused), ..)
                if fork::needs_fork(tenure, base).await?.is_some() =>
            {
                anyhow!(
                    "The push would change a workflow in your fork, which may only be behind. Sync the fork, or let \
             the token write workflows, then approve again."
                )
            }
            (Some(GitErrorKind::WorkflowRefused), ..) => anyhow!(
                "The change touches a workflow, which needs the `workflows` permission with write access. Grant it \
             to the App or the token, then approve again."
            ),
            (Some(GitErrorKind::Forbidden), Destination::Pull { repo, .. }, Some(target))
                if Repository::Github(repo.clone()) != base.repository =>
            {
                let destination = Destination::NewPull {
                    base: target.name.clone(),
                    fork: true,
                };
                tenure
                    .lease
                    .set_base(&Base {
                        destination,
                        ..base.clone()
                    })
                    .await?;
                anyhow!(FORK)
            }
            _ => error,
        },
    )
}

/// Posts the verdict as a check run, which only an App can do.
pub async fn post_check(tenure: &Tenure<'_>, commit: &Oid, proof: &Proof) -> Result<()> {
    let Repository::Github(repo) = &tenure.base()?.repository else {
        return Ok(());
    };
    let github = tenure.github().await?;
    if github.is_app() {
        let summary = proof_markdown(proof, ProofText::Whole)?;
        github
            .post_check(repo, commit, tenure.run.id.as_str(), proof, &summary)
            .await?;
    }
    Ok(())
}
