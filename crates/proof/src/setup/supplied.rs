//! The set-up that a model adds to the repository's own, for one proof.

use std::time::Duration;

use anyhow::Result;
use pullwright_sandbox::{Command, Sandbox, shell};

use super::{OUTPUT_BYTES, Report, SETUP_TIME};

/// Git, on an index of the side's own files: those of the tree that was laid over the checkout, if one was.
const GIT: &str = "set -e; export GIT_DIR=/var/tmp/.pullwright GIT_WORK_TREE=$PWD GIT_INDEX_FILE=/var/tmp/.pullwright/side";
const REMEMBER: &str = r#"index=$GIT_DIR/next; [[ -f $index ]] || index=$GIT_DIR/index
    cp -p "$index" "$GIT_INDEX_FILE"; git add --update; git write-tree"#;
const PUT_BACK: &str = r#"git read-tree --reset -u --no-recurse-submodules "$1""#;

/// A model's `setup_command`.
#[derive(Clone)]
pub struct Supplied {
    pub command: String,
    pub time: Duration,
}

impl Supplied {
    /// Runs the command, and then undoes its edits to tracked files, so that the tests see the tree as it is.
    pub(super) async fn run(&self, sandbox: &dyn Sandbox, report: &mut Report) -> Result<()> {
        let git = |script| Command::bash(&format!("{GIT}; {script}")).without_input();
        let tree = sandbox.output(&git(REMEMBER), b"", 100).await?;
        let script = format!("set -e; {}", self.command);
        let ran = shell::run(sandbox, &script, self.time.min(SETUP_TIME), OUTPUT_BYTES).await?;
        report.has_run = true;
        report.add("`setup_command`", &ran);
        let put_back = git(PUT_BACK).arg(String::from_utf8_lossy(&tree).trim());
        sandbox.output(&put_back, b"", 0).await?;
        Ok(())
    }
}
