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

#[cfg(test)]
mod tests {
    use pullwright_sandbox::shell::{Exit, Ran};

    use super::*;

    fn side(code: i32, output: &str) -> Side {
        Side {
            command: "pytest".into(),
            ran: Ran {
                output: output.into(),
                exit: Exit::Code(code),
            },
            is_flaky: false,
            setup_failures: Vec::new(),
        }
    }

    fn passes() -> Side {
        side(0, "1 passed")
    }

    fn fails() -> Side {
        side(1, "AssertionError\n1 failed")
    }

    fn not_set_up() -> Side {
        Side {
            setup_failures: vec!["pip failed".into()],
            ..fails()
        }
    }

    #[test]
    fn only_a_test_that_is_seen_to_fail_and_then_to_pass_proves_a_change() {
        use Verdict::*;
        let flaky = Side {
            is_flaky: true,
            ..passes()
        };
        for (before, after, suite, verdict, needs_repair) in [
            (Some(fails()), passes(), None, Proven, false),
            (Some(fails()), passes(), Some(passes()), Proven, false),
            (Some(passes()), passes(), None, Passing, false),
            (None, passes(), None, Passing, false),
            (Some(fails()), side(0, "done"), None, Passing, false),
            (Some(fails()), flaky, None, Passing, false),
            (Some(not_set_up()), passes(), None, Passing, false),
            (Some(fails()), fails(), None, Failing, true),
            (Some(fails()), passes(), Some(fails()), Failing, true),
            (Some(not_set_up()), not_set_up(), None, Untested, false),
            (Some(fails()), not_set_up(), None, Untested, true),
        ] {
            let evidence = Evidence {
                before,
                after,
                suite,
                suite_fails_on_base: false,
            };
            let (found, reason) = evidence.verdict();
            assert_eq!(
                (found, evidence.needs_repair()),
                (verdict, needs_repair),
                "{reason}"
            );
        }
    }
}
