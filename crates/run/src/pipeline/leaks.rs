//! Finds the secrets that a solution would add to the repository.

use std::collections::HashSet;

use anyhow::Result;
use bstr::ByteSlice;
use pullwright_protocol::Solution;

use super::Tenure;

/// Each costs a search of the base. Past this many, the solution waits whatever they are.
const MAX_SEARCHED: usize = 20;

/// Why `solution` must wait, if it adds a secret. One that the base holds already is no new leak.
pub async fn hold(tenure: &Tenure<'_>, solution: &Solution) -> Result<Option<String>> {
    let custody = tenure.custody()?;
    let diff = custody
        .changed_bytes(&solution.base, &solution.tree)
        .await?;
    let mut searched = HashSet::new();
    for found in tenure.secrets().find(&diff) {
        let before = &diff[..found.range.start];
        let secret = &diff[found.range];
        let line_start = before.rfind_byte(b'\n').map_or(0, |end| end + 1);
        // Of a key's lines, the first is the same in every key. The later ones start with the diff's sign.
        let later_lines = secret.lines().skip(1).filter_map(|line| line.get(1..));
        let telling = later_lines.max_by_key(|line| line.len()).unwrap_or(secret);
        if diff[line_start] != b'+' || !searched.insert(telling) {
            continue;
        }
        if searched.len() <= MAX_SEARCHED && custody.has_text(&solution.base, telling).await? {
            continue;
        }
        let header = before.rsplit_once_str("\n+++ ").map(|(_, rest)| rest);
        let path = header
            .and_then(|it| it.lines().next())
            .unwrap_or_default()
            .to_str_lossy();
        let path = path.trim().trim_matches('"').trim_start_matches("b/");
        let kind = found
            .format
            .unwrap_or("a value from the operator's settings");
        return Ok(Some(format!(
            "It adds a secret to {path} ({kind}). The diff shows it masked, and approval publishes it."
        )));
    }
    Ok(None)
}
