//! The JSON report of Jest, which Vitest writes too.

use serde::Deserialize;

use super::{Extent, Outcome, Report, Test, relative};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    test_results: Vec<File>,
    #[serde(default)]
    was_interrupted: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

pub fn read(text: &str) -> Report {
    // The file is made empty at the start, and written at the end.
    if text.is_empty() {
        return Report::empty(Extent::CutShort);
    }
    let Ok(run) = serde_json::from_str::<Run>(text) else {
        return Report::empty(Extent::Unreadable);
    };
    let mut report = Report::empty(Extent::whole_if(!run.was_interrupted));
    for file in run.test_results {
        let unit = relative(&file.name);
        let names_a_failure = file
            .assertion_results
            .iter()
            .any(|case| case.status == "failed");
        if file.status == "failed" && !names_a_failure {
            let message = file.message.unwrap_or_default();
            report.tests.push(Test::failed_unit(unit).because(&message));
        }
        for case in file.assertion_results {
            report.tests.push(test(unit, case));
        }
    }
    report
}

fn test(unit: &str, case: Case) -> Test {
    let outcome = match case.status.as_str() {
        "passed" => Outcome::Passed,
        "failed" => Outcome::Failed,
        _ => Outcome::Skipped,
    };
    let mut path = case.ancestor_titles;
    path.push(case.title);
    let message = case.failure_messages.unwrap_or_default().join("\n");
    Test::new(unit, &path, outcome).because(&message)
}
