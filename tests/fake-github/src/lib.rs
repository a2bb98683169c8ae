//! A stateful GitHub for tests, laid out like GitHub Enterprise Server. It serves real git, and
//! refuses what GitHub refuses. Its handles panic when a test misuses them.

mod git;
mod graphql;
mod issue;
mod repo;
mod rest;
mod server;
mod state;

use tokio::{net::TcpListener, task::JoinHandle};

pub use self::{
    issue::{Comment, Issue, ReviewThread},
    repo::{PullRequest, Repo},
    server::Fault,
};
use crate::state::{Shared, State};

/// The one token that the fake accepts.
pub const TOKEN: &str = concat!("ghp_", "FakeTokenForTests0123456789abcdefghi");

/// Whose token that is.
pub const LOGIN: &str = "maintainer";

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
        Self { state, server: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }) }
    }

    /// The value for `GITHUB_SERVER_URL`.
    pub fn url(&self) -> String {
        self.state.lock().url.clone()
    }

    /// Makes a repository with no commits.
    pub fn repo(&self, name: &str, default_branch: &str) -> Repo {
        Repo::create(&self.state, name, default_branch)
    }

    /// Fails the next request that matches. Faults queue up, and each strikes once.
    pub fn fail_next(&self, method: &str, path_suffix: &str, fault: Fault) {
        self.state.lock().faults.push((method.into(), path_suffix.into(), fault));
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
