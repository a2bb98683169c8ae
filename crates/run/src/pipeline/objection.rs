//! What is wrong with a submission, where the model can still mend it.

use anyhow::Result;
use pullwright_proof::{check_claim, is_test, workspace::Look};
use pullwright_protocol::{Base, Purpose, Snapshot, Submission};

use super::{
    Candidate, Tenure, demands,
    moved_base::named,
    proposal::{claim, given, project_for},
};

/// What stands against `submission`, for the files as they are now.
pub async fn objection(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    submission: &Submission,
) -> Result<Option<String>> {
    let base = tenure.base()?;
    let message = given(Some(&submission.commit_message)).unwrap_or(&submission.title);
    if let Some(objection) = demands::objection(base, message) {
        return Ok(Some(objection));
    }
    let is_update = tenure.spec().purpose == Purpose::Update;
    let names_files = submission
        .test_files
        .as_ref()
        .is_some_and(|files| !files.is_empty());
    if !is_update && !names_files && given(submission.test_patch.as_deref()).is_none() {
        return Ok(None);
    }
    let snapshot = candidate.look(tenure, Look::Whole).await?;
    if is_update
        && snapshot.merged.is_none()
        && snapshot.tree != tenure.custody()?.mirror.git.tree_of(&base.commit).await?
    {
        let branch = base.base_branch().unwrap_or_default();
        return Ok(Some(format!(
            "The merge is no longer under way. Commit your work, and run: git merge origin/{branch}"
        )));
    }
    let project = project_for(tenure, &snapshot)?;
    let diff = project
        .custody
        .diff(&project.commit, &snapshot.tree)
        .await?;
    let checked = check_claim(&project, &claim(&snapshot.tree, &diff, submission)).await;
    Ok(checked.err().map(|mistake| format!("{mistake:#}")))
}

/// Says where `snapshot` has a conflict's markers, which fail it. Outside a merge, a test may hold some on purpose.
pub async fn markers(
    tenure: &Tenure<'_>,
    base: &Base,
    snapshot: &Snapshot,
) -> Result<Option<String>> {
    let parents = Vec::from_iter([&base.commit].into_iter().chain(&snapshot.merged));
    let mut files = tenure
        .custody()?
        .files_with_markers(&snapshot.tree, &parents)
        .await?;
    files.retain(|path| snapshot.merged.is_some() || !is_test(path));
    Ok((!files.is_empty()).then(|| format!("a conflict's markers are left in {}.", named(&files))))
}
