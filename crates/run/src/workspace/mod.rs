//! The checkout inside a sandbox. Scripts there do the work, and all that comes back is bytes.

mod checkpoint;

use anyhow::{Context, Result};
use pullwright_protocol::Oid;
use pullwright_sandbox::{Backend, Command, LENT_OBJECTS, Sandbox, Sandboxes};

pub use self::checkpoint::{Checkpoint, Snapshot, checkpoint};
use crate::{
    git::{Custody, GitFailed, History},
    run::Basis,
};

const SENT_OBJECTS: &str = "/var/tmp/.pullwright-history";

/// Checks out the base. Returns a few lines on what is there, which saves the model its first turn.
pub async fn check_out(
    sandboxes: &Sandboxes,
    sandbox: &dyn Sandbox,
    custody: &Custody,
    basis: &Basis,
) -> Result<String> {
    fill(sandbox, history(sandboxes, custody, basis).await?, &basis.commit).await
}

pub async fn history(sandboxes: &Sandboxes, custody: &Custody, basis: &Basis) -> Result<History> {
    match sandboxes.backend {
        Backend::Local(_) => custody.whole_history(basis).await,
        _ => custody.recent_history(basis).await,
    }
}

pub async fn fill(sandbox: &dyn Sandbox, history: History, base: &Oid) -> Result<String> {
    let mut objects = LENT_OBJECTS;
    if let Some(pack) = history.pack {
        objects = SENT_OBJECTS;
        sandbox.write(objects, &pack).await?;
    }
    let checkout = Command::bash(include_str!("checkout.sh")).arg(objects).arg(base);
    let seen = sandbox
        .output(&checkout, history.lines.as_bytes(), 10_000)
        .await
        .context(GitFailed("Cannot check the repository out".into()))?;
    Ok(String::from_utf8_lossy(&seen).into())
}

/// Lays `tree` over a fresh checkout, as uncommitted work.
pub async fn restore(sandbox: &dyn Sandbox, custody: &Custody, base: &Oid, tree: &Oid) -> Result<()> {
    let restore = Command::bash(include_str!("restore.sh")).arg(tree);
    sandbox
        .output(&restore, &custody.pack(base, tree).await?, 0)
        .await
        .context("Cannot restore the work so far")?;
    Ok(())
}
