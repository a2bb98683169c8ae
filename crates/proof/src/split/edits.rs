//! What a change does to its tests' source: which tests it touches, and which it only renames.

use std::collections::{HashMap, HashSet};

use pullwright_git::patch::{FilePatch, Hunk};
use regex::regex;

use super::names::is_code;
use crate::results::Test;

/// What the diffs of the tests and of the fix say about single tests.
#[derive(Default)]
pub struct Edits {
    /// The files in which tests were added, changed or deleted.
    pub files: Vec<String>,
    added_files: HashSet<String>,
    /// The titles of the tests in which a line changed, each with the files where that is so.
    touched: HashMap<String, HashSet<String>>,
    /// The new title of each test in which nothing else changed.
    renames: HashMap<String, String>,
    /// The words that the tests' new lines and the fix's have in common.
    shared_words: HashSet<String>,
    /// The words with a digit in the lines that the tests lose.
    lost_numbers: HashSet<String>,
}

impl Edits {
    /// `sources` has the text of each file that `tests` leaves.
    pub fn new(
        paths: &[&str],
        tests: &[FilePatch],
        fix: &[FilePatch],
        sources: &HashMap<&str, Vec<u8>>,
    ) -> Self {
        let files = paths.iter().map(|path| path.to_string()).collect();
        let mut edits = Self {
            files,
            ..Self::default()
        };
        for file in tests {
            let source = sources
                .get(file.path.as_str())
                .map_or(&[][..], Vec::as_slice);
            edits.add_file(file, &String::from_utf8_lossy(source));
        }
        let test_words = added_words(tests);
        let shared = added_words(fix)
            .into_iter()
            .filter(|word| test_words.contains(word));
        edits.shared_words = shared.map(String::from).collect();
        edits
    }

    /// Whether the change adds `test`, or changes a line of it.
    pub fn touches(&self, test: &Test) -> bool {
        if test.is_unit() {
            return self.files.contains(&test.unit);
        }
        let without_parameters = test.title.split('[').next().unwrap_or_default();
        // Not every runner says which file a test is in.
        let is_touched = |title: &str| {
            self.touched
                .get(title)
                .is_some_and(|files| !is_code(&test.unit) || files.contains(&test.unit))
        };
        self.adds_file(&test.unit) || is_touched(&test.title) || is_touched(without_parameters)
    }

    pub fn adds_file(&self, path: &str) -> bool {
        self.added_files.contains(path)
    }

    /// The title that `test` has after the change, where it was only renamed.
    pub fn new_title(&self, test: &Test) -> Option<String> {
        if let Some(title) = self.renames.get(&test.title) {
            return Some(title.clone());
        }
        let function = self.renames.get(test.function())?;
        Some(test.title.replacen(test.function(), function, 1))
    }

    /// Whether a number in the title of `test` may come from a line that is gone, and not from a clock or a counter.
    pub fn loses_number_of(&self, test: &Test) -> bool {
        numbers(&test.title).any(|number| self.lost_numbers.contains(number))
    }

    /// Whether the tests' new lines use `name`, and the fix's bring it.
    pub fn brings_name(&self, name: &str) -> bool {
        self.shared_words.contains(name)
    }

    fn add_file(&mut self, file: &FilePatch, source: &str) {
        let lines = Vec::from_iter(source.lines());
        if matches!(&file.hunks[..], [only] if only.old.is_empty() && only.new.len() == lines.len())
        {
            self.added_files.insert(file.path.clone());
        }
        let mut is_changed = vec![false; lines.len()];
        for hunk in &file.hunks {
            // Lines that were only removed from a test's inside are marked by the line before them.
            let is_inside = hunk.new.is_empty()
                && !hunk.removed.iter().any(|line| defined_test(line).is_some());
            let start = hunk.new.start.saturating_sub(is_inside.into());
            is_changed
                .iter_mut()
                .take(hunk.new.end)
                .skip(start)
                .for_each(|line| *line = true);
            self.add_renames(hunk);
            let lost = hunk.removed.iter().flat_map(|line| numbers(line));
            self.lost_numbers.extend(lost.map(String::from));
        }

        // The tests that are open at each line, by their indent.
        let mut open = Vec::<(usize, &str)>::new();
        for (line, is_changed) in lines.into_iter().zip(is_changed) {
            let content = line.trim_start();
            if content.is_empty() {
                continue;
            }
            let indent = line.len() - content.len();
            open.retain(|(outer, _)| *outer < indent);
            open.extend(defined_test(content).map(|title| (indent, title)));
            if is_changed {
                for (_, title) in &open {
                    self.touched
                        .entry(title.to_string())
                        .or_default()
                        .insert(file.path.clone());
                }
            }
        }
    }

    /// Finds the lines of `hunk` that differ only in a name, where the line after is kept or is another such.
    fn add_renames(&mut self, hunk: &Hunk) {
        let added =
            HashMap::<_, _>::from_iter(hunk.added.iter().filter_map(|line| around_name(line)));
        for line in hunk.removed.iter().rev() {
            let renamed = around_name(line).and_then(|(rest, old)| Some((old, *added.get(&rest)?)));
            let Some((old, new)) = renamed else {
                break;
            };
            self.renames.insert(old.into(), new.into());
        }
    }
}

/// The title of the test that `line` begins, if it looks like the start of one.
fn defined_test(line: &str) -> Option<&str> {
    let start = regex!(
        r#"(?x) \b (?: def | fn | func | void ) \s+ (\w+) | \b NAME \s+ (\w+) | \b TEST\w* \( \w+, \s* (\w+)
              | \b (?: test | it | specify | Run | subtest ) (?:\.\w+)* [\s(]+ (?: '([^']+)' | "([^"]+)" | `([^`]+)` )"#
    );
    let found = start.captures(line)?;
    found
        .iter()
        .skip(1)
        .flatten()
        .next()
        .map(|title| title.as_str())
}

/// A line without the name that it defines or quotes first, and that name.
fn around_name(line: &str) -> Option<(String, &str)> {
    let quoted = || {
        let found = regex!(r#"['"](?:(?:not )?ok \d+ (?:- )?)?([^'"]+)['"]"#).captures(line)?;
        found.get(1).map(|name| name.as_str())
    };
    let name = defined_test(line).or_else(quoted)?;
    let mut rest = line.to_owned();
    for closer in ["(", "'", "\"", "`"] {
        rest = rest.replace(&format!("{name}{closer}"), closer);
    }
    Some((rest, name))
}

fn numbers(text: &str) -> impl Iterator<Item = &str> {
    regex!(r"[[:word:]]*[0-9][[:word:]]*")
        .find_iter(text)
        .map(|word| word.as_str())
}

/// The words of the added lines, and of their files' names.
fn added_words<'a>(files: &'a [FilePatch]) -> HashSet<&'a str> {
    let mut words = HashSet::new();
    for file in files {
        let added = file
            .hunks
            .iter()
            .flat_map(|hunk| hunk.added.iter().copied());
        for text in added.chain([file.path.as_str()]) {
            words.extend(regex!(r"\w+").find_iter(text).map(|word| word.as_str()));
        }
    }
    words
}
