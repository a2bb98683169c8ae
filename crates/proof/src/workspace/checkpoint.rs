//! The workspace's files as a tree, read from what `checkpoint.sh` prints.

use anyhow::{Context, Result};
use pullwright_protocol::{Checkpoint, Oid, Snapshot};
use pullwright_sandbox::{Command, Sandbox};

const MAX_CHECKPOINT_BYTES: usize = 256 << 20;
const MAX_NEW_FILE_KIB: usize = 20 << 10;
const MAX_NAMED: usize = 200;

/// Takes a checkpoint. `last` is the tree of the one before, or else the base.
pub async fn checkpoint(sandbox: &dyn Sandbox, last: &Oid) -> Result<Checkpoint> {
    let script = Command::bash(include_str!("checkpoint.sh"))
        .arg(last)
        .arg(MAX_NEW_FILE_KIB);
    let output = sandbox.output(&script, b"", MAX_CHECKPOINT_BYTES).await;
    output
        .and_then(parse)
        .context("Cannot take a checkpoint of the changed files")
}

pub(super) fn parse(mut output: Vec<u8>) -> Result<Checkpoint> {
    let end = output
        .windows(2)
        .position(|pair| pair == [0, 0])
        .context("It is incomplete")?;
    let pack = output.split_off(end + 2);
    let mut fields = output[..end]
        .split(|&byte| byte == 0)
        .map(String::from_utf8_lossy);
    let tree = fields.next().unwrap_or_default().parse()?;
    let mut left_out = Vec::from_iter(fields.by_ref().take(MAX_NAMED).map(String::from));
    let more = fields.count();
    if more > 0 {
        left_out.push(format!("and {more} more"));
    }
    let snapshot = Snapshot { tree, left_out };
    Ok(Checkpoint { snapshot, pack })
}
