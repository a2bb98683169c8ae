//! What a tree changes, as the host's own git sees it.

use anyhow::{Context, Result, ensure};
use pullwright_protocol::{Change, ChangeStatus, Oid};

use super::Custody;

const MAX_SHOWN_BYTES: usize = 8 << 20;

pub struct Diff {
    pub changes: Vec<Change>,
    /// For reading: valid text, and without the content of binary files.
    pub shown: String,
    /// For `git apply`.
    pub patch: Vec<u8>,
}

impl Custody {
    pub async fn diff(&self, base: &Oid, tree: &Oid) -> Result<Diff> {
        let diff = async |format: &[&str]| {
            self.git
                .bytes(
                    &[
                        &["diff-tree", "-r", "-M"],
                        format,
                        &[base.as_str(), tree.as_str()],
                    ]
                    .concat(),
                    b"",
                )
                .await
        };
        let kind = ["cat-file", "-t", tree.as_str()];
        let (kind, summary, mut shown, patch) = tokio::try_join!(
            self.git.text(&kind),
            diff(&["-z", "--raw", "--numstat"]),
            diff(&["--patch"]),
            diff(&["--binary"])
        )?;
        ensure!(
            kind == "tree",
            "The sandbox sent a {kind} in place of its files."
        );
        if shown.len() > MAX_SHOWN_BYTES {
            shown.truncate(
                shown[..MAX_SHOWN_BYTES]
                    .iter()
                    .rposition(|&byte| byte == b'\n')
                    .unwrap_or(0),
            );
            shown.extend(b"\n[The diff is cut here. `pullwright show --diff` prints all of it.]\n");
        }
        let changes = changes(&String::from_utf8_lossy(&summary))
            .context("git diff-tree printed an unknown form")?;
        Ok(Diff {
            changes,
            shown: String::from_utf8_lossy(&shown).into(),
            patch,
        })
    }
}

/// A raw entry for each file, then its counts. A rename has two paths in both.
fn changes(summary: &str) -> Option<Vec<Change>> {
    let mut fields = summary.split_terminator('\0').peekable();
    let mut changes = Vec::new();
    while let Some(raw) = fields.next_if(|field| field.starts_with(':')) {
        let status = match raw.rsplit(' ').next()?.chars().next()? {
            'A' => ChangeStatus::Added,
            'D' => ChangeStatus::Deleted,
            'R' => ChangeStatus::Renamed,
            _ => ChangeStatus::Modified,
        };
        let old_path = fields
            .next_if(|_| status == ChangeStatus::Renamed)
            .map(String::from);
        changes.push(Change {
            path: fields.next()?.into(),
            old_path,
            status,
            additions: 0,
            deletions: 0,
        });
    }
    for change in &mut changes {
        // A binary file has dashes for counts.
        let mut counts = fields
            .next()?
            .split('\t')
            .map(|count| count.parse().unwrap_or(0));
        (change.additions, change.deletions) = counts.next().zip(counts.next())?;
        if change.status == ChangeStatus::Renamed {
            fields.nth(1)?;
        }
    }
    Some(changes)
}
