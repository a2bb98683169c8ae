//! Notices a change to how tests are run, which can make them pass and mend nothing.

use pullwright_git::Diff;
use regex::regex;

use super::{
    names::{is_build_file, is_manifest, is_test_settings},
    patch::{ChangedLines, changed_lines},
};

const MAX_NAMED: usize = 5;

/// A warning, where `diff` changes the settings of a test runner or of CI.
pub fn settings_warning(diff: &Diff) -> Option<String> {
    let mut paths = changed_settings(diff);
    if paths.is_empty() {
        return None;
    }
    let more = if paths.len() > MAX_NAMED {
        " and more"
    } else {
        ""
    };
    paths.truncate(MAX_NAMED);
    Some(format!(
        "Test or CI configuration changed: {}{more}.",
        paths.join(", ")
    ))
}

/// The files in which `diff` changes the settings of a test runner or of CI.
pub fn changed_settings(diff: &Diff) -> Vec<&str> {
    let files = changed_lines(&diff.shown);
    let no_lines = ChangedLines::default();
    let mut paths = Vec::from_iter(diff.changes.iter().flat_map(|change| change.paths()));
    paths.retain(|path| changes_settings(path, files.get(*path).unwrap_or(&no_lines)));
    paths
}

fn changes_settings(path: &str, ChangedLines { added, removed }: &ChangedLines) -> bool {
    let is_about_tests = |line: &&str| {
        regex!(r"(?i)(\b|_|py|vi|c|doc)test|addopts|harness|\b(jest|mocha|ava|surefire)\b")
            .is_match(line)
    };
    // A build file has to gain lines for a new test. Only what it loses can leave one out.
    let loses_a_test = removed
        .iter()
        .filter(|line| is_about_tests(line))
        .any(|old| {
            let has_its_words = |new: &&str| {
                old.split_whitespace()
                    .all(|word| new.contains(word.trim_end_matches(')')))
            };
            !added.iter().any(has_its_words)
        });
    is_test_settings(path)
        || is_manifest(path) && added.union(removed).any(is_about_tests)
        || is_build_file(path) && loses_a_test
}
