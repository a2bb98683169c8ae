//! Finds the secrets that a solution would add to the repository.

use std::collections::HashSet;

use anyhow::Result;
use bstr::ByteSlice;
use pullwright_protocol::{Change, ChangeStatus, Oid};
use pullwright_secrets::{Found, REDACTED};

use super::Tenure;

/// Each costs a search of the base. Past this many, the solution waits whatever they are.
const MAX_SEARCHED: usize = 20;

/// Why `tree` must wait, if its `changes` add a secret or a secret's mask. One that the tree `known` holds is no new leak.
pub async fn hold(
    tenure: &Tenure<'_>,
    known: &Oid,
    tree: &Oid,
    changes: &[Change],
) -> Result<Option<String>> {
    let secrets = tenure.secrets();
    for Change { path, status, .. } in changes {
        let is_new = matches!(status, ChangeStatus::Added | ChangeStatus::Renamed);
        let name = path.rsplit('/').next().unwrap_or(path);
        if is_new && !secrets.find_real(name.as_bytes()).is_empty() {
            return Ok(Some(format!(
                "It has a secret in the name of {}.",
                secrets.mask(path)
            )));
        }
    }
    let custody = tenure.custody()?;
    let diff = custody.changed_bytes(known, tree).await?;
    let masks = diff.find_iter(REDACTED).map(|start| Found {
        range: start..start + REDACTED.len(),
        format: Some(REDACTED),
    });
    let mut searched = HashSet::new();
    for found in secrets.find_real(&diff).into_iter().chain(masks) {
        let Some(telling) = added_part(&diff, &found) else {
            continue;
        };
        if !searched.insert(telling) {
            continue;
        }
        if searched.len() <= MAX_SEARCHED && custody.has_text(known, telling).await? {
            continue;
        }
        let path = secrets.mask(&path_at_end(&diff[..found.range.start]));
        return Ok(Some(match found.format {
            Some(REDACTED) => {
                format!("It writes {REDACTED} into {path}, perhaps in place of a masked value.")
            }
            format => format!(
                "It adds a secret to {path} ({}). It is only shown masked, and approval publishes it.",
                format.unwrap_or("a value from the operator's settings")
            ),
        }));
    }
    Ok(None)
}

/// The longest part of a secret that stands on an added line. Of a key's lines, the first is the same in every key.
fn added_part<'a>(diff: &'a [u8], found: &Found) -> Option<&'a [u8]> {
    let line_start = diff[..found.range.start]
        .rfind_byte(b'\n')
        .map_or(0, |end| end + 1);
    let mut lines = diff[found.range.clone()].lines();
    let first = lines.next()?;
    let later = lines.filter_map(|line| line.strip_prefix(b"+"));
    let sign = &diff[line_start..];
    let is_first_added = sign.starts_with(b"+") && !sign.starts_with(b"+++ b/");
    later
        .max_by_key(|line| line.len())
        .or(is_first_added.then_some(first))
}

/// The path of the file in which `diff` ends.
fn path_at_end(diff: &[u8]) -> String {
    let header = diff
        .rsplit_once_str("\n+++ ")
        .and_then(|(_, rest)| rest.lines().next());
    let path = header.unwrap_or_default().to_str_lossy();
    path.trim()
        .trim_matches('"')
        .trim_start_matches("b/")
        .into()
}
