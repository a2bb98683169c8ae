//! Prove: the candidate's files become a solution, and its tests run without and with it.

use anyhow::{Context, Result, bail};
use pullwright_agent::Outcome;
use pullwright_git::Diff;
use pullwright_github::outbound;
use pullwright_proof::{Claim, Judgement, Project, setup::warm_up, unproved};
use pullwright_protocol::{
    Checkpoint, Destination, Oid, Proof, Purpose, Snapshot, Solution, Stage, Step, Submission,
    Verdict,
};
use pullwright_secrets::Mask;
use pullwright_store::{Proposal, Write};

use super::{
    Candidate, Report, Tenure, bare_proof,
    candidate::{limits, meter},
    init,
    interdiff::interdiff,
    moved_base, objection, pull_request, recover, review,
    threads::answer_threads,
};
use crate::{machine::Input, prompt};

/// How often a failed proof goes back to the model, for each order.
const MAX_REPAIRS: u32 = 2;

/// Whether the tests are run.
#[derive(Clone, Copy, PartialEq)]
pub enum Testing {
    Run,
    /// They may be what keeps killing the worker.
    Skip,
}

/// A state of the files that differs from the base.
struct Changed {
    snapshot: Snapshot,
    diff: Diff,
}

impl Changed {
    /// `None` where there is nothing to commit. A merge is a change whatever its files.
    async fn of(tenure: &Tenure<'_>, snapshot: &Snapshot) -> Result<Option<Self>> {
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
struct Earlier {
    /// What a person was last offered.
    offered: Option<Proposal>,
    /// What went back to the model since.
    sent_back: Option<Proposal>,
}

impl Earlier {
    async fn read(tenure: &Tenure<'_>, candidate: &Candidate) -> Result<Self> {
        Ok(Self {
            offered: tenure.runner.store.proposal(&tenure.run.id).await?,
            sent_back: tenure.lease.sent_back(candidate.id).await?,
        })
    }

    fn latest(&self) -> Option<&Proposal> {
        self.sent_back.as_ref().or(self.offered.as_ref())
    }

    fn submission(&self) -> Option<Submission> {
        self.latest()?.submission.clone()
    }

    /// The offer whose commit is in the run's base by now, and still lacks its pull request.
    fn pushed_without_pull(self, tenure: &Tenure<'_>) -> Option<Proposal> {
        let run = &tenure.run;
        let is_half_published = run.push.is_some() && run.pull.is_none();
        let base = run.base.as_ref()?;
        let opens_a_pull = matches!(base.destination, Destination::NewPull { .. });
        let has_moved_on = base.target.is_some();
        self.offered
            .filter(|_| is_half_published && opens_a_pull && has_moved_on)
    }

    /// The solution that was offered, where the work since has come to nothing but the same files.
    fn same_as(&self, changed: &Changed) -> Option<&Solution> {
        let offered = &self.offered.as_ref()?.solution;
        (self.sent_back.is_none() && offered.tree == changed.snapshot.tree).then_some(offered)
    }
}

/// Proves what the candidate's engine ended with.
pub async fn prove(tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Report> {
    if tenure.is_proof() {
        return bare_proof::measure(tenure, candidate).await;
    }
    let outcome = tenure
        .lease
        .outcome(candidate.id)
        .await?
        .context("The work has no outcome.")?;
    if tenure.is_review() {
        return review::propose(tenure, outcome).await;
    }
    if let Some(report) = moved_base::catch_up(tenure, candidate).await? {
        return Ok(report);
    }
    match outcome {
        Outcome::Submitted(submission) => prove_submission(tenure, candidate, submission).await,
        Outcome::Replied(reply) => prove_reply(tenure, candidate, reply).await,
        Outcome::Stopped(cause) => match salvage(tenure, candidate, &cause, Testing::Run).await? {
            Some(report) => Ok(report),
            None => bail!(cause),
        },
        Outcome::Reviewed(_) | Outcome::Paused => {
            bail!("The work ended with no change and no answer.")
        }
    }
}

async fn prove_submission(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    submission: Submission,
) -> Result<Report> {
    let earlier = Earlier::read(tenure, candidate).await?;
    let submission = inherit(submission, earlier.submission());
    let Some(changed) = latest_change(tenure, candidate).await? else {
        if let Some(mut pushed) = earlier.pushed_without_pull(tenure) {
            pushed.solution.title = title(tenure, &submission)?;
            pushed.solution.summary = submission.summary;
            return Ok(Report::of(Input::Proposed).with(Write::Offer(candidate.id, pushed.into())));
        }
        answer_threads(tenure, &submission.replies, None).await?;
        let remark = pull_request::mend_title_alone(tenure, &title(tenure, &submission)?).await?;
        return Ok(Report::of(Input::Answered(submission.summary + &remark)));
    };
    let (proposal, needs_repair) =
        test(tenure, changed, &submission, &earlier, Testing::Run).await?;
    let submission = Some(submission);
    repair_or_offer(
        tenure,
        candidate,
        Proposal {
            submission,
            ..proposal
        },
        needs_repair,
    )
    .await
}

/// Proves the files of a model that ended with words alone. Its last submission still describes them.
async fn prove_reply(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    reply: String,
) -> Result<Report> {
    let earlier = Earlier::read(tenure, candidate).await?;
    let Some(changed) = latest_change(tenure, candidate).await? else {
        if earlier.pushed_without_pull(tenure).is_some() {
            return Ok(Report::of(Input::Unchanged));
        }
        answer_threads(tenure, &[], None).await?;
        return Ok(Report::of(Input::Answered(reply)));
    };
    let same = earlier.same_as(&changed);
    let words = earlier
        .submission()
        .unwrap_or_else(|| unsubmitted(tenure, reply));
    let (mut proposal, needs_repair) =
        test(tenure, changed, &words, &earlier, Testing::Run).await?;
    let Some(same) = same else {
        return repair_or_offer(tenure, candidate, proposal, needs_repair).await;
    };
    proposal.solution.unfinished = same.unfinished.clone();
    offer(tenure, candidate, Input::Unchanged, proposal).await
}

/// Offers work that `cause` has cut short, as an unfinished solution. `None` where it holds nothing new.
pub async fn salvage(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    cause: &str,
    testing: Testing,
) -> Result<Option<Report>> {
    let earlier = Earlier::read(tenure, candidate).await?;
    let changed = last_change_of_any(tenure, candidate).await?;
    let Some(changed) = changed.filter(|changed| earlier.same_as(changed).is_none()) else {
        return Ok(None);
    };
    let submission = match submitted(tenure, candidate).await? {
        Some(submission) => Some(inherit(submission, earlier.submission())),
        None => earlier.submission(),
    };
    let undescribed = || {
        unsubmitted(
            tenure,
            "The work stopped before the model described it.".into(),
        )
    };
    let words = submission.clone().unwrap_or_else(undescribed);
    let (mut proposal, _) = test(tenure, changed, &words, &earlier, testing).await?;
    proposal.submission = submission;
    proposal.solution.unfinished = Some(tenure.secrets().mask(cause));
    offer(tenure, candidate, Input::Proposed, proposal)
        .await
        .map(Some)
}

/// What the model has submitted, where its work has ended with that.
async fn submitted(tenure: &Tenure<'_>, candidate: &Candidate) -> Result<Option<Submission>> {
    if !matches!(tenure.run.phase.stage(), Some(Stage::Proving(_))) {
        return Ok(None);
    }
    Ok(match tenure.lease.outcome(candidate.id).await? {
        Some(Outcome::Submitted(submission)) => Some(submission),
        _ => None,
    })
}

/// Fills in what a repair or a revision need not repeat.
///
/// The last test command runs again unless a new one replaces it, so leaving it out never hides a failure.
fn inherit(mut submission: Submission, earlier: Option<Submission>) -> Submission {
    let Some(earlier) = earlier else {
        return submission;
    };
    if given(submission.test_command.as_deref()).is_none() {
        submission.test_command = earlier.test_command;
        submission.test_files = submission.test_files.or(earlier.test_files);
        submission.test_patch = submission.test_patch.or(earlier.test_patch);
    }
    submission.setup_command = submission.setup_command.or(earlier.setup_command);
    submission.suite_command = submission.suite_command.or(earlier.suite_command);
    // Of two answers to one thread, the later counts.
    submission.replies.splice(..0, earlier.replies);
    submission
}

/// The words for a change that the model never submitted.
fn unsubmitted(tenure: &Tenure<'_>, summary: String) -> Submission {
    Submission {
        title: tenure.run.title.clone(),
        summary,
        ..Submission::default()
    }
}

pub fn given(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim().is_empty())
}

/// The candidate's files, where they differ from the base.
async fn latest_change(tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Option<Changed>> {
    let Some(snapshot) = candidate.snapshots(tenure).await?.last().cloned() else {
        return Ok(None);
    };
    if let Some(changed) = Changed::of(tenure, &snapshot).await? {
        return Ok(Some(changed));
    }
    if !snapshot.left_out.is_empty() {
        tenure
            .note(format!(
                "No change, but for these leftovers: {}",
                snapshot.left_out.join(", ")
            ))
            .await?;
    }
    Ok(None)
}

/// The last state of the files that differed from the base, since a stop can fall just after `git stash`.
async fn last_change_of_any(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
) -> Result<Option<Changed>> {
    let id = candidate.id;
    let snapshots = candidate.snapshots(tenure).await?;
    for snapshot in snapshots.clone().into_iter().rev() {
        let Some(changed) = Changed::of(tenure, &snapshot).await? else {
            continue;
        };
        // A revision must find the files that the person saw.
        if snapshots.last() != Some(&snapshot) {
            let checkpoint = Checkpoint {
                snapshot: snapshot.clone(),
                pack: Vec::new(),
            };
            tenure.lease.save(id, &[], Some(&checkpoint), 0).await?;
            snapshots.push(checkpoint.snapshot);
        }
        return Ok(Some(changed));
    }
    Ok(None)
}

/// Makes a proposal with its proof, and says whether the model could do something about that proof.
async fn test(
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

fn title(tenure: &Tenure<'_>, words: &Submission) -> Result<String> {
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

/// Sends a proposal that needs it back to the model, while the allowance lasts. Otherwise it goes to a person.
async fn repair_or_offer(
    tenure: &Tenure<'_>,
    candidate: &Candidate,
    proposal: Proposal,
    needs_repair: bool,
) -> Result<Report> {
    if needs_repair {
        let allowance = tenure.lease.allowance(candidate.id).await?;
        // A merge with no conflict calls no model.
        let has_model_worked = tenure.spec().purpose != Purpose::Update || allowance.turns > 0;
        if has_model_worked
            && allowance.repairs < MAX_REPAIRS
            && meter(tenure, &allowance)?.exhausted().is_none()
        {
            let instruction = prompt::repair(&proposal.solution.proof, tenure.spec().purpose)?;
            let instruction = serde_json::to_value(instruction)?;
            return Ok(Report::of(Input::Repair)
                .with(Write::SentBack(candidate.id, proposal.into()))
                .with(Write::Instruction(candidate.id, instruction)));
        }
    }
    offer(tenure, candidate, Input::Proposed, proposal).await
}

/// Reports `input`, with a proposal for a person and its patch.
pub async fn offer(
    tenure: &Tenure<'_>,
    candidate: &Candidate,
    input: Input,
    mut proposal: Proposal,
) -> Result<Report> {
    proposal.solution.interdiff = interdiff(tenure, &proposal.solution).await?;
    let Solution { base, tree, .. } = &proposal.solution;
    let patch = tenure.custody()?.exact_patch(base, tree).await?;
    Ok(Report::of(input)
        .with(Write::Offer(candidate.id, proposal.into()))
        .with(Write::Patch(patch)))
}
