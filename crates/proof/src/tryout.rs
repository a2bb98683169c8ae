//! A project's set-up and suite, tried once in a fresh sandbox.

use std::time::{Duration, Instant};

use anyhow::Result;
use pullwright_protocol::{Proof, TestLists, Verdict};
use pullwright_sandbox::Sandbox;

use crate::{
    Judgement, Project, Trial,
    judge::{
        causes::{missing_dependency, obstacle},
        sentences::{form, number, quoted},
    },
    recipe::suite_recipe,
    results::Test,
    runners,
    setup::{self, Occasion, remedy},
    trial::End,
    workspace,
};

/// What came of a project's settings.
pub struct Tryout {
    pub setup: setup::Report,
    pub setup_time: Duration,
    /// `None` where set-up failed, or there is no suite.
    pub suite: Option<Trial>,
}

impl Tryout {
    /// Tries `project` in an empty `sandbox`. The suite may take `time`, and `progress` hears each command before it runs.
    pub async fn run(
        project: &Project,
        sandbox: &dyn Sandbox,
        occasion: Occasion<'_>,
        time: Duration,
        progress: impl Fn(&str),
    ) -> Result<Self> {
        workspace::check_out(project, sandbox).await?;
        let config = &project.config;
        if let Some(command) = config.setup_command() {
            progress(command);
        }
        let start = Instant::now();
        let mut tryout = Self {
            setup: Box::pin(setup::set_up(project, sandbox, occasion)).await?,
            setup_time: start.elapsed(),
            suite: None,
        };
        if let Some(command) = config.suite_command()
            && tryout.setup.failures.is_empty()
        {
            progress(command);
            runners::install(sandbox).await?;
            tryout.suite =
                Some(Box::pin(runners::run(sandbox, config, command, time.into())).await?);
        }
        Ok(tryout)
    }

    /// Why the suite cannot serve a proof, in one line. A few tests that fail do not keep it from that.
    pub fn fault(&self) -> Option<String> {
        if !self.setup.failures.is_empty() {
            return Some("set-up fails.".into());
        }
        let Some(suite) = &self.suite else {
            return Some("no command for the suite is known.".into());
        };
        let passed = suite.passes().count();
        if suite.end == End::TimedOut {
            Some("the suite runs out of time.".into())
        } else if passed == 0 && (suite.has_failed() || suite.results.is_some()) {
            Some(match obstacle(suite) {
                Some(cause) => format!("the suite cannot start: {}.", quoted(&cause)),
                None => "no test is seen to pass.".into(),
            })
        } else if suite.is_cut_short() {
            Some("the suite stops halfway.".into())
        } else {
            (suite.failures().count() > passed).then(|| "most tests fail.".into())
        }
    }

    /// How many tests pass and fail, as a clause.
    pub fn counts(&self) -> String {
        let Some(suite) = self.suite.as_ref().filter(|it| it.results.is_some()) else {
            return "the suite passes, by its exit code".into();
        };
        let (passed, failed) = (suite.passes().count(), suite.failures().count());
        let mut clause = format!(
            "{} {}",
            number(passed),
            form(passed, "test passes", "tests pass")
        );
        if failed > 0 {
            clause += &format!(", and {} {}", number(failed), form(failed, "fails", "fail"));
        }
        clause
    }

    /// This, as the proof of a change that only brings the settings.
    pub async fn judge(&self, project: &Project) -> Result<Judgement> {
        let failures = || self.suite.iter().flat_map(Trial::failures);
        let mut proof = Proof {
            verdict: Verdict::Passing,
            reason: format!("in a fresh sandbox with these settings, {}.", self.counts()),
            tests: TestLists {
                passed: self.suite.iter().flat_map(Trial::passes).count() as u32,
                already_failing: failures().map(|test| test.name.clone()).collect(),
                ..TestLists::default()
            },
            command: project.config.suite_command().map(String::from),
            after: self.suite.as_ref().map(Trial::shown),
            warnings: self.setup.failures.clone(),
            notes: self.setup.missing_parts.clone(),
            repeat: suite_recipe(project).await?,
            ..Proof::default()
        };
        let lacks_something =
            |test: &&Test| test.is_unit() || missing_dependency(&test.message).is_some();
        let mut needs_repair = true;
        if let Some(fault) = self.fault() {
            proof.verdict = Verdict::Failing;
            proof.reason = format!("in a fresh sandbox with these settings, {fault}");
        } else if let Some(test) = failures().find(lacks_something) {
            let name = quoted(&test.name);
            proof
                .warnings
                .push(format!("{name} cannot load, so set-up may lack something."));
        } else {
            needs_repair = false;
        }
        if proof.verdict == Verdict::Passing && proof.tests.passed == 0 {
            proof.warnings.push("No reader knows the suite's runner, so no test was seen to run. `test_report` can name its JUnit files.".into());
        }
        Ok(Judgement {
            proof,
            needs_repair,
        })
    }

    /// What a person can do about its fault.
    pub fn remedy(&self, project: &Project) -> String {
        let output = self.suite.as_ref().map(|suite| suite.output.clone());
        remedy(
            &project.sandboxes.backend,
            &self.setup.failure().or(output).unwrap_or_default(),
        )
    }
}
