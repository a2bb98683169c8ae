//! The verdict is measured: nothing that the model says about tests sets it.

mod side;
mod signs;
mod split;

use anyhow::Result;
use minijinja::context;
use pullwright_agent::Submission;
use pullwright_github::outbound;
use pullwright_protocol::{Proof, Solution, TestRun, Verdict};
use pullwright_sandbox::cut::cut;

pub use self::side::Lab;
use self::{
    side::{Side, Trial},
    signs::{only_fails_to_load, shows_a_failed_test, shows_a_pass},
    split::split,
};
use crate::render;

const SHOWN_BYTES: usize = 8000;
const POSTED_BYTES: usize = 2500;

#[derive(Clone)]
pub struct Measured {
    pub proof: Proof,
    /// Whether the engine could do something about it.
    pub needs_repair: bool,
}

impl Lab<'_> {
    pub async fn prove(&self, solution: &Solution, submission: &Submission) -> Measured {
        let mut proof =
            Proof { warnings: signs::warnings(&solution.changes, &solution.diff), ..Proof::default() };
        let suite = self.basis.config.test.as_deref().filter(|command| !command.trim().is_empty());
        let Some(command) = solution.test_command.as_deref().or(suite) else {
            proof.reason = "There was no command to run.".into();
            return Measured { proof, needs_repair: false };
        };
        proof.command = Some(command.into());
        let measured = self
            .measure(&mut proof, solution, submission, command, suite.filter(|&suite| suite != command))
            .await;
        let needs_repair = measured.unwrap_or_else(|error| {
            (proof.verdict, proof.reason) = (Verdict::Untested, "The tests could not be run.".into());
            proof.warnings.push(format!("A sandbox for the proof broke: {error:#}"));
            false
        });
        Measured { proof, needs_repair }
    }

    /// Returns whether it needs repair.
    async fn measure(
        &self,
        proof: &mut Proof,
        solution: &Solution,
        submission: &Submission,
        command: &str,
        suite: Option<&str>,
    ) -> Result<bool> {
        let split = split(self.custody, solution, submission).await?;
        let commands = Vec::from_iter([command].into_iter().chain(suite));
        let has_fix = split.before != solution.tree;
        let before = async {
            if has_fix { self.side(Some(&split.before), &[command]).await.map(Some) } else { Ok(None) }
        };
        let (before, after) = tokio::join!(before, self.side(Some(&solution.tree), &commands));
        let (before, after) = (before?, after?);

        let (narrow, mut wide) = (&after.trials[0], after.trials.get(1));
        proof.before = before.as_ref().map(|side| shown(command, &side.trials[0]));
        proof.after = Some(shown(command, narrow));
        proof.suite = suite.zip(wide).map(|(suite, trial)| shown(suite, trial));
        let setup = self.basis.config.setup.as_deref();
        let repeat = context!(setup, command, undo => has_fix.then_some(&split.undo));
        proof.repeat = Some(render(include_str!("../../prompts/repeat.txt"), repeat)?);
        proof.warnings.extend(split.refusal.clone());
        proof.warnings.extend(after.setup_failures.iter().map(|failure| cut(failure, POSTED_BYTES)));
        if after.trials.iter().chain(before.iter().flat_map(|side| &side.trials)).any(|trial| trial.is_flaky)
        {
            proof.warnings.push("A test is flaky: it failed, and passed when it was run again.".into());
        }
        if !narrow.failed()
            && wide.is_some_and(Trial::failed)
            && self.side(None, &commands[1..]).await?.trials[0].failed()
        {
            proof.warnings.push("The repository's own tests fail, as they do on the untouched base.".into());
            wide = None;
        }

        let is_set_up = |side: &Side| side.setup_failures.is_empty();
        if is_set_up(&after) && !before.iter().all(is_set_up) {
            proof
                .warnings
                .push("Set-up failed without the change, so a failure there does not count.".into());
        }
        let failure = before
            .as_ref()
            .filter(|side| is_set_up(side))
            .map(|side| &side.trials[0])
            .filter(|trial| trial.failed());
        // A command that prints a summary itself shows nothing.
        let ran_a_test =
            shows_a_pass(&narrow.ran.output) && !shows_a_pass(&command.replace(['\'', '"'], "\n"));
        let (verdict, reason) = match failure {
            _ if (narrow.failed() || wide.is_some_and(Trial::failed)) && !is_set_up(&after) => {
                (Verdict::Untested, "Set-up failed, so the tests' failure shows nothing.")
            }
            _ if narrow.failed() => (Verdict::Failing, "The test fails with the change."),
            _ if wide.is_some_and(Trial::failed) => {
                (Verdict::Failing, "The repository's own tests fail with the change.")
            }
            _ if !ran_a_test => (Verdict::Passing, "The command passes, but no test is seen to run."),
            _ if narrow.is_flaky => (Verdict::Passing, "The test passes, but not every time."),
            None if !has_fix => (Verdict::Passing, "The test passes. The change holds only tests."),
            None => (Verdict::Passing, "The test passes, but is not seen to fail without the change."),
            Some(trial) => {
                if only_fails_to_load(&trial.ran.output) {
                    proof.warnings.push(
                        "Without the change, the test fails only because it does not compile or import."
                            .into(),
                    );
                } else if !shows_a_failed_test(&trial.ran.output) {
                    proof
                        .warnings
                        .push("Without the change the command fails, but no test is seen to fail.".into());
                }
                (Verdict::Proven, "The test fails without the change, and passes with it.")
            }
        };
        (proof.verdict, proof.reason) = (verdict, reason.into());
        let broke_set_up = verdict == Verdict::Untested && before.as_ref().is_some_and(is_set_up);
        Ok(verdict == Verdict::Failing || broke_set_up || split.refusal.is_some())
    }
}

fn shown(command: &str, trial: &Trial) -> TestRun {
    TestRun {
        command: command.into(),
        passed: !trial.failed(),
        output: cut(&trial.ran.to_string(), SHOWN_BYTES),
    }
}

/// For a pull request's body, a comment or a check run: under 16,000 characters.
pub fn proof_markdown(proof: &Proof) -> Result<String> {
    let block = |language, text: &str| outbound::code_block(language, &cut(text, POSTED_BYTES));
    let runs = [("Before", &proof.before), ("After", &proof.after), ("The repository's tests", &proof.suite)];
    let runs = runs.into_iter().filter_map(|(name, run)| {
        run.as_ref().map(|run| context!(name, passed => run.passed, output => block("text", &run.output)))
    });
    let values = context!(
        verdict => proof.verdict,
        reason => proof.reason,
        command => proof.command.as_deref().map(|command| block("sh", command)),
        warnings => (!proof.warnings.is_empty()).then(|| block("text", &proof.warnings.join("\n"))),
        runs => Vec::from_iter(runs),
        repeat => proof.repeat.as_deref().filter(|text| text.len() <= POSTED_BYTES).map(|text| block("sh", text)),
    );
    render(include_str!("../../prompts/proof.md"), values)
}
