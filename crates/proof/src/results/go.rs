//! The events of `go test -json`.

use std::collections::{HashMap, HashSet};

use regex::regex;
use serde::Deserialize;

use super::{Extent, MAX_MESSAGE_BYTES, Outcome, Report, Test};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    #[serde(default)]
    package: String,
    test: Option<String>,
    #[serde(default)]
    output: String,
}

/// A package whose tests are under way.
#[derive(Default)]
struct Package {
    /// The output so far of each test that has begun.
    running: HashMap<String, String>,
    /// The tests that have a failed subtest, which answers for that.
    failed_parents: HashSet<String>,
    has_failed_test: bool,
    has_panicked: bool,
}

pub fn read(text: &str) -> Report {
    let mut report = Report::empty(Extent::whole_if(!text.is_empty()));
    let mut packages = HashMap::<String, Package>::new();
    for line in text.lines() {
        match serde_json::from_str::<Event>(line) {
            Ok(event) if !event.package.is_empty() => take_in(event, &mut packages, &mut report),
            Ok(_) => {}
            // Before Go 1.24, this line is plain text.
            Err(_) => {
                if let Some(found) =
                    regex!(r"^FAIL\s+(\S+) \[(build|setup) failed\]").captures(line)
                {
                    report.tests.push(Test::failed_unit(&found[1]));
                }
            }
        }
    }
    for (name, package) in packages {
        report.extent = Extent::CutShort;
        report.tests.extend(package.unfinished(&name));
    }
    report
}

fn take_in(event: Event, packages: &mut HashMap<String, Package>, report: &mut Report) {
    let unit = event.package;
    let outcome = match event.action.as_str() {
        "pass" => Some(Outcome::Passed),
        "fail" => Some(Outcome::Failed),
        "skip" => Some(Outcome::Skipped),
        _ => None,
    };
    let package = packages.entry(unit.clone()).or_default();
    package.has_panicked |= event.output.starts_with("panic: ");
    match (event.test, outcome) {
        (Some(name), _) if name.starts_with("Benchmark") => {}
        (Some(name), None) if event.action == "run" => {
            package.running.insert(name, String::new());
        }
        (Some(name), None) => {
            if let Some(output) = package.running.get_mut(&name)
                && output.len() < MAX_MESSAGE_BYTES
            {
                *output += &event.output;
            }
        }
        (Some(name), Some(outcome)) => {
            let output = package.running.remove(&name).unwrap_or_default();
            if outcome == Outcome::Failed {
                package.has_failed_test = true;
                let parents = name
                    .match_indices('/')
                    .map(|(end, _)| name[..end].to_owned());
                package.failed_parents.extend(parents);
            }
            let outcome = if package.failed_parents.contains(&name) {
                Outcome::Passed
            } else {
                outcome
            };
            report
                .tests
                .push(Test::new(&unit, &[name], outcome).because(&output));
        }
        (None, Some(outcome)) => {
            let package = packages.remove(&unit).unwrap_or_default();
            let has_failed = outcome == Outcome::Failed;
            // A panic or an exit ends the package's process, and its later tests never run.
            if has_failed && package.has_panicked || !package.running.is_empty() {
                report.extent = Extent::CutShort;
            } else if has_failed && !package.has_failed_test {
                report.tests.push(Test::failed_unit(&unit));
            }
            report.tests.extend(package.unfinished(&unit));
        }
        (None, None) => {}
    }
}

impl Package {
    fn unfinished(self, unit: &str) -> impl Iterator<Item = Test> {
        let test = |(name, output): (String, String)| {
            Test::new(unit, &[name], Outcome::Unfinished).because(&output)
        };
        self.running.into_iter().map(test)
    }
}
