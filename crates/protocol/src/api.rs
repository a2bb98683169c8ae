//! What the page and other programs exchange with the server, besides events.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Door, Oid, Review, RunId, State, Usage};

/// What a WebSocket's client sends.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClientMessage {
    Start(Start),
    Confirm(Confirm),
    /// Guidance while the run works, a request for changes while it waits.
    Message(Message),
    Cancel,
}

/// What a WebSocket's server sends that is not part of a run. These have no `seq`.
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
}

#[derive(Debug, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct Start {
    /// A repository's URL or `owner/name`. Without `issue`, an issue's. The operator may give a folder.
    pub repo_url: String,
    pub issue: Option<Subject>,
    /// Instructions that add to an issue.
    pub task: Option<String>,
}

/// An issue's `number`, or the `title` and `body` of a task that has no issue and gets none.
#[derive(Debug, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct Subject {
    pub number: Option<u32>,
    pub title: Option<String>,
    pub body: Option<String>,
}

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
    /// Refused if it is no longer the solution.
    pub tree: Option<Oid>,
    /// For a review. Refused if it is no longer the one that waits.
    pub review: Option<Review>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Message {
    #[serde(alias = "text")]
    pub content: String,
}

#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RunSummary {
    pub run_id: RunId,
    pub state: State,
    pub door: Door,
    pub title: String,
    /// `owner/name`, or a folder.
    pub repository: String,
    pub issue_number: Option<u32>,
    pub issue_url: Option<String>,
    pub task: Option<String>,
    /// The issue that its pull request will close, and name in its title.
    pub closes: Option<u32>,
    /// What approval makes. Unknown until the run is prepared.
    pub publishes: Option<Publishes>,
    pub created_at: DateTime<Utc>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Publishes {
    PullRequest,
    /// On a pull request that is open.
    Commit,
    LocalBranch,
    Review,
}

#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RunDetail {
    #[serde(flatten)]
    pub run: RunSummary,
    /// Whether the caller may guide, approve and cancel it.
    pub can_act: bool,
}

/// Those that wait for a person come first, then the newest.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RunList {
    pub runs: Vec<RunSummary>,
    pub has_more: bool,
}

#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct IssueChoice {
    pub number: u32,
    pub title: String,
    pub is_pull: bool,
}

/// Who is asking, and what the server offers them.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Session {
    /// Absent for someone who has not signed in.
    pub login: Option<String>,
    pub is_operator: bool,
    pub github_sign_in: bool,
    /// Whether this person has a credential for GitHub's repositories.
    pub has_github: bool,
    /// In a demo, the one task that the recording answers.
    pub demo: Option<DemoTask>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct DemoTask {
    pub repo_url: String,
    pub task: String,
}

#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Setup {
    pub findings: Vec<Finding>,
    pub has_app: bool,
    /// Where to install an App that was made here.
    pub install_url: Option<String>,
    /// Where GitHub must be able to reach this server.
    pub public_url: String,
}

/// One of `doctor`'s.
#[derive(Debug, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Finding {
    pub part: String,
    pub health: Health,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Good,
    /// Optional, and not set up.
    Absent,
    Faulty,
}

#[derive(Debug, Deserialize, ToSchema)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct AppOwner {
    /// Absent for a personal account.
    pub organisation: Option<String>,
}

/// The browser posts `manifest` to `url`, as a form field of that name.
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
