//! Publish: the host commits the approved tree, pushes it, and opens the pull request.
//!
//! Each part is stored as done before the next begins. Each also looks for its own earlier work before it
//! writes, since a process can die between the two.

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use pullwright_git::{GitError, GitErrorKind};
use pullwright_github::{is_denied, outbound};
use pullwright_protocol::{
    Approval, Base, Change, Destination, Event, Oid, Proof, Publication, Published, Pushed,
    RepoName, Repository, Solution, Step,
};
use pullwright_store::{Proposal, Write};

use super::{
    Candidate, Report, Tenure,
    approve::FORK,
    bare_proof, fork, moved_base, pull_request,
    push::{has_arrived, push},
    review,
    threads::answer_threads,
};
use crate::{ProofText, machine::Input, proof_markdown, proposed, wording::left_behind};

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
    let proposal = tenure.proposal().await?;
    let Proposal {
        solution,
        submission,
        ..
    } = proposal.context("There is no solution.")?;
    let approval = publication.approval.clone().or(&tenure.spec().publish);
    let solution = in_approved_words(tenure, solution, &approval);

    let Some(pushed) = &publication.pushed else {
        let pushed = commit_and_push(tenure, candidate, &solution, &approval).await?;
        return report_push(tenure, pushed, &solution).await;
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

/// `solution` with the words that go out: the person's own as they wrote them, and else the model's, made safe.
fn in_approved_words(tenure: &Tenure<'_>, solution: Solution, approval: &Approval) -> Solution {
    let proposed = proposed(&tenure.run, &solution);
    let title = approval.title.as_deref().map(outbound::fit_title);
    let summary = approval.summary.as_deref().map(outbound::as_written);
    let commit_message = approval.commit_message.clone();
    Solution {
        title: title.unwrap_or(proposed.title),
        summary: summary.unwrap_or(proposed.summary),
        commit_message: commit_message.unwrap_or(proposed.commit_message),
        ..solution
    }
}

/// Reports a push, with the message that its commit has. An earlier approval may have made that commit.
async fn report_push(tenure: &Tenure<'_>, pushed: Pushed, solution: &Solution) -> Result<Report> {
    let run = tenure.runner.store.run(&tenure.run.id).await?;
    let mut recorded = run.push.iter().flat_map(|push| &push.commits);
    let commit = recorded.find(|it| it.commit == pushed.commit);
    let message = commit.and_then(|it| it.message.as_ref());
    let published = Published {
        tree: solution.tree.clone(),
        branch: pushed.branch.clone(),
        commit_message: message.unwrap_or(&solution.commit_message).trim().into(),
        pull: None,
    };
    let mut report = Report::of(Input::Pushed(pushed));
    if let Some(left) = run
        .branch_without_pull()
        .filter(|it| *it != published.branch)
    {
        report = report.with(Write::Note(left_behind(left)));
    }
    Ok(report.with(Write::Published(published.into())))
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
    check_still_fit(tenure, fork.as_ref(), solution).await?;
    match push(tenure, fork, solution, approval).await {
        Ok(pushed) => Ok(pushed),
        Err(error) => Err(with_remedy(tenure, solution, error)
            .await?
            .context("Publishing failed")),
    }
}

/// Refuses a solution that cannot be published as it was approved: its base or its pull request may have moved on.
async fn check_still_fit(
    tenure: &Tenure<'_>,
    fork: Option<&RepoName>,
    solution: &Solution,
) -> Result<()> {
    let base = tenure.base()?;
    if solution.merges_into.is_some() {
        let files = tenure
            .custody()?
            .files_with_markers(&solution.tree, &solution.parents())
            .await?;
        ensure!(
            files.is_empty(),
            "A conflict's markers are left in {}. Ask for a revision.",
            moved_base::named(&files)
        );
    }
    // Then it is too late to object.
    if has_arrived(tenure, fork, &solution.tree).await? {
        return Ok(());
    }
    if let Destination::Pull { url, .. } = &base.destination {
        let pull = tenure.runner.endpoints.parse_issue(url)?;
        ensure!(
            tenure.github().await?.pull_facts(&pull).await?.open,
            "{url} has been merged or closed meanwhile. If it was closed, reopen it and approve again. \
             Otherwise cancel, and ask on an issue."
        );
    }
    let known_conflict = Some(solution.tree.clone());
    if base.known_conflict != known_conflict
        && let Some(conflict) = moved_base::hold(tenure, solution).await?
    {
        tenure
            .lease
            .set_base(&Base {
                known_conflict,
                ..base.clone()
            })
            .await?;
        bail!(conflict);
    }
    Ok(())
}

/// Adds the remedy to a refused push. Where someone's fork refused it, the next approval goes another way.
async fn with_remedy(tenure: &Tenure<'_>, solution: &Solution, error: Error) -> Result<Error> {
    let base = tenure.base()?;
    let kind = GitError::kind_of(&error);
    if (kind == Some(GitErrorKind::WorkflowRefused) || is_denied(&error))
        && let Some(remedy) = workflow_remedy(tenure, solution, kind.is_some()).await?
    {
        return Ok(anyhow!(remedy));
    }
    match (kind, &base.destination, &base.target) {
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
            Ok(anyhow!(FORK))
        }
        _ => Ok(error),
    }
}

/// What to do where workflows are why the commit was refused. Git says so for certain, and the API never does.
async fn workflow_remedy(
    tenure: &Tenure<'_>,
    solution: &Solution,
    is_certain: bool,
) -> Result<Option<String>> {
    const GRANT: &str = "Give the App or the token the `workflows` permission with write access, then approve again.";
    let base = tenure.base()?;
    if is_certain && fork::needs_fork(tenure, base).await?.is_some() {
        let sync = "The push would change a workflow in your fork, which may only be behind. Sync the fork, or let \
            the token write workflows, then approve again.";
        return Ok(Some(sync.into()));
    }
    if solution.changes.iter().any(Change::touches_workflow) {
        return Ok(Some(format!("The change touches a workflow. {GRANT}")));
    }
    let is_behind = match moved_base::new_tip(tenure).await?.or(base.target.clone()) {
        Some(tip) => moved_base::is_behind_on_workflows(tenure, &tip.commit).await?,
        None => false,
    };
    let other_way = match (is_behind, moved_base::is_new_work(tenure)?) {
        (true, true) => " Or ask for a revision, which carries the change onto the newest commit.",
        (true, false) => " Or ask for a revision that merges the base branch.",
        (false, _) if is_certain => "",
        (false, _) => return Ok(None),
    };
    Ok(Some(format!(
        "The change touches no workflow, but its branch differs in them from the default one, and GitHub counts \
         that as a change. {GRANT}{other_way}"
    )))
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
