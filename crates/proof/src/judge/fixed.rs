//! The tests that fail without the fix, and pass with it.

use regex::regex;

use super::{
    Evidence,
    causes::{lacks_a_name, shows_a_crash},
    pairing::Pairing,
};
use crate::{
    results::{Outcome, Test},
    split::{Edits, Split},
    trial::{End, Trial},
};

/// What the narrow command shows that the fix mends.
#[derive(Default)]
pub struct Fixed<'a> {
    pub tests: Vec<&'a Test>,
    /// No reader knows the runner, and the command as a whole fails before and passes after.
    pub is_whole_command: bool,
    /// Why the failures before show less than they seem to.
    pub doubt: Option<&'static str>,
}

const LACKS_A_NAME: &str = "Without the change, the tests fail only for lack of a name that does not exist yet, or because they do not compile.";
const NO_TEST_FAILS: &str = "Without the change the command fails, but no test is seen to fail.";
const NOT_SET_UP: &str = "Set-up failed without the change, which may be why the tests fail there.";

impl Fixed<'_> {
    pub fn is_empty(&self) -> bool {
        self.tests.is_empty() && !self.is_whole_command
    }
}

pub fn fixed<'a>(evidence: &'a Evidence, split: &Split) -> Fixed<'a> {
    let after = &evidence.narrow.after;
    let Some(before) = evidence
        .before
        .as_ref()
        .filter(|_| runs_tests(evidence, split))
    else {
        return Fixed::default();
    };
    let has_flaky_test = |trial: &Trial| trial.tests().any(|test| test.outcome == Outcome::Flaky);
    if [before, after]
        .into_iter()
        .any(|trial| trial.is_flaky && !has_flaky_test(trial))
    {
        return Fixed::default();
    }
    let edits = &split.edits;
    let mut fixed = Fixed::default();
    // What each failure said. Where a test said nothing, the command's output speaks for it.
    let mut messages = Vec::new();
    let mut has_silent_failure = false;
    if after.results.is_none() {
        fixed.is_whole_command = before.has_failed() && !after.has_failed();
        has_silent_failure = true;
    }

    let pairing = Pairing::new(Some(before), after, &Edits::default(), |_| true);
    for test in after.passes() {
        match pairing.earlier(test) {
            Some(earlier) if earlier.has_failed() && earlier.message.is_empty() => {
                has_silent_failure = true
            }
            Some(earlier) if earlier.has_failed() => messages.push(earlier.message.as_str()),
            None if before.has_missed(test) && is_new_or_changed(evidence, edits, test) => {
                has_silent_failure = true
            }
            _ => continue,
        }
        fixed.tests.push(test);
    }
    // Beside a runner that has a reader, another step may have none.
    if fixed.is_empty()
        && before.has_run_a_test()
        && before.failures().next().is_none()
        && !after.has_failed()
    {
        fixed.is_whole_command = before.failed_steps.iter().any(|step| names_tests(step));
        has_silent_failure = true;
    }
    if fixed.is_empty() {
        return fixed;
    }
    if has_silent_failure {
        messages.push(&before.output);
    }
    let is_unexplained =
        after.results.is_some() && before.results.is_none() && before.end == End::Failed;
    fixed.doubt = if before.setup_failure.is_some() && after.setup_failure.is_none() {
        Some(NOT_SET_UP)
    } else if messages.iter().all(|message| lacks_a_name(message, edits)) {
        Some(LACKS_A_NAME)
    } else if is_unexplained && !shows_a_crash(&before.output) {
        Some(NO_TEST_FAILS)
    } else {
        None
    };
    fixed
}

/// Whether a test that was never reached without the fix can have something to do with it.
fn is_new_or_changed(evidence: &Evidence, edits: &Edits, test: &Test) -> bool {
    if edits.touches(test) {
        return true;
    }
    let base = evidence
        .widest()
        .sound_base()
        .filter(|base| base.has_run_a_test());
    match base {
        Some(base) => !base.test(&test.name).is_some_and(Test::has_passed),
        None => {
            edits.files.is_empty()
                || !evidence
                    .narrow
                    .after
                    .passes()
                    .any(|test| edits.touches(test))
        }
    }
}

/// Whether the narrow command runs tests at all. One that only looks at the fix, as `grep` would, proves nothing.
pub fn runs_tests(evidence: &Evidence, split: &Split) -> bool {
    let after = &evidence.narrow.after;
    let command = after.command.as_str();
    let names = |paths: &[String]| paths.iter().any(|path| command.contains(path.as_str()));
    after.has_runner
        || evidence.is_suite
        || names_tests(command)
        || names(&split.edits.files)
        || !split.edits.files.is_empty() && !names(&split.fix_files)
}

/// Whether a command's words speak of tests. One that starts a step may be the shell's own `test`.
pub fn names_tests(command: &str) -> bool {
    regex!(r"(?i)[^\s;&|(!]\s*(test|spec|check)|^\s*(test|spec|check)\S").is_match(command)
}
