//! Runs one change's tests on another's fix, where both are for the same task.

use anyhow::Result;
use pullwright_protocol::{Oid, Proof};

use crate::{
    Claim, Project,
    judge::causes::lacks_a_name,
    results::Outcome,
    setup::Supplied,
    split::{Edits, Split, split, transplant},
    test_time,
    testbed::Testbed,
    trial::Trial,
};

/// How a fix does on the tests that a rival change has fixed.
#[derive(Clone, Debug, PartialEq)]
pub enum Crossing {
    Passes,
    /// With the first that it fails.
    Fails(String),
    /// None of them can run here, as where they need a name that only the rival's fix has.
    Void,
}

/// The base, with the fix of `ours` and the tests of `theirs`. The tests of `ours` are left out.
pub async fn with_tests_of(project: &Project, ours: &Claim<'_>, theirs: &Claim<'_>) -> Result<Oid> {
    let their_parts = Box::pin(split(project, theirs)).await?;
    combine(project, ours, &their_parts).await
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
    let tree = combine(project, ours, &their_parts).await?;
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
    Ok(read(&trial?, &proof.tests.fixed, &their_parts.edits))
}

async fn combine(project: &Project, ours: &Claim<'_>, theirs: &Split) -> Result<Oid> {
    let Project {
        custody,
        commit: base,
        ..
    } = project;
    let our_parts = Box::pin(split(project, ours)).await?;
    let our_fix = Vec::from_iter(our_parts.fix_files.iter().map(String::as_str));
    let their_tests = theirs.edits.files.iter().map(String::as_str);
    let (mixed, whole): (Vec<&str>, Vec<&str>) =
        their_tests.partition(|path| theirs.fix_files.iter().any(|fix| fix == path));
    let (in_rust, in_others): (Vec<&str>, Vec<&str>) =
        mixed.into_iter().partition(|path| path.ends_with(".rs"));

    let mut tree = custody.graft(base, ours.tree, &our_fix).await?;
    tree = custody.graft(&tree, &theirs.before, &whole).await?;

    let (code, tests) = tokio::try_join!(
        custody.files(&tree, &in_rust),
        custody.files(&theirs.before, &in_rust)
    )?;
    let with_their_tests = |path| {
        let code = str::from_utf8(code.get(path)?).ok()?;
        let tests = str::from_utf8(tests.get(path)?).ok()?;
        Some((path, transplant(code, tests)?.into_bytes()))
    };
    let files = Vec::from_iter(in_rust.iter().copied().filter_map(with_their_tests));
    tree = custody.rewrite(&tree, &files).await?;

    if !in_others.is_empty() {
        let tests = custody.graft(base, &theirs.before, &in_others).await?;
        let merge = custody.rebase(&tests, base, &tree).await?;
        // Tests that cannot be laid over this fix are not found, and count for nothing.
        if merge.conflicts.is_empty() {
            tree = merge.tree;
        }
    }
    Ok(tree)
}

/// What `trial` shows of the tests named `fixed`, whose source has `edits`.
fn read(trial: &Trial, fixed: &[String], edits: &Edits) -> Crossing {
    let mut crossing = Crossing::Void;
    for name in fixed {
        match read_one(trial, name, edits) {
            Crossing::Void => {}
            Crossing::Passes => crossing = Crossing::Passes,
            failure => return failure,
        }
    }
    crossing
}

fn read_one(trial: &Trial, name: &str, edits: &Edits) -> Crossing {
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
    if lacks_a_name(message, edits) {
        return Crossing::Void;
    }
    Crossing::Fails(name.into())
}
