//! What the tests show of a change.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Requirement;

/// What Pullwright saw when it ran the tests itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Proof {
    pub verdict: Verdict,
    /// Why, in one line. Names of tests stand in backticks.
    pub reason: String,
    #[serde(default)]
    pub tests: TestLists,
    /// The parts of the fix whose absence no fixed test notices.
    #[serde(default)]
    pub untested_changes: Vec<LineRange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The set-up that the model added, on every side.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup_command: Option<String>,
    /// The suite that the model named, where that was used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite_command: Option<String>,
    /// On the base, with only the solution's tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<TestRun>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<TestRun>,
    /// The repository's suite, after, where that is another command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<TestRun>,
    /// The base's tests on the solution's code, where some were changed or removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_tests: Option<TestRun>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lint: Option<TestRun>,
    /// What a person should look at.
    pub warnings: Vec<String>,
    /// What is good to know, and holds nothing back.
    #[serde(default)]
    pub notes: Vec<String>,
    /// Shell commands that repeat it in a checkout of the solution.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<String>,
}

impl Proof {
    /// The commands that were run, each under the name that people see.
    pub fn runs(&self) -> impl Iterator<Item = (&'static str, &TestRun)> {
        let runs = [
            ("Before", &self.before),
            ("After", &self.after),
            ("The repository's tests", &self.suite),
            ("The old tests on the new code", &self.old_tests),
            ("Lint", &self.lint),
        ];
        runs.into_iter()
            .filter_map(|(name, run)| Some((name, run.as_ref()?)))
    }

    /// The verdict and its reason, in one line.
    pub fn headline(&self) -> String {
        format!("{}: {}", self.verdict.capitalised(), self.reason)
    }

    /// Whether its tests fail, or were to run and could not.
    pub fn is_unsound(&self) -> bool {
        match self.verdict {
            Verdict::Failing => true,
            Verdict::Untested => self.command.is_some(),
            Verdict::Passing | Verdict::Proven => false,
        }
    }

    /// Why it does not meet `required`, if it does not.
    pub fn shortfall(&self, required: Requirement) -> Option<String> {
        let required = required.verdict();
        if self.verdict < required {
            return Some(format!(
                "It is {}, and {required} is required.",
                self.verdict
            ));
        }
        if !self.warnings.is_empty() {
            return Some(format!(
                "It has warnings, and a clean {required} is required."
            ));
        }
        None
    }
}

/// The tests that say something about a change, by name. Where exit codes decide, a command is one test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TestLists {
    /// How many pass with the change, the fixed ones included.
    pub passed: u32,
    /// They fail without the change, and pass with it.
    pub fixed: Vec<String>,
    /// They fail with the change, or are never reached, and did not fail on the base.
    pub broken: Vec<String>,
    /// They still pass only because the change rewrote them or their data.
    pub changed: Vec<String>,
    /// They passed on the base, and are now skipped or gone.
    pub removed: Vec<String>,
    /// They fail on the base too.
    pub already_failing: Vec<String>,
    /// They gave two results on one tree.
    pub flaky: Vec<String>,
}

impl TestLists {
    /// The lists that are not empty, each under the name that people see.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let lists: [(_, &[String]); _] = [
            ("Broken", &self.broken),
            ("Fixed", &self.fixed),
            ("Changed", &self.changed),
            ("Removed", &self.removed),
            ("Already failing", &self.already_failing),
            ("Flaky", &self.flaky),
        ];
        lists.into_iter().filter(|(_, names)| !names.is_empty())
    }
}

/// Lines of a file, counted from 1 in the change's version of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct LineRange {
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
}

impl fmt::Display for LineRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.start_line)?;
        if self.end_line > self.start_line {
            write!(f, "-{}", self.end_line)?;
        }
        Ok(())
    }
}

/// What the tests show of a change, from the weakest to the strongest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Failing,
    #[default]
    Untested,
    Passing,
    Proven,
}

impl Verdict {
    /// Its name at the start of a line.
    pub fn capitalised(self) -> &'static str {
        match self {
            Self::Failing => "Failing",
            Self::Untested => "Untested",
            Self::Passing => "Passing",
            Self::Proven => "Proven",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One command on one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TestRun {
    pub command: String,
    pub passed: bool,
    pub output: String,
}
