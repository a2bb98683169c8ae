//! Approve: some solutions always wait for a person, whatever was approved in advance.

use std::collections::HashSet;

use anyhow::{Context, Result};
use pullwright_protocol::{Awaited, Base, Change, Destination, Oid, Solution, Verdict};

use super::{Candidate, Candidates, Report, Tenure, choose, demands, leaks, moved_base};
use crate::machine::Input;

/// Why a change to a fork's pull request waits, where it cannot go on the fork.
pub const FORK: &str = "The pull request's branch cannot be pushed to, so approval opens a new pull request. \
    That republishes its commits, where CI may have secrets: read them first.";
const MAX_NAMED_PATHS: usize = 10;
/// A larger change is more likely a tool's output or an accident than a fix.
const MAX_PLAUSIBLE_FILES: usize = 500;
const MAX_PLAUSIBLE_LINES: u64 = 30_000;

/// Applies the rules for approval to the run's solution or review.
pub async fn approve(tenure: &Tenure<'_>, candidates: &mut Candidates) -> Result<Report> {
    if tenure.is_review() {
        return Ok(Report::of(Input::Judged {
            on: Awaited::Review,
            holds: Vec::new(),
            is_finished: true,
        }));
    }
    let proposal = tenure.proposal().await?;
    let solution = proposal.context("There is no solution.")?.solution;
    let mut holds = holds_of(tenure, candidates.chosen(tenure), solution.clone()).await?;
    // Where GitHub is away, publishing looks again.
    if let Ok(Some(conflict)) = moved_base::hold(tenure, &solution).await {
        holds.push(conflict);
        let base = Base {
            known_conflict: Some(solution.tree.clone()),
            ..tenure.base()?.clone()
        };
        tenure.lease.set_base(&base).await?;
    }
    if tenure.run.attempts.is_several() {
        choose::show_all(tenure, candidates, tenure.run.chosen).await?;
    }
    Ok(Report::of(Input::Judged {
        on: Awaited::Solution,
        holds,
        is_finished: solution.unfinished.is_none(),
    }))
}

/// The reasons, in a candidate's solution itself, why a person must see it.
pub async fn holds_of(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    mut solution: Solution,
) -> Result<Vec<String>> {
    // This brings the solution's objects into custody.
    let snapshots = candidate.snapshots(tenure).await?;
    let last_merged = snapshots.iter().rev().find_map(|it| it.merged.clone());
    let base = tenure.base()?;
    let custody = tenure.custody()?;
    // Of a merge, only what differs from git's own is new. The paths that were stored for showing may be masked.
    let (known, conflicts) = match &solution.merges_into {
        Some(head) => {
            let merge = custody.merge(head, &solution.base).await?;
            (merge.tree, merge.conflicts)
        }
        None => (solution.base.clone(), Vec::new()),
    };
    solution.changes = custody.changes(&known, &solution.tree).await?;
    let mut holds = holds(base, &solution, tenure.run.pull.is_some())?;
    holds.extend(unresolved(conflicts, &solution));
    holds.extend(flattened(tenure, last_merged, &solution).await?);
    holds.extend(leaks::hold(tenure, &known, &solution.tree, &solution.changes).await?);
    if let Some((parent, changes)) = tenure.uncommitted(base).await?
        && let Some(leak) = leaks::hold(tenure, &parent, &base.commit, &changes).await?
    {
        holds.push(format!(
            "Your uncommitted work goes on the branch too. {leak}"
        ));
    }
    holds.extend(demands::objection(base, &solution.commit_message));
    let with_markers = custody
        .files_with_markers(&solution.tree, &solution.parents())
        .await?;
    if !with_markers.is_empty() {
        holds.push(format!(
            "It has a conflict's markers in {}.",
            moved_base::named(&with_markers)
        ));
    }
    Ok(holds)
}

/// Says so where a file in conflict is as git left it. A binary or deleted one has no markers to show that.
fn unresolved(mut conflicts: Vec<String>, solution: &Solution) -> Option<String> {
    let changed = HashSet::<_>::from_iter(solution.changes.iter().flat_map(Change::paths));
    conflicts.retain(|path| !changed.contains(path.as_str()));
    (!conflicts.is_empty()).then(|| {
        format!(
            "The conflict in {} is as git left it, so one side's change may be lost.",
            moved_base::named(&conflicts)
        )
    })
}

/// Says so where `solution` has the files of a merge of `last_merged`, and is no merge. `git stash` does that.
async fn flattened(
    tenure: &Tenure<'_>,
    last_merged: Option<Oid>,
    solution: &Solution,
) -> Result<Option<String>> {
    let Some(merged) = last_merged.filter(|_| solution.merges_into.is_none()) else {
        return Ok(None);
    };
    let custody = tenure.custody()?;
    let merge = custody.merge(&solution.base, &merged).await?;
    let brought = custody.changes(&solution.base, &merge.tree).await?;
    let changed = HashSet::<_>::from_iter(solution.changes.iter().flat_map(Change::paths));
    let has_all = brought.iter().all(|it| changed.contains(it.path.as_str()));
    let hold = "It has the files of a merge of the base branch, but the model lost the merge itself, so it may \
        still conflict. Ask for the merge again.";
    Ok((has_all && !brought.is_empty()).then(|| hold.into()))
}

/// The reasons why a person must see `solution`. `has_pull` says that the run has opened a pull request already.
fn holds(base: &Base, solution: &Solution, has_pull: bool) -> Result<Vec<String>> {
    let mut holds = Vec::new();
    if let Some(cause) = &solution.unfinished {
        holds.push(format!("The work is unfinished. {cause}"));
    }

    let mut protected = base
        .config
        .protects(solution.changes.iter().flat_map(Change::paths))?;
    if protected.len() > MAX_NAMED_PATHS {
        protected.truncate(MAX_NAMED_PATHS);
        protected.push("and more");
    }
    if !protected.is_empty() {
        holds.push(format!(
            "It changes protected paths: {}.",
            protected.join(", ")
        ));
    }

    let files = solution.changes.len();
    let (additions, deletions) = solution.lines();
    let lines = additions + deletions;
    if files > MAX_PLAUSIBLE_FILES || lines > MAX_PLAUSIBLE_LINES {
        holds.push(format!(
            "It is unusually large (files: {files}, lines: {lines})."
        ));
    }

    if let Destination::NewPull { fork: true, .. } = base.destination {
        holds.push(FORK.into());
    }

    let proof = &solution.proof;
    let joins_a_pull = has_pull || matches!(base.destination, Destination::Pull { .. });
    if let Some(shortfall) = base
        .config
        .require
        .and_then(|required| proof.shortfall(required))
    {
        holds.push(shortfall);
    } else if proof.is_unsound() && joins_a_pull {
        let tests = if proof.verdict == Verdict::Failing {
            "fail"
        } else {
            "could not run"
        };
        holds.push(format!(
            "Its tests {tests}, and it would go on an open pull request."
        ));
    }
    Ok(holds)
}

#[cfg(test)]
mod tests {
    use pullwright_protocol::{ChangeStatus, Proof, RepoConfig, Repository};

    use super::*;

    fn oid() -> Oid {
        "a".repeat(40).parse().unwrap()
    }

    fn new_pull(fork: bool) -> Destination {
        let base = "trunk".into();
        Destination::NewPull { base, fork }
    }

    fn base(settings: &str, destination: Destination) -> Base {
        let repository = Repository::Github("acme/widgets".parse().unwrap());
        Base {
            config: RepoConfig::read(settings.as_bytes()).unwrap(),
            ..Base::new(repository, oid(), destination)
        }
    }

    fn solution(verdict: Verdict, paths: &[&str]) -> Solution {
        let change = |path: &&str| Change {
            path: path.to_string(),
            old_path: None,
            status: ChangeStatus::Modified,
            additions: 1,
            deletions: 0,
        };
        Solution {
            title: String::new(),
            summary: String::new(),
            commit_message: String::new(),
            base: oid(),
            merges_into: None,
            tree: oid(),
            changes: paths.iter().map(change).collect(),
            left_out: Vec::new(),
            diff: String::new(),
            test_command: None,
            unfinished: None,
            interdiff: None,
            proof: Proof {
                verdict,
                ..Proof::default()
            },
        }
    }

    fn held(base: &Base, solution: &Solution) -> String {
        holds(base, solution, false).unwrap().join(" ")
    }

    #[test]
    fn a_verdict_is_held_where_it_is_weaker_than_required_or_has_warnings() {
        use Verdict::*;
        for (settings, lets_through) in [
            ("", &[Failing, Untested, Passing, Proven][..]),
            ("require = 'passing'", &[Passing, Proven]),
            ("require = 'proven'", &[Proven]),
        ] {
            let base = base(settings, new_pull(false));
            for verdict in [Failing, Untested, Passing, Proven] {
                let mut solution = solution(verdict, &["a.txt"]);
                assert_eq!(
                    held(&base, &solution).is_empty(),
                    lets_through.contains(&verdict),
                    "{settings} {verdict}"
                );
                solution.proof.warnings.push("A test is flaky.".into());
                assert_eq!(
                    held(&base, &solution).is_empty(),
                    settings.is_empty(),
                    "{settings} {verdict}"
                );
            }
        }
    }

    #[test]
    fn failing_tests_never_join_a_pull_request_that_is_open() {
        let theirs = Destination::Pull {
            repo: "acme/widgets".parse().unwrap(),
            branch: "topic".into(),
            url: String::new(),
        };
        let failing = solution(Verdict::Failing, &["a.txt"]);
        let hold = ["Its tests fail, and it would go on an open pull request."];
        assert_eq!(
            holds(&base("", theirs.clone()), &failing, false).unwrap(),
            hold
        );
        assert_eq!(
            holds(&base("", new_pull(false)), &failing, true).unwrap(),
            hold
        );
        let mut untested = solution(Verdict::Untested, &["a.txt"]);
        assert_eq!(held(&base("", theirs.clone()), &untested), "");
        untested.proof.command = Some("pytest".into());
        assert!(held(&base("", theirs.clone()), &untested).starts_with("Its tests could not run"));
        assert_eq!(
            held(&base("", theirs), &solution(Verdict::Passing, &["a.txt"])),
            ""
        );
    }

    #[test]
    fn protected_paths_are_held_under_their_old_name_too_and_no_pattern_lifts_ours() {
        let base = base(
            "protected = ['keys/', '!.github/workflows']",
            new_pull(false),
        );
        let mut moved = solution(
            Verdict::Proven,
            &["open/a", ".GitHub/workflows/ci.yml", "src/keys.rs"],
        );
        moved.changes[0].old_path = Some("keys/a".into());
        assert_eq!(
            held(&base, &moved),
            "It changes protected paths: keys/a, .GitHub/workflows/ci.yml."
        );
        assert!(
            held(&base, &solution(Verdict::Proven, &["keys/a"; 11])).ends_with("keys/a, and more.")
        );
    }

    #[test]
    fn unfinished_work_and_a_forks_commits_are_held_whatever_the_verdict() {
        let mut solution = solution(Verdict::Proven, &["a.txt"]);
        assert_eq!(held(&base("", new_pull(true)), &solution), FORK);
        solution.unfinished = Some("Out of turns.".into());
        assert_eq!(
            held(&base("", Destination::LocalBranch), &solution),
            "The work is unfinished. Out of turns."
        );
    }
}
