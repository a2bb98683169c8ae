//! A run, as its row records it. All of this is stored, so a change here needs a migration.

use chrono::{DateTime, Utc};
use pullwright_agent::ModelChoice;
use pullwright_github::Fingerprints;
use pullwright_protocol::{
    Actor, Approval, IssueRef, Oid, RepoName, Repository, Request, Review, RunId, State, Usage,
    api::{Publishes, RunSummary},
};
use serde::{Deserialize, Serialize};

use crate::RepoConfig;

#[derive(Clone, Debug)]
pub struct Run {
    pub id: RunId,
    pub created_at: DateTime<Utc>,
    pub state: State,
    pub title: String,
    pub request: Request,
    pub crew: Crew,
    pub order: Order,
    pub actor: Actor,
    /// The delivery that last gave an order.
    pub cause: Option<String>,
    pub usage: Usage,
    /// The pull request that it published to.
    pub pull: Option<IssueRef>,
    /// What a review has in place of a solution.
    pub review: Option<Review>,
    pub(crate) crashes: i64,
    pub(crate) attempt: i64,
    /// When its owner last gave a sign of life.
    pub(crate) seen_at: DateTime<Utc>,
    pub(crate) basis: Option<Basis>,
    pub(crate) push: Option<Push>,
    /// Where several share the database, the one that has its folder.
    pub(crate) machine: Option<String>,
}

impl Run {
    /// Marks the sandboxes of its latest attempt.
    pub(crate) fn label(&self) -> String {
        format!("{}.{}", self.id, self.attempt)
    }

    pub fn summary(&self) -> RunSummary {
        let issue = self.request.issue.as_ref();
        let server = self
            .crew
            .github
            .as_deref()
            .map(|server| server.trim_end_matches('/'));
        RunSummary {
            run_id: self.id.clone(),
            state: self.state,
            door: self.request.door,
            title: self.title.clone(),
            repository: self.request.repository.to_string(),
            issue_number: issue.map(|issue| issue.number),
            issue_url: issue
                .zip(server)
                .map(|(it, server)| format!("{server}/{}/issues/{}", it.repo, it.number)),
            task: self.request.task.clone(),
            closes: self.basis.as_ref().and_then(|basis| basis.closes(issue)),
            publishes: self.basis.as_ref().map(|basis| match basis.destination {
                Destination::LocalBranch => Publishes::LocalBranch,
                Destination::NewPull { .. } => Publishes::PullRequest,
                Destination::Pull { .. } => Publishes::Commit,
                Destination::Review { .. } => Publishes::Review,
            }),
            created_at: self.created_at,
            usage: self.usage,
        }
    }

    /// It ended with no change, so any solution that it had was withdrawn.
    pub fn was_answered(&self) -> bool {
        self.state == State::Done && !matches!(self.order, Order::Publish(_))
    }
}

/// What a run works with. It keeps its model and server in whichever process takes it up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crew {
    #[serde(flatten)]
    pub model: ModelChoice,
    pub sandbox: String,
    /// The server that the request's names belong to.
    pub github: Option<String>,
}

/// What a person last asked of a run. `approved` means in advance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Start {
        approved: bool,
    },
    /// `after` is the length of the conversation at the time.
    Revise {
        text: String,
        approved: bool,
        after: i64,
    },
    Publish(Approval),
}

/// What a run stands on, and where its work will go.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Basis {
    /// Under its present name, which the request may not know.
    pub repository: Repository,
    pub commit: Oid,
    /// The repository's settings, as the base branch had them.
    pub config: RepoConfig,
    pub destination: Destination,
    /// For a pull request, the branch that it would merge into.
    pub target: Option<Branch>,
    pub has_submodules: bool,
    /// The review threads that a follow-up answers, each by its top comment.
    #[serde(default)]
    pub threads: Vec<u64>,
    /// Those of our earlier reviews.
    #[serde(default)]
    pub findings: Fingerprints,
}

impl Basis {
    pub fn new(repository: Repository, commit: Oid, destination: Destination) -> Self {
        Self {
            repository,
            commit,
            destination,
            config: RepoConfig::default(),
            target: None,
            has_submodules: false,
            threads: Vec::new(),
            findings: Fingerprints::default(),
        }
    }

    /// The number of `issue`, where a new pull request resolves it.
    pub fn closes(&self, issue: Option<&IssueRef>) -> Option<u32> {
        issue
            .filter(|_| matches!(self.destination, Destination::NewPull { fork: false, .. }))
            .map(|it| it.number)
    }

    pub fn base_branch(&self) -> Option<&str> {
        match (&self.target, &self.destination) {
            (Some(Branch { name, .. }), _) | (None, Destination::NewPull { base: name, .. }) => {
                Some(name)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branch {
    pub name: String,
    pub commit: Oid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    LocalBranch,
    /// `fork` is set where that would republish a fork's commits, in a repository whose CI has secrets.
    NewPull {
        base: String,
        fork: bool,
    },
    /// One more commit on an open pull request.
    Pull {
        repo: RepoName,
        branch: String,
        url: String,
    },
    /// A review of this pull request, and no commit.
    Review {
        url: String,
    },
}

/// Recorded before a push, so that a later attempt knows its own work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Push {
    pub branch: String,
    /// Every commit that may have arrived there, each with its tree.
    pub commits: Vec<(Oid, Oid)>,
}
