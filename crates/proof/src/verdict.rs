//! From what the tests did to a verdict. Pure functions.

use pullwright_protocol::Verdict;

use crate::{
    side::Side,
    signs::{only_fails_to_load, shows_a_failed_test, shows_a_pass},
};

/// All that was run for one proof.
pub struct Evidence {
    /// The command without the fix. `None` where the change holds only tests.
    pub before: Option<Side>,
    pub after: Side,
    /// The repository's own tests, with the change.
    pub suite: Option<Side>,
    /// Looked at only where the suite alone fails with the change.
    pub suite_fails_on_base: bool,
}

impl Evidence {
    /// The verdict, and its reason in a sentence.
    pub fn verdict(&self) -> (Verdict, &'static str) {
        let test = &self.after;
        let breaks_suite =
            self.suite.as_ref().is_some_and(Side::failed) && !self.suite_fails_on_base;
        // A command that prints a summary itself shows nothing.
        let prints_a_pass = shows_a_pass(&test.command.replace(['\'', '"'], "\n"));
        let ran_a_test = shows_a_pass(&test.ran.output) && !prints_a_pass;
        if (test.failed() || breaks_suite) && !test.is_set_up() {
            (
                Verdict::Untested,
                "Set-up failed, so the tests' failure shows nothing.",
            )
        } else if test.failed() {
            (Verdict::Failing, "The test fails with the change.")
        } else if breaks_suite {
            (
                Verdict::Failing,
                "The repository's own tests fail with the change.",
            )
        } else if shows_a_failed_test(&test.ran.output) {
            (
                Verdict::Failing,
                "The command exits with 0, but its output shows a failed test.",
            )
        } else if !ran_a_test {
            (
                Verdict::Passing,
                "The command passes, but no test is seen to run.",
            )
        } else if test.is_flaky {
            (Verdict::Passing, "The test passes, but not every time.")
        } else if self.before.is_none() {
            (
                Verdict::Passing,
                "The test passes. The change holds only tests.",
            )
        } else if self.failure_before().is_none() {
            (
                Verdict::Passing,
                "The test passes, but is not seen to fail without the change.",
            )
        } else {
            (
                Verdict::Proven,
                "The test fails without the change, and passes with it.",
            )
        }
    }

    /// What a person should know beside the verdict.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let mut sides = [&self.after]
            .into_iter()
            .chain(&self.suite)
            .chain(&self.before);
        if sides.any(|side| side.is_flaky) {
            warnings.push("A test is flaky: it failed, and passed when it was run again.");
        }
        if self.suite_fails_on_base {
            warnings.push("The repository's own tests fail, as they do on the untouched base.");
        }
        if self.after.is_set_up() && !self.before.iter().all(Side::is_set_up) {
            warnings.push("Set-up failed without the change, so a failure there does not count.");
        }
        if let ((Verdict::Proven, _), Some(output)) = (self.verdict(), self.failure_before()) {
            if only_fails_to_load(output) {
                warnings.push(
                    "Without the change, the test fails only because it does not compile or import, \
                     or lacks a file.",
                );
            } else if !shows_a_failed_test(output) {
                warnings.push("Without the change the command fails, but no test is seen to fail.");
            }
        }
        warnings.into_iter().map(String::from).collect()
    }

    /// Whether the change's author could do something about the verdict.
    pub fn needs_repair(&self) -> bool {
        match self.verdict().0 {
            Verdict::Failing => true,
            // The change itself broke set-up.
            Verdict::Untested => self.before.as_ref().is_some_and(Side::is_set_up),
            Verdict::Passing | Verdict::Proven => false,
        }
    }

    /// The output without the fix, where that is a failure that counts.
    fn failure_before(&self) -> Option<&str> {
        let before = self.before.as_ref()?;
        (before.is_set_up() && before.failed()).then_some(&before.ran.output)
    }
}
