//! What one command did on one tree.

use std::time::Duration;

use pullwright_protocol::TestRun;
use pullwright_sandbox::{cut::shorten, shell::Exit};
use serde::{Deserialize, Serialize};

use crate::results::{Results, Test};

const SHOWN_BYTES: usize = 8000;

/// One command on one tree, with each test's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub command: String,
    pub output: String,
    pub end: End,
    /// The lines or other steps of the command that failed.
    pub failed_steps: Vec<String>,
    /// `None` where no reader knows the runner, so that `end` decides.
    pub results: Option<Results>,
    /// Whether the results are a runner's own report, and not what the command printed.
    pub has_runner: bool,
    /// The command passed once, and failed once.
    pub is_flaky: bool,
    pub time: Duration,
    /// What went wrong as its sandbox was set up.
    pub setup_failure: Option<String>,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Passed,
    Failed,
    /// By a signal, as in a crash, or for printing without end.
    Killed,
    TimedOut,
}

impl End {
    pub fn of(exit: Exit) -> Self {
        // SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL and SIGSEGV. Some runners exit with their count of failures.
        const CRASHES: [i32; 6] = [132, 134, 135, 136, 137, 139];
        match exit {
            Exit::Code(0) => Self::Passed,
            Exit::Code(code) if CRASHES.contains(&code) => Self::Killed,
            Exit::Code(_) => Self::Failed,
            Exit::Flooded => Self::Killed,
            Exit::TimedOut(_) => Self::TimedOut,
        }
    }
}

impl Trial {
    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.results.iter().flat_map(Results::iter)
    }

    pub fn failures(&self) -> impl Iterator<Item = &Test> {
        self.results.iter().flat_map(Results::failures)
    }

    pub fn passes(&self) -> impl Iterator<Item = &Test> {
        self.results.iter().flat_map(Results::passes)
    }

    pub fn test(&self, name: &str) -> Option<&Test> {
        self.results.as_ref()?.get(name)
    }

    pub fn has_run_a_test(&self) -> bool {
        self.results.as_ref().is_some_and(Results::has_run_a_test)
    }

    /// Whether a runner stopped before its end, or its report cannot be read.
    pub fn is_cut_short(&self) -> bool {
        match &self.results {
            Some(results) => !results.is_whole(),
            None => self.end == End::TimedOut,
        }
    }

    /// Whether anything went wrong, whatever the exit code says.
    pub fn has_failed(&self) -> bool {
        self.end != End::Passed || self.is_cut_short() || self.failures().next().is_some()
    }

    /// Whether a failure kept the command from reaching `test`, for which it has no result.
    pub fn has_missed(&self, test: &Test) -> bool {
        match &self.results {
            Some(results) if results.is_empty() => self.has_failed(),
            Some(results) => !results.is_whole() || results.has_failed_unit(&test.unit),
            None => self.has_failed(),
        }
    }

    /// Whether something fails here that did not fail in `base`.
    pub fn fails_beyond(&self, base: &Self) -> bool {
        let is_new = |test: &Test| !base.test(&test.name).is_some_and(Test::has_failed);
        let is_new_step = |step| !base.failed_steps.contains(step);
        self.failures().any(is_new)
            || self.failed_steps.iter().any(is_new_step)
            || self.is_cut_short() && !base.is_cut_short()
    }

    /// Takes in a second run of the same command on the same tree. Only what failed both times has failed.
    pub fn merge(&mut self, again: Self) {
        self.is_flaky = self.has_failed() != again.has_failed();
        self.failed_steps
            .retain(|step| again.failed_steps.contains(step));
        if again.end == End::Passed {
            self.end = End::Passed;
        }
        if self.is_flaky && again.has_failed() {
            self.output = again.output;
        }
        match (&mut self.results, again.results) {
            (Some(results), Some(second)) => results.merge(second),
            (None, second) => self.results = second,
            (Some(_), None) => {}
        }
    }

    /// The trial as people see it.
    pub fn shown(&self) -> TestRun {
        TestRun {
            command: self.command.clone(),
            passed: !self.has_failed(),
            output: shorten(&self.output, SHOWN_BYTES),
        }
    }
}
