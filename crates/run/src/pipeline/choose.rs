//! Chooses among attempts by what their tests show, with no model.

use std::{cmp::Reverse, collections::HashMap};

use anyhow::{Context, Result};
use pullwright_agent::Outcome;
use pullwright_git::Diff;
use pullwright_proof::{Claim, Crossing, cross, quoted};
use pullwright_protocol::{
    Attempt, AttemptId, AttemptSolution, Event, Oid, Solution, Step, Submission,
};
use pullwright_store::{AttemptState, Proposal, Standing, Write};

use super::{
    Candidates, Report, Tenure,
    approve::holds_of,
    candidate::limits,
    proposal::{claim, with_patch},
    recover,
};
use crate::machine::Input;

/// An attempt that has a solution.
struct Entry {
    id: AttemptId,
    solution: Solution,
    submission: Option<Submission>,
    /// Its submission, or an empty one.
    words: Submission,
    diff: Diff,
}

/// How one attempt's fix does on the tests of the others.
#[derive(Default)]
struct Trial {
    passes: usize,
    /// Each attempt whose tests it fails, with the first of those.
    fails: Vec<(AttemptId, String)>,
    /// The attempts that made the very same change, and so are no second opinion.
    twins: Vec<AttemptId>,
}

/// Offers every attempt's solution, the best one last. With none, the run asks, answers or fails as they did.
pub async fn choose(tenure: &Tenure<'_>, candidates: &mut Candidates) -> Result<Report> {
    let states = tenure.runner.store.attempts(&tenure.run.id).await?;
    let mut entries = Vec::new();
    for (candidate, state) in candidates.all(tenure.run.attempts).iter_mut().zip(&states) {
        if state.standing == Standing::Solved {
            // This brings its objects into custody.
            candidate.snapshots(tenure).await?;
            entries.push(Entry::read(tenure, state.id).await?);
        }
    }
    if entries.is_empty() {
        return without_solution(tenure, candidates, states).await;
    }

    tenure
        .status(
            Step::Proposing,
            "Running each attempt's tests on the others",
        )
        .await?;
    let trials = try_each_on_all(tenure, &entries).await?;
    let mut ranked = Vec::from_iter(entries.into_iter().zip(trials));
    ranked.sort_by_key(|(entry, trial)| rank(entry, trial));
    let chosen = ranked[0].0.id;
    let mut report = Report::of(Input::Proposed);
    for (entry, trial) in ranked.into_iter().rev() {
        let Entry {
            id,
            mut solution,
            submission,
            ..
        } = entry;
        solution.proof.notes.splice(..0, trial.notes());
        report = report.with_all(
            with_patch(
                tenure,
                id,
                Proposal {
                    solution,
                    submission,
                },
            )
            .await?,
        );
    }
    Ok(report.with(Write::Choose(chosen)))
}

/// What sorts the best attempt first. Work that was cut short counts as one more warning.
fn rank(entry: &Entry, trial: &Trial) -> impl Ord + use<> {
    let Solution {
        proof, unfinished, ..
    } = &entry.solution;
    let warnings = proof.warnings.len() + usize::from(unfinished.is_some());
    let (additions, deletions) = entry.solution.lines();
    (
        Reverse(proof.verdict),
        trial.fails.len(),
        warnings,
        additions + deletions,
        entry.id,
    )
}

impl Entry {
    async fn read(tenure: &Tenure<'_>, id: AttemptId) -> Result<Self> {
        let held = tenure.lease.unoffered(id).await?;
        let Proposal {
            solution,
            submission,
        } = held.context("An attempt has lost its solution.")?;
        Ok(Self {
            id,
            diff: tenure
                .custody()?
                .diff(&solution.base, &solution.tree)
                .await?,
            words: submission.clone().unwrap_or_default(),
            solution,
            submission,
        })
    }

    fn claim(&self) -> Claim<'_> {
        claim(&self.solution.tree, &self.diff, &self.words)
    }
}

async fn try_each_on_all(tenure: &Tenure<'_>, entries: &[Entry]) -> Result<Vec<Trial>> {
    let mut known = HashMap::<(&Oid, &Oid), Crossing>::new();
    let mut trials = Vec::new();
    for ours in entries {
        let mut trial = Trial::default();
        for theirs in entries.iter().filter(|other| other.id != ours.id) {
            let trees = (&ours.solution.tree, &theirs.solution.tree);
            if trees.0 == trees.1 {
                trial.twins.push(theirs.id);
                continue;
            }
            let crossing = match known.get(&trees) {
                Some(crossing) => crossing.clone(),
                None => run_on(tenure, ours, theirs).await?,
            };
            match &crossing {
                Crossing::Passes => trial.passes += 1,
                Crossing::Fails(test) => trial.fails.push((theirs.id, test.clone())),
                Crossing::Void => {}
            }
            known.insert(trees, crossing);
        }
        trials.push(trial);
    }
    Ok(trials)
}

/// Runs the tests of `theirs` on the fix of `ours`.
async fn run_on(tenure: &Tenure<'_>, ours: &Entry, theirs: &Entry) -> Result<Crossing> {
    // A merge is a change to another commit than the rest.
    if ours.solution.merges_into.is_some() || theirs.solution.merges_into.is_some() {
        return Ok(Crossing::Void);
    }
    let project = tenure.project(tenure.base()?)?;
    let (fix, tests) = (ours.claim(), theirs.claim());
    let crossing = cross(
        &project,
        &fix,
        &tests,
        &theirs.solution.proof,
        limits(tenure)?.minutes,
    );
    match Box::pin(crossing).await {
        Ok(crossing) => Ok(crossing),
        Err(fault) if recover::can_mend(tenure, &fault).await => Err(fault),
        Err(fault) => {
            let (ours, theirs) = (ours.id, theirs.id);
            tenure
                .note(format!(
                    "The tests of attempt {theirs} could not be run on attempt {ours}: {fault:#}"
                ))
                .await?;
            Ok(Crossing::Void)
        }
    }
}

impl Trial {
    /// What its proof says of it. None of this is a warning, since a rival may assert its own wording.
    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        match self.passes {
            0 => {}
            1 => notes.push("It also passes the tests of 1 independent attempt.".into()),
            count => notes.push(format!(
                "It also passes the tests of {count} independent attempts."
            )),
        }
        for (attempt, test) in &self.fails {
            notes.push(format!(
                "It fails {}, a test of attempt {attempt}.",
                quoted(test)
            ));
        }
        for twin in &self.twins {
            notes.push(format!("Attempt {twin} made the same change."));
        }
        notes
    }
}

async fn without_solution(
    tenure: &Tenure<'_>,
    candidates: &mut Candidates,
    states: Vec<AttemptState>,
) -> Result<Report> {
    let place = |state: &AttemptState| match state.standing {
        Standing::Asked(_) => 0,
        Standing::Answered(_) => 1,
        _ => 2,
    };
    let first = states
        .into_iter()
        .min_by_key(place)
        .context("The run has no attempt.")?;
    let input = match (tenure.lease.outcome(first.id).await?, first.standing) {
        (Some(Outcome::Asked(question)), Standing::Asked(_)) => Input::Asked(question),
        (_, Standing::Answered(answer)) => Input::Answered(answer),
        (_, standing) => Input::Failed {
            cause: remark(standing).unwrap_or_default(),
            is_misuse: false,
            kept: None,
        },
    };
    show_all(tenure, candidates, first.id).await?;
    Ok(Report::of(input).with(Write::Choose(first.id)))
}

fn remark(standing: Standing) -> Option<String> {
    match standing {
        Standing::Asked(question) => Some(format!("It asks: {question}")),
        Standing::Answered(answer) => Some(format!("It changed nothing: {answer}")),
        Standing::Failed(cause) => Some(cause),
        Standing::Working | Standing::Proving | Standing::Solved => None,
    }
}

/// Tells how all the attempts stand.
pub async fn show_all(
    tenure: &Tenure<'_>,
    candidates: &mut Candidates,
    chosen: AttemptId,
) -> Result<()> {
    let states = tenure.runner.store.attempts(&tenure.run.id).await?;
    show(tenure, candidates, states, chosen).await
}

async fn show(
    tenure: &Tenure<'_>,
    candidates: &mut Candidates,
    states: Vec<AttemptState>,
    chosen: AttemptId,
) -> Result<()> {
    let store = &tenure.runner.store;
    let mut items = Vec::new();
    for (candidate, state) in candidates.all(tenure.run.attempts).iter_mut().zip(states) {
        let mut in_brief = None;
        if let Some(Proposal { solution, .. }) = store.proposal_of(&tenure.run.id, state.id).await?
        {
            let (additions, deletions) = solution.lines();
            in_brief = Some(AttemptSolution {
                tree: solution.tree.clone(),
                verdict: solution.proof.verdict,
                warnings: solution.proof.warnings.len(),
                files: solution.changes.len(),
                additions,
                deletions,
                holds: holds_of(tenure, candidate, solution).await?,
            });
        }
        items.push(Attempt {
            attempt: state.id,
            model: tenure.spec().model_of(state.id)?.model,
            usage: state.usage,
            remark: remark(state.standing).filter(|_| in_brief.is_none()),
            solution: in_brief,
        });
    }
    Ok(tenure.lease.emit(Event::Attempts { items, chosen }).await?)
}

/// Places what has come of one revised attempt among the others.
pub async fn among_others(
    tenure: &Tenure<'_>,
    candidates: &mut Candidates,
    report: Report,
) -> Result<Report> {
    let chosen = tenure.run.chosen;
    match &report.input {
        _ if !tenure.run.attempts.is_several() => Ok(report),
        Input::Answered(answer) => Ok(keep_others(tenure, answer).await?.unwrap_or(report)),
        Input::Asked(asked) => {
            let standing = Standing::Asked(asked.question.clone());
            let mut states = tenure.runner.store.attempts(&tenure.run.id).await?;
            for state in states.iter_mut().filter(|state| state.id == chosen) {
                state.standing = standing.clone();
            }
            show(tenure, candidates, states, chosen).await?;
            Ok(report.with(Write::Standing(chosen, standing)))
        }
        _ => Ok(report),
    }
}

/// Keeps a run open whose revised attempt has come to no change, where another has a solution.
async fn keep_others(tenure: &Tenure<'_>, answer: &str) -> Result<Option<Report>> {
    let Some(other) = best_other(tenure).await? else {
        return Ok(None);
    };
    let standing = Write::Standing(tenure.run.chosen, Standing::Answered(answer.into()));
    let writes = tenure.runner.turn_to(&tenure.run, other).await?;
    Ok(Some(
        Report::of(Input::Unchanged).with(standing).with_all(writes),
    ))
}

/// Of the attempts besides the chosen one, the first whose solution has the best verdict.
pub async fn best_other(tenure: &Tenure<'_>) -> Result<Option<AttemptId>> {
    let run = &tenure.run;
    let mut others = Vec::new();
    for id in run.attempts.ids().filter(|id| *id != run.chosen) {
        if let Some(proposal) = tenure.runner.store.proposal_of(&run.id, id).await? {
            others.push((Reverse(proposal.solution.proof.verdict), id));
        }
    }
    Ok(others.into_iter().min().map(|(_, id)| id))
}
