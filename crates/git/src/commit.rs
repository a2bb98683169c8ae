//! Reads a commit, with no checkout.

use std::collections::HashMap;

use anyhow::{Context, Result};
use pullwright_protocol::Oid;

use crate::Git;

const CUT_SHORT: &str = "git cat-file ended early";

/// A commit in a repository's history.
#[derive(Clone)]
pub struct Logged {
    pub commit: Oid,
    pub parent: Oid,
    pub message: String,
    /// The message of the merge that brought it in, where it was the last commit of its branch.
    pub merge_message: Option<String>,
}

impl Git {
    /// The content of those of `paths` that are files in `commit`. Links are followed inside the commit alone.
    pub async fn files<'a>(
        &self,
        commit: &Oid,
        paths: &[&'a str],
    ) -> Result<HashMap<&'a str, Vec<u8>>> {
        // Git reads one name from each line.
        let paths = Vec::from_iter(paths.iter().filter(|path| !path.contains('\n')));
        if paths.is_empty() {
            return Ok(HashMap::new());
        }
        let request = String::from_iter(paths.iter().map(|path| format!("{commit}:{path}\n")));
        let read = [
            "cat-file",
            "--batch=%(objecttype) %(objectsize)",
            "--follow-symlinks",
        ];
        let reply = self.bytes(&read, request.as_bytes()).await?;

        let mut rest = &reply[..];
        let mut files = HashMap::new();
        for path in paths {
            let end = rest
                .iter()
                .position(|&byte| byte == b'\n')
                .context(CUT_SHORT)?;
            let header = String::from_utf8_lossy(&rest[..end]);
            rest = &rest[end + 1..];
            let (kind, size) = header.split_once(' ').unwrap_or_default();
            // The header of a missing path has no size, and no content follows it.
            let Ok(size) = size.parse::<usize>() else {
                continue;
            };
            let (content, after) = rest.split_at_checked(size + 1).context(CUT_SHORT)?;
            rest = after;
            if kind == "blob" {
                files.insert(*path, content[..size].to_vec());
            }
        }
        Ok(files)
    }

    /// The tree of `commit`.
    pub async fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        let tree = format!("{commit}^{{tree}}");
        Ok(self.text(&["rev-parse", &tree]).await?.parse()?)
    }

    /// The newest commit in the history of both. `None` where they share none.
    pub async fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        let ask = ["merge-base", one.as_str(), other.as_str()];
        let found = self.run(&ask, b"", &[0, 1]).await?;
        Ok(String::from_utf8_lossy(&found).trim().parse().ok())
    }

    /// The commit that a branch, a tag or an id stands for, if there is one.
    pub async fn find_commit(&self, name: &str) -> Option<Oid> {
        let commit = format!("{name}^{{commit}}");
        let find = ["rev-parse", "--verify", "--end-of-options", &commit];
        self.text(&find).await.ok()?.parse().ok()
    }

    /// Whether the history of `later` holds `earlier`.
    pub async fn is_ancestor(&self, earlier: &Oid, later: &Oid) -> bool {
        let ask = [
            "merge-base",
            "--is-ancestor",
            earlier.as_str(),
            later.as_str(),
        ];
        self.text(&ask).await.is_ok()
    }

    /// The newest commits that `later` has and `earlier` lacks, each before its parents.
    pub async fn commits_since(&self, earlier: &Oid, later: &Oid) -> Result<Vec<Oid>> {
        let range = format!("{earlier}..{later}");
        let list = self
            .text(&["rev-list", "--topo-order", "--max-count=1000", &range])
            .await?;
        list.lines().map(|id| Ok(id.parse()?)).collect()
    }

    /// Those of the newest commits up to `head` that have one parent, the newest first.
    pub async fn log(&self, head: &Oid, most: usize) -> Result<Vec<Logged>> {
        let list = [
            "rev-list",
            &format!("--max-count={most}"),
            "--date-order",
            "--no-commit-header",
            "--encoding=UTF-8",
            "--format=%H %P%n%B%x00",
            head.as_str(),
        ];
        let entries = self.text(&list).await?;
        let mut merges = HashMap::new();
        let mut log = Vec::new();
        for entry in entries.split('\0').map(str::trim) {
            let (ids, message) = entry.split_once('\n').unwrap_or((entry, ""));
            match Vec::from_iter(ids.split_whitespace())[..] {
                [commit, parent] => log.push(Logged {
                    commit: commit.parse()?,
                    parent: parent.parse()?,
                    message: message.into(),
                    merge_message: merges.remove(commit).map(String::from),
                }),
                [_, _, merged] => {
                    merges.insert(merged, message);
                }
                _ => {}
            }
        }
        Ok(log)
    }

    /// A pack of the objects of `tree` that the trees of `known` lack.
    pub async fn pack(&self, tree: &Oid, known: impl IntoIterator<Item = &Oid>) -> Result<Vec<u8>> {
        let mut revisions = format!("{tree}\n");
        for base in known {
            revisions += &format!("^{base}^{{tree}}\n");
        }
        self.pack_of(&revisions).await
    }

    pub(crate) async fn pack_of(&self, revisions: &str) -> Result<Vec<u8>> {
        let pack = ["pack-objects", "-q", "--revs", "--stdout"];
        self.bytes(&pack, revisions.as_bytes()).await
    }

    /// The subjects of the ten commits up to `commit`, the newest first.
    pub async fn subjects(&self, commit: &Oid) -> Result<Vec<String>> {
        let list = [
            "rev-list",
            "--max-count=10",
            "--no-merges",
            "--no-commit-header",
            "--encoding=UTF-8",
            "--format=%<(120,trunc)%s",
            commit.as_str(),
        ];
        let subjects = self.text(&list).await?;
        Ok(subjects
            .lines()
            .map(|it| it.trim_end().to_owned())
            .collect())
    }

    /// The path of every file in `commit`.
    pub async fn paths(&self, commit: &Oid) -> Result<Vec<String>> {
        let list = ["ls-tree", "-r", "-z", "--name-only", commit.as_str()];
        let listing = self.text(&list).await?;
        Ok(listing.split_terminator('\0').map(String::from).collect())
    }

    /// The names at the top of `commit`. A folder's ends in a slash.
    pub async fn top_names(&self, commit: &Oid) -> Result<Vec<String>> {
        let listing = self.text(&["ls-tree", "-z", commit.as_str()]).await?;
        let entries = listing
            .split('\0')
            .filter_map(|entry| entry.split_once('\t'));
        let names = entries.map(|(object, name)| {
            let slash = if object.contains("blob") { "" } else { "/" };
            format!("{name}{slash}")
        });
        Ok(names.collect())
    }
}
