//! Runs a change's tests without and with it. Nothing that its author says about them sets the verdict.

use std::time::Duration;

use anyhow::Result;
use pullwright_git::Diff;
use pullwright_protocol::{Oid, Proof, TestRun, Verdict};
use pullwright_sandbox::cut::shorten;

use crate::{
    Project,
    side::{Side, Tester},
    signs,
    split::{Split, split},
    verdict::Evidence,
};

const DEFAULT_TEST_MINUTES: f64 = 15.0;
const SHOWN_BYTES: usize = 8000;
const WARNING_BYTES: usize = 2500;

/// A change to a project, and what its author says of its tests.
pub struct Claim<'a> {
    pub tree: &'a Oid,
    /// From the project's commit to `tree`.
    pub diff: &'a Diff,
    /// The narrow command that shows the change. Without one, the repository's own tests run.
    pub command: Option<&'a str>,
    /// Files that are tests, though their names do not say so.
    pub test_files: &'a [String],
    /// The tests that share a file with the fix.
    pub test_patch: Option<&'a str>,
}

/// The result of a proof.
pub struct Measured {
    pub proof: Proof,
    /// Whether the change's author could do something about it.
    pub needs_repair: bool,
}

/// Tests `claim`. No command runs for longer than `max_minutes`, or than the repository allows.
pub async fn prove(project: &Project, claim: &Claim<'_>, max_minutes: f64) -> Result<Measured> {
    let mut proof = Proof {
        warnings: signs::warnings(&claim.diff.changes, &claim.diff.shown),
        ..Proof::default()
    };
    let suite = project
        .config
        .test
        .as_deref()
        .filter(|it| !it.trim().is_empty());
    let Some(command) = claim.command.or(suite) else {
        proof.reason = "There was no command to run.".into();
        return Ok(Measured {
            proof,
            needs_repair: false,
        });
    };
    let suite = suite.filter(|&suite| suite != command);

    let minutes = project
        .config
        .max_test_minutes
        .map_or(DEFAULT_TEST_MINUTES, |it| it.0);
    let time = Duration::from_secs_f64(minutes.min(max_minutes).min(1e6) * 60.0);
    let split = split(project, claim).await?;
    let evidence = gather(
        &Tester { project, time },
        claim.tree,
        &split,
        command,
        suite,
    )
    .await?;

    let (verdict, reason) = evidence.verdict();
    proof.verdict = verdict;
    proof.reason = reason.into();
    proof.command = Some(command.into());
    proof.before = evidence.before.as_ref().map(shown);
    proof.after = Some(shown(&evidence.after));
    proof.suite = evidence.suite.as_ref().map(shown);
    let undo = evidence.before.as_ref().map(|_| split.undo.as_str());
    proof.repeat = Some(recipe(project.config.setup_command(), command, undo));
    proof.warnings.extend(split.refusal.clone());
    proof.warnings.extend(split.doubt);
    for failure in &evidence.after.setup_failures {
        proof.warnings.push(shorten(failure, WARNING_BYTES));
    }
    proof.warnings.extend(evidence.warnings());
    Ok(Measured {
        proof,
        needs_repair: evidence.needs_repair() || split.refusal.is_some(),
    })
}

impl Measured {
    /// What is known of a claim whose tests could not be run, because of `fault`.
    pub fn untested(claim: &Claim<'_>, fault: &anyhow::Error) -> Self {
        let mut warnings = signs::warnings(&claim.diff.changes, &claim.diff.shown);
        warnings.push(format!("A sandbox for the proof broke: {fault:#}"));
        let proof = Proof {
            verdict: Verdict::Untested,
            reason: "The tests could not be run.".into(),
            command: claim.command.map(String::from),
            warnings,
            ..Proof::default()
        };
        Self {
            proof,
            needs_repair: false,
        }
    }
}

/// Runs each side in a sandbox of its own, where no other command can have prepared anything.
async fn gather(
    tester: &Tester<'_>,
    tree: &Oid,
    split: &Split,
    command: &str,
    suite: Option<&str>,
) -> Result<Evidence> {
    let run_if = async |tree, command: Option<&str>| match command {
        Some(command) => tester.run(tree, command).await.map(Some),
        None => Ok(None),
    };
    let has_fix = split.before != *tree;
    // All three finish before any failure is reported, so that each closes its sandbox.
    let (before, after, suite_after) = tokio::join!(
        run_if(Some(&split.before), has_fix.then_some(command)),
        tester.run(Some(tree), command),
        run_if(Some(tree), suite),
    );
    let mut evidence = Evidence {
        before: before?,
        after: after?,
        suite: suite_after?,
        suite_fails_on_base: false,
    };
    if !evidence.after.failed() && evidence.suite.as_ref().is_some_and(Side::failed) {
        let on_base = run_if(None, suite).await?;
        evidence.suite_fails_on_base = on_base.is_some_and(|side| side.failed());
    }
    Ok(evidence)
}

fn shown(side: &Side) -> TestRun {
    TestRun {
        command: side.command.clone(),
        passed: !side.failed(),
        output: shorten(&side.ran.to_string(), SHOWN_BYTES),
    }
}

/// Shell commands that repeat a proof in a checkout of the change. `undo` takes the fix back.
fn recipe(setup: Option<&str>, command: &str, undo: Option<&str>) -> String {
    let makes_venv = |setup: &str| {
        [".venv", "uv sync", "poetry"]
            .iter()
            .any(|it| setup.contains(it))
    };
    let mut lines = Vec::new();
    lines.extend(setup.map(|setup| format!("({setup})")));
    if setup.is_some_and(makes_venv) {
        lines.push("source .venv/bin/activate".into());
    }
    lines.push(format!("# After\n({command})"));
    if let Some(undo) = undo {
        lines.push(format!("# Before: the fix undone, the tests kept\n{undo}"));
        lines.extend(setup.map(|setup| format!("({setup})")));
        lines.push(format!("({command})"));
    }
    lines.join("\n")
}
