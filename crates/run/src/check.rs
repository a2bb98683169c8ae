//! Tries a repository's set-up and tests in a sandbox, with no model and no run.

use std::{io::ErrorKind, path::Path, time::Duration};

use anyhow::{Context, Result};
use pullwright_proof::{Project, Tryout, setup::Occasion};
use pullwright_protocol::{Actor, Refusal, RepoConfig, Repository, parse_toml};
use pullwright_sandbox::cut::shorten;
use serde::Serialize;

use crate::{Runner, repository::settle, rules::HouseRules};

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
    /// How many tests pass and fail, where the suite runs well enough for a proof.
    pub counts: Option<String>,
    /// Where it does not, what to do.
    pub remedy: Option<String>,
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
            .locate_head(&custody.mirror, repository, None, &Actor::Operator)
            .await?;
        let rules =
            HouseRules::read(&self.reader(&custody.mirror, repository), &base.commit).await?;
        let overrides = overrides.or(self.operators_config(&base.repository, None).await);
        let own = match repository {
            Repository::Local { path, .. } => settings_in_folder(path)?,
            Repository::Github(_) => None,
        };
        let own = own.map_or_else(|| rules.config(), Ok)?;
        settle(&mut base, overrides.or(own), &rules, &self.sandboxes);
        base.config.require = base.config.require.max(self.require);

        let project = self.project(&base, custody, &self.sandboxes, "check".into());
        let sandbox = project.start_sandbox().await.map_err(Refusal::misuse)?;
        let tryout = Tryout::run(&project, &*sandbox, Occasion::Work, TEST_TIME, progress);
        let tryout = self.stopping.run_until_cancelled(tryout).await;
        sandbox.close().await;
        Ok(checked(&project, tryout.context("Interrupted.")??))
    }
}

/// The settings in a person's own folder as they are now, so that they can be tried before they are committed.
fn settings_in_folder(folder: &Path) -> Result<Option<RepoConfig>> {
    match std::fs::read(folder.join(RepoConfig::FILE)) {
        Ok(file) => parse_toml(RepoConfig::FILE, &file).map(Some),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).context(format!("Cannot read {}", RepoConfig::FILE)),
    }
}

fn checked(project: &Project, tryout: Tryout) -> Checked {
    let is_fit = tryout.fault().is_none();
    let mut checked = Checked {
        config: project.config.clone(),
        setup_seconds: tryout.setup_time.as_secs_f64(),
        was_cached: tryout.setup.was_cached,
        counts: is_fit.then(|| tryout.counts()),
        remedy: (!is_fit).then(|| tryout.remedy(project)),
        notes: [tryout.setup.missing_parts, tryout.setup.notes].concat(),
        failures: tryout.setup.failures,
        test_output: None,
    };
    match tryout.suite {
        Some(suite) if suite.has_failed() => {
            let output = shorten(&suite.output, OUTPUT_BYTES);
            checked
                .failures
                .push(format!("The tests failed:\n{output}"));
        }
        Some(suite) => checked.test_output = Some(shorten(&suite.output, OUTPUT_BYTES)),
        None if checked.failures.is_empty() => {
            let failure =
                "No test command was found. Name one with --test, or in .pullwright.toml.";
            checked.failures.push(failure.into());
        }
        None => {}
    }
    checked
}
