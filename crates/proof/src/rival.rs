//! Runs one change's tests on another's fix, where both are for the same task.

use std::collections::BTreeSet;

use anyhow::Result;
use pullwright_protocol::{Oid, Proof};
use regex::regex;

use crate::{
    Claim, Project,
    judge::causes::lacks_a_name,
    results::Outcome,
    setup::Supplied,
    split::{Edits, Split, changed_settings, names::is_build_file, split, transplant},
    test_time,
    testbed::Testbed,
    trial::Trial,
};

/// Each costs a search of a tree.
const MAX_NAMES: usize = 20;

/// How a fix does on the tests that a rival change has fixed.
#[derive(Clone, Debug, PartialEq)]
pub enum Crossing {
    Passes,
    /// With the first that it fails.
    Fails(String),
    /// None of them can run here, as where they need a name that only the rival's fix has.
    Void,
}

/// The base, with the fix of `ours` and the tests of `theirs`. The tests of `ours` are left out, with their settings.
pub async fn with_tests_of(project: &Project, ours: &Claim<'_>, theirs: &Claim<'_>) -> Result<Oid> {
    let their_parts = Box::pin(split(project, theirs)).await?;
    combine(project, ours, theirs, &their_parts).await
}

/// Runs the narrow command of `theirs`, whose proof is `proof`, on the fix of `ours`.
pub async fn cross(
    project: &Project,
    ours: &Claim<'_>,
    theirs: &Claim<'_>,
    proof: &Proof,
    max_minutes: f64,
) -> Result<Crossing> {
    let Some(command) = proof
        .command
        .as_ref()
        .filter(|_| !proof.tests.fixed.is_empty())
    else {
        return Ok(Crossing::Void);
    };
    let their_parts = Box::pin(split(project, theirs)).await?;
    let tree = combine(project, ours, theirs, &their_parts).await?;
    let time = test_time(&project.config, max_minutes);
    let mut setups = Vec::from_iter(ours.setup.into_iter().chain(theirs.setup));
    setups.dedup();
    let project = Project {
        supplied: (!setups.is_empty()).then(|| Supplied {
            command: setups.join("\n"),
            time,
        }),
        ..project.clone()
    };

    let testbed = Testbed::open(&project, Some(&tree), "with another attempt's tests").await?;
    let run = async {
        let trial = testbed.run(command, time.into()).await?;
        if trial.has_failed() {
            return testbed.repeat(trial, time).await;
        }
        Ok(trial)
    };
    let trial = run.await;
    testbed.close().await;
    let rival = Rival {
        edits: &their_parts.edits,
        own_names: own_names(&project, &their_parts, ours.tree).await?,
    };
    Ok(rival.read(&trial?, &proof.tests.fixed))
}

/// The values that a fix defines for its tests, and of which `other_tree` has no word.
async fn own_names<'a>(
    project: &Project,
    parts: &'a Split,
    other_tree: &Oid,
) -> Result<Vec<&'a str>> {
    let definition =
        regex!(r"(?m)(?:\b(?:const|let|var) +|\.|[{,] *|^\+\s*)([A-Za-z_]\w*) *(?:= |: )");
    let defined = definition
        .captures_iter(&parts.fix)
        .map(|found| found.extract::<1>().1[0]);
    let used = BTreeSet::from_iter(defined.filter(|name| parts.edits.brings_name(name)));
    let mut names = Vec::new();
    for name in used.into_iter().take(MAX_NAMES) {
        if !project
            .custody
            .has_text(other_tree, name.as_bytes())
            .await?
        {
            names.push(name);
        }
    }
    Ok(names)
}

async fn combine(
    project: &Project,
    ours: &Claim<'_>,
    theirs: &Claim<'_>,
    their_parts: &Split,
) -> Result<Oid> {
    let Project {
        custody,
        commit: base,
        ..
    } = project;
    let our_parts = Box::pin(split(project, ours)).await?;
    let our_settings = settings_of(ours);
    let mut our_fix = Vec::from_iter(our_parts.fix_files.iter().map(String::as_str));
    our_fix.retain(|path| !our_settings.contains(path));
    let their_tests = their_parts.edits.files.iter().map(String::as_str);
    let (mixed, whole): (Vec<&str>, Vec<&str>) =
        their_tests.partition(|path| their_parts.fix_files.iter().any(|fix| fix == path));
    let (in_rust, in_others): (Vec<&str>, Vec<&str>) =
        mixed.into_iter().partition(|path| path.ends_with(".rs"));

    let mut tree = custody.graft(base, ours.tree, &our_fix).await?;
    tree = custody.graft(&tree, &their_parts.before, &whole).await?;

    let (code, tests) = tokio::try_join!(
        custody.files(&tree, &in_rust),
        custody.files(&their_parts.before, &in_rust)
    )?;
    let with_their_tests = |path| {
        let code = str::from_utf8(code.get(path)?).ok()?;
        let tests = str::from_utf8(tests.get(path)?).ok()?;
        Some((path, transplant(code, tests)?.into_bytes()))
    };
    let files = Vec::from_iter(in_rust.iter().copied().filter_map(with_their_tests));
    tree = custody.rewrite(&tree, &files).await?;

    tree = lay_over(project, tree, &their_parts.before, &in_others).await?;
    lay_over(project, tree, theirs.tree, &settings_of(theirs)).await
}

/// The files in which `claim` changes how tests are run. A build file is taken apart by its hunks.
fn settings_of<'a>(claim: &Claim<'a>) -> Vec<&'a str> {
    let mut paths = changed_settings(claim.diff);
    paths.retain(|path| !is_build_file(path));
    paths
}

/// `tree`, with the changes that `source` makes to `paths`. Where they conflict, their tests are not found.
async fn lay_over(project: &Project, tree: Oid, source: &Oid, paths: &[&str]) -> Result<Oid> {
    if paths.is_empty() {
        return Ok(tree);
    }
    let changed = project
        .custody
        .graft(&project.commit, source, paths)
        .await?;
    let merge = project
        .custody
        .rebase(&changed, &project.commit, &tree)
        .await?;
    Ok(if merge.conflicts.is_empty() {
        merge.tree
    } else {
        tree
    })
}

/// What is known of the change whose tests have run.
struct Rival<'a> {
    edits: &'a Edits,
    own_names: Vec<&'a str>,
}

impl Rival<'_> {
    /// What `trial` shows of the tests named `fixed`.
    fn read(&self, trial: &Trial, fixed: &[String]) -> Crossing {
        let mut crossing = Crossing::Void;
        for name in fixed {
            match self.read_one(trial, name) {
                Crossing::Void => {}
                Crossing::Passes => crossing = Crossing::Passes,
                failure => return failure,
            }
        }
        crossing
    }

    fn read_one(&self, trial: &Trial, name: &str) -> Crossing {
        let message = match trial.test(name) {
            Some(test) if test.has_passed() => return Crossing::Passes,
            Some(test) if matches!(test.outcome, Outcome::Skipped | Outcome::Flaky) => {
                return Crossing::Void;
            }
            Some(test) if !test.message.is_empty() => &test.message,
            Some(_) => &trial.output,
            // Where exit codes decide, the command is the test.
            None if name == trial.command && !trial.has_failed() => return Crossing::Passes,
            None if !trial.has_failed() || trial.is_flaky => return Crossing::Void,
            // Another test's failure says nothing of one that is not there.
            None if trial.has_run_a_test() && !trial.is_cut_short() && name != trial.command => {
                return Crossing::Void;
            }
            None => &trial.output,
        };
        if lacks_a_name(message, self.edits) || self.reads_a_missing_value(message) {
            return Crossing::Void;
        }
        Crossing::Fails(name.into())
    }

    /// In JavaScript a value that is missing is `undefined`, so an assertion fails where other languages stop.
    fn reads_a_missing_value(&self, message: &str) -> bool {
        let has_no_value = regex!(r"\b(undefined|NaN)\b").is_match(message);
        self.own_names
            .iter()
            .any(|name| has_no_value || message.contains(&format!(".{name}")))
    }
}
