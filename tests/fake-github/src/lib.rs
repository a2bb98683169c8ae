//! A stateful GitHub for tests, laid out like GitHub Enterprise Server. It serves real git, and
//! refuses what GitHub refuses. Its handles panic when a test misuses them.

mod attachment;
mod auth;
mod check;
mod delivery;
mod gate;
mod git;
mod graphql;
mod issue;
mod key;
mod manifest;
mod repo;
mod rest;
mod review;
mod rules;
mod server;
mod sign_in;
mod state;

use chrono::{TimeDelta, Utc};
use tokio::{net::TcpListener, task::JoinHandle};

pub use self::{
    attachment::png,
    auth::IssuedToken,
    check::Check,
    delivery::Delivery,
    gate::{Gate, When},
    git::GIT,
    issue::{Comment, Issue, ReviewThread, Said},
    key::app_key,
    repo::{PullRequest, Repo},
    review::{PostedReview, ReviewComment},
    server::Fault,
};
use crate::{
    auth::Caller,
    state::{Shared, State},
};

/// A personal token that never expires.
pub const TOKEN: &str = concat!("ghp_", "FakeTokenForTests0123456789abcdefghi");

/// Whose token that is: an admin of every repository but forks.
pub const LOGIN: &str = "maintainer";

/// The App, which is installed on every repository but forks.
pub const APP_ID: &str = "4242";
pub const BOT: &str = "pullwright[bot]";
pub const ACTIONS_BOT: &str = "github-actions[bot]";
pub const CLIENT_ID: &str = "Iv1.fakeclient";
pub const CLIENT_SECRET: &str = "fake-client-secret";
pub const WEBHOOK_SECRET: &str = "fake-webhook-secret";

/// Serves until it is dropped.
pub struct FakeGitHub {
    state: Shared,
    server: JoinHandle<()>,
}

impl FakeGitHub {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = State::shared(format!("http://{}", listener.local_addr().unwrap()));
        let router = server::router(state.clone());
        Self {
            state,
            server: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }),
        }
    }

    /// The value for `GITHUB_SERVER_URL`.
    pub fn url(&self) -> String {
        self.state.lock().url.clone()
    }

    /// Makes a repository with no commits.
    pub fn repo(&self, name: &str, default_branch: &str) -> Repo {
        Repo::create(&self.state, name, default_branch)
    }

    /// A repository, whoever made it.
    pub fn find(&self, name: &str) -> Option<Repo> {
        Some(Repo {
            id: self.state.lock().find_repo(name)?,
            state: self.state.clone(),
        })
    }

    /// A personal token of someone who can only read, until they are made a collaborator.
    pub fn token_of(&self, login: &str) -> String {
        self.issue("ghp_", Caller::Person(login.into()))
    }

    /// The same, fine-grained.
    pub fn fine_grained_token_of(&self, login: &str) -> String {
        self.issue("github_pat_", Caller::Person(login.into()))
    }

    /// The token that a workflow in `repo` gets.
    pub fn workflow_token(&self, repo: &Repo, writes: bool) -> String {
        self.issue(
            "ghs_",
            Caller::Workflow {
                repo: repo.id,
                writes,
            },
        )
    }

    fn issue(&self, prefix: &str, caller: Caller) -> String {
        self.state
            .lock()
            .issue_token(prefix, caller, TimeDelta::days(1))
            .secret
            .clone()
    }

    /// Each installation token from now on is unknown for its first `milliseconds`.
    pub fn delay_tokens(&self, milliseconds: i64) {
        self.state.lock().token_lag = TimeDelta::milliseconds(milliseconds);
    }

    /// A fork that the API makes from now on is empty to the first `requests` that want its commits.
    pub fn delay_forks(&self, requests: usize) {
        self.state.lock().fork_delay = requests;
    }

    /// Gives the App a permission. Tokens that were issued before do not gain it.
    pub fn grant(&self, permission: &str, level: &str) {
        self.state
            .lock()
            .permissions
            .insert(permission.into(), level.into());
    }

    pub fn revoke(&self, permission: &str) {
        self.state.lock().permissions.remove(permission);
    }

    pub fn unsubscribe(&self, event: &str) {
        self.state
            .lock()
            .events
            .retain(|subscribed| *subscribed != event);
    }

    /// Ends every token that was issued so far, sooner than its holder was told. Refresh tokens last.
    pub fn expire_tokens(&self) {
        self.state
            .lock()
            .tokens
            .iter_mut()
            .for_each(|token| token.expires_at = Utc::now());
    }

    /// Every installation token so far.
    pub fn tokens(&self) -> Vec<IssuedToken> {
        let state = self.state.lock();
        let scopes = state.tokens.iter().filter_map(|token| match &token.caller {
            Caller::Installation { scope, .. } => Some(scope.clone()),
            _ => None,
        });
        scopes.collect()
    }

    /// Who signs in from now on: at first [`LOGIN`]. With `None`, the person denies the request.
    pub fn sign_in_as(&self, login: Option<&str>) {
        self.state.lock().sign_ins.person = login.map(Into::into);
    }

    /// Revokes all that a person got by signing in.
    pub fn sign_out(&self, login: &str) {
        let mut state = self.state.lock();
        state.tokens.retain(|token| token.caller.login() != login);
        state
            .sign_ins
            .refresh_tokens
            .retain(|_, (person, _)| person != login);
    }

    pub fn member(&self, organisation: &str, login: &str) {
        self.state
            .lock()
            .members
            .insert((organisation.to_lowercase(), login.into()), "active");
    }

    pub fn leave(&self, organisation: &str, login: &str) {
        let membership = (organisation.to_lowercase(), login.into());
        self.state.lock().members.remove(&membership);
    }

    pub fn invite(&self, organisation: &str, login: &str) {
        self.state
            .lock()
            .members
            .insert((organisation.to_lowercase(), login.into()), "pending");
    }

    /// Fails the next request that matches. Faults queue up, and each strikes once.
    pub fn fail_next(&self, method: &str, path_suffix: &str, fault: Fault) {
        self.state
            .lock()
            .faults
            .push((method.into(), path_suffix.into(), fault));
    }

    /// Holds the next request that matches, until the gate is opened.
    pub fn hold_next(&self, method: &str, path_suffix: &str, when: When) -> Gate {
        let (gate, hold) = Gate::new(when);
        self.state
            .lock()
            .holds
            .push((method.into(), path_suffix.into(), hold));
        gate
    }

    /// Where redeliveries go, as for [`Delivery::send`]. Until it is set, they fail.
    pub fn hook(&self, server_url: impl AsRef<str>) {
        self.state.lock().hook = Some(server_url.as_ref().into());
    }

    pub fn remove_webhook(&self) {
        self.state.lock().has_webhook = false;
    }

    /// The GUID and status of each attempt so far, oldest first. 0 stands for no answer.
    pub fn deliveries(&self) -> Vec<(String, u16)> {
        self.state
            .lock()
            .attempts
            .iter()
            .map(|it| (it.delivery.guid.clone(), it.status))
            .collect()
    }

    /// Every request so far, such as `POST /api/graphql`, without its query.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().requests.clone()
    }
}

impl Drop for FakeGitHub {
    fn drop(&mut self) {
        self.server.abort();
    }
}
