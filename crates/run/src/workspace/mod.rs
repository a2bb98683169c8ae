//! The checkout inside a sandbox. Scripts there do the work, and all that comes back is bytes.

mod checkpoint;
mod filling;

use anyhow::{Context, Result};
use pullwright_protocol::{Oid, Repository};
use pullwright_sandbox::{Backend, Command, LENT_OBJECTS, Sandbox, Sandboxes};

pub use self::{
    checkpoint::{Checkpoint, Snapshot, checkpoint},
    filling::Filling,
};
use crate::{
    git::{Custody, GitFailed, Mirror, Remote},
    run::Basis,
};

const SENT_OBJECTS: &str = "/var/tmp/.pullwright-history";

const FIND_TOOLS: &str =
    "for tool in python3 pytest uv node npm pnpm yarn cargo go java mvn ruby cc make cmake; do
    if hash $tool 2>/dev/null; then printf '%s ' $tool; fi
done";

/// Those of the common tools that are installed, which saves the model a turn.
pub async fn tools(sandbox: &dyn Sandbox) -> Result<String> {
    Ok(String::from_utf8_lossy(
        &sandbox
            .output(&Command::bash(FIND_TOOLS), b"", 1000)
            .await?,
    )
    .into())
}

pub async fn check_out(
    sandboxes: &Sandboxes,
    sandbox: &dyn Sandbox,
    mirror: &Mirror,
    basis: &Basis,
) -> Result<()> {
    // Until now, a folder has been read where it is.
    if let Repository::Local { path, .. } = &basis.repository {
        mirror
            .fetch_commit(&Remote::Folder(path.clone()), &basis.commit)
            .await?;
    }
    let history = match sandboxes.backend {
        Backend::Local(_) => mirror.whole_history(basis).await?,
        _ => mirror.recent_history(basis).await?,
    };
    let mut objects = LENT_OBJECTS;
    if let Some(pack) = history.pack {
        objects = SENT_OBJECTS;
        sandbox.write(objects, &pack).await?;
    }
    let checkout = Command::bash(include_str!("checkout.sh"))
        .arg(objects)
        .arg(&basis.commit);
    let printed = sandbox.output(&checkout, history.lines.as_bytes(), 0).await;
    printed
        .map(drop)
        .context(GitFailed("Cannot check the repository out".into()))
}

/// Lays `tree` over a fresh checkout, as uncommitted work.
pub async fn restore(
    sandbox: &dyn Sandbox,
    custody: &Custody,
    base: &Oid,
    tree: &Oid,
) -> Result<()> {
    let restore = Command::bash(include_str!("restore.sh")).arg(tree);
    sandbox
        .output(&restore, &custody.pack(base, tree).await?, 0)
        .await
        .context("Cannot restore the work so far")?;
    Ok(())
}
