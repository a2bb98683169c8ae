//! What names, diffs and outputs show. Pure functions.

use std::collections::{BTreeMap, HashSet};

use pullwright_git::patch;
use pullwright_protocol::{Change, ChangeStatus};
use regex::regex;

pub fn without_colours(output: &str) -> String {
    regex!(r"\x1b\[[0-9;?]*[A-Za-z]")
        .replace_all(output, "")
        .into()
}

/// Whether `path` is a test or its data, by the conventions of Python, JavaScript, Rust, Go, Java and Ruby.
pub fn is_test(path: &str) -> bool {
    regex!(
        r"(?x) (^|/) (tests?|specs?|(__)?(tests|snapshots|mocks|fixtures)(__)?|test[-_]?data|testFixtures) /
             | \.snap $
             | (^|/) (test_[^/]*|conftest\.py|tests?\.(py|rs|[cm]?[jt]s)) $
             | [._-] (tests?|spec) \. \w+ $
             | (Tests?|IT) \. (java|kt) $"
    )
    .is_match(path)
}

/// Whether a common runner, or TAP, says that at least one test passed.
pub fn shows_a_pass(output: &str) -> bool {
    let summaries = regex!(
        r"(?mx) \b [1-9]\d* \x20 (passed|passing|examples?,|runs?,|tests?,\x20\d+\x20assertions)
              | Tests\x20run:\x20[1-9] | ^OK\x20\([1-9]
              | ^(\#|ℹ)\x20pass\x20+[1-9] | ^\s*---\x20PASS | ^>\x20Task\x20\S*:test$"
    )
    .is_match(output);
    // Go's line for a package, and TAP's for a test.
    let is_ok = |line: &str| {
        regex!(r"^\s*ok\s+(\d+|\S+\s+[\d.]+s)\b").is_match(line)
            && !regex!(r"(?i)no tests to run|# skip").is_match(line)
    };
    // Python's unittest counts the tests that it skipped among those that it ran.
    let unittest = regex!(r"(?m)^Ran (\d+) tests? .*\s+OK(.*)")
        .captures_iter(output)
        .any(|found| {
            let numbers = |text: &str| {
                text.split(|letter: char| !letter.is_ascii_digit())
                    .flat_map(str::parse::<u32>)
                    .map(u64::from)
                    .sum::<u64>()
            };
            numbers(&found[1]) > numbers(&found[2])
        });
    summaries || unittest || output.lines().any(is_ok)
}

/// Whether a common runner, or TAP, says that a test failed.
pub fn shows_a_failed_test(output: &str) -> bool {
    // Node counts a file that merely exits with 1 as a failed test.
    let only_exited =
        output.contains("exitCode: ") && !regex!(r"\wError\b|Error: ").is_match(output);
    let failure = regex!(
        r"(?mx) \b [1-9]\d* \x20 (failed|failing|failures?) | ^FAILED\x20\( | (Failures|Errors):\x20[1-9]
              | \d\x20failures,\x20[1-9]\d*\x20errors | ^(\#|ℹ)\x20fail\x20+[1-9]
              | ^\s*(not\x20ok\b|---\x20FAIL)"
    );
    !only_exited && failure.is_match(output)
}

/// Whether the tests fail to compile or import, and none fails on an assertion.
pub fn only_fails_to_load(output: &str) -> bool {
    let cannot_load = regex!(
        r"(?x) could\x20not\x20compile | \[(build|setup)\x20failed\] | COMPILATION\x20ERROR
             | Compilation\x20failed | ImportError | ModuleNotFoundError | during\x20collection
             | SyntaxError | LoadError | error\x20TS\d | FileNotFoundError | ENOENT
             | is\x20not\x20a\x20(function|constructor) | module\x20\S+\x20has\x20no\x20attribute
             | Cannot\x20find\x20(module|package) | does\x20not\x20provide\x20an\x20export"
    );
    let assertion = regex!(r"AssertionError|ERR_ASSERTION|panicked at|--- FAIL|expect\(received\)");
    cannot_load.is_match(output) && !assertion.is_match(output)
}

/// The lines that a diff changes in one file: trimmed, and less those that only moved.
#[derive(Default)]
pub struct ChangedLines<'a> {
    pub added: HashSet<&'a str>,
    pub removed: HashSet<&'a str>,
}

/// The changed lines of each file in `diff`.
pub fn changed_lines(diff: &str) -> BTreeMap<String, ChangedLines<'_>> {
    let mut files = BTreeMap::new();
    for file in patch::files(diff) {
        let mut balance = BTreeMap::<&str, i64>::new();
        for hunk in file.hunks {
            for line in hunk.added {
                *balance.entry(line.trim()).or_default() += 1;
            }
            for line in hunk.removed {
                *balance.entry(line.trim()).or_default() -= 1;
            }
        }
        let mut lines = ChangedLines::default();
        for (line, count) in balance {
            if count > 0 {
                lines.added.insert(line);
            } else if count < 0 {
                lines.removed.insert(line);
            }
        }
        files.insert(file.path, lines);
    }
    files
}

/// Warns of the ways in which a change can make tests pass without mending anything.
pub fn warnings(changes: &[Change], diff: &str) -> Vec<String> {
    const MAX_NAMED: usize = 5;
    let files = changed_lines(diff);
    let no_lines = ChangedLines::default();
    let mut found = BTreeMap::<&str, Vec<&str>>::new();
    for change in changes {
        for warning in weakenings(change, files.get(&change.path).unwrap_or(&no_lines)) {
            found.entry(warning).or_default().push(&change.path);
        }
    }
    let sentence = |(warning, mut paths): (&str, Vec<&str>)| {
        let more = if paths.len() > MAX_NAMED {
            " and more"
        } else {
            ""
        };
        paths.truncate(MAX_NAMED);
        format!("{warning}: {}{more}.", paths.join(", "))
    };
    found.into_iter().map(sentence).collect()
}

fn weakenings(
    change: &Change,
    ChangedLines { added, removed }: &ChangedLines,
) -> Vec<&'static str> {
    let path = change.path.as_str();
    let was_test = is_test(change.old_path.as_deref().unwrap_or(path));
    let is_gone = was_test && (change.status == ChangeStatus::Deleted || !is_test(path));
    // Rust keeps tests beside the code, where only an attribute can skip one.
    let holds_tests = was_test || path.ends_with(".rs");
    let may_skip = |line: &str| was_test || is_test(path) || holds_tests && line.starts_with('#');

    let mut found = Vec::new();
    if is_gone || holds_tests && removed.iter().any(|line| defines_a_test(line)) {
        found.push("Tests were deleted");
    }
    if added.iter().any(|line| may_skip(line) && skips(line)) {
        found.push("Tests are skipped");
    }
    if holds_tests && !is_gone && removed.iter().any(|line| asserts(line)) {
        found.push("Assertions were removed or changed");
    }
    if is_settings(path)
        || is_manifest(path) && added.union(removed).any(|line| is_about_tests(line))
    {
        found.push("Test or CI configuration changed");
    }
    found
}

fn defines_a_test(line: &str) -> bool {
    regex!(
        r#"^(async )?def test|^func Test|^#\[(\w+::)?test|^@Test|^(it|test|specify)[( ]\s*['"`]"#
    )
    .is_match(line)
}

fn asserts(line: &str) -> bool {
    regex!(
        r"\bassert|\bexpect\(.*\)\s*\.(to|not)|\bt\.(Error|Fatal|equal|deepEqual|is\b)|\brequire\."
    )
    .is_match(line)
}

fn skips(line: &str) -> bool {
    regex!(
        r"(?x) \.(skip\w*|xfail|expectedFailure|failing|fails|only|todo|Skip\w*)\b
             | \#\[ignore | @(Disabled|Ignore|skip) | ^(x(it|describe|test)|skip|pending)\b | skip:\s*true"
    )
    .is_match(line)
}

fn is_about_tests(line: &str) -> bool {
    regex!(r"(?i)test|addopts|harness|jest|mocha|surefire").is_match(line)
}

fn is_settings(path: &str) -> bool {
    regex!(
        r"(?x) ^\.(github/(workflows|actions)|circleci)/
             | (^|/) (conftest\.py|pytest\.ini|tox\.ini|noxfile\.py|\.rspec|nextest\.toml|\.mocharc.*) $
             | (^|/) (\.gitlab-ci\.yml|\.travis\.yml|Jenkinsfile|(jest|vitest|playwright|karma)\.conf.*) $"
    )
    .is_match(path)
}

fn is_manifest(path: &str) -> bool {
    regex!(r"(^|/)(package\.json|pyproject\.toml|setup\.cfg|Cargo\.toml|Makefile|pom\.xml|build\.gradle.*)$")
        .is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_languages_tests_are_told_from_its_code() {
        let tests = "tests/a.py pkg/test_a.py a_test.py conftest.py src/a.test.ts a.spec.js src/__tests__/a.js test.js \
            tests/lib.rs src/a/tests.rs a_test.go pkg/testdata/in.txt src/test/java/A.java ATest.java spec/a_spec.rb";
        assert!(tests.split_whitespace().all(is_test));
        assert!(
            !"src/latest.py contest/a.go src/attest.rs Manifest.java lib/inspect.rb README.md"
                .split(' ')
                .any(is_test)
        );
    }

    #[test]
    fn a_pass_is_seen_only_where_a_test_ran() {
        for output in [
            "=== 3 passed in 0.1s ===",
            "Ran 1 test in 0.0s\n\nOK",
            "Tests:       2 passed, 2 total",
            "  4 passing (9ms)",
            "ℹ pass 1",
            &without_colours("Tests \x1b[1m\x1b[32m1 passed\x1b[39m"),
            "ok 1 - works",
            "test result: ok. 0 passed\ntest result: ok. 10 passed; 0 failed",
            "ok  \texample.com/a\t0.002s",
            "Tests run: 2, Failures: 0",
            "1 example, 0 failures",
            "3 runs, 3 assertions, 0 failures, 0 errors",
        ] {
            assert!(
                shows_a_pass(output) && !shows_a_failed_test(output),
                "{output}"
            );
        }
        for output in [
            "",
            "ok",
            "test result: ok. 0 passed; 0 failed",
            "Ran 0 tests",
            "Ran 2 tests in 0.0s\n\nOK (skipped=1, expected failures=1)",
            "ok  \ta\t0.002s [no tests to run]",
            "ok 1 # SKIP",
        ] {
            assert!(!shows_a_pass(output), "{output}");
        }
    }

    #[test]
    fn weakening_is_warned_of_and_moving_is_not() {
        let warned = |path: &str, hunk: &str| {
            let change = Change {
                path: path.into(),
                old_path: None,
                status: ChangeStatus::Modified,
                additions: 0,
                deletions: 0,
            };
            warnings(
                &[change],
                &format!("diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n{hunk}\n"),
            )
            .join(" ")
        };
        assert_eq!(
            warned("test_a.py", "-def test_a():"),
            "Tests were deleted: test_a.py."
        );
        assert_eq!(
            warned("a.test.js", "+it.skip('a', f)"),
            "Tests are skipped: a.test.js."
        );
        assert_eq!(
            warned("src/a.rs", "+#[ignore]"),
            "Tests are skipped: src/a.rs."
        );
        assert_eq!(
            warned("src/a.rs", "-assert_eq!(a, 1);\n+assert!(true);"),
            "Assertions were removed or changed: src/a.rs."
        );
        assert_eq!(
            warned("package.json", "+\"test\": \"true\""),
            "Test or CI configuration changed: package.json."
        );
        for (path, hunk) in [
            ("test_a.py", "-assert a\n+    assert a"),
            ("src/a.rs", "+items.skip(1)"),
            ("package.json", "+\"a\": \"1\""),
        ] {
            assert_eq!(warned(path, hunk), "");
        }
    }
}
