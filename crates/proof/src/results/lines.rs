//! The report that our own reporters write for pytest, unittest, Node's runner and Mocha.
//!
//! It has one JSON object a line, each written as it happens, so a crash loses nothing before it.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Extent, Outcome, Report, Test, relative};

/// One line of the report.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line {
    Begin,
    /// An `unfinished` result marks a test's start, and its next result replaces it.
    Test {
        file: String,
        path: Vec<String>,
        outcome: Outcome,
        #[serde(default)]
        message: String,
    },
    End,
}

pub fn read(text: &str) -> Report {
    let mut report = Report::default();
    let mut open_sessions = 0;
    let mut under_way = HashMap::new();
    for line in text.lines() {
        match serde_json::from_str(line) {
            Ok(Line::Begin) => open_sessions += 1,
            Ok(Line::End) => open_sessions -= 1,
            Ok(Line::Test {
                file,
                path,
                outcome,
                message,
            }) => {
                let test = test(relative(&file), &path, outcome).because(&message);
                if outcome == Outcome::Unfinished {
                    under_way.insert(test.name.clone(), report.tests.len());
                    report.tests.push(test);
                } else if let Some(index) = under_way.remove(&test.name) {
                    report.tests[index] = test;
                } else {
                    report.tests.push(test);
                }
            }
            Err(_) => report.extent = Extent::CutShort,
        }
    }
    if open_sessions != 0 || text.is_empty() {
        report.extent = Extent::CutShort;
    }
    report
}

fn test(file: &str, path: &[String], outcome: Outcome) -> Test {
    if file.ends_with(".py") {
        Test::joined(file, path, "::", outcome)
    } else {
        Test::new(file, path, outcome)
    }
}
