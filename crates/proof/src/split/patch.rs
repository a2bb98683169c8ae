//! The `test_patch`, by which a change's author says which lines of a fixed file are tests.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};
use pullwright_git::{Custody, Diff, patch};
use pullwright_protocol::{Change, Oid};

use crate::Claim;

/// The lines that a diff changes in one file: trimmed, and less those that only moved.
#[derive(Default)]
pub struct ChangedLines<'a> {
    pub added: HashSet<&'a str>,
    pub removed: HashSet<&'a str>,
}

/// Applies the claim's patch to `base`, and returns the result with its diff. Fails unless it is part of the change.
pub async fn apply(
    custody: &Custody,
    claim: &Claim<'_>,
    base: &Oid,
) -> Result<Option<(Oid, Diff)>> {
    let Some(patch) = claim.test_patch.filter(|patch| !patch.trim().is_empty()) else {
        return Ok(None);
    };
    let patched = custody
        .apply(base, patch)
        .await
        .context("The test_patch does not apply to the base")?;
    let diff = custody.diff(base, &patched).await?;
    let whole = changed_lines(&claim.diff.shown);
    let part = changed_lines(&diff.shown);
    for Change { path, .. } in &diff.changes {
        let is_part = match (part.get(path), whole.get(path)) {
            (Some(part), Some(whole)) => is_part_of(part, whole),
            _ => false,
        };
        ensure!(
            is_part,
            "The test_patch's change to {path} is not part of the solution."
        );
    }
    Ok(Some((patched, diff)))
}

fn is_part_of(part: &ChangedLines, whole: &ChangedLines) -> bool {
    let added = part.added.difference(&whole.added);
    let removed = part.removed.difference(&whole.removed);
    // The fix may take away a lone bracket that the tests add.
    added
        .chain(removed)
        .all(|line| line.chars().all(|letter| "{}()[];,".contains(letter)))
}

/// The changed lines of each file in `diff`.
pub fn changed_lines(diff: &str) -> BTreeMap<String, ChangedLines<'_>> {
    let mut files = BTreeMap::new();
    for file in patch::files(diff) {
        let mut balance = BTreeMap::<&str, i64>::new();
        for hunk in file.hunks {
            for line in hunk.added {
                *balance.entry(line.trim()).or_default() += 1;
            }
            for line in hunk.removed {
                *balance.entry(line.trim()).or_default() -= 1;
            }
        }
        let mut lines = ChangedLines::default();
        for (line, count) in balance {
            if count > 0 {
                lines.added.insert(line);
            } else if count < 0 {
                lines.removed.insert(line);
            }
        }
        files.insert(file.path, lines);
    }
    files
}
