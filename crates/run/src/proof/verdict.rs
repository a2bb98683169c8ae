//! From what the tests did to a verdict. Pure functions.

use pullwright_protocol::Verdict;

use super::{
    side::Side,
    signs::{only_fails_to_load, shows_a_failed_test, shows_a_pass},
};

pub struct Evidence<'a> {
    pub command: &'a str,
    /// `None` where the change holds only tests.
    pub before: Option<Side>,
    pub after: Side,
    /// The repository's own tests, after.
    pub suite: Option<Side>,
    /// Looked at only where the suite alone fails after.
    pub suite_fails_on_base: bool,
}

impl Evidence<'_> {
    pub fn verdict(&self) -> (Verdict, &'static str) {
        let test = &self.after;
        let breaks_suite =
            self.suite.as_ref().is_some_and(Side::failed) && !self.suite_fails_on_base;
        // A command that prints a summary itself shows nothing.
        let ran_a_test = shows_a_pass(&test.ran.output)
            && !shows_a_pass(&self.command.replace(['\'', '"'], "\n"));
        if (test.failed() || breaks_suite) && !self.after.is_set_up() {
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

    pub fn warnings(&self) -> Vec<String> {
        let Self {
            before,
            after,
            suite,
            ..
        } = self;
        let mut sides = [after].into_iter().chain(suite).chain(before);
        let proving = self
            .failure_before()
            .filter(|_| self.verdict().0 == Verdict::Proven);
        let only_loads = proving.is_some_and(only_fails_to_load);
        let warnings = [
            (
                sides.any(|side| side.is_flaky),
                "A test is flaky: it failed, and passed when it was run again.",
            ),
            (
                self.suite_fails_on_base,
                "The repository's own tests fail, as they do on the untouched base.",
            ),
            (
                after.is_set_up() && !before.iter().all(Side::is_set_up),
                "Set-up failed without the change, so a failure there does not count.",
            ),
            (
                only_loads,
                "Without the change, the test fails only because it does not compile or import, or lacks a file.",
            ),
            (
                !only_loads && proving.is_some_and(|output| !shows_a_failed_test(output)),
                "Without the change the command fails, but no test is seen to fail.",
            ),
        ];
        warnings
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, warning)| warning.into())
            .collect()
    }

    /// Whether the engine could do something about it.
    pub fn needs_repair(&self) -> bool {
        match self.verdict().0 {
            Verdict::Failing => true,
            // The change itself broke set-up.
            Verdict::Untested => self.before.as_ref().is_some_and(Side::is_set_up),
            Verdict::Passing | Verdict::Proven => false,
        }
    }

    /// The output of a failure that counts.
    fn failure_before(&self) -> Option<&str> {
        self.before
            .as_ref()
            .filter(|side| side.is_set_up() && side.failed())
            .map(|side| &*side.ran.output)
    }
}
