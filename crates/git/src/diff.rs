//! What a tree changes, as the host's own git sees it.

use std::collections::HashMap;

use anyhow::{Context, Result};
use bstr::ByteVec;
use pullwright_protocol::{Change, ChangeStatus, Oid};

use crate::Custody;

const MAX_SHOWN_BYTES: usize = 8 << 20;

/// The difference between two trees.
pub struct Diff {
    pub changes: Vec<Change>,
    /// The patch for reading: valid text, and without the content of binary files.
    pub shown: String,
}

impl Custody {
    pub async fn diff(&self, base: &Oid, tree: &Oid) -> Result<Diff> {
        let compare = [
            "diff-tree",
            "-r",
            "-M",
            "--patch",
            base.as_str(),
            tree.as_str(),
        ];
        let (changes, shown) = tokio::try_join!(
            self.changes(base, tree),
            self.git.start_of(&compare, MAX_SHOWN_BYTES + 1)
        )?;
        Ok(Diff {
            changes,
            shown: for_reading(shown),
        })
    }

    /// The patch for `git apply`: exact bytes, binary files included.
    pub async fn exact_patch(&self, base: &Oid, tree: &Oid) -> Result<Vec<u8>> {
        let compare = [
            "diff-tree",
            "-r",
            "-M",
            "--binary",
            base.as_str(),
            tree.as_str(),
        ];
        self.git.bytes(&compare, b"").await
    }

    /// The changed lines alone, with no context. A renamed file shows as deleted and added.
    pub async fn changed_lines(&self, from: &Oid, to: &Oid) -> Result<String> {
        let format = ["diff-tree", "-r", "--no-renames", "--unified=0"];
        let args = [&format[..], &[from.as_str(), to.as_str()]].concat();
        Ok(self.git.bytes(&args, b"").await?.into_string_lossy())
    }

    /// The hunks of every file, the binary ones too. A file that is only renamed has none.
    pub async fn changed_bytes(&self, from: &Oid, to: &Oid) -> Result<Vec<u8>> {
        let format = ["diff-tree", "-r", "-M", "--text", "--patch"];
        let args = [&format[..], &[from.as_str(), to.as_str()]].concat();
        self.git.bytes(&args, b"").await
    }

    /// Whether any file of `tree` holds `line`. That goes to git as input, since it may be a secret.
    pub async fn has_text(&self, tree: &Oid, line: &[u8]) -> Result<bool> {
        let search = ["grep", "-lF", "-f", "-", tree.as_str()];
        Ok(!self.git.run(&search, line, &[0, 1]).await?.is_empty())
    }

    /// The files that differ between two trees.
    pub async fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>> {
        let format = ["diff-tree", "-r", "-M", "-z", "--raw", "--numstat"];
        let args = [&format[..], &[from.as_str(), to.as_str()]].concat();
        let summary = self.git.bytes(&args, b"").await?;
        changes(&String::from_utf8_lossy(&summary)).context("git diff-tree printed an unknown form")
    }

    /// The text files of `tree` that hold `text`.
    pub async fn files_that_mention(&self, tree: &Oid, text: &str) -> Result<Vec<String>> {
        let search = ["grep", "-lzIF", "-e", text, tree.as_str()];
        let found = self.git.run(&search, b"", &[0, 1]).await?;
        let found = String::from_utf8_lossy(&found);
        let in_tree = found.split('\0').filter_map(|name| name.split_once(':'));
        Ok(in_tree.map(|(_, path)| path.to_owned()).collect())
    }

    /// The content of those of `paths` that are files in `tree`.
    pub async fn files<'a>(
        &self,
        tree: &Oid,
        paths: &[&'a str],
    ) -> Result<HashMap<&'a str, Vec<u8>>> {
        self.git.files(tree, paths).await
    }
}

fn for_reading(mut patch: Vec<u8>) -> String {
    if patch.len() > MAX_SHOWN_BYTES {
        let line_end = patch[..MAX_SHOWN_BYTES]
            .iter()
            .rposition(|&byte| byte == b'\n');
        patch.truncate(line_end.unwrap_or(0));
        patch.extend(b"\n[The diff is cut here. `pullwright show --diff` prints all of it.]\n");
    }
    patch.into_string_lossy()
}

/// Reads git's summary: a raw entry for each file, then the counts of each. A rename has two paths in both.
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
        let old_path = match status {
            ChangeStatus::Renamed => Some(fields.next()?.into()),
            _ => None,
        };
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
        change.additions = counts.next()?;
        change.deletions = counts.next()?;
        if change.status == ChangeStatus::Renamed {
            fields.nth(1)?;
        }
    }
    Some(changes)
}
