//! A run's row, and the ways to find one.

use chrono::{DateTime, Utc};
use pullwright_protocol::{
    Actor, AttemptCount, AttemptId, Base, Destination, IssueRef, Oid, Phase, Plan, Published,
    Purpose, Refusal, RepoName, Review, RunId, RunSpec, State, Usage, Verdict,
    api::{Publishes, RunSummary},
};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;

use crate::{
    Result, Statement, Store, StoreError,
    encoding::{
        from_json, from_millis, from_name, from_optional_json, from_thread_key, thread_key,
    },
    owner::Owner,
};

/// A run, as its row was when it was read.
#[derive(Clone, Debug)]
pub struct Run {
    pub id: RunId,
    pub created_at: DateTime<Utc>,
    pub title: String,
    pub spec: RunSpec,
    pub phase: Phase,
    /// Whoever gave the latest order. The run acts as them on GitHub.
    pub actor: Actor,
    pub usage: Usage,
    /// `None` until it is prepared.
    pub base: Option<Base>,
    pub push: Option<Push>,
    /// What it is known to have published so far.
    pub published: Option<Published>,
    /// The pull request that it published to.
    pub pull: Option<IssueRef>,
    /// What a review has in place of a solution.
    pub review: Option<Review>,
    /// The plan that was last offered for approval.
    pub plan: Option<Plan>,
    pub is_plan_approved: bool,
    /// That of its latest solution, or of its proof.
    pub verdict: Option<Verdict>,
    pub attempts: AttemptCount,
    /// The candidate that its orders are for.
    pub chosen: AttemptId,
    /// Where several machines share the database, the one that has its folder.
    pub machine: Option<String>,
    /// Raised each time a process takes it. The owner of an older epoch can no longer write.
    pub epoch: i64,
    /// Its owner's last heartbeat, or else its last transition.
    pub seen_at: DateTime<Utc>,
    pub(crate) owner: Option<Owner>,
    pub(crate) version: i64,
    pub(crate) job: Option<i64>,
}

/// What a run has tried to push. It is recorded before each push, so that a later owner knows its own work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Push {
    pub branch: String,
    /// Whether a person chose that name.
    #[serde(default)]
    pub is_named: bool,
    /// Every commit that may have arrived there, the oldest first.
    pub commits: Vec<PushedCommit>,
}

/// A commit of ours, with its tree and its message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PushedCommit {
    pub commit: Oid,
    pub tree: Oid,
    /// Absent where an older version made it.
    #[serde(default)]
    pub message: Option<String>,
}

impl Run {
    pub fn state(&self) -> State {
        self.phase.state()
    }

    /// Whether its work is to end with a plan, and not yet with a change.
    pub fn needs_plan(&self) -> bool {
        !self.is_plan_approved && self.base.as_ref().is_some_and(|base| base.plans_first)
    }

    /// The attempt that a person has named, or else the chosen one.
    pub fn attempt(&self, named: Option<AttemptId>) -> std::result::Result<AttemptId, Refusal> {
        let attempt = named.unwrap_or(self.chosen);
        if self.attempts.ids().any(|id| id == attempt) {
            return Ok(attempt);
        }
        let (id, count) = (&self.id, self.attempts.get());
        Err(Refusal::Misuse(format!(
            "Run {id} has no attempt {attempt}: it has made {count}."
        )))
    }

    /// The branch that it has pushed for a pull request, while there is none.
    pub fn branch_without_pull(&self) -> Option<&str> {
        let opens_a_pull = matches!(self.base.as_ref()?.destination, Destination::NewPull { .. });
        if !opens_a_pull || self.pull.is_some() {
            return None;
        }
        Some(&self.published.as_ref()?.branch)
    }

    /// The label of the sandboxes of its latest epoch.
    pub fn sandbox_label(&self) -> String {
        format!("{}.{}", self.id, self.epoch)
    }

    /// The run as lists show it.
    pub fn summary(&self) -> RunSummary {
        let RunSpec { issue, github, .. } = &self.spec;
        let issue_url = issue.as_ref().zip(github.as_ref()).map(|(issue, server)| {
            let server = server.trim_end_matches('/');
            format!("{server}/{}/issues/{}", issue.repo, issue.number)
        });
        let publishes = self.base.as_ref().map(|base| match base.destination {
            _ if self.spec.purpose == Purpose::Proof => Publishes::Proof,
            Destination::LocalBranch => Publishes::LocalBranch,
            Destination::NewPull { .. } => Publishes::PullRequest,
            Destination::Pull { .. } => Publishes::Commit,
            Destination::Review { .. } => Publishes::Review,
        });
        RunSummary {
            run_id: self.id.clone(),
            state: self.state(),
            door: self.spec.door,
            title: self.title.clone(),
            repository: self.spec.repository.to_string(),
            issue_number: issue.as_ref().map(|issue| issue.number),
            issue_url,
            task: self.spec.task.clone(),
            closes: self
                .base
                .as_ref()
                .and_then(|base| base.closes(issue.as_ref())),
            publishes,
            created_at: self.created_at,
            usage: self.usage,
            verdict: self.verdict,
            follows: self.spec.origin.as_ref().map(|origin| origin.run().clone()),
        }
    }
}

#[derive(FromRow)]
struct RunRow {
    id: String,
    created_at: i64,
    title: String,
    spec: String,
    phase: String,
    actor: String,
    usage: String,
    base: Option<String>,
    push: Option<String>,
    published: Option<String>,
    pull: Option<String>,
    review: Option<String>,
    plan: Option<String>,
    is_plan_approved: i64,
    verdict: Option<String>,
    attempts: i64,
    chosen: i64,
    machine: Option<String>,
    epoch: i64,
    seen_at: i64,
    owner: Option<String>,
    owner_kind: Option<String>,
    owner_pid: Option<i64>,
    version: i64,
    job: Option<i64>,
}

impl TryFrom<RunRow> for Run {
    type Error = StoreError;

    fn try_from(row: RunRow) -> Result<Self> {
        let owner = match (row.owner, row.owner_kind) {
            (Some(name), Some(kind)) => Some(Owner {
                name,
                role: from_name(kind)?,
                pid: row.owner_pid,
            }),
            _ => None,
        };
        Ok(Self {
            id: row.id.try_into()?,
            created_at: from_millis(row.created_at)?,
            title: row.title,
            spec: from_json(&row.spec)?,
            phase: from_json(&row.phase)?,
            actor: from_json(&row.actor)?,
            usage: from_json(&row.usage)?,
            base: from_optional_json(row.base)?,
            push: from_optional_json(row.push)?,
            published: from_optional_json(row.published)?,
            pull: row.pull.as_deref().and_then(from_thread_key),
            review: from_optional_json(row.review)?,
            plan: from_optional_json(row.plan)?,
            is_plan_approved: row.is_plan_approved != 0,
            verdict: row.verdict.map(from_name).transpose()?,
            attempts: row.attempts.try_into().map_err(StoreError::Damaged)?,
            chosen: AttemptId(row.chosen as u32),
            machine: row.machine,
            epoch: row.epoch,
            seen_at: from_millis(row.seen_at)?,
            owner,
            version: row.version,
            job: row.job,
        })
    }
}

impl Store {
    pub async fn run(&self, id: &RunId) -> Result<Run> {
        let query = sqlx::query("SELECT * FROM runs WHERE id = $1").bind(id.as_str());
        let found = self.find_run(query).await?;
        found.ok_or_else(|| StoreError::NoSuchRun(id.clone()))
    }

    /// The latest runs on an issue or a pull request, from every door, the newest first.
    pub async fn runs_on(&self, issue: &IssueRef, limit: i64) -> Result<Vec<Run>> {
        let query =
            sqlx::query("SELECT * FROM runs WHERE issue = $1 ORDER BY created_at DESC LIMIT $2");
        self.find_runs(query.bind(thread_key(issue)).bind(limit))
            .await
    }

    /// A thread's runs that have not ended, the newest first.
    pub async fn open_runs(&self, thread: &IssueRef) -> Result<Vec<Run>> {
        let query = sqlx::query(
            "SELECT * FROM runs WHERE thread = $1 AND state IN ('queued', 'working', 'waiting')
             ORDER BY created_at DESC",
        );
        self.find_runs(query.bind(thread_key(thread))).await
    }

    /// The run in a thread whose latest order came with this delivery.
    pub async fn run_caused_by(&self, thread: &IssueRef, delivery: &str) -> Result<Option<Run>> {
        let query = sqlx::query("SELECT * FROM runs WHERE thread = $1 AND cause = $2");
        self.find_run(query.bind(thread_key(thread)).bind(delivery))
            .await
    }

    /// The run on which the order with this idempotency key was carried out.
    pub async fn run_ordered_with(&self, key: &str) -> Result<Option<RunId>> {
        let query = sqlx::query("SELECT run_id FROM order_keys WHERE name = $1");
        let row: Option<(String,)> = self.row(query.bind(key)).await?;
        Ok(row.map(|(id,)| id.try_into()).transpose()?)
    }

    /// The branch that a run in this thread published last.
    pub async fn last_published_branch(&self, thread: &IssueRef) -> Result<Option<String>> {
        let query = sqlx::query(
            "SELECT * FROM runs WHERE thread = $1 AND state = 'done' AND push IS NOT NULL AND purpose <> 'init'
             ORDER BY seen_at DESC LIMIT 1",
        );
        let run = self.find_run(query.bind(thread_key(thread))).await?;
        Ok(run.and_then(|run| run.push).map(|push| push.branch))
    }

    /// The runs that published to a pull request, the oldest first.
    pub async fn runs_on_pull(&self, pull: &IssueRef) -> Result<Vec<Run>> {
        let query = sqlx::query("SELECT * FROM runs WHERE pull = $1 ORDER BY created_at");
        self.find_runs(query.bind(thread_key(pull))).await
    }

    /// Whether one of our runs opened this pull request.
    pub async fn has_opened(&self, pull: &IssueRef) -> Result<bool> {
        let runs = self.runs_on_pull(pull).await?;
        let mut bases = runs.into_iter().filter_map(|run| run.base);
        Ok(bases.any(|base| matches!(base.destination, Destination::NewPull { .. })))
    }

    /// The other repositories in which a run waits on a thread with this one's number. One may be its former name.
    pub async fn namesakes(&self, thread: &IssueRef) -> Result<Vec<RepoName>> {
        let query = sqlx::query(
            "SELECT DISTINCT thread FROM runs WHERE state = 'waiting' AND thread = repository || $1 AND thread <> $2",
        );
        let query = query
            .bind(format!("#{}", thread.number))
            .bind(thread_key(thread));
        let rows: Vec<(String,)> = self.rows(query).await?;
        Ok(rows
            .iter()
            .filter_map(|(key,)| Some(from_thread_key(key)?.repo))
            .collect())
    }

    /// Files a repository's runs under its new name.
    pub async fn rename_repository(&self, old: &RepoName, new: &RepoName) -> Result<()> {
        let update = sqlx::query(
            "UPDATE runs SET repository = $2, thread = REPLACE(thread, $1 || '#', $2 || '#'),
                             issue = REPLACE(issue, $1 || '#', $2 || '#'),
                             pull = REPLACE(pull, $1 || '#', $2 || '#'), is_indexed = 0 WHERE repository = $1",
        );
        let [old, new] = [old, new].map(|name| name.as_str().to_lowercase());
        self.execute(update.bind(old).bind(new)).await?;
        Ok(())
    }

    pub async fn run_that_pushed(&self, commit: &Oid) -> Result<Option<Run>> {
        let query = sqlx::query("SELECT * FROM runs WHERE pushed = $1");
        self.find_run(query.bind(commit.as_str())).await
    }

    /// A pull request's repairs that came as far as a model, or still may, the oldest first.
    pub async fn repairs(&self, pull: &IssueRef) -> Result<Vec<Run>> {
        let query = sqlx::query(
            "SELECT * FROM runs WHERE thread = $1 AND purpose = 'repair'
             AND (base IS NOT NULL OR state IN ('queued', 'working', 'waiting')) ORDER BY created_at",
        );
        self.find_runs(query.bind(thread_key(pull))).await
    }

    pub(crate) async fn find_run(&self, query: Statement<'_>) -> Result<Option<Run>> {
        self.row::<RunRow>(query)
            .await?
            .map(Run::try_from)
            .transpose()
    }

    pub(crate) async fn find_runs(&self, query: Statement<'_>) -> Result<Vec<Run>> {
        self.rows::<RunRow>(query)
            .await?
            .into_iter()
            .map(Run::try_from)
            .collect()
    }
}
