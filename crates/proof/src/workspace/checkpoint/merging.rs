//! Follows a merge of the base branch in a sandbox.
//!
//! While there is one, the workspace is compared with what git makes of that merge by itself. So all that
//! the base branch brings stays as it is, and only the model's own files are sorted.

use anyhow::Result;
use pullwright_git::Custody;
use pullwright_protocol::Oid;
use pullwright_sandbox::{Command, Sandbox};

use super::files::{ask, git};

/// Prints the newest commit of `$1` that the model's own checkout has, or is merging.
const FIND: &str =
    r#"git merge-base "$1" HEAD $(cat .git/MERGE_HEAD 2>/dev/null) 2>/dev/null || true"#;

/// Has our copy of `.git` compare with the tree `$1`. Input: a pack of what it lacks.
const COMPARE_WITH: &str = r#"set -e
    git unpack-objects -q
    git update-ref HEAD "$(git commit-tree -m Base "$1")"
    git read-tree --reset "$1"
    git update-index -q --refresh >/dev/null || true"#;

/// The commit of `target` that the sandbox has merged into `head`, if any. The host checks what it is told.
pub async fn find(
    sandbox: &dyn Sandbox,
    custody: &Custody,
    head: &Oid,
    target: &Oid,
) -> Result<Option<Oid>> {
    let said = ask(sandbox, Command::bash(FIND).arg(target), b"", 100).await?;
    let Ok(merged) = String::from_utf8_lossy(&said).trim().parse::<Oid>() else {
        return Ok(None);
    };
    let mirror = &custody.mirror;
    let is_new =
        !mirror.is_ancestor(&merged, head).await && mirror.is_ancestor(&merged, target).await;
    Ok(is_new.then_some(merged))
}

/// Has the sandbox compare its files with `head` and `merged` together, and returns that tree.
pub async fn compare_with(
    sandbox: &dyn Sandbox,
    custody: &Custody,
    head: &Oid,
    merged: Option<&Oid>,
) -> Result<Oid> {
    let tree = match merged {
        Some(merged) => custody.merge(head, merged).await?.tree,
        None => custody.mirror.git.tree_of(head).await?,
    };
    let pack = custody.pack(&tree, [head]).await?;
    ask(sandbox, git(COMPARE_WITH).arg(&tree), &pack, 0).await?;
    Ok(tree)
}
