use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What Pullwright saw when it ran the tests itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Proof {
    pub verdict: Verdict,
    /// The verdict, in a sentence.
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// On the base, with only the solution's tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<TestRun>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<TestRun>,
    /// The repository's own `test`, after, where that is another command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<TestRun>,
    pub warnings: Vec<String>,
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
        ];
        runs.into_iter()
            .filter_map(|(name, run)| Some((name, run.as_ref()?)))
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
