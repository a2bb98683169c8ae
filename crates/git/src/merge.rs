//! Three-way merges, and the markers that their conflicts leave.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::ByteVec;
use pullwright_protocol::{Identity, Oid};

use crate::{Custody, NewCommit, patch};

/// The result of a three-way merge.
pub struct Merge {
    pub tree: Oid,
    /// The files in conflict. Those that are text on both sides hold markers.
    pub conflicts: Vec<String>,
}

impl Custody {
    /// Merges two commits.
    pub async fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merge> {
        let merge = [
            "merge-tree",
            "--write-tree",
            "-z",
            "--name-only",
            "--no-messages",
        ];
        let args = [&merge[..], &[ours.as_str(), theirs.as_str()]].concat();
        let output = self.git.run(&args, b"", &[0, 1]).await?;

        let output = String::from_utf8_lossy(&output);
        let mut fields = output.split('\0').filter(|field| !field.is_empty());
        Ok(Merge {
            tree: fields.next().unwrap_or_default().parse()?,
            conflicts: fields.map(String::from).collect(),
        })
    }

    /// Makes on `head` the change that `tree` makes on `base`.
    pub async fn rebase(&self, tree: &Oid, base: &Oid, head: &Oid) -> Result<Merge> {
        let heads_tree = self.git.tree_of(head).await?;
        // Both sides get `base` as their parent, so that it is the merge base even after a forced push.
        let theirs = self.scratch_commit(&heads_tree, &[base]).await?;
        let ours = self.scratch_commit(tree, &[base]).await?;
        self.merge(&theirs, &ours).await
    }

    /// A commit that is only worked with, and never published.
    pub async fn scratch_commit(&self, tree: &Oid, parents: &[&Oid]) -> Result<Oid> {
        let commit = NewCommit {
            tree,
            parents,
            message: "Scratch",
        };
        self.commit(&commit, &Identity::ours(), None).await
    }

    /// The files in which `tree` has a conflict's markers that none of `parents` has.
    pub async fn files_with_markers(&self, tree: &Oid, parents: &[&Oid]) -> Result<Vec<String>> {
        // Alone, the middle one may underline a heading. In a merge, a new heading would be from one of the parents.
        let is_marker = |line: &&str| {
            line.starts_with("<<<<<<< ")
                || line.starts_with(">>>>>>> ")
                || parents.len() > 1 && *line == "======="
        };
        let mut in_all: Option<BTreeSet<String>> = None;
        for parent in parents {
            let search = [
                "diff-tree",
                "-r",
                "-M",
                "--unified=0",
                "-G^(<{7}|={7}|>{7})",
                parent.as_str(),
                tree.as_str(),
            ];
            let diff = self.git.bytes(&search, b"").await?.into_string_lossy();
            let mut files = patch::files(&diff);
            files.retain(|file| {
                file.hunks
                    .iter()
                    .flat_map(|hunk| &hunk.added)
                    .any(is_marker)
            });
            let paths = BTreeSet::from_iter(files.into_iter().map(|file| file.path));
            in_all = Some(in_all.map_or(paths.clone(), |earlier| &earlier & &paths));
        }
        Ok(in_all.into_iter().flatten().collect())
    }
}
