//! An evaluation's results, and their sums. All of this is pure.

use std::collections::BTreeMap;

use pullwright_protocol::{ModelChoice, Oid, RunId, Verdict};
use serde::{Deserialize, Serialize};

/// What one model made of one task.
#[derive(Clone, Serialize, Deserialize)]
pub struct Score {
    pub commit: Oid,
    pub model: String,
    pub run_id: RunId,
    pub solved: bool,
    /// Pullwright's own, before it saw the commit's tests. `None` where there was no solution.
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    pub turns: u32,
    pub seconds: f64,
}

/// A whole evaluation. A task counts once for each model.
#[derive(Serialize)]
pub struct Summary {
    pub tasks: usize,
    pub solved: usize,
    /// Commits that could not be tried, and count neither way.
    pub setup_failed: usize,
    /// Tasks for which there was no money or no time, or in which the provider failed.
    pub unmeasured: usize,
    pub models: Vec<Tally>,
}

/// One model's sums.
#[derive(Serialize)]
pub struct Tally {
    pub model: String,
    pub tasks: usize,
    pub solved: usize,
    /// Where its true share of such tasks lies, with a confidence of 95%.
    pub interval: [f64; 2],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    pub turns: u32,
    pub seconds: f64,
    pub verdicts: BTreeMap<Verdict, Accuracy>,
}

/// How often one verdict was given, and was right.
#[derive(Default, Serialize)]
pub struct Accuracy {
    pub given: usize,
    /// `proven` and `passing` are right where the task was solved, and the other two where it was not.
    pub right: usize,
}

impl Summary {
    pub(super) fn of(
        models: &[ModelChoice],
        scores: &[Score],
        setup_failed: usize,
        unmeasured: usize,
    ) -> Self {
        let tally = |choice: &ModelChoice| {
            let own = Vec::from_iter(scores.iter().filter(|score| score.model == choice.model));
            Tally::of(&choice.model, &own)
        };
        Self {
            tasks: scores.len(),
            solved: scores.iter().filter(|score| score.solved).count(),
            setup_failed,
            unmeasured,
            models: models.iter().map(tally).collect(),
        }
    }
}

impl Tally {
    fn of(model: &str, scores: &[&Score]) -> Self {
        let mut verdicts = BTreeMap::<Verdict, Accuracy>::new();
        for score in scores {
            if let Some(verdict) = score.verdict {
                let accuracy = verdicts.entry(verdict).or_default();
                accuracy.given += 1;
                accuracy.right += usize::from((verdict >= Verdict::Passing) == score.solved);
            }
        }
        let solved = scores.iter().filter(|score| score.solved).count();
        Self {
            model: model.into(),
            tasks: scores.len(),
            solved,
            interval: wilson(solved, scores.len()),
            cost_usd: scores
                .iter()
                .try_fold(0.0, |sum, score| Some(sum + score.cost_usd?)),
            turns: scores.iter().map(|score| score.turns).sum(),
            seconds: scores.iter().fold(0.0, |sum, score| sum + score.seconds),
            verdicts,
        }
    }
}

/// Wilson's score interval, which unlike the usual one holds for few trials and for shares near 0 or 1.
fn wilson(successes: usize, trials: usize) -> [f64; 2] {
    const Z: f64 = 1.959_964;
    if trials == 0 {
        return [0.0, 1.0];
    }
    let (successes, trials) = (successes as f64, trials as f64);
    let centre = successes + Z * Z / 2.0;
    let spread = Z * (successes * (trials - successes) / trials + Z * Z / 4.0).sqrt();
    [centre - spread, centre + spread].map(|end| (end / (trials + Z * Z)).clamp(0.0, 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_wilsons() {
        for (successes, trials, expected) in [
            (81, 263, "0.2553 0.3662"),
            (0, 20, "0.0000 0.1611"),
            (1, 29, "0.0061 0.1718"),
            (0, 0, "0.0000 1.0000"),
        ] {
            let [low, high] = wilson(successes, trials);
            assert_eq!(format!("{low:.4} {high:.4}"), expected);
        }
    }
}
