//! Finds the commits that can be tasks: those whose own tests prove them.

use anyhow::{Result, ensure};
use pullwright_git::{Diff, Logged};
use pullwright_proof::{Claim, Project, changed_settings, is_test, prove, setup::try_alone};
use pullwright_protocol::{
    Actor, Base, Destination, IssueRef, Oid, Proof, Refusal::Misuse, RepoConfig, Repository,
    Submission, Verdict,
};
use regex::regex;
use serde_json::json;

use super::{Evaluation, Progress};
use crate::{repository::settle, rules::HouseRules, wording::headline};

/// How many commits are looked at for each task that is wanted.
const COMMITS_FOR_A_TASK: usize = 50;
/// After this many failed set-ups, or as many as tasks are wanted, older commits will do no better.
const MAX_FAILED_SETUPS: usize = 10;
const MAX_REQUEST_BYTES: usize = 60_000;

/// A past commit, as work to be done again.
pub struct Task {
    pub commit: Oid,
    pub parent: Oid,
    pub subject: String,
    pub(super) message: String,
    /// The issue that it closes, or else its pull request.
    link: Option<u32>,
    /// The settings that are not inferred.
    pub(super) settings: RepoConfig,
    pub(super) project: Project,
    pub(super) tree: Oid,
    pub(super) diff: Diff,
    /// The commit's own.
    pub(super) proof: Proof,
}

/// What looking through the history came to.
#[derive(Default)]
pub struct Found {
    pub tasks: Vec<Task>,
    pub setup_failed: usize,
}

enum Fitness {
    Fit(Box<Task>),
    Unfit,
    SetupFailed(String),
}

impl Task {
    pub(super) fn claim(&self) -> Claim<'_> {
        Claim::bare(&self.tree, &self.diff)
    }
}

impl Evaluation<'_> {
    /// The newest commits that are proven, the newest first.
    pub(super) async fn find_tasks(&self) -> Result<Found> {
        let git = &self.custody.mirror.git;
        let wanted = self.plan.last;
        let log = git
            .log(&self.head.commit, (wanted + 1) * COMMITS_FOR_A_TASK)
            .await?;
        ensure!(
            !log.is_empty(),
            Misuse(
                "No commit here has a parent. If the clone is shallow, run: git fetch --unshallow"
                    .into()
            )
        );
        let present = HouseRules::read(git, &self.head.commit).await?.config()?;
        let mut found = Found::default();
        for logged in &log {
            let is_over =
                found.tasks.len() == wanted || found.setup_failed == wanted.max(MAX_FAILED_SETUPS);
            if is_over || self.runner.stopping.is_cancelled() {
                break;
            }
            match Box::pin(self.try_commit(logged, &present)).await? {
                Fitness::Fit(task) => {
                    (self.tell)(Progress::Found {
                        task: &task,
                        count: found.tasks.len() + 1,
                    });
                    found.tasks.push(*task);
                }
                Fitness::SetupFailed(cause) => {
                    (self.tell)(Progress::SetupFailed {
                        commit: &logged.commit,
                        cause: &cause,
                    });
                    found.setup_failed += 1;
                }
                Fitness::Unfit => {}
            }
        }
        ensure!(
            !found.tasks.is_empty() || self.runner.stopping.is_cancelled(),
            Misuse(format!(
                "No commit qualifies among the last {} (set-up failed for {}). A task is a commit with a test that \
                 fails without it, and needs no network. Try one with: pullwright prove --base HEAD~1",
                log.len(),
                found.setup_failed
            ))
        );
        Ok(found)
    }

    /// `present` is what the repository's settings are today. They count where a commit's own are silent.
    async fn try_commit(&self, logged: &Logged, present: &RepoConfig) -> Result<Fitness> {
        let Logged {
            commit,
            parent,
            message,
            ..
        } = logged;
        let git = &self.custody.mirror.git;
        let tree = git.tree_of(commit).await?;
        let diff = self.custody.diff(parent, &tree).await?;
        let paths = || diff.changes.iter().map(|change| change.path.as_str());
        let may_have_tests = paths().any(|path| is_test(path) || path.ends_with(".rs"));
        if !may_have_tests || paths().all(is_test) {
            return Ok(Fitness::Unfit);
        }

        let rules = HouseRules::read(git, parent).await?;
        let own = match rules.config() {
            Ok(own) => own,
            Err(mistake) => return Ok(Fitness::SetupFailed(format!("{mistake:#}"))),
        };
        let operators = self
            .runner
            .operators_config(&self.head.repository, None)
            .await;
        let settings = self
            .plan
            .overrides
            .clone()
            .or(operators)
            .or(own)
            .or(present.clone());
        let mut base = Base::new(
            self.head.repository.clone(),
            parent.clone(),
            Destination::LocalBranch,
        );
        settle(&mut base, settings.clone(), &rules, &self.runner.sandboxes);
        let project = Project {
            is_sealed: true,
            takes_hunks_back: false,
            ..self.runner.project(
                &base,
                self.custody.clone(),
                &self.runner.sandboxes,
                "eval".into(),
            )
        };

        let name = json!([
            "proof",
            commit,
            project.config,
            self.runner.sandboxes.name()
        ])
        .to_string();
        let known: Option<Proof> = self.runner.store.measurement(&name).await?;
        let subject = headline(message);
        let proof = match known.filter(|_| !self.plan.is_fresh) {
            Some(proof) => proof,
            None => {
                (self.tell)(Progress::Trying {
                    commit,
                    subject: &subject,
                });
                if let Some(cause) = try_alone(&project).await?.failure() {
                    return Ok(Fitness::SetupFailed(cause));
                }
                let proof = prove(&project, &Claim::bare(&tree, &diff), self.max_minutes())
                    .await?
                    .proof;
                self.runner.store.save_measurement(&name, &proof).await?;
                proof
            }
        };
        if proof.verdict != Verdict::Proven {
            return Ok(Fitness::Unfit);
        }
        let task = Box::new(Task {
            commit: commit.clone(),
            parent: parent.clone(),
            subject,
            message: message.clone(),
            link: closed_by(message).or_else(|| pull_of(logged)),
            settings,
            project,
            tree,
            diff,
            proof,
        });
        if Box::pin(self.needs_no_fix(&task)).await? {
            return Ok(Fitness::Unfit);
        }
        Ok(Fitness::Fit(task))
    }

    /// Whether the commit's tests pass with its test settings alone, as where it only adds a plug-in for them.
    async fn needs_no_fix(&self, task: &Task) -> Result<bool> {
        if changed_settings(&task.diff).is_empty() {
            return Ok(false);
        }
        let untouched = self.custody.mirror.git.tree_of(&task.parent).await?;
        self.is_solved_by(task, &untouched, &Submission::default())
            .await
    }

    /// What the model is asked: the issue that the commit closes, where that can be read, or else the commit's message.
    pub(super) async fn request(&self, task: &Task) -> String {
        let mut request = self
            .linked_issue(task)
            .await
            .unwrap_or(task.message.clone());
        request.truncate(request.floor_char_boundary(MAX_REQUEST_BYTES));
        if request.trim().is_empty() {
            return "Find and mend the most likely bug.".into();
        }
        request
    }

    /// The opening words of the issue that the commit closes, by itself or through its pull request.
    async fn linked_issue(&self, task: &Task) -> Option<String> {
        let number = task.link?;
        let repo = match &self.head.repository {
            Repository::Github(repo) => repo.clone(),
            Repository::Local { path, .. } => self.runner.git.at(path).origin().await?,
        };
        let github = self
            .runner
            .accounts
            .impatient(&Actor::Operator)
            .await
            .ok()?;
        let read = async |number| {
            github
                .thread(
                    &IssueRef {
                        repo: repo.clone(),
                        number,
                    },
                    None,
                )
                .await
                .ok()
        };
        let mut thread = read(number).await?;
        if thread.pull.is_some() {
            thread = read(closed_by(&thread.request())?).await?;
        }
        // A pull request's words tell of its solution.
        thread.pull.is_none().then(|| thread.request())
    }
}

/// The number after one of GitHub's closing keywords.
fn closed_by(text: &str) -> Option<u32> {
    let closing = regex!(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:#|gh-)(\d+)\b");
    closing.captures(text)?[1].parse().ok()
}

/// The number that GitHub puts at the end of a squashed commit's subject, or into a merge's.
fn pull_of(logged: &Logged) -> Option<u32> {
    let squashed = regex!(r"\A.*\(#(\d+)\)\s*(?:\n|\z)");
    let merged = regex!(r"\A(?:Merge pull request #|.*\(#)(\d+)\b");
    let found = squashed
        .captures(&logged.message)
        .or_else(|| merged.captures(logged.merge_message.as_ref()?))?;
    found[1].parse().ok()
}
