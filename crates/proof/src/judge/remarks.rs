//! A proof's warnings and notes. A warning means that a person should look, so each must be true and rare.

use pullwright_sandbox::cut::shorten;

use super::{
    Findings, Trials,
    causes::{finds_no_tests, obstacle},
    fixed::names_tests,
    sentences::{first_and_more, form, quoted, some},
};
use crate::{
    results::Extent,
    trial::{End, Trial},
};

const MAX_QUOTED_BYTES: usize = 2500;

const UNKNOWN_SUITE: &str = "The repository's suite is unknown, so no other test was run. Name it with `test` in .pullwright.toml, or have `init` find it.";

impl Findings<'_> {
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let changed = &self.all.changed;
        if !changed.is_empty() {
            let claim = form(
                changed.len(),
                "passes only because the change rewrote it",
                "pass only because the change rewrote them",
            );
            warnings.push(format!(
                "{} still {claim}: the old version fails on the new code.",
                some(changed)
            ));
        } else if self.all.changes_unnamed_tests {
            warnings.push(format!(
                "The old tests fail on the new code, and pass only because the change rewrote {}.",
                self.test_files()
            ));
        }
        let removed = &self.all.removed;
        if !removed.is_empty() {
            let is = form(removed.len(), "is", "are");
            warnings.push(format!(
                "{} passed on the base, and {is} now skipped or gone.",
                some(removed)
            ));
        }
        let flaky = &self.all.newly_flaky;
        if !flaky.is_empty() {
            warnings.push(format!(
                "{} passed on the base, and failed once in two runs with the change.",
                some(flaky)
            ));
        } else if self.is_unnamed_suite_newly_flaky() {
            warnings.push(
                "The suite passed on the base, and failed once in two runs with the change.".into(),
            );
        }
        warnings.extend(self.fixed.doubt.map(String::from));
        warnings.extend(self.suite_warning());
        if let Some(lint) = self
            .evidence
            .lint
            .as_ref()
            .filter(|lint| lint.is_newly_failing())
        {
            warnings.push(format!(
                "The linter, {}, passes on the base and fails with the change.",
                quoted(&lint.after.command)
            ));
        }
        let after = &self.evidence.narrow.after;
        if let Some(failure) = after
            .setup_failure
            .as_ref()
            .filter(|_| after.has_failed() || self.breaks_setup())
        {
            warnings.push(shorten(failure, MAX_QUOTED_BYTES));
        }
        warnings
    }

    pub fn notes(&self) -> Vec<String> {
        let evidence = self.evidence;
        let after = &evidence.narrow.after;
        let mut notes = Vec::from_iter(
            evidence
                .setup_notes
                .iter()
                .map(|note| shorten(note, MAX_QUOTED_BYTES)),
        );
        if let Some(failure) = after
            .setup_failure
            .as_ref()
            .filter(|_| !after.has_failed() && !self.breaks_setup())
        {
            notes.push(shorten(failure, MAX_QUOTED_BYTES));
        }
        if evidence
            .lint
            .as_ref()
            .is_some_and(|lint| lint.after.has_failed() && !lint.is_newly_failing())
        {
            notes.push("The linter fails, as it does on the base.".into());
        }
        if let Some(suite) = evidence.suite_trials()
            && suite.after.has_run_a_test()
            && suite.after.failures().next().is_none()
            && self.all.broken_steps.is_empty()
            && unread_failure(&suite.after).is_none()
            && let Some(step) = suite.after.failed_steps.first()
        {
            notes.push(format!(
                "{} fails, as it does on the base, though no test is seen to.",
                quoted(step)
            ));
        }
        notes
    }

    fn test_files(&self) -> String {
        let files = &self.split.edits.files;
        first_and_more(files.first().map_or("", String::as_str), files.len())
    }

    /// Whether set-up works without the change, and fails with it.
    pub(super) fn breaks_setup(&self) -> bool {
        let before = self.evidence.before.as_ref();
        self.evidence.narrow.after.setup_failure.is_some()
            && before.is_some_and(|before| before.setup_failure.is_none())
    }

    fn is_unnamed_suite_newly_flaky(&self) -> bool {
        self.evidence.suite_trials().is_some_and(|suite| {
            let passed_on_base = suite
                .sound_base()
                .is_some_and(|base| !base.has_failed() && !base.is_flaky);
            suite.after.is_flaky && self.all.flaky.is_empty() && passed_on_base
        })
    }

    /// Says why the suite leaves it open whether the change breaks something.
    fn suite_warning(&self) -> Option<String> {
        let Some(suite) = self.evidence.suite_trials() else {
            return self.is_suite_unknown.then(|| UNKNOWN_SUITE.into());
        };
        if self.is_broken() {
            return None;
        }
        let command = quoted(&suite.after.command);
        let trouble = suite_trouble(suite)?;
        Some(format!(
            "The suite, {command}, {trouble}. So it cannot show whether the change breaks anything."
        ))
    }
}

fn suite_trouble(suite: &Trials) -> Option<String> {
    let after = &suite.after;
    let extent = after.results.as_ref().map(|results| results.extent);
    let is_empty = after.tests().next().is_none() && finds_no_tests(&after.output);
    if after.end == End::TimedOut {
        return Some("ran out of time (max_test_minutes)".into());
    }
    if extent == Some(Extent::Unreadable) {
        return Some("wrote a report that is malformed, or over 128 MiB".into());
    }
    if after.has_failed() && !after.has_run_a_test() && !is_empty {
        return Some(match obstacle(after) {
            Some(cause) => format!("cannot start: {}", quoted(&cause)),
            None => "fails on the base too, with no result for any test".into(),
        });
    }
    if after.is_cut_short() && !is_empty {
        return Some("stops halfway, as it does on the base".into());
    }
    if let Some(step) = unread_failure(after) {
        return Some(format!(
            "fails on the base too in {}, with no result for any test there",
            quoted(step)
        ));
    }
    // Without the base's results, a test that was rewritten or removed would go unseen.
    let lacks_base = suite
        .sound_base()
        .is_none_or(|base| base.end == End::TimedOut);
    (lacks_base && suite.old.is_some()).then(|| "could not run on the base".into())
}

/// One of several steps that runs tests and fails, where no test is seen to.
fn unread_failure(trial: &Trial) -> Option<&String> {
    if !trial.has_run_a_test() || trial.failures().next().is_some() {
        return None;
    }
    let is_test_step = |step: &&String| step.trim() != trial.command.trim() && names_tests(step);
    trial.failed_steps.iter().find(is_test_step)
}
