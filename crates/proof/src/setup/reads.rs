//! Which of the repository's files set-up has read. What it made is good for any tree that has the same ones.

use std::collections::HashSet;

use anyhow::Result;
use pullwright_protocol::{Change, ChangeStatus, Oid};
use pullwright_sandbox::{Command, Gone, Sandbox};

use crate::{Project, infer::is_manifest};

/// The file that says which commit a cached set-up saw.
pub const STAMP: &str = "~/.pullwright-commit";
const MAX_LIST_BYTES: usize = 4 << 20;

/// Notes, in the sandbox's home, what the set-up that has just ended saw and read.
pub async fn record(project: &Project, sandbox: &dyn Sandbox) -> Result<()> {
    let script = Command::bash(include_str!("reads.sh")).arg(&project.commit);
    sandbox.output(&script.without_input(), b"", 0).await?;
    Ok(())
}

/// Whether the set-up that was restored into `sandbox` would have made the same of `tree`.
pub async fn is_current(project: &Project, sandbox: &dyn Sandbox, tree: &Oid) -> Result<bool> {
    let print = Command::bash(&format!("cat {STAMP} ~/.pullwright-reads")).without_input();
    let record = match sandbox.output(&print, b"", MAX_LIST_BYTES).await {
        Ok(record) => String::from_utf8_lossy(&record).into_owned(),
        Err(error) if error.is::<Gone>() => return Err(error),
        Err(_) => return Ok(false),
    };
    let (commit, paths) = record.split_once('\n').unwrap_or_default();
    let reads = HashSet::<&str>::from_iter(paths.split_terminator('\0'));
    let Ok(commit) = commit.parse() else {
        return Ok(false);
    };
    // The mirror may no longer have that commit.
    let Ok(changes) = project.custody.changes(&commit, tree).await else {
        return Ok(false);
    };
    // The folders that it read from. At the top, where the manifests are, each kind of file counts by itself.
    let places = HashSet::<&str>::from_iter(reads.iter().map(|path| place(path)));
    let is_input = |change: &Change| {
        let path = change.path.as_str();
        let is_new = change.status != ChangeStatus::Modified;
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        change.paths().any(|path| reads.contains(path))
            || is_new
                && (places.contains(place(path)) || folders.any(|folder| places.contains(folder)))
            || is_manifest(path)
    };
    Ok(!reads.contains("*") && !changes.iter().any(is_input))
}

/// A file's folder, or at the top its extension.
fn place(path: &str) -> &str {
    match (path.rfind('/'), path.rfind('.')) {
        (Some(slash), _) => &path[..slash],
        (None, Some(dot)) => &path[dot..],
        (None, None) => "",
    }
}
