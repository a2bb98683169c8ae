//! Tells a change's tests from its fix.

use anyhow::{Result, ensure};
use pullwright_git::Custody;
use pullwright_protocol::{Change, Oid};

use crate::{
    Claim, Project,
    setup::quoted,
    signs::{ChangedLines, changed_lines, is_test},
};

/// A change, with its fix taken back.
pub struct Split {
    /// The base, plus only the tests.
    pub before: Oid,
    /// Shell commands that turn a checkout of the change into that tree.
    pub undo: String,
    /// Why the claim's `test_patch` was left out.
    pub refusal: Option<String>,
    /// A warning, where only the author's word tells the fix from the tests.
    pub doubt: Option<String>,
}

pub async fn split(project: &Project, claim: &Claim<'_>) -> Result<Split> {
    let named = Vec::from_iter(claim.test_files.iter().map(|path| {
        path.trim_start_matches("/workspace/")
            .trim_start_matches("./")
    }));
    let paths = claim.diff.changes.iter().flat_map(Change::paths);
    let (mut tests, mut fix): (Vec<_>, Vec<_>) =
        paths.partition(|path| is_test(path) || named.contains(path));
    let mut doubt = None;
    if fix.is_empty() && !named.is_empty() {
        (tests, fix) = tests.into_iter().partition(|path| named.contains(path));
        doubt = fix
            .first()
            .map(|path| format!("The fix is in {path}, which is named like a test."));
    }

    let base = &project.commit;
    let fix = String::from_iter(fix.iter().map(|path| format!(" {}", quoted(path))));
    let mut split = Split {
        before: project.custody.graft(base, claim.tree, &tests).await?,
        undo: format!("git restore --source={base} --staged --worktree --{fix}"),
        refusal: None,
        doubt,
    };
    if let Some(patch) = claim.test_patch.filter(|patch| !patch.trim().is_empty()) {
        match apply_tests(&project.custody, claim, &split.before, patch).await {
            Ok((before, patch)) => {
                split.before = before;
                // Every line of a diff starts with a sign, so none can end the document.
                split.undo += &format!("\ngit apply <<'TESTS'\n{patch}TESTS");
            }
            Err(error) => split.refusal = Some(format!("The test_patch was refused: {error:#}")),
        }
    }
    Ok(split)
}

/// Applies a patch that must be part of the claim. Returns the new tree, and the patch as git writes it.
async fn apply_tests(
    custody: &Custody,
    claim: &Claim<'_>,
    tree: &Oid,
    patch: &str,
) -> Result<(Oid, String)> {
    let patched = custody.apply(tree, patch).await?;
    let diff = custody.diff(tree, &patched).await?;
    let whole = changed_lines(&claim.diff.shown);
    let part = changed_lines(&diff.shown);
    for Change { path, .. } in &diff.changes {
        let is_part = match (part.get(path), whole.get(path)) {
            (Some(part), Some(whole)) => is_part_of(part, whole),
            _ => false,
        };
        ensure!(is_part, "its change to {path} is not part of the solution.");
    }
    Ok((patched, diff.shown))
}

fn is_part_of(part: &ChangedLines, whole: &ChangedLines) -> bool {
    let added = part.added.difference(&whole.added);
    let removed = part.removed.difference(&whole.removed);
    // The fix may take away a lone bracket that the tests add.
    added
        .chain(removed)
        .all(|line| line.chars().all(|letter| "{}()[];,".contains(letter)))
}
