//! Tries a repository's set-up and tests in a sandbox, with no model and no run.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use pullwright_proof::{
    Project, runners,
    setup::{Occasion, set_up},
    workspace,
};
use pullwright_protocol::{Actor, Refusal, RepoConfig, Repository};
use pullwright_sandbox::{Sandbox, cut::shorten};
use serde::Serialize;

use crate::{Runner, repository::configure, rules::HouseRules};

const TEST_TIME: Duration = Duration::from_secs(30 * 60);
const OUTPUT_BYTES: usize = 4000;

/// What `pullwright check` found.
#[derive(Serialize)]
pub struct Checked {
    pub config: RepoConfig,
    pub setup_seconds: f64,
    pub was_cached: bool,
    pub notes: Vec<String>,
    /// Empty where everything worked.
    pub failures: Vec<String>,
    pub test_output: Option<String>,
}

impl Runner {
    /// Sets a repository up and runs its tests. `progress` hears each command before it runs.
    pub async fn check(
        &self,
        repository: &Repository,
        overrides: RepoConfig,
        progress: impl Fn(&str),
    ) -> Result<Checked> {
        let custody = self.custody(repository)?;
        let mut base = self
            .locate_head(&custody.mirror, repository, &Actor::Operator)
            .await?;
        let rules =
            HouseRules::read(&self.reader(&custody.mirror, repository), &base.commit).await?;
        let overrides = overrides.or(self.operators_config(&base.repository, None).await);
        base.config = configure(overrides, &rules, &self.sandboxes)?;
        base.config.require = base.config.require.max(self.require);
        base.has_submodules = rules.has_submodules();

        let project = self.project(&base, custody, &self.sandboxes, "check".into());
        let sandbox = project.start_sandbox().await.map_err(Refusal::misuse)?;
        let checked = self
            .stopping
            .run_until_cancelled(try_out(&project, &*sandbox, progress))
            .await;
        sandbox.close().await;
        checked.context("Interrupted.")?
    }
}

async fn try_out(
    project: &Project,
    sandbox: &dyn Sandbox,
    progress: impl Fn(&str),
) -> Result<Checked> {
    workspace::check_out(project, sandbox).await?;
    let config = &project.config;
    if let Some(command) = config.setup_command() {
        progress(command);
    }
    let start = Instant::now();
    let setup = set_up(project, sandbox, Occasion::Work).await?;
    let mut checked = Checked {
        config: config.clone(),
        setup_seconds: start.elapsed().as_secs_f64(),
        was_cached: setup.was_cached,
        notes: [setup.missing_parts, setup.notes].concat(),
        failures: setup.failures,
        test_output: None,
    };
    if !checked.failures.is_empty() {
        return Ok(checked);
    }
    let Some(command) = config.suite_command() else {
        let failure = "No test command was found. Name one with --test, or in .pullwright.toml.";
        checked.failures.push(failure.into());
        return Ok(checked);
    };
    progress(command);
    runners::install(sandbox).await?;
    let trial = runners::run(sandbox, config, command, TEST_TIME.into()).await?;
    let output = shorten(&trial.output, OUTPUT_BYTES);
    if trial.has_failed() {
        checked
            .failures
            .push(format!("The tests failed:\n{output}"));
    } else {
        checked.test_output = Some(output);
    }
    Ok(checked)
}
