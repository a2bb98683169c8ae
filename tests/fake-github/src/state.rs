//! All that the fake knows, apart from what git stores.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use chrono::{DateTime, Utc};
use tempfile::TempDir;

use crate::{Fault, git};

#[derive(Clone)]
pub struct Shared(Arc<Mutex<State>>);

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct State {
    pub url: String,
    pub folder: TempDir,
    /// A repository's id is its place here.
    pub repos: Vec<RepoState>,
    /// A post's id is its place here.
    pub posts: Vec<Post>,
    pub faults: Vec<(String, String, Fault)>,
    pub requests: Vec<String>,
}

#[derive(Default)]
pub struct RepoState {
    pub name: String,
    pub former_names: Vec<String>,
    pub path: PathBuf,
    pub default_branch: String,
    pub deleted: bool,
    pub refuses_drafts: bool,
    pub issues: BTreeMap<u32, IssueState>,
}

#[derive(Default)]
pub struct IssueState {
    pub title: String,
    pub renamed_at: Vec<DateTime<Utc>>,
    pub closed: bool,
    pub opening: usize,
    pub comments: Vec<usize>,
    pub pull: Option<PullState>,
}

#[derive(Default)]
pub struct PullState {
    pub head_repo: usize,
    pub head: String,
    pub base: String,
    pub draft: bool,
    pub maintainer_can_modify: bool,
    /// Each review's state and post.
    pub reviews: Vec<(String, usize)>,
    pub threads: Vec<ThreadState>,
}

pub struct ThreadState {
    pub path: String,
    pub line: u32,
    pub hunk: String,
    pub resolved: bool,
    pub comments: Vec<usize>,
}

/// Times are finer than GitHub's seconds, so that a test can tell before from after without waiting.
pub struct Post {
    pub author: String,
    pub body: Option<String>,
    pub created_at: DateTime<Utc>,
    pub edited_at: Option<DateTime<Utc>>,
    pub minimised: bool,
}

impl State {
    pub fn shared(url: String) -> Shared {
        let folder = TempDir::new().unwrap();
        let state = Self { url, folder, repos: vec![], posts: vec![], faults: vec![], requests: vec![] };
        Shared(Arc::new(Mutex::new(state)))
    }

    /// As on GitHub, case does not matter and former names still work.
    pub fn find_repo(&self, name: &str) -> Option<usize> {
        self.repos.iter().position(|repo| {
            !repo.deleted
                && repo.former_names.iter().chain([&repo.name]).any(|it| it.eq_ignore_ascii_case(name))
        })
    }

    pub fn issue_url(&self, repo: usize, number: u32) -> String {
        let repo = &self.repos[repo];
        let kind = if repo.issues[&number].pull.is_some() { "pull" } else { "issues" };
        format!("{}/{}/{kind}/{number}", self.url, repo.name)
    }

    pub fn post(&mut self, author: &str, body: Option<&str>) -> usize {
        let (author, body) = (author.into(), body.map(Into::into));
        self.posts.push(Post { author, body, created_at: Utc::now(), edited_at: None, minimised: false });
        self.posts.len() - 1
    }

    pub fn open(&mut self, repo: usize, number: u32, title: &str, opening: usize, pull: Option<PullState>) {
        let issue = IssueState { title: title.into(), opening, pull, ..Default::default() };
        assert!(self.repos[repo].issues.insert(number, issue).is_none(), "#{number} is taken");
        self.update_pull_refs();
    }

    /// Points each open pull request's `refs/pull/N/head` at its branch, where that still exists.
    pub fn update_pull_refs(&self) {
        for repo in &self.repos {
            for (number, _, pull) in repo.pulls().filter(|(_, issue, _)| !issue.closed) {
                let from = self.repos[pull.head_repo].path.to_str().unwrap();
                let refspec = format!("+refs/heads/{}:refs/pull/{number}/head", pull.head);
                git::try_run(&repo.path, &["fetch", "--no-auto-gc", "--no-tags", from, &refspec], b"").ok();
            }
        }
    }
}

impl RepoState {
    pub fn owner(&self) -> &str {
        self.name.split_once('/').unwrap().0
    }

    pub fn pulls(&self) -> impl Iterator<Item = (u32, &IssueState, &PullState)> {
        self.issues.iter().filter_map(|(number, issue)| Some((*number, issue, issue.pull.as_ref()?)))
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        git::try_run(&self.path, &["show-ref", "--verify", "--hash", &format!("refs/heads/{branch}")], b"")
            .ok()
    }
}
