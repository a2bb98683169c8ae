//! Any project whose CI runs a test script of its own.

use super::{Folder, Recipe, Stated, stated::Line};
use crate::words::command;

pub fn recipe(folder: Folder, stated: &Stated) -> Option<Recipe> {
    let runs_tests = |line: &Line| {
        let is_script = |word: &String| folder.has_test_script(word);
        let interpreters = [
            "sh", "bash", "python", "python3", "node", "perl", "ruby", "bats",
        ];
        let script = match &line.words[..] {
            [first, script, ..] if interpreters.contains(&first.as_str()) => Some(script),
            words => words.first(),
        };
        line.is_literal() && script.is_some_and(is_script)
    };
    let job = stated.job(folder, runs_tests);
    let lines = job.into_iter().filter(|line| runs_tests(line));
    let test = Vec::from_iter(lines.map(|line| command(&line.words)));
    Some(Recipe {
        has_tests: !test.is_empty(),
        test,
        ..Recipe::default()
    })
}
