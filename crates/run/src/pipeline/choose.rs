//! Chooses among attempts by what their tests show, with no model.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use pullwright_agent::Outcome;
use pullwright_protocol::{Attempt, AttemptId, AttemptSolution, Event, Step};
use pullwright_store::{AttemptState, Proposal, Standing, Write};

use super::{
    Candidates, Report, Tenure,
    approve::holds_of,
    proposal::with_patch,
    rivals::{Entry, Trial, try_each_on_all},
};
use crate::machine::Input;

/// Offers every attempt's solution, the best one last. With none, the run asks, answers or fails as they did.
pub async fn choose(tenure: &Tenure<'_>, candidates: &mut Candidates) -> Result<Report> {
    let states = tenure.runner.store.attempts(&tenure.run.id).await?;
    let mut entries = Vec::new();
    for (candidate, state) in candidates.all(tenure.run.attempts).iter_mut().zip(&states) {
        if state.standing == Standing::Solved {
            // This brings its objects into custody.
            candidate.snapshots(tenure).await?;
            let held = tenure.lease.unoffered(state.id).await?;
            let proposal = held.context("An attempt has lost its solution.")?;
            entries.push(Entry::new(tenure, state.id, proposal).await?);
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
            id, mut proposal, ..
        } = entry;
        trial.add_notes(&mut proposal.solution.proof);
        report = report.with_all(with_patch(tenure, id, proposal).await?);
    }
    Ok(report.with(Write::Choose(chosen)))
}

/// What sorts the best attempt first. Work that was cut short counts as one more warning.
fn rank(entry: &Entry, trial: &Trial) -> impl Ord + use<> {
    let solution = &entry.proposal.solution;
    let warnings = solution.proof.warnings.len() + usize::from(solution.unfinished.is_some());
    let (additions, deletions) = solution.lines();
    (
        Reverse(solution.proof.verdict),
        trial.fails.len(),
        warnings,
        additions + deletions,
        entry.id,
    )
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

/// Of the attempts besides the chosen one, the last whose solution was offered: the best, or a person's own choice.
pub async fn best_other(tenure: &Tenure<'_>) -> Result<Option<AttemptId>> {
    let run = &tenure.run;
    let mut last = None;
    let mut events = tenure.runner.store.follow(&run.id, 0);
    while let Some(record) = events.next_stored().await? {
        if matches!(record.event, Event::Solution { .. }) && !tenure.is_about_chosen(&record) {
            last = record.attempt;
        }
    }
    Ok(last)
}
