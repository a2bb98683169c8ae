//! From what the tests did to a verdict. All of this is pure.

pub mod causes;
mod compare;
mod fixed;
mod pairing;
mod remarks;
pub mod sentences;

use std::collections::HashSet;

use pullwright_protocol::{Proof, RepoConfig, TestLists, Verdict};

use self::{
    compare::{Comparison, compare},
    fixed::{Fixed, fixed, runs_tests},
    sentences::{first_and_more, form, number, quoted, some},
};
use crate::{
    results::{Outcome, Test},
    split::Split,
    trial::{End, Trial},
};

/// All that was run for one proof.
pub struct Evidence {
    /// The narrow command without the fix. `None` where the change holds only tests.
    pub before: Option<Trial>,
    pub narrow: Trials,
    /// Whether the narrow command is the suite itself.
    pub is_suite: bool,
    pub suite: Option<Trials>,
    pub lint: Option<Trials>,
    /// What set-up had to do without, such as a submodule.
    pub setup_notes: Vec<String>,
}

/// One command on the solution, and on the trees that it is compared with.
pub struct Trials {
    pub base: Option<Trial>,
    pub after: Trial,
    /// On the solution with the base's tests.
    pub old: Option<Trial>,
}

/// What the evidence shows.
struct Findings<'a> {
    evidence: &'a Evidence,
    split: &'a Split,
    is_suite_unknown: bool,
    fixed: Fixed<'a>,
    /// Why the narrow command's tests cannot start, on either side.
    obstacle: Option<String>,
    /// Of the suite and the narrow command together.
    all: Comparison<'a>,
    /// Those that fail on the base too, and yet decide: the change touches them, or has nothing else to show.
    unmended: Vec<&'a Test>,
}

/// A proof, and whether the change's author could do something about it.
pub struct Judgement {
    pub proof: Proof,
    pub needs_repair: bool,
}

impl Trials {
    /// The trial on the base, unless a fault of its own sandbox spoilt it.
    fn sound_base(&self) -> Option<&Trial> {
        let is_spoilt = |base: &&Trial| {
            base.setup_failure.is_some() && self.after.setup_failure.is_none() && base.has_failed()
        };
        self.base.as_ref().filter(|base| !is_spoilt(base))
    }

    fn is_newly_failing(&self) -> bool {
        self.after.has_failed() && self.sound_base().is_none_or(|base| !base.has_failed())
    }
}

impl Evidence {
    fn suite_trials(&self) -> Option<&Trials> {
        self.suite
            .as_ref()
            .or(self.is_suite.then_some(&self.narrow))
    }

    /// The trials that know the most tests.
    fn widest(&self) -> &Trials {
        self.suite.as_ref().unwrap_or(&self.narrow)
    }
}

pub fn judge(evidence: &Evidence, split: &Split, config: &RepoConfig) -> Judgement {
    let findings = Findings::new(evidence, split, config);
    let (verdict, reason) = findings.verdict();
    let after = &evidence.narrow.after;
    let is_rewritten = !findings.all.changed.is_empty() || findings.all.changes_unnamed_tests;
    let old_tests = evidence
        .widest()
        .old
        .as_ref()
        .or(evidence.narrow.old.as_ref());
    let proof = Proof {
        verdict,
        reason,
        tests: findings.lists(),
        command: Some(after.command.clone()),
        before: evidence.before.as_ref().map(Trial::shown),
        after: Some(after.shown()),
        suite: evidence.suite.as_ref().map(|suite| suite.after.shown()),
        old_tests: old_tests.filter(|_| is_rewritten).map(Trial::shown),
        lint: evidence.lint.as_ref().map(|lint| lint.after.shown()),
        warnings: findings.warnings(),
        notes: findings.notes(),
        ..Proof::default()
    };
    let breaks_lint = evidence.lint.as_ref().is_some_and(Trials::is_newly_failing);
    Judgement {
        proof,
        needs_repair: verdict <= Verdict::Untested || breaks_lint,
    }
}

/// Whether a narrow command that we made up shows less than the suite would, or fails where the suite does not.
pub fn is_misfit(evidence: &Evidence, split: &Split) -> bool {
    let Some(suite) = &evidence.suite else {
        return false;
    };
    let after = &evidence.narrow.after;
    if suite.after.has_failed() && !suite.after.has_run_a_test() {
        return false;
    }
    if !after.has_failed() {
        return evidence.before.is_some() && fixed(evidence, split).is_empty();
    }
    let passes_in_suite = |test: &Test| suite.after.test(&test.name).is_some_and(Test::has_passed);
    after.failures().next().is_none()
        || !after.has_run_a_test()
        || after.failures().any(passes_in_suite)
}

impl<'a> Findings<'a> {
    fn new(evidence: &'a Evidence, split: &'a Split, config: &RepoConfig) -> Self {
        let edits = &split.edits;
        let fixed = fixed(evidence, split);
        let obstacle = shared_obstacle(evidence).filter(|_| fixed.is_empty());
        let missing = obstacle.as_deref();

        let mut all = match &evidence.suite {
            Some(suite) => compare(suite, edits, missing),
            None => Comparison::default(),
        };
        let mut unmended = Vec::new();
        if obstacle.is_none() {
            all.add(compare_narrow(evidence, split, &fixed));
            let is_narrow = |test: &Test| evidence.narrow.after.test(&test.name).is_some();
            let decides =
                |test: &&&Test| edits.touches(test) || fixed.is_empty() && is_narrow(test);
            unmended.extend(all.already_failing.iter().filter(decides));
        } else if evidence.is_suite {
            all = compare(&evidence.narrow, edits, missing);
        }
        Self {
            evidence,
            split,
            is_suite_unknown: config.test.is_none(),
            fixed,
            obstacle,
            all,
            unmended,
        }
    }

    fn is_broken(&self) -> bool {
        !self.all.broken.is_empty() || !self.all.broken_steps.is_empty()
    }

    /// The verdict, and its reason in one line.
    fn verdict(&self) -> (Verdict, String) {
        if let Some(reason) = self.failure() {
            return (Verdict::Failing, reason);
        }
        if let Some(cause) = &self.obstacle {
            return (
                Verdict::Untested,
                format!(
                    "the tests cannot start, with or without the change: {}.",
                    quoted(cause)
                ),
            );
        }
        let after = &self.evidence.narrow.after;
        let by_exit_code = match (&after.results, &self.evidence.widest().after) {
            (results, _) if results.is_none() || self.fixed.is_whole_command => {
                " No reader knows its runner, so exit codes decide."
            }
            (_, suite) if suite.results.is_none() && !suite.has_failed() => {
                " The suite passes, by its exit code: no reader knows its runner."
            }
            _ => "",
        };
        if self.fixed.is_empty() {
            return (
                Verdict::Passing,
                format!("{}{by_exit_code}", self.why_not_proven()),
            );
        }
        let count = self.fixed.tests.len().max(1);
        let subject = if self.fixed.is_whole_command {
            quoted(&after.command)
        } else {
            some(&self.fixed.tests)
        };
        let claim = form(
            count,
            "fails without the change and passes with it",
            "fail without the change and pass with it",
        );
        let others = match self.passed().saturating_sub(self.fixed.tests.len()) {
            0 => String::new(),
            1 => " 1 other test still passes.".into(),
            others => format!(" {} other tests still pass.", number(others)),
        };
        (
            Verdict::Proven,
            format!("{subject} {claim}.{others}{by_exit_code}"),
        )
    }

    /// What fails with the change, where something does that counts.
    fn failure(&self) -> Option<String> {
        let Comparison {
            broken,
            broken_steps,
            ..
        } = &self.all;
        if !broken.is_empty() {
            let has_run = broken.iter().any(|test| test.has_failed());
            let how = if has_run {
                ""
            } else {
                ", which can no longer run"
            };
            return Some(format!("it breaks {}{how}.", some(broken)));
        }
        if let Some(step) = broken_steps.first() {
            let fails = form(broken_steps.len(), "fails", "fail");
            let widest = &self.evidence.widest().after;
            let how = if [widest, &self.evidence.narrow.after]
                .iter()
                .any(|it| it.end == End::TimedOut)
            {
                "It runs out of time."
            } else {
                "No test's result says why, so exit codes decide."
            };
            return Some(format!(
                "{} {fails} with the change. {how}",
                first_and_more(step, broken_steps.len())
            ));
        }
        if !self.unmended.is_empty() {
            let fails = form(self.unmended.len(), "fails", "fail");
            return Some(format!(
                "{} still {fails} with the change.",
                some(&self.unmended)
            ));
        }
        None
    }

    fn why_not_proven(&self) -> String {
        let evidence = self.evidence;
        let after = &evidence.narrow.after;
        let passes = match self.passed() {
            0 => "the command passes".into(),
            1 => "1 test passes".into(),
            count => format!("{} tests pass", number(count)),
        };
        let has_no_test =
            after.results.is_some() && !after.has_run_a_test() || !runs_tests(evidence, self.split);
        let why = match &evidence.before {
            _ if has_no_test => "but the narrow command is not seen to run a test",
            None => "and the change holds only tests",
            Some(before) if before.is_flaky || after.is_flaky => {
                "but the result is not the same each time"
            }
            Some(_) => "but nothing is seen to fail without the change",
        };
        format!("{passes}, {why}.")
    }

    /// How many tests pass with the change.
    fn passed(&self) -> usize {
        let narrow = self.evidence.narrow.after.passes();
        let Some(suite) = &self.evidence.suite else {
            return narrow.count();
        };
        // Some runners name a test by less where it runs alone.
        let titles =
            HashSet::<&str>::from_iter(suite.after.tests().map(|test| test.title.as_str()));
        let outside_suite = narrow.filter(|test| !titles.contains(test.title.as_str()));
        suite.after.passes().count() + outside_suite.count()
    }

    fn lists(&self) -> TestLists {
        let names = |tests: &[&Test]| Vec::from_iter(tests.iter().map(|test| test.name.clone()));
        let evidence = self.evidence;
        let mut lists = TestLists {
            passed: self.passed() as u32,
            fixed: names(&self.fixed.tests),
            broken: names(&self.all.broken),
            changed: names(&self.all.changed),
            removed: names(&self.all.removed),
            already_failing: names(&self.all.already_failing),
            flaky: names(&self.all.flaky),
        };
        let after = &evidence.narrow.after;
        if self.fixed.is_whole_command {
            lists.fixed.push(after.command.clone());
        }
        if lists.broken.is_empty() {
            lists
                .broken
                .extend(self.all.broken_steps.iter().map(|step| step.to_string()));
        }
        if lists.changed.is_empty() && self.all.changes_unnamed_tests {
            lists.changed.clone_from(&self.split.edits.files);
        }
        let before = evidence.before.iter().flat_map(Trial::tests);
        let flaky_before = before.filter(|test| test.outcome == Outcome::Flaky);
        lists
            .flaky
            .extend(flaky_before.map(|test| test.name.clone()));
        if lists.flaky.is_empty()
            && evidence
                .before
                .iter()
                .chain([after])
                .any(|trial| trial.is_flaky)
        {
            lists.flaky.push(after.command.clone());
        }
        lists.flaky.sort();
        lists.flaky.dedup();
        lists
    }
}

/// What keeps the narrow command's tests from starting, where that is the same without the change.
fn shared_obstacle(evidence: &Evidence) -> Option<String> {
    let after = &evidence.narrow.after;
    let on_both_sides = |cause_of: fn(&Trial) -> Option<String>| {
        let cause = cause_of(after)?;
        let before = evidence.before.as_ref();
        let is_shared = before.is_none_or(|before| cause_of(before).as_ref() == Some(&cause));
        is_shared.then_some(cause)
    };
    if let Some(cause) = on_both_sides(causes::obstacle) {
        return Some(cause);
    }
    // An error of no known kind may be the new test's own, unless the untouched base has it too.
    let cause = on_both_sides(causes::loading_error)?;
    let base = evidence.widest().base.as_ref()?;
    (base.has_failed() && base.output.contains(&cause)).then_some(cause)
}

/// Compares the narrow command with the base. Unlike the suite, it may not fail with no test to show for it.
fn compare_narrow<'a>(evidence: &'a Evidence, split: &Split, fixed: &Fixed) -> Comparison<'a> {
    let after = &evidence.narrow.after;
    let mut found = compare(&evidence.narrow, &split.edits, None);
    let is_unexplained =
        after.has_failed() && after.failures().next().is_none() && found.broken.is_empty();
    let is_red_suite =
        evidence.is_suite && after.has_run_a_test() && !(after.is_cut_short() && fixed.is_empty());
    if is_unexplained && !is_red_suite {
        let step = after.failed_steps.first().unwrap_or(&after.command);
        found.broken_steps = vec![step];
    }
    found
}
