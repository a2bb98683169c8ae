//! Makes a proposal of a candidate's files: a solution, with its words and its proof.

use anyhow::Result;
use pullwright_git::Diff;
use pullwright_github::outbound;
use pullwright_proof::{Claim, Judgement, Project, setup::warm_up, unproved};
use pullwright_protocol::{
    AttemptId, Destination, Oid, Proof, Purpose, Snapshot, Solution, Step, Submission, Verdict,
};
use pullwright_secrets::Mask;
use pullwright_store::{Proposal, Write};

use super::{
    Candidate, Report, Tenure, candidate::limits, init, interdiff::interdiff, objection, recover,
    rivals,
};
use crate::machine::Input;

/// Whether the tests are run.
#[derive(Clone, Copy, PartialEq)]
pub enum Testing {
    Run,
    /// They may be what keeps killing the worker.
    Skip,
}

/// A state of the files that differs from the base.
pub struct Changed {
    snapshot: Snapshot,
    diff: Diff,
}

impl Changed {
    /// `None` where there is nothing to commit. A merge is a change whatever its files.
    pub async fn of(tenure: &Tenure<'_>, snapshot: &Snapshot) -> Result<Option<Self>> {
        let against = snapshot.merged.as_ref().unwrap_or(&tenure.base()?.commit);
        let diff = tenure.custody()?.diff(against, &snapshot.tree).await?;
        let is_change = !diff.changes.is_empty() || snapshot.merged.is_some();
        Ok(is_change.then(|| Self {
            snapshot: snapshot.clone(),
            diff,
        }))
    }
}

/// What the candidate has proposed before.
pub struct Earlier {
    /// What a person was last offered.
    pub offered: Option<Proposal>,
    /// What went back to the model since.
    sent_back: Option<Proposal>,
}

impl Earlier {
    pub async fn read(tenure: &Tenure<'_>, candidate: &Candidate) -> Result<Self> {
        Ok(Self {
            offered: tenure.proposal().await?,
            sent_back: tenure.lease.unoffered(candidate.id).await?,
        })
    }

    fn latest(&self) -> Option<&Proposal> {
        self.sent_back.as_ref().or(self.offered.as_ref())
    }

    pub fn submission(&self) -> Option<Submission> {
        self.latest()?.submission.clone()
    }

    /// The offer whose commit is in the run's base by now, and still lacks its pull request.
    pub fn pushed_without_pull(self, tenure: &Tenure<'_>) -> Option<Proposal> {
        let run = &tenure.run;
        let is_half_published = run.push.is_some() && run.pull.is_none();
        let base = run.base.as_ref()?;
        let opens_a_pull = matches!(base.destination, Destination::NewPull { .. });
        let has_moved_on = base.target.is_some();
        self.offered
            .filter(|_| is_half_published && opens_a_pull && has_moved_on)
    }

    /// The solution that was offered, where the work since has come to nothing but the same files.
    pub fn same_as(&self, changed: &Changed) -> Option<&Solution> {
        let offered = &self.offered.as_ref()?.solution;
        (self.sent_back.is_none() && offered.tree == changed.snapshot.tree).then_some(offered)
    }
}

pub fn given(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim().is_empty())
}

/// Makes a proposal with its proof, and says whether the model could do something about that proof.
pub async fn test(
    tenure: &Tenure<'_>,
    changed: Changed,
    words: &Submission,
    earlier: &Earlier,
    testing: Testing,
) -> Result<(Proposal, bool)> {
    tenure.status(Step::Proposing, "Testing the change").await?;
    let claim = claim(&changed.snapshot.tree, &changed.diff, words);
    let unmeasured = |proof| Judgement {
        proof,
        needs_repair: false,
    };
    let base = tenure.base()?;
    let project = project_for(tenure, &changed.snapshot)?;
    let markers = objection::markers(tenure, base, &changed.snapshot).await?;
    let measured = match (markers, earlier.latest()) {
        (Some(reason), _) => Judgement {
            proof: Proof {
                verdict: Verdict::Failing,
                reason,
                ..Proof::default()
            },
            needs_repair: true,
        },
        // The model has seen this proof, and stands by its change.
        (_, Some(same)) if has_tested(tenure, same, &project.commit, &claim) => {
            unmeasured(same.solution.proof.clone())
        }
        _ if testing == Testing::Skip => unmeasured(Proof::default()),
        _ => measure(tenure, &project, &claim).await?,
    };

    let title = title(tenure, words)?;
    let mut solution = Solution {
        commit_message: harmless(tenure, given(Some(&words.commit_message)).unwrap_or(&title))?,
        title,
        summary: words.summary.clone(),
        base: project.commit,
        merges_into: changed.snapshot.merged.map(|_| base.commit.clone()),
        test_command: claim.command.map(String::from),
        tree: changed.snapshot.tree,
        changes: changed.diff.changes,
        left_out: changed.snapshot.left_out,
        diff: changed.diff.shown,
        unfinished: None,
        interdiff: None,
        proof: measured.proof,
    };
    solution.mask(tenure.secrets());
    let proposal = Proposal {
        solution,
        submission: earlier.submission(),
    };
    Ok((proposal, measured.needs_repair))
}

pub fn claim<'a>(tree: &'a Oid, diff: &'a Diff, words: &'a Submission) -> Claim<'a> {
    Claim {
        tree,
        diff,
        command: given(words.test_command.as_deref()),
        test_files: words.test_files.as_deref().unwrap_or_default(),
        test_patch: given(words.test_patch.as_deref()),
        setup: given(words.setup_command.as_deref()),
        suite: given(words.suite_command.as_deref()),
    }
}

/// The project that a snapshot is proved in. A merge is proved against the commit that it merges.
pub fn project_for(tenure: &Tenure<'_>, snapshot: &Snapshot) -> Result<Project> {
    let project = tenure.project(tenure.base()?)?;
    Ok(match &snapshot.merged {
        // That commit is part of the base branch, so other runs may share what its set-up makes.
        Some(merged) => Project {
            commit: merged.clone(),
            target: None,
            ..project
        },
        None => project,
    })
}

pub fn title(tenure: &Tenure<'_>, words: &Submission) -> Result<String> {
    harmless(
        tenure,
        &Vec::from_iter(words.title.split_whitespace()).join(" "),
    )
}

/// `text` as it can be published. That is settled here, so that the person approves those very words.
fn harmless(tenure: &Tenure<'_>, text: &str) -> Result<String> {
    Ok(match tenure.base()?.destination {
        Destination::LocalBranch => text.replace('\0', ""),
        _ => outbound::plain(text, tenure.spec().issue.as_ref()),
    })
}

/// Whether the proof of `proposal` ran the commands of `claim` on the same trees.
fn has_tested(tenure: &Tenure<'_>, proposal: &Proposal, base: &Oid, claim: &Claim) -> bool {
    let solution = &proposal.solution;
    let words = proposal.submission.clone().unwrap_or_default();
    // One that could not be run deserves another try.
    solution.proof.after.is_some()
        && solution.base == *base
        && solution.tree == *claim.tree
        && solution.test_command == claim.command.map(|it| tenure.secrets().mask(it))
        && words.test_files.unwrap_or_default() == claim.test_files
        && given(words.test_patch.as_deref()) == claim.test_patch
        && given(words.setup_command.as_deref()) == claim.setup
        && given(words.suite_command.as_deref()) == claim.suite
}

async fn measure(tenure: &Tenure<'_>, project: &Project, claim: &Claim<'_>) -> Result<Judgement> {
    let prove = async {
        if project.commit != tenure.base()?.commit {
            warm_up(project).await?;
        }
        pullwright_proof::prove(project, claim, limits(tenure)?.minutes).await
    };
    let measured = if tenure.spec().purpose == Purpose::Init {
        Box::pin(init::measure(tenure, claim.tree)).await
    } else {
        Box::pin(prove).await
    };
    match measured {
        Ok(measured) => Ok(measured),
        Err(fault) if recover::can_mend(tenure, &fault).await => Err(fault),
        Err(fault) => Ok(unproved(project, claim, &fault)),
    }
}

/// Reports `input`, with a proposal for a person. One of several attempts holds it until all have ended.
pub async fn offer(
    tenure: &Tenure<'_>,
    candidate: &Candidate,
    input: Input,
    mut proposal: Proposal,
) -> Result<Report> {
    if tenure.is_attempting() {
        return Ok(Report::of(input).with(Write::Held(candidate.id, proposal.into())));
    }
    let was_tested = proposal.solution.proof.after.is_some();
    if tenure.run.attempts.is_several() && was_tested {
        proposal = Box::pin(rivals::try_revised(tenure, proposal)).await?;
    }
    proposal.solution.interdiff = interdiff(tenure, &proposal.solution).await?;
    Ok(Report::of(input).with_all(with_patch(tenure, candidate.id, proposal).await?))
}

/// What stores an offered proposal, and its exact patch.
pub async fn with_patch(
    tenure: &Tenure<'_>,
    candidate: AttemptId,
    proposal: Proposal,
) -> Result<Vec<Write>> {
    let Solution { base, tree, .. } = &proposal.solution;
    let patch = tenure.custody()?.exact_patch(base, tree).await?;
    Ok(vec![
        Write::Offer(candidate, proposal.into()),
        Write::Patch(patch),
    ])
}
