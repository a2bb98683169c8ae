//! One command on the base, on the solution and with the old tests, compared test by test.

use std::collections::HashSet;

use regex::regex;

use super::{Trials, pairing::Pairing};
use crate::{
    results::{Outcome, Test},
    split::Edits,
    trial::{End, Trial},
};

/// What a change does to the tests of one command.
#[derive(Default)]
pub struct Comparison<'a> {
    pub broken: Vec<&'a Test>,
    /// The command's steps that fail only with the change, where no test accounts for that.
    pub broken_steps: Vec<&'a str>,
    pub changed: Vec<&'a Test>,
    /// The old tests fail on the new code, and no reader can say which.
    pub changes_unnamed_tests: bool,
    pub removed: Vec<&'a Test>,
    pub already_failing: Vec<&'a Test>,
    pub flaky: Vec<&'a Test>,
    /// Those of `flaky` that passed on the base.
    pub newly_flaky: Vec<&'a Test>,
}

/// `missing` names a dependency for whose lack a new test cannot start. That is not the change's fault.
pub fn compare<'a>(trials: &'a Trials, edits: &Edits, missing: Option<&str>) -> Comparison<'a> {
    let after = &trials.after;
    let base = trials.sound_base();
    // The old tests are the base's, so a name that they lack too was never the same twice.
    let differs_in_old = |test: &Test| {
        trials
            .old
            .as_ref()
            .is_some_and(|old| old.test(&test.name).is_none() && !old.has_missed(test))
    };
    let may_vary = |test: &Test| !edits.loses_number_of(test) || differs_in_old(test);
    let pairing = Pairing::new(base, after, edits, may_vary);
    let is_excused = |text: &str| missing.is_some_and(|cause| text.contains(cause));
    let stop_counts = is_to_blame(base, after);

    let mut found = Comparison::default();
    for test in after.tests() {
        // The base may have been lent the new files, so that a command which names them can run.
        let is_lent = |earlier: &&Test| edits.adds_file(&earlier.unit);
        let on_base = pairing
            .earlier(test)
            .filter(|it| !is_lent(it))
            .map(|test| test.outcome);
        let could_not_load = base
            .and_then(|base| base.results.as_ref())
            .is_some_and(|base| base.has_failed_unit(&test.unit));
        match (test.outcome, on_base) {
            (Outcome::Unfinished, _) if !stop_counts => {}
            (
                Outcome::Failed | Outcome::Unfinished,
                Some(Outcome::Failed | Outcome::Unfinished),
            ) => found.already_failing.push(test),
            (Outcome::Failed | Outcome::Unfinished, Some(Outcome::Flaky)) => found.flaky.push(test),
            (Outcome::Failed, None) if could_not_load && !edits.touches(test) => {
                found.already_failing.push(test)
            }
            (Outcome::Failed, None) if is_excused(&test.message) => {}
            (Outcome::Failed | Outcome::Unfinished, _) => found.broken.push(test),
            (Outcome::Flaky, Some(Outcome::Passed)) => {
                found.flaky.push(test);
                found.newly_flaky.push(test);
            }
            (Outcome::Flaky, _) => found.flaky.push(test),
            (Outcome::Skipped, Some(Outcome::Passed)) => found.removed.push(test),
            (Outcome::Skipped | Outcome::Passed, _) => {}
        }
    }
    for test in base.into_iter().flat_map(Trial::passes) {
        if pairing.later(test).is_some() || edits.adds_file(&test.unit) {
            continue;
        }
        // With the tests as they were, only a failure can have kept one from running.
        let is_missed = after.has_missed(test)
            || after.has_failed() && trials.old.is_none() && !after.has_runner;
        if !is_missed {
            found.removed.push(test);
        } else if stop_counts {
            found.broken.push(test);
        }
    }
    // A file that cannot load is named by its tests, where they are known.
    let units = HashSet::<&str>::from_iter(
        found
            .broken
            .iter()
            .filter(|test| test.has_passed())
            .map(|test| test.unit.as_str()),
    );
    found
        .broken
        .retain(|test| !test.is_unit() || !units.contains(test.unit.as_str()));

    let is_accounted_for =
        !found.broken.is_empty() || found.flaky.iter().any(|test| test.has_failed());
    if !is_accounted_for && !is_excused(&after.output) {
        found.broken_steps = broken_steps(base, after);
    }
    if let (Some(base), Some(old)) = (base, &trials.old) {
        found.changed = changed(base, old, &pairing, edits);
        found.changes_unnamed_tests = fails_unnamed(base, after, old);
    }
    found
}

/// Whether it is the change's doing if `trial` stops early. It is not where the base stops too, or is nearly as slow.
fn is_to_blame(base: Option<&Trial>, trial: &Trial) -> bool {
    match base {
        Some(base) if trial.end == End::TimedOut => {
            !base.is_cut_short() && base.time * 2 < trial.time
        }
        Some(base) => !(base.is_cut_short() && trial.is_cut_short()),
        None => true,
    }
}

fn broken_steps<'a>(base: Option<&Trial>, after: &'a Trial) -> Vec<&'a str> {
    let is_new = |step: &&String| {
        base.is_none_or(|base| !base.failed_steps.contains(step) && !base.is_flaky)
    };
    let steps = Vec::from_iter(after.failed_steps.iter().filter(is_new).map(String::as_str));
    if steps.is_empty() && after.is_cut_short() && is_to_blame(base, after) {
        return vec![&after.command];
    }
    steps
}

/// Whether a step fails only with the old tests, and no test's result says why.
fn fails_unnamed(base: &Trial, after: &Trial, old: &Trial) -> bool {
    let is_new = |step| !base.failed_steps.contains(step) && !after.failed_steps.contains(step);
    let is_named = old
        .failures()
        .any(|test| !base.test(&test.name).is_some_and(Test::has_failed));
    // The old tests are not expected to cover new code.
    let wants_coverage = old.has_runner && regex!(r"(?i)coverage|threshold").is_match(&old.output);
    let has_died = old.has_runner && old.is_cut_short();
    let is_explained = is_named || wants_coverage || has_died;
    old.failed_steps.iter().any(is_new) && !is_explained
}

/// The tests that pass on the base and after, and whose old version does not pass on the new code.
fn changed<'a>(
    base: &'a Trial,
    old: &'a Trial,
    after: &Pairing<'a>,
    edits: &Edits,
) -> Vec<&'a Test> {
    let pairing = Pairing::new(Some(base), old, &Edits::default(), |_| true);
    let mut failed = Vec::new();
    let mut missed = Vec::new();
    for test in base.passes() {
        let Some(now) = after.later(test).filter(|now| now.has_passed()) else {
            continue;
        };
        match pairing.later(test).map(|old| old.outcome) {
            _ if edits.adds_file(&test.unit) => {}
            Some(Outcome::Failed | Outcome::Flaky) => failed.push(now),
            Some(Outcome::Unfinished) if is_to_blame(Some(base), old) => failed.push(now),
            None if old.has_missed(test) && is_to_blame(Some(base), old) => missed.push(now),
            _ => {}
        }
    }
    // One old test that no longer compiles keeps all its neighbours from running.
    if !failed.is_empty() || missed.iter().any(|test| edits.touches(test)) {
        missed.retain(|test| edits.touches(test));
    }
    failed.extend(missed);
    failed
}

impl<'a> Comparison<'a> {
    /// Adds what the narrow command shows, less what the suite has shown of the same tests.
    pub fn add(&mut self, narrow: Self) {
        let titles = |tests: &[&'a Test]| {
            HashSet::<&str>::from_iter(tests.iter().map(|test| test.short_name()))
        };
        let join = |ours: &mut Vec<&'a Test>, theirs: Vec<&'a Test>| {
            let known = titles(ours);
            ours.extend(
                theirs
                    .into_iter()
                    .filter(|test| !known.contains(test.short_name())),
            );
        };
        // A command that names a new file may run nothing on the base, where the suite has run the same tests.
        let excused = HashSet::<&str>::from_iter(
            self.already_failing
                .iter()
                .chain(&self.flaky)
                .filter(|test| test.has_failed())
                .map(|test| test.name.as_str()),
        );
        let mut broken = narrow.broken;
        broken.retain(|test| !excused.contains(test.name.as_str()));
        join(&mut self.broken, broken);
        join(&mut self.changed, narrow.changed);
        join(&mut self.removed, narrow.removed);
        join(&mut self.already_failing, narrow.already_failing);
        join(&mut self.flaky, narrow.flaky);
        join(&mut self.newly_flaky, narrow.newly_flaky);
        self.changes_unnamed_tests |= narrow.changes_unnamed_tests;
        for step in narrow.broken_steps {
            if !self.broken_steps.contains(&step) {
                self.broken_steps.push(step);
            }
        }
    }
}
