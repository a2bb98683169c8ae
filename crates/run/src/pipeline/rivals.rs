//! Runs the tests of each attempt on the fixes of the others.

use std::collections::HashSet;

use anyhow::Result;
use pullwright_git::Diff;
use pullwright_proof::{Claim, Crossing, cross, quoted};
use pullwright_protocol::{AttemptId, Proof, Solution, Submission};
use pullwright_store::Proposal;

use super::{Tenure, candidate::limits, proposal::claim, recover};

/// An attempt that has a solution.
pub struct Entry {
    pub id: AttemptId,
    pub proposal: Proposal,
    /// Its submission, or an empty one.
    words: Submission,
    diff: Diff,
}

/// How one attempt's fix does on the tests of the others.
#[derive(Clone, Default)]
pub struct Trial {
    passes: usize,
    /// Each attempt whose tests it fails, with the first of those.
    pub fails: Vec<(AttemptId, String)>,
    /// The attempts that made the very same change, and so are no second opinion.
    twins: Vec<AttemptId>,
}

impl Entry {
    /// Its solution's objects must be in custody.
    pub async fn new(tenure: &Tenure<'_>, id: AttemptId, proposal: Proposal) -> Result<Self> {
        let Solution { base, tree, .. } = &proposal.solution;
        Ok(Self {
            id,
            diff: tenure.custody()?.diff(base, tree).await?,
            words: proposal.submission.clone().unwrap_or_default(),
            proposal,
        })
    }

    fn solution(&self) -> &Solution {
        &self.proposal.solution
    }

    fn claim(&self) -> Claim<'_> {
        claim(&self.solution().tree, &self.diff, &self.words)
    }

    fn is_twin_of(&self, other: &Self) -> bool {
        self.id != other.id && self.solution().tree == other.solution().tree
    }
}

/// One trial for each of `entries`, in their order.
pub async fn try_each_on_all(tenure: &Tenure<'_>, entries: &[Entry]) -> Result<Vec<Trial>> {
    let mut trials = Vec::<Trial>::new();
    for ours in entries {
        let known = entries
            .iter()
            .zip(&trials)
            .find(|(other, _)| other.is_twin_of(ours));
        let trial = match known {
            Some((_, trial)) => Trial {
                twins: twins(ours, entries),
                ..trial.clone()
            },
            None => try_on_all(tenure, ours, entries).await?,
        };
        trials.push(trial);
    }
    Ok(trials)
}

/// Adds to the proof of the chosen attempt's revised `proposal` how it does on the tests of the others.
pub async fn try_revised(tenure: &Tenure<'_>, proposal: Proposal) -> Result<Proposal> {
    let Tenure { run, runner, .. } = tenure;
    let base = &proposal.solution.base;
    let mut others = Vec::new();
    for id in run.attempts.ids().filter(|id| *id != run.chosen) {
        let offered = runner.store.proposal_of(&run.id, id).await?;
        if let Some(offered) = offered.filter(|it| it.solution.base == *base) {
            let patch = runner.store.patch(&run.id, id).await?;
            tenure.custody()?.apply_exact(base, &patch).await?;
            others.push(Entry::new(tenure, id, offered).await?);
        }
    }
    let mut ours = Entry::new(tenure, run.chosen, proposal).await?;
    let trial = try_on_all(tenure, &ours, &others).await?;
    trial.add_notes(&mut ours.proposal.solution.proof);
    Ok(ours.proposal)
}

/// Attempts that made the same change count once.
async fn try_on_all(tenure: &Tenure<'_>, ours: &Entry, entries: &[Entry]) -> Result<Trial> {
    let mut trial = Trial {
        twins: twins(ours, entries),
        ..Trial::default()
    };
    let mut tried = HashSet::from([&ours.solution().tree]);
    for theirs in entries {
        if !tried.insert(&theirs.solution().tree) {
            continue;
        }
        match run_on(tenure, ours, theirs).await? {
            Crossing::Passes => trial.passes += 1,
            Crossing::Fails(test) => trial.fails.push((theirs.id, test)),
            Crossing::Void => {}
        }
    }
    Ok(trial)
}

fn twins(ours: &Entry, entries: &[Entry]) -> Vec<AttemptId> {
    let twins = entries.iter().filter(|other| other.is_twin_of(ours));
    twins.map(|twin| twin.id).collect()
}

/// Runs the tests of `theirs` on the fix of `ours`.
async fn run_on(tenure: &Tenure<'_>, ours: &Entry, theirs: &Entry) -> Result<Crossing> {
    // A merge is a change to another commit than the rest.
    if ours.solution().merges_into.is_some() || theirs.solution().merges_into.is_some() {
        return Ok(Crossing::Void);
    }
    let project = tenure.project(tenure.base()?)?;
    let (fix, tests) = (ours.claim(), theirs.claim());
    let crossing = cross(
        &project,
        &fix,
        &tests,
        &theirs.solution().proof,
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
    /// Has `proof` tell of it. None of this is a warning, since a rival may assert its own wording.
    pub fn add_notes(&self, proof: &mut Proof) {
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
        // A proof of the same files is used again.
        notes.retain(|note| !proof.notes.contains(note));
        proof.notes.splice(..0, notes);
    }
}
