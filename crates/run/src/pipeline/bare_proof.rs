//! The proof of a change that someone else has made: a pull request, or a folder's `HEAD`. No model is called.

use anyhow::{Context, Result, bail, ensure};
use pullwright_github::Place;
use pullwright_proof::{Claim, Project, setup::warm_up, unproved};
use pullwright_protocol::{
    Base, Destination, Event, IssueRef, Oid, Proof, Refusal::Misuse, Repository, Step,
};
use pullwright_secrets::Mask;
use pullwright_store::Write;

use super::{Candidate, Report, Tenure, candidate::limits_under, publish::post_check, recover};
use crate::{ProofText, machine::Input, proof_markdown};

/// Proves the run's change. That is all that it is for.
pub async fn measure(tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Report> {
    tenure.status(Step::Proposing, "Testing the change").await?;
    // This brings both commits into the mirror.
    candidate.snapshots(tenure).await?;
    let proof = prove_head(tenure, tenure.base()?).await?;
    let verdict = Write::Verdict(proof.verdict);
    Ok(Report::of(Input::Measured(proof.into())).with(verdict))
}

/// Proves what the commit of `base` changes since it left its target branch. The mirror must have both.
pub async fn prove_head(tenure: &Tenure<'_>, base: &Base) -> Result<Proof> {
    let custody = tenure.custody()?;
    let start = merge_base(tenure, base).await?;
    let tree = custody.mirror.git.tree_of(&base.commit).await?;
    let diff = custody.diff(&start, &tree).await?;
    // The merge base is part of the target branch, so other runs may share what its set-up makes.
    let project = Project {
        commit: start,
        target: None,
        ..tenure.project(base)?
    };
    let claim = Claim {
        command: tenure.spec().proof.command.as_deref(),
        ..Claim::bare(&tree, &diff)
    };
    let minutes = limits_under(tenure, &base.config).minutes;
    let prove = async {
        warm_up(&project).await?;
        pullwright_proof::prove(&project, &claim, minutes).await
    };
    let mut proof = match Box::pin(prove).await {
        Ok(judgement) => judgement.proof,
        Err(fault) if recover::can_mend(tenure, &fault).await => return Err(fault),
        Err(fault) => unproved(&project, &claim, &fault).proof,
    };
    proof.mask(tenure.secrets());
    Ok(proof)
}

async fn merge_base(tenure: &Tenure<'_>, base: &Base) -> Result<Oid> {
    let target = base.target.as_ref().context("The change has no base.")?;
    let mirror = &tenure.custody()?.mirror;
    let git = tenure.runner.reader(mirror, &base.repository);
    let name = &target.name;
    let Some(start) = git.merge_base(&base.commit, &target.commit).await? else {
        bail!(Misuse(format!(
            "The change shares no history with {name}. In a shallow clone, run: git fetch --unshallow"
        )));
    };
    ensure!(
        start != base.commit,
        Misuse(format!(
            "There is no change to prove: {name} has all of it. To prove a last commit, run: pullwright prove --base HEAD~1"
        ))
    );
    let source = tenure.remote(&base.repository).await?;
    mirror.fetch_commit(&source, &start).await?;
    Ok(start)
}

/// Posts the proof on its pull request, where that was asked for: as a check run, or without an App as a comment.
pub async fn deliver(tenure: &Tenure<'_>) -> Result<Report> {
    let record = tenure.runner.store.last_proof(&tenure.run.id).await?;
    let Some(Event::Proof(proof)) = record.map(|record| record.event) else {
        bail!("There is no proof.");
    };
    let base = tenure.base()?;
    let spec = tenure.spec();
    if let (Repository::Github(repo), Some(issue), Destination::Review { .. }) =
        (&base.repository, &spec.issue, &base.destination)
        && spec.proof.is_posted
    {
        tenure.status(Step::Pushing, "Posting the proof").await?;
        let github = tenure.github().await?;
        if github.is_app() {
            post_check(tenure, &base.commit, &proof).await?;
        } else {
            let issue = IssueRef {
                repo: repo.clone(),
                number: issue.number,
            };
            let place = Place {
                issue,
                review_thread: None,
                since: tenure.run.created_at,
            };
            let text = proof_markdown(&proof, ProofText::Whole)?;
            let body = format!(
                "{text}\n\n<sub>Tested by Pullwright at {}.</sub>",
                base.commit
            );
            github
                .post_comment(&place, tenure.run.id.as_str(), &body)
                .await?;
        }
    }
    Ok(Report::of(Input::ProofDelivered(proof.headline())))
}
