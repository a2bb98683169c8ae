//! Runs a change's tests without and with it. Nothing that its author says about them sets the verdict.

use std::time::Duration;

use anyhow::Result;
use pullwright_git::Diff;
use pullwright_protocol::{Oid, Proof, RepoConfig, Verdict};

use crate::{
    Project,
    gather::{Gathered, Gatherer},
    hunks::Witness,
    judge::{Judgement, causes::cannot_start, is_misfit, judge, sentences::quoted},
    narrow::narrow_command,
    recipe::recipe,
    setup::{Supplied, remedy},
    split::{Split, names::is_test, settings_warning, split},
};

const DEFAULT_TEST_MINUTES: f64 = 15.0;
const NO_COMMAND: &str = "there was no command to run. Name the suite with `test` in .pullwright.toml, or have `init` find it.";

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
    /// What the sandboxes need, beyond the project's own set-up.
    pub setup: Option<&'a str>,
    /// The suite, in case the project has none that can start.
    pub suite: Option<&'a str>,
}

impl<'a> Claim<'a> {
    /// A change whose author says nothing of its tests.
    pub fn bare(tree: &'a Oid, diff: &'a Diff) -> Self {
        Self {
            tree,
            diff,
            command: None,
            test_files: &[],
            test_patch: None,
            setup: None,
            suite: None,
        }
    }
}

/// How long one command may take: as long as the repository allows, and `max_minutes` at most.
pub fn test_time(config: &RepoConfig, max_minutes: f64) -> Duration {
    let minutes = config
        .max_test_minutes
        .map_or(DEFAULT_TEST_MINUTES, |it| it.0);
    Duration::from_secs_f64(minutes.min(max_minutes).min(1e6) * 60.0)
}

/// Tests `claim`. No command runs for longer than `max_minutes`, or than the repository allows.
pub async fn prove(project: &Project, claim: &Claim<'_>, max_minutes: f64) -> Result<Judgement> {
    let has_command = claim
        .command
        .or(claim.suite)
        .or(project.config.suite_command())
        .is_some();
    let may_hold_tests = |path: &str| is_test(path) || path.ends_with(".rs");
    let may_have_tests = claim
        .diff
        .changes
        .iter()
        .any(|change| may_hold_tests(&change.path));
    if !has_command && claim.test_files.is_empty() && !may_have_tests {
        return Ok(untested(claim, NO_COMMAND));
    }
    let split = Box::pin(split(project, claim)).await?;
    let time = test_time(&project.config, max_minutes);
    let shaped = Box::pin(shape(project, claim, &split, time)).await?;
    let gatherer = Gatherer {
        project: &shaped,
        tree: claim.tree,
        split: &split,
        time,
        is_suite_supplied: shaped.config.test != project.config.test,
    };
    let mut judgement = Box::pin(measure(&gatherer, claim)).await?;
    disclose(&gatherer, claim, &mut judgement.proof);
    Ok(judgement)
}

/// The project, with the set-up of `claim`, and with its suite where that counts.
async fn shape(
    project: &Project,
    claim: &Claim<'_>,
    split: &Split,
    time: Duration,
) -> Result<Project> {
    let supplied = claim.setup.map(|command| Supplied {
        command: command.into(),
        time,
    });
    let mut shaped = Project {
        supplied,
        ..project.clone()
    };
    let Some(suite) = claim.suite else {
        return Ok(shaped);
    };
    let fails_to_start = async |project: &Project, command: &str| {
        let gatherer = Gatherer {
            project,
            tree: claim.tree,
            split,
            time,
            is_suite_supplied: false,
        };
        anyhow::Ok(cannot_start(&gatherer.on_base(command).await?))
    };
    let counts = match project.config.suite_command() {
        // Both ways, since the added set-up may mend the known suite, or break it.
        Some(known) => {
            fails_to_start(project, known).await?
                && (claim.setup.is_none() || fails_to_start(&shaped, known).await?)
        }
        None => project.config.test.is_none(),
    };
    if counts {
        shaped.config.test = Some(suite.into());
    }
    Ok(shaped)
}

/// Says where the change's author has shaped its own test bed.
fn disclose(gatherer: &Gatherer<'_>, claim: &Claim<'_>, proof: &mut Proof) {
    proof.setup_command = claim.setup.map(String::from);
    proof.suite_command = claim
        .suite
        .filter(|_| gatherer.is_suite_supplied)
        .map(String::from);
    for (what, command) in [
        ("added to the set-up", &proof.setup_command),
        ("named the suite", &proof.suite_command),
    ] {
        if let Some(command) = command {
            let command = quoted(command);
            proof.warnings.push(format!(
                "The model {what}, and so shaped its own test bed: {command}."
            ));
        }
    }
    if claim.suite.is_some() && proof.suite_command.is_none() {
        proof
            .notes
            .push("The model named a suite, but the repository's own setting holds.".into());
    }
}

async fn measure(gatherer: &Gatherer<'_>, claim: &Claim<'_>) -> Result<Judgement> {
    let Gatherer { project, split, .. } = gatherer;
    let suite = project.config.suite_command();
    let made_up = match claim.command {
        Some(_) => None,
        None => narrow_command(project, claim.tree, &split.edits.files).await?,
    };
    let Some(command) = claim.command.or(made_up.as_deref()).or(suite) else {
        return Ok(untested(claim, NO_COMMAND));
    };
    let mut gathered = Box::pin(gatherer.gather(command)).await?;
    if let (Some(_), Some(suite)) = (&made_up, suite)
        && is_misfit(&gathered.evidence, split)
    {
        gathered = Box::pin(gatherer.widen(gathered, suite)).await?;
    }
    let judgement = Box::pin(conclude(gatherer, &gathered)).await;
    let was_online = gathered.testbed.setup.has_run && project.config.setup_command().is_some();
    gathered.testbed.close().await;

    let mut judgement = judgement?;
    // Set-up has the network. Through files that it runs, and the tests' output, an author could read anything there.
    if project.is_sealed && was_online {
        judgement.needs_repair = false;
    }
    let warnings = &mut judgement.proof.warnings;
    warnings.extend(split.doubt.clone());
    warnings.extend(settings_warning(claim.diff));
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
    if proof.verdict == Verdict::Untested {
        let output = after.setup_failure.as_ref().unwrap_or(&after.output);
        proof.reason += &format!(" {}", remedy(&project.sandboxes.backend, output));
    }
    if proof.verdict == Verdict::Proven && project.takes_hunks_back {
        let _step = project
            .activity
            .begin("finding the parts of the fix that no test holds".into());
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
