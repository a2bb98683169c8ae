//! Each test's result, read from a runner's report. There is one small reader for each format.

pub mod go;
pub mod jest;
pub mod junit;
pub mod libtest;
pub mod lines;
pub mod tap;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

const MAX_NAME_BYTES: usize = 1000;
const MAX_MESSAGE_BYTES: usize = 2000;

/// What stands between the parts of a name, where the runner has no way of its own.
const PATH_SEPARATOR: &str = " › ";

/// One named test's result on one tree, or the failure of a whole unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Test {
    /// Its whole name, as lists show it.
    pub name: String,
    /// The file, package or binary that holds it. Empty where the runner does not say.
    pub unit: String,
    /// Its own name, as its source has it. Empty where this stands for the unit itself.
    pub title: String,
    pub outcome: Outcome,
    /// Why it failed, where the runner says.
    pub message: String,
}

/// How a test ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
    /// It began, and the runner died or was stopped.
    Unfinished,
    /// It passed once and failed once.
    Flaky,
}

/// How far a report goes, from the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    #[default]
    Whole,
    /// The runner stopped before its end.
    CutShort,
    /// The report is malformed, or too large.
    Unreadable,
}

/// What one start of a runner reported.
#[derive(Debug, Default)]
pub struct Report {
    pub tests: Vec<Test>,
    pub extent: Extent,
}

/// The results of one command, by name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Results {
    tests: BTreeMap<String, Test>,
    /// The units that failed as a whole, as when a file cannot be loaded.
    failed_units: HashSet<String>,
    pub extent: Extent,
}

impl Test {
    /// The test at `path` in `unit`. The path holds its groups, and then its title.
    pub fn new(unit: &str, path: &[impl AsRef<str>], outcome: Outcome) -> Self {
        Self::joined(unit, path, PATH_SEPARATOR, outcome)
    }

    /// The same, for a runner that writes `separator` between the parts of a name.
    pub fn joined(unit: &str, path: &[impl AsRef<str>], separator: &str, outcome: Outcome) -> Self {
        let mut parts = vec![unit];
        parts.extend(path.iter().map(AsRef::as_ref));
        parts.retain(|part| !part.is_empty());
        let title = path.last().map_or("", AsRef::as_ref);
        Self {
            name: one_line(&parts.join(separator)),
            unit: unit.into(),
            title: one_line(title),
            outcome,
            message: String::new(),
        }
    }

    /// The failure of `unit` as a whole.
    pub fn failed_unit(unit: &str) -> Self {
        Self::new(unit, &[""], Outcome::Failed)
    }

    /// This test, with the reason for its failure.
    pub fn because(mut self, message: &str) -> Self {
        if self.has_failed() {
            self.message = message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].into();
        }
        self
    }

    pub fn is_unit(&self) -> bool {
        self.title.is_empty()
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::Unfinished)
    }

    pub fn has_passed(&self) -> bool {
        self.outcome == Outcome::Passed
    }

    /// Its title, less the parameters or the subtest that follow the name of its function.
    pub fn function(&self) -> &str {
        self.title.split(['[', '/']).next().unwrap_or_default()
    }

    /// The name for a sentence.
    pub fn short_name(&self) -> &str {
        if self.is_unit() {
            &self.name
        } else {
            &self.title
        }
    }
}

fn one_line(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_NAME_BYTES)].replace(char::is_control, " ")
}

impl Report {
    pub fn empty(extent: Extent) -> Self {
        let tests = Vec::new();
        Self { tests, extent }
    }
}

impl Extent {
    fn whole_if(has_ended: bool) -> Self {
        if has_ended {
            Self::Whole
        } else {
            Self::CutShort
        }
    }
}

impl Results {
    /// Joins reports. A name that repeats gets a number, so that no result hides another.
    pub fn of(reports: Vec<Report>) -> Self {
        let mut results = Self::default();
        let mut counts = HashMap::<String, usize>::new();
        for report in reports {
            results.extent = results.extent.max(report.extent);
            for mut test in report.tests {
                let name = test.name.clone();
                let count = counts.entry(name.clone()).or_insert(1);
                while results.tests.contains_key(&test.name) {
                    *count += 1;
                    test.name = format!("{name} #{count}");
                }
                if test.is_unit() && test.has_failed() {
                    results.failed_units.insert(test.unit.clone());
                }
                results.tests.insert(test.name.clone(), test);
            }
        }
        results
    }

    pub fn get(&self, name: &str) -> Option<&Test> {
        self.tests.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Test> {
        self.tests.values()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Test> {
        self.iter().filter(|test| test.has_failed())
    }

    pub fn passes(&self) -> impl Iterator<Item = &Test> {
        self.iter().filter(|test| test.has_passed())
    }

    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    pub fn is_whole(&self) -> bool {
        self.extent == Extent::Whole
    }

    /// Whether any test ran, as against being skipped or failing to load.
    pub fn has_run_a_test(&self) -> bool {
        self.iter().any(|test| match test.outcome {
            Outcome::Passed | Outcome::Flaky => true,
            Outcome::Failed | Outcome::Unfinished => !test.is_unit(),
            Outcome::Skipped => false,
        })
    }

    /// Whether `unit` failed as a whole, or one that the runner does not name.
    pub fn has_failed_unit(&self, unit: &str) -> bool {
        self.failed_units.contains(unit) || self.failed_units.contains("")
    }

    /// Takes in the results of the same command on the same tree. A test with two results is flaky.
    pub fn merge(&mut self, again: Self) {
        for (name, second) in again.tests {
            match self.tests.get_mut(&name) {
                Some(first) => {
                    let differ = first.has_passed() && second.has_failed()
                        || first.has_failed() && second.has_passed();
                    if differ {
                        first.outcome = Outcome::Flaky;
                    }
                }
                None if self.extent != Extent::Whole => {
                    self.tests.insert(name, second);
                }
                None => {}
            }
        }
        self.extent = self.extent.min(again.extent);
    }
}

/// `path` from the workspace's root.
fn relative(path: &str) -> &str {
    let path = path.strip_prefix("file://").unwrap_or(path);
    path.strip_prefix("/workspace/").unwrap_or(path)
}
