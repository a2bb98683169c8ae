//! Runs tests on one tree, in a sandbox that has seen nothing else.

use std::time::Duration;

use anyhow::Result;
use pullwright_protocol::Oid;
use pullwright_sandbox::{
    Sandbox, Spec,
    shell::{self, Exit, Ran},
};

use super::signs::without_colours;
use crate::{
    Runner,
    git::Custody,
    run::Basis,
    setup::{Occasion, set_up},
    workspace,
};

const DEFAULT_MINUTES: f64 = 15.0;
/// Searched for a runner's summary. Less is shown.
const OUTPUT_BYTES: usize = 400_000;

pub struct Lab<'a> {
    pub runner: &'a Runner,
    pub custody: &'a Custody,
    pub basis: &'a Basis,
    pub label: String,
}

/// One command on one tree.
pub struct Side {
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

impl Lab<'_> {
    /// `None` is the untouched base.
    pub async fn side(&self, tree: Option<&Oid>, command: &str) -> Result<Side> {
        let (objects, image) = (
            self.custody.mirror.objects(),
            self.basis.config.image.as_deref(),
        );
        let sandbox = self
            .runner
            .sandboxes
            .start(Spec {
                label: &self.label,
                objects: Some(&objects),
                image,
            })
            .await?;
        let side = self.run(&*sandbox, tree, command).await;
        sandbox.close().await;
        side
    }

    async fn run(&self, sandbox: &dyn Sandbox, tree: Option<&Oid>, command: &str) -> Result<Side> {
        let Self {
            runner,
            custody,
            basis,
            ..
        } = *self;
        workspace::check_out(&runner.sandboxes, sandbox, &custody.mirror, basis).await?;
        let setup_failures = set_up(runner, sandbox, custody, basis, Occasion::Proof(tree))
            .await?
            .failures;
        let minutes = basis
            .config
            .max_test_minutes
            .map_or(DEFAULT_MINUTES, |minutes| minutes.0);
        let time = Duration::from_secs_f64(minutes.min(runner.limits.minutes).min(1e6) * 60.0);

        // A pipe into `tail` must not hide a failure.
        let command = &format!("set -o pipefail; export NO_COLOR=1; {command}");
        let mut ran = shell::run(sandbox, command, time, OUTPUT_BYTES).await?;
        // A hang is not waited out twice.
        let is_repeated = matches!(ran.exit, Exit::Code(1..));
        if is_repeated {
            ran = shell::run(sandbox, command, time, OUTPUT_BYTES).await?;
        }
        ran.output = without_colours(&ran.output);
        Ok(Side {
            is_flaky: is_repeated && ran.succeeded(),
            ran,
            setup_failures,
        })
    }
}
