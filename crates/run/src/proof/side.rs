//! Runs tests on one tree, in a sandbox that has seen nothing else.

use std::time::Duration;

use anyhow::Result;
use pullwright_protocol::Oid;
use pullwright_sandbox::{
    Sandbox, Spec,
    shell::{self, Exit, Ran},
};

use crate::{
    Runner,
    git::Custody,
    run::Basis,
    setup::{Purpose, set_up},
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

pub struct Side {
    /// One for each command.
    pub trials: Vec<Trial>,
    pub setup_failures: Vec<String>,
}

pub struct Trial {
    pub ran: Ran,
    /// It failed, and then passed.
    pub is_flaky: bool,
}

impl Trial {
    pub fn failed(&self) -> bool {
        !self.ran.succeeded()
    }
}

impl Lab<'_> {
    /// `None` is the untouched base.
    pub async fn side(&self, tree: Option<&Oid>, commands: &[&str]) -> Result<Side> {
        let (objects, image) = (self.custody.mirror.objects(), self.basis.config.image.as_deref());
        let sandbox =
            self.runner.sandboxes.start(Spec { label: &self.label, objects: Some(&objects), image }).await?;
        let side = self.run(&*sandbox, tree, commands).await;
        sandbox.close().await;
        side
    }

    async fn run(&self, sandbox: &dyn Sandbox, tree: Option<&Oid>, commands: &[&str]) -> Result<Side> {
        let Self { runner, custody, basis, .. } = *self;
        workspace::check_out(&runner.sandboxes, sandbox, custody, basis).await?;
        let setup_failures = set_up(runner, sandbox, custody, basis, Purpose::Proof(tree)).await?.failures;
        let minutes = basis.config.max_test_minutes.map_or(DEFAULT_MINUTES, |minutes| minutes.0);
        let time = Duration::from_secs_f64(minutes.min(runner.limits.minutes).min(1e6) * 60.0);

        let mut trials = Vec::new();
        for command in commands {
            let run = || shell::run(sandbox, command, time, OUTPUT_BYTES);
            trials.push(match run().await? {
                // A hang is not waited out twice.
                Ran { exit: Exit::Code(1..), .. } => {
                    run().await.map(|ran| Trial { is_flaky: ran.succeeded(), ran })?
                }
                ran => Trial { ran, is_flaky: false },
            });
        }
        Ok(Side { trials, setup_failures })
    }
}
