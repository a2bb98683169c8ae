//! Runs tests on one tree, in a sandbox that has seen nothing else.

use std::time::Duration;

use anyhow::Result;
use pullwright_protocol::Oid;
use pullwright_sandbox::{
    Sandbox,
    shell::{self, Exit, Ran},
};

use crate::{
    Project,
    setup::{Occasion, set_up},
    signs::without_colours,
    workspace,
};

/// How much output is searched for a runner's summary. Less is shown.
const OUTPUT_BYTES: usize = 400_000;

/// Runs commands on a project's trees.
pub struct Tester<'a> {
    pub project: &'a Project,
    /// The limit for each command.
    pub time: Duration,
}

/// What one command did on one tree.
pub struct Side {
    pub command: String,
    pub ran: Ran,
    /// It failed, and then passed.
    pub is_flaky: bool,
    pub setup_failures: Vec<String>,
}

impl Side {
    pub fn failed(&self) -> bool {
        !self.ran.succeeded()
    }

    pub fn is_set_up(&self) -> bool {
        self.setup_failures.is_empty()
    }
}

impl Tester<'_> {
    /// Runs `command` on `tree`, or else on the untouched base.
    pub async fn run(&self, tree: Option<&Oid>, command: &str) -> Result<Side> {
        let sandbox = self.project.start_sandbox().await?;
        let side = self.run_in(&*sandbox, tree, command).await;
        sandbox.close().await;
        side
    }

    async fn run_in(
        &self,
        sandbox: &dyn Sandbox,
        tree: Option<&Oid>,
        command: &str,
    ) -> Result<Side> {
        workspace::check_out(self.project, sandbox).await?;
        let setup = set_up(self.project, sandbox, Occasion::Proof(tree)).await?;

        // A pipe into `tail` must not hide a failure.
        let script = format!("set -o pipefail; export NO_COLOR=1; {command}");
        let mut ran = shell::run(sandbox, &script, self.time, OUTPUT_BYTES).await?;
        // A failure is run again, to tell a flaky test. A hang is not waited out twice.
        let is_repeated = matches!(ran.exit, Exit::Code(1..));
        if is_repeated {
            ran = shell::run(sandbox, &script, self.time, OUTPUT_BYTES).await?;
        }
        ran.output = without_colours(&ran.output);
        Ok(Side {
            command: command.into(),
            is_flaky: is_repeated && ran.succeeded(),
            ran,
            setup_failures: setup.failures,
        })
    }
}
