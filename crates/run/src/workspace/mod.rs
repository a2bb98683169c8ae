//! The checkout inside a sandbox. Scripts there do the work, and all that comes back is bytes.

use anyhow::{Context, Result};
use pullwright_protocol::Oid;
use pullwright_sandbox::{Backend, Command, LENT_OBJECTS, Sandbox, Sandboxes};
use serde::{Deserialize, Serialize};

use crate::{
    git::{Custody, GitFailed},
    run::Basis,
};

const SENT_OBJECTS: &str = "/var/tmp/.pullwright-history";
const MAX_CHECKPOINT_BYTES: usize = 256 << 20;
const MAX_NEW_FILE_KIB: usize = 20 << 10;
const MAX_NAMED: usize = 200;

/// The state of the files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: Oid,
    pub left_out: Vec<String>,
}

pub struct Checkpoint {
    pub snapshot: Snapshot,
    /// The objects that are new since the checkpoint before.
    pub pack: Vec<u8>,
}

/// Checks out the base. Returns a few lines on what is there, which saves the model its first turn.
pub async fn check_out(
    sandboxes: &Sandboxes,
    sandbox: &dyn Sandbox,
    custody: &Custody,
    basis: &Basis,
) -> Result<String> {
    let history = match sandboxes.backend {
        Backend::Local(_) => custody.whole_history(basis).await?,
        _ => custody.recent_history(basis).await?,
    };
    let mut objects = LENT_OBJECTS;
    if let Some(pack) = history.pack {
        objects = SENT_OBJECTS;
        sandbox.write(objects, &pack).await?;
    }
    let checkout = Command::bash(include_str!("checkout.sh")).arg(objects).arg(&basis.commit);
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

/// `last` is the tree of the checkpoint before, or else the base.
pub async fn checkpoint(sandbox: &dyn Sandbox, last: &Oid) -> Result<Checkpoint> {
    let script = Command::bash(include_str!("checkpoint.sh")).arg(last).arg(MAX_NEW_FILE_KIB);
    let output = sandbox.output(&script, b"", MAX_CHECKPOINT_BYTES).await;
    output.and_then(parse).context("Cannot take a checkpoint of the changed files")
}

fn parse(mut output: Vec<u8>) -> Result<Checkpoint> {
    let end = output.windows(2).position(|pair| pair == [0, 0]).context("It is incomplete")?;
    let pack = output.split_off(end + 2);
    let mut fields = output[..end].split(|&byte| byte == 0).map(String::from_utf8_lossy);
    let tree = fields.next().unwrap_or_default().parse()?;
    let mut left_out = Vec::from_iter(fields.by_ref().take(MAX_NAMED).map(String::from));
    left_out.extend(Some(fields.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
    Ok(Checkpoint { snapshot: Snapshot { tree, left_out }, pack })
}
