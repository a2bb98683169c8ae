//! What the page and other programs exchange with the server, besides events.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    AttemptCount, AttemptId, Door, Oid, Plan, Proposed, Published, Review, RunId, State,
    StoredEdits, Usage, Verdict,
};

/// What a WebSocket's client sends.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClientMessage {
    Start(Start),
    Confirm(Confirm),
    Message(Message),
    Cancel,
    /// Asks for a `pong`. A browser does not show the protocol's own pings to a page.
    Ping,
}

/// What a WebSocket's server sends that is not part of a run. A notice has no `seq`.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Notice {
    Connected {
        session_id: String,
        run_id: Option<RunId>,
    },
    Error {
        message: String,
    },
    Pong,
}

/// A request to start a run.
#[derive(Debug, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct Start {
    /// A repository's URL or `owner/name`. Without `issue`, it may be an issue's URL. The operator
    /// may give a folder.
    pub repo_url: String,
    pub issue: Option<Subject>,
    /// Instructions that add to an issue.
    pub task: Option<String>,
    /// The branch to start from and to merge into, in place of the default one.
    pub base: Option<String>,
    /// Whether the model first offers a plan for approval.
    pub plan: Option<bool>,
    pub attempts: Option<AttemptCount>,
    /// For a folder: whether to start from its working tree as it is.
    pub uncommitted: Option<bool>,
}

/// What a run works on: an issue's `number`, or the `title` and `body` of a task that has no issue
/// and gets none.
#[derive(Debug, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct Subject {
    pub number: Option<u32>,
    pub title: Option<String>,
    pub body: Option<String>,
}

/// The approval of a waiting run, with any changes to how it is published.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct Confirm {
    pub branch_name: Option<String>,
    /// The same as `branch_name`.
    pub branch: Option<String>,
    pub title: Option<String>,
    pub summary: Option<String>,
    pub commit_message: Option<String>,
    pub draft: Option<bool>,
    /// The tree that is approved. The approval is refused if it is no longer the solution.
    pub tree: Option<Oid>,
    /// The review that is approved. The approval is refused if another one now waits.
    pub review: Option<Review>,
    /// The plan that is approved. The approval is refused if anything else now waits.
    pub plan: Option<Plan>,
    /// The attempt whose solution is approved, in place of the chosen one.
    pub attempt: Option<AttemptId>,
}

/// A person's words to a run: guidance while it works, and an answer or a request for changes while it waits.
/// Once it has answered or published, they start a run that goes on from there.
#[derive(Debug, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct Message {
    /// With `from`, it may be empty.
    #[serde(alias = "text", default)]
    pub content: String,
    /// The attempt that is revised, in place of the chosen one.
    pub attempt: Option<AttemptId>,
    /// A branch of the repository, whose files become the solution.
    pub from: Option<String>,
    /// The question that it answers. It is refused where that one no longer waits.
    pub question: Option<String>,
}

/// A run, as a list shows it.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RunSummary {
    pub run_id: RunId,
    pub state: State,
    pub door: Door,
    pub title: String,
    /// The repository's `owner/name`, or its folder.
    pub repository: String,
    pub issue_number: Option<u32>,
    pub issue_url: Option<String>,
    pub task: Option<String>,
    /// The issue that its pull request will close, and name in its title.
    pub closes: Option<u32>,
    /// What approving the run publishes. Unknown until the run is prepared.
    pub publishes: Option<Publishes>,
    pub created_at: DateTime<Utc>,
    pub usage: Usage,
    /// That of its latest solution.
    pub verdict: Option<Verdict>,
    /// The ended run that it retries or goes on from.
    pub follows: Option<RunId>,
}

/// What approving a run publishes.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Publishes {
    PullRequest,
    /// A commit on a pull request that is open.
    Commit,
    LocalBranch,
    Review,
    Proof,
}

/// A run, and what the caller may do with it.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RunDetail {
    #[serde(flatten)]
    pub run: RunSummary,
    /// Whether the caller may guide, approve and cancel it.
    pub can_act: bool,
    /// For a queued run, the run on its issue or pull request that it waits for.
    pub behind: Option<RunId>,
    /// For the attempt that was asked for, or else the chosen one.
    pub proposed: Option<Proposed>,
    /// Empty for a caller who cannot act.
    pub edits: StoredEdits,
    pub published: Option<Published>,
}

/// One page of runs. Those that wait for a person come first, then the newest.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RunList {
    pub runs: Vec<RunSummary>,
    pub has_more: bool,
    /// For how many repositories GitHub did not say whether the caller may read them. Their runs are left out.
    pub unchecked_repositories: usize,
}

/// An open issue or pull request that a run can be started on.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct IssueChoice {
    pub number: u32,
    pub title: String,
    pub is_pull: bool,
}

/// An issue or a pull request, and its runs that have not ended.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct IssueDetail {
    #[serde(flatten)]
    pub issue: IssueChoice,
    pub open_runs: Vec<RunSummary>,
}

/// What the runs of the last 30 days cost and proved. A run counts for the day on which it began, in UTC.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Overview {
    pub total: Tally,
    /// Every day, the oldest first.
    pub days: Vec<Tally>,
    /// The hundred that cost most, the dearest first.
    pub repositories: Vec<Tally>,
}

/// The sums of some runs.
#[derive(Debug, Default, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Tally {
    /// The day, such as 2026-01-31, or the repository.
    pub name: String,
    pub runs: u32,
    pub cost_usd: f64,
    /// The runs whose model has no known price. Their cost is not in the sum.
    pub unpriced: u32,
    pub verdicts: Verdicts,
}

/// How many runs have each verdict for their latest solution.
#[derive(Debug, Default, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Verdicts {
    pub proven: u32,
    pub passing: u32,
    pub untested: u32,
    pub failing: u32,
    /// Those with no solution.
    pub none: u32,
}

/// Who is asking, and what the server offers them.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Session {
    /// The caller's login. Absent for someone who has not signed in.
    pub login: Option<String>,
    pub is_operator: bool,
    /// Whether the server offers signing in with GitHub.
    pub github_sign_in: bool,
    /// The origin that GitHub sends a browser back to, and so the one at which a sign-in must begin.
    pub sign_in_origin: String,
    /// Whether this person has a credential for GitHub's repositories.
    pub has_github: bool,
    /// In a demo, the one task that the recording answers.
    pub demo: Option<DemoTask>,
}

/// The task that the demo's recording answers, and its repository.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct DemoTask {
    pub repo_url: String,
    pub task: String,
}

/// How far the server is set up.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Setup {
    pub findings: Vec<Finding>,
    pub has_app: bool,
    /// Whether an App can be made here, in place of any that was. One in the environment cannot be replaced.
    pub can_make_app: bool,
    /// Whether an App that is made now gets a webhook, which takes an address that GitHub can reach.
    pub gets_webhook: bool,
    /// Where to install an App that was made here.
    pub install_url: Option<String>,
    /// Where GitHub must be able to reach this server.
    pub public_url: String,
}

/// What `doctor` found on one part, such as git or the sandbox.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Finding {
    pub part: String,
    pub health: Health,
    pub message: String,
}

/// Whether a part works.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Good,
    /// The part is optional, and not set up.
    Absent,
    Faulty,
}

/// The account that is to own a new GitHub App.
#[derive(Debug, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct AppOwner {
    /// The organisation's name. Absent for a personal account.
    pub organisation: Option<String>,
    /// Whether other accounts can install it and sign in. By default only its owner can.
    pub public: Option<bool>,
}

/// The form that makes a GitHub App. The browser posts `manifest` to `url`, as a field of that
/// name.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct AppForm {
    pub url: String,
    pub manifest: String,
}

/// The body of every answer that is an error.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Problem {
    pub message: String,
}
