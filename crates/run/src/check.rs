//! Tries a repository's set-up and tests in a sandbox, with no model and no run.

use std::time::{Duration, Instant};

use anyhow::Result;
use pullwright_protocol::{Actor, Repository};
use pullwright_sandbox::{Sandbox, Spec, shell};
use serde::Serialize;

use crate::{
    Misuse, RepoConfig, Runner,
    git::Custody,
    prompt::HouseRules,
    run::Basis,
    setup::{Occasion, set_up},
    workspace,
};

const TEST_TIME: Duration = Duration::from_secs(30 * 60);
const OUTPUT_BYTES: usize = 4000;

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
    /// `progress` hears each command before it runs.
    pub async fn check(&self, repository: &Repository, progress: impl Fn(&str)) -> Result<Checked> {
        let custody = self.custody(repository, &Actor::Operator).await?;
        let basis = self
            .locate_head(&custody.mirror, repository, &Actor::Operator)
            .await?;
        let rules =
            HouseRules::read(&self.reader(&custody.mirror, repository), &basis.commit).await?;
        let mut basis = self.configure(basis, None, &rules).await?;
        basis.config.test = basis.config.test.or(rules.inferred().test);

        let (objects, image) = (custody.mirror.objects(), basis.config.image.as_deref());
        let spec = Spec {
            label: "check",
            objects: Some(&objects),
            image,
        };
        let sandbox = self
            .sandboxes
            .start(spec)
            .await
            .map_err(Misuse::caused_by)?;
        let checked = tokio::select! {
            checked = self.try_out(&*sandbox, &custody, &basis, progress) => checked,
            () = self.stopping.cancelled() => Err(anyhow::anyhow!("Interrupted.")),
        };
        sandbox.close().await;
        checked
    }

    async fn try_out(
        &self,
        sandbox: &dyn Sandbox,
        custody: &Custody,
        basis: &Basis,
        progress: impl Fn(&str),
    ) -> Result<Checked> {
        workspace::check_out(&self.sandboxes, sandbox, &custody.mirror, basis).await?;
        let (config, start) = (basis.config.clone(), Instant::now());
        config.setup_command().inspect(|command| progress(command));
        let mut report = set_up(self, sandbox, custody, basis, Occasion::Work).await?;
        let (setup_seconds, mut test_output) = (start.elapsed().as_secs_f64(), None);
        match &config.test {
            _ if !report.failures.is_empty() => {}
            None => report.failures.push(
                "No test command was found. Name one with --test, or in .pullwright.toml.".into(),
            ),
            Some(command) => {
                progress(command);
                match shell::run(sandbox, command, TEST_TIME, OUTPUT_BYTES).await? {
                    ran if ran.succeeded() => test_output = Some(ran.output),
                    ran => report.failures.push(format!("The tests failed:\n{ran}")),
                }
            }
        }
        Ok(Checked {
            config,
            setup_seconds,
            was_cached: report.was_cached,
            notes: report.notes,
            failures: report.failures,
            test_output,
        })
    }
}
