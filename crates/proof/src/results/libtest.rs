//! What `cargo test` prints. Stable Rust has no structured report.
//!
//! A test may print anything, so a binary's results count as whole only where its summary adds up to them.

use std::collections::HashMap;

use regex::regex;

use super::{Extent, MAX_MESSAGE_BYTES, Outcome, Report, Test};

/// One test binary, from its line "running 3 tests" on.
struct Binary {
    unit: String,
    expected: usize,
    /// Each test's name as it is printed, and its outcome.
    tests: Vec<(String, Outcome)>,
    /// What each failed test printed.
    outputs: HashMap<String, String>,
    /// The test whose output is being read.
    quoted: Option<String>,
    /// The names in the last list of failures.
    failed: Option<Vec<String>>,
}

pub fn read(text: &str) -> Report {
    let mut report = Report::default();
    let mut unit = String::new();
    let mut open: Option<Binary> = None;
    let mut has_begun = false;
    for line in text.lines() {
        if let Some(binary) = &mut open {
            if binary.is_summed_up_by(line) {
                report
                    .tests
                    .extend(open.take().map(Binary::finish).unwrap_or_default());
            } else if regex!(r"^error: (doc)?test failed, to rerun").is_match(line) {
                cut_short(&mut report, open.take());
            } else {
                binary.read(line);
            }
        } else if let Some(found) =
            regex!(r"^\s+(?:Running .*[/(]([^/(]+)-[0-9a-f]{16}\)?|Doc-tests (\S+))$")
                .captures(line)
        {
            unit = found
                .get(1)
                .or(found.get(2))
                .map_or("", |it| it.as_str())
                .into();
        } else if let Some(found) = regex!(r"^running (\d+) tests?$").captures(line) {
            open = Some(Binary::new(&unit, found[1].parse().unwrap_or(0)));
            has_begun = true;
        } else if line.starts_with("error: could not compile") {
            report.extent = Extent::CutShort;
        }
    }
    cut_short(&mut report, open);
    if !has_begun && !text.contains("Finished") {
        report.extent = Extent::CutShort;
    }
    report
}

fn cut_short(report: &mut Report, binary: Option<Binary>) {
    if let Some(binary) = binary {
        report.extent = Extent::CutShort;
        report.tests.extend(binary.into_tests());
    }
}

impl Binary {
    fn new(unit: &str, expected: usize) -> Self {
        Self {
            unit: unit.into(),
            expected,
            tests: Vec::new(),
            outputs: HashMap::new(),
            quoted: None,
            failed: None,
        }
    }

    fn read(&mut self, line: &str) {
        if line == "failures:" {
            self.failed = Some(Vec::new());
            self.quoted = None;
        } else if let Some(found) = regex!(r"^---- (.+) stdout ----$").captures(line) {
            self.quoted = Some(found[1].into());
        } else if let Some(name) = &self.quoted {
            let output = self.outputs.entry(name.clone()).or_default();
            if output.len() < MAX_MESSAGE_BYTES {
                *output += &format!("{line}\n");
            }
        } else if let Some(failed) = &mut self.failed {
            failed.extend(line.strip_prefix("    ").map(String::from));
        } else if let Some(found) =
            regex!(r"test (\S+|\S+ - .*\(line \d+\))(?: - [a-z ]+)? \.\.\. (.*)").captures(line)
        {
            let outcome = match &found[2] {
                "ok" => Outcome::Passed,
                "FAILED" => Outcome::Failed,
                rest if rest.starts_with("ignored") => Outcome::Skipped,
                // It has not ended, or a program that it started has printed here.
                _ => Outcome::Unfinished,
            };
            self.tests.push((found[1].into(), outcome));
        }
    }

    fn is_summed_up_by(&self, line: &str) -> bool {
        let summary = regex!(
            r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured"
        );
        let Some(found) = summary.captures(line) else {
            return false;
        };
        let count = |index: usize| found[index].parse::<u32>().unwrap_or(0) as usize;
        let listed_failures = self.failed.as_ref().map_or(0, Vec::len);
        (1..=4).map(count).sum::<usize>() == self.expected
            && self.tests.len() >= self.expected
            && count(2) == listed_failures
    }

    /// The tests of a binary that has ended. Its list of failures says which they were.
    fn finish(mut self) -> Vec<Test> {
        for name in self.failed.take().unwrap_or_default() {
            self.outputs.entry(name).or_default();
        }
        for (name, outcome) in &mut self.tests {
            if *outcome == Outcome::Unfinished {
                let has_failed = self.outputs.contains_key(name);
                *outcome = if has_failed {
                    Outcome::Failed
                } else {
                    Outcome::Passed
                };
            }
        }
        self.into_tests()
    }

    fn into_tests(mut self) -> Vec<Test> {
        // A doc test's line moves with the code, so those of one item are known by their order.
        self.tests.sort_by_cached_key(|(name, _)| {
            let (item, line) = without_line(name);
            (item.to_owned(), line)
        });
        let test = |(name, outcome): &(String, Outcome)| {
            let path = Vec::from_iter(without_line(name).0.split("::"));
            let output = self.outputs.get(name).map_or("", String::as_str);
            Test::joined(&self.unit, &path, "::", *outcome).because(output)
        };
        self.tests.iter().map(test).collect()
    }
}

/// The name and the line of a doc test such as `src/lib.rs - add (line 3)`.
fn without_line(name: &str) -> (&str, u32) {
    match name.rsplit_once(" (line ") {
        Some((item, line)) => (item, line.trim_end_matches(')').parse().unwrap_or(0)),
        None => (name, 0),
    }
}
