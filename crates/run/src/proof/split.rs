//! Tells a solution's tests from its fix.

use anyhow::{Result, ensure};
use pullwright_agent::Submission;
use pullwright_protocol::{Oid, Solution};

use super::signs::{changed_lines, is_test};
use crate::{git::Custody, setup::quoted};

pub struct Split {
    /// The base, plus only the tests.
    pub before: Oid,
    /// Shell commands that turn a checkout of the solution into that tree.
    pub undo: String,
    /// Why the submitted `test_patch` was left out.
    pub refusal: Option<String>,
    /// A warning, where only the model's word tells the fix from the tests.
    pub doubt: Option<String>,
}

pub async fn split(
    custody: &Custody,
    solution: &Solution,
    submission: &Submission,
) -> Result<Split> {
    let named = submission.test_files.iter().flatten();
    let named = Vec::from_iter(named.map(|path| {
        path.trim_start_matches("/workspace/")
            .trim_start_matches("./")
    }));
    let paths = solution
        .changes
        .iter()
        .flat_map(|change| change.old_path.iter().chain([&change.path]));
    let (mut tests, mut fix): (Vec<_>, Vec<_>) = paths
        .map(String::as_str)
        .partition(|path| is_test(path) || named.contains(path));
    let mut doubt = None;
    if fix.is_empty() && !named.is_empty() {
        (tests, fix) = tests.into_iter().partition(|path| named.contains(path));
        doubt = fix
            .first()
            .map(|path| format!("The fix is in {path}, which is named like a test."));
    }
    let before = custody
        .graft(&solution.base, &solution.tree, &tests)
        .await?;
    let fix = String::from_iter(fix.iter().map(|path| format!(" {}", quoted(path))));
    let undo = format!(
        "git restore --source={} --staged --worktree --{fix}",
        solution.base
    );

    let mut split = Split {
        before,
        undo,
        refusal: None,
        doubt,
    };
    if let Some(patch) = submission
        .test_patch
        .as_deref()
        .filter(|patch| !patch.trim().is_empty())
    {
        match patched(custody, solution, &split.before, patch).await {
            Ok((before, patch)) => {
                split.before = before;
                // Every line of a diff starts with a mark, so none can end the document.
                split.undo += &format!("\ngit apply <<'TESTS'\n{patch}TESTS");
            }
            Err(error) => split.refusal = Some(format!("The test_patch was refused: {error:#}")),
        }
    }
    Ok(split)
}

/// The tree with the patch, and the patch as git writes it.
async fn patched(
    custody: &Custody,
    solution: &Solution,
    tree: &Oid,
    patch: &str,
) -> Result<(Oid, String)> {
    let patched = custody.apply(tree, patch).await?;
    let diff = custody.diff(tree, &patched).await?;
    let (whole, part) = (changed_lines(&solution.diff), changed_lines(&diff.shown));
    for change in &diff.changes {
        let path = change.path.as_str();
        let is_part = whole
            .get(path)
            .zip(part.get(path))
            .is_some_and(|(whole, part)| {
                let mut foreign = part
                    .added
                    .difference(&whole.added)
                    .chain(part.removed.difference(&whole.removed));
                // The fix may take away a lone bracket that the tests add.
                foreign.all(|line| line.chars().all(|letter| "{}()[];,".contains(letter)))
            });
        ensure!(is_part, "its change to {path} is not part of the solution.");
    }
    Ok((patched, diff.shown))
}
