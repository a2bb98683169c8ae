//! The verdict is measured: nothing that the model says about tests sets it.

mod side;
mod signs;
mod split;
mod verdict;

use anyhow::Result;
use minijinja::context;
use pullwright_agent::Submission;
use pullwright_github::outbound;
use pullwright_protocol::{Proof, Solution, TestRun, Verdict};
use pullwright_sandbox::cut::shorten;

pub use self::side::Lab;
use self::{side::Side, split::split, verdict::Evidence};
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
        let mut proof = Proof {
            warnings: signs::warnings(&solution.changes, &solution.diff),
            ..Proof::default()
        };
        let suite = self
            .basis
            .config
            .test
            .as_deref()
            .filter(|command| !command.trim().is_empty());
        let Some(command) = solution.test_command.as_deref().or(suite) else {
            proof.reason = "There was no command to run.".into();
            return Measured {
                proof,
                needs_repair: false,
            };
        };
        proof.command = Some(command.into());
        let measured = self
            .measure(
                &mut proof,
                solution,
                submission,
                command,
                suite.filter(|&suite| suite != command),
            )
            .await;
        let needs_repair = measured.unwrap_or_else(|error| {
            (proof.verdict, proof.reason) =
                (Verdict::Untested, "The tests could not be run.".into());
            proof
                .warnings
                .push(format!("A sandbox for the proof broke: {error:#}"));
            false
        });
        Measured {
            proof,
            needs_repair,
        }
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
        let has_fix = split.before != solution.tree;
        let side = async |tree, command: Option<&str>| match command {
            Some(command) => self.side(tree, command).await.map(Some),
            None => Ok(None),
        };
        // The suite has a sandbox of its own, where the model's command cannot have prepared anything.
        let (before, after, whole) = tokio::join!(
            side(Some(&split.before), has_fix.then_some(command)),
            self.side(Some(&solution.tree), command),
            side(Some(&solution.tree), suite),
        );
        let (before, after, whole) = (before?, after?, whole?);
        let only_suite_fails = !after.failed() && whole.as_ref().is_some_and(Side::failed);
        let suite_fails_on_base = side(None, suite.filter(|_| only_suite_fails))
            .await?
            .is_some_and(|base| base.failed());

        proof.before = before.as_ref().map(|side| shown(command, side));
        proof.after = Some(shown(command, &after));
        proof.suite = suite
            .zip(whole.as_ref())
            .map(|(suite, side)| shown(suite, side));
        let repeat = context!(setup => self.basis.config.setup, command, undo => has_fix.then_some(&split.undo));
        proof.repeat = Some(render(include_str!("../../prompts/repeat.txt"), repeat)?);
        proof
            .warnings
            .extend(split.refusal.iter().chain(&split.doubt).cloned());
        proof.warnings.extend(
            after
                .setup_failures
                .iter()
                .map(|failure| shorten(failure, POSTED_BYTES)),
        );

        let evidence = Evidence {
            command,
            before,
            after,
            suite: whole,
            suite_fails_on_base,
        };
        let (verdict, reason) = evidence.verdict();
        (proof.verdict, proof.reason) = (verdict, reason.into());
        proof.warnings.extend(evidence.warnings());
        Ok(evidence.needs_repair() || split.refusal.is_some())
    }
}

fn shown(command: &str, side: &Side) -> TestRun {
    TestRun {
        command: command.into(),
        passed: !side.failed(),
        output: shorten(&side.ran.to_string(), SHOWN_BYTES),
    }
}

/// For a pull request's body, a comment or a check run: under 16,000 characters.
pub fn proof_markdown(proof: &Proof) -> Result<String> {
    let block = |language, text: &str| {
        outbound::markdown(&outbound::code_block(
            language,
            &shorten(text, POSTED_BYTES),
        ))
    };
    let runs = [
        ("Before", &proof.before),
        ("After", &proof.after),
        ("The repository's tests", &proof.suite),
    ];
    let runs = runs.into_iter().filter_map(|(name, run)| {
        run.as_ref()
            .map(|run| context!(name, passed => run.passed, output => block("text", &run.output)))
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
