//! Runs a change's tests without and with it. Nothing that its author says about them sets the verdict.

use std::time::Duration;

use anyhow::Result;
use pullwright_git::Diff;
use pullwright_protocol::{Oid, Proof, Verdict};

use crate::{
    Project,
    gather::{Gathered, Gatherer},
    hunks::Witness,
    judge::{Judgement, is_misfit, judge},
    narrow::narrow_command,
    recipe::recipe,
    split::{names::is_test, settings_warning, split},
};

const DEFAULT_TEST_MINUTES: f64 = 15.0;

/// A change to a project, and what its author says of its tests.
pub struct Claim<'a> {
    pub tree: &'a Oid,
    /// From the project's commit to `tree`.
    pub diff: &'a Diff,
    /// The narrow command that shows the change. Without one, it is made from the changed tests.
    pub command: Option<&'a str>,
    /// Files that are tests, though their names do not say so.
    pub test_files: &'a [String],
    /// The tests that share a file with the fix.
    pub test_patch: Option<&'a str>,
}

/// Tests `claim`. No command runs for longer than `max_minutes`, or than the repository allows.
pub async fn prove(project: &Project, claim: &Claim<'_>, max_minutes: f64) -> Result<Judgement> {
    let config = &project.config;
    let suite = config.suite_command();
    let may_have_tests = claim
        .diff
        .changes
        .iter()
        .any(|change| is_test(&change.path) || change.path.ends_with(".rs"));
    if claim.command.is_none() && suite.is_none() && claim.test_files.is_empty() && !may_have_tests
    {
        return Ok(untested(claim, "there was no command to run."));
    }
    let split = Box::pin(split(project, claim)).await?;
    let made_up = match claim.command {
        Some(_) => None,
        None => narrow_command(project, claim.tree, &split.edits.files).await?,
    };
    let Some(command) = claim.command.or(made_up.as_deref()).or(suite) else {
        return Ok(untested(claim, "there was no command to run."));
    };

    let minutes = config
        .max_test_minutes
        .map_or(DEFAULT_TEST_MINUTES, |it| it.0);
    let time = Duration::from_secs_f64(minutes.min(max_minutes).min(1e6) * 60.0);
    let gatherer = Gatherer {
        project,
        tree: claim.tree,
        split: &split,
        time,
    };
    let mut gathered = Box::pin(gatherer.gather(command)).await?;
    if let (Some(_), Some(suite)) = (&made_up, suite)
        && is_misfit(&gathered.evidence, &split)
    {
        gathered = Box::pin(gatherer.widen(gathered, suite)).await?;
    }
    let judgement = Box::pin(conclude(&gatherer, &gathered)).await;
    gathered.testbed.close().await;

    let mut judgement = judgement?;
    judgement.proof.warnings.extend(split.doubt.clone());
    judgement
        .proof
        .warnings
        .extend(settings_warning(claim.diff));
    Ok(judgement)
}

/// Judges the evidence, and where it proves the change, finds the parts of the fix that it does not hold.
async fn conclude(gatherer: &Gatherer<'_>, gathered: &Gathered<'_>) -> Result<Judgement> {
    let Gatherer { project, split, .. } = gatherer;
    let evidence = &gathered.evidence;
    let after = &evidence.narrow.after;
    let mut judgement = judge(evidence, split, &project.config);
    let proof = &mut judgement.proof;
    proof.repeat = Some(recipe(project, split, &after.command, evidence.before.is_some()).await?);
    if proof.verdict == Verdict::Proven {
        let witness = Witness {
            after,
            fixed: &proof.tests.fixed,
            testbed: &gathered.testbed,
        };
        match gatherer.take_hunks_back(witness).await {
            Ok(held) => {
                proof.untested_changes = held.untested;
                if held.untried > 0 {
                    proof.notes.push(format!(
                        "There was no time to see whether the tests hold {} of the fix's hunks.",
                        held.untried
                    ));
                }
            }
            Err(error) => proof.notes.push(format!(
                "The fix's hunks could not be taken back: {error:#}"
            )),
        }
    }
    Ok(judgement)
}

/// What is known of a claim whose tests could not be run, because of `fault`.
pub fn unproved(project: &Project, claim: &Claim<'_>, fault: &anyhow::Error) -> Judgement {
    let mut judgement = untested(claim, "the tests could not be run.");
    let proof = &mut judgement.proof;
    proof.command = claim
        .command
        .or(project.config.suite_command())
        .map(String::from);
    proof
        .warnings
        .push(format!("A sandbox for the proof broke: {fault:#}"));
    judgement
}

fn untested(claim: &Claim<'_>, reason: &str) -> Judgement {
    let proof = Proof {
        verdict: Verdict::Untested,
        reason: reason.into(),
        warnings: settings_warning(claim.diff).into_iter().collect(),
        ..Proof::default()
    };
    Judgement {
        proof,
        needs_repair: false,
    }
}
