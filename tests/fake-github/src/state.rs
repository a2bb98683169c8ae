//! All that the fake knows, apart from what git stores.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    Fault, LOGIN, attachment::Attachment, auth::Token, check::CheckState, delivery::Attempt,
    gate::Hold, git, manifest::Manifest, sign_in::SignIns,
};

#[derive(Clone)]
pub struct Shared(Arc<Mutex<State>>);

impl std::fmt::Debug for Shared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Shared")
    }
}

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
    /// The App's, and those of each of its installations.
    pub permissions: BTreeMap<String, String>,
    pub events: Vec<String>,
    pub tokens: Vec<Token>,
    pub sign_ins: SignIns,
    /// By the code that converts them.
    pub manifests: BTreeMap<String, Manifest>,
    /// Whether an organisation's person is `active` or `pending`.
    pub members: BTreeMap<(String, String), &'static str>,
    pub faults: Vec<(String, String, Fault)>,
    pub holds: Vec<(String, String, Hold)>,
    pub requests: Vec<String>,
    pub fork_delay: usize,
    /// How long a new installation token is unknown.
    pub token_lag: TimeDelta,
    /// The account that owns the App.
    pub app_owner: String,
    /// By UUID.
    pub attachments: BTreeMap<String, Attachment>,
    pub has_webhook: bool,
    /// The server that redeliveries go to.
    pub hook: Option<String>,
    /// An attempt's id is its place here.
    pub attempts: Vec<Attempt>,
}

#[derive(Default)]
pub struct RepoState {
    pub name: String,
    pub former_names: Vec<String>,
    pub path: PathBuf,
    pub default_branch: String,
    pub deleted: bool,
    pub parent: Option<usize>,
    pub forbids_forks: bool,
    /// How many more requests find a new fork empty.
    pub unready_for: usize,
    pub private: bool,
    pub archived: bool,
    /// When a branch last changed.
    pub pushed_at: Option<DateTime<Utc>>,
    /// Each branch's commit as of `pushed_at`.
    pub tips: BTreeMap<String, String>,
    pub installed: bool,
    pub collaborators: BTreeMap<String, String>,
    pub refuses_drafts: bool,
    pub checks: Vec<CheckState>,
    /// Each as it was posted, with its commit as `sha`.
    pub statuses: Vec<Value>,
    /// Each as it was posted.
    pub rulesets: Vec<Value>,
    /// Whether what is said of a pull request's head stays behind its branch.
    pub heads_lag: bool,
    pub issues: BTreeMap<u32, IssueState>,
}

#[derive(Default)]
pub struct IssueState {
    pub title: String,
    pub renamed_at: Vec<DateTime<Utc>>,
    pub touched_at: Option<DateTime<Utc>>,
    pub closed: bool,
    pub locked: bool,
    pub opening: usize,
    pub comments: Vec<usize>,
    pub pull: Option<PullState>,
}

#[derive(Default)]
pub struct PullState {
    pub head_repo: usize,
    pub head: String,
    /// What `refs/pull/N/head` points at.
    pub sha: String,
    pub base: String,
    pub draft: bool,
    pub merged: bool,
    pub maintainer_can_modify: bool,
    pub reviews: Vec<ReviewState>,
    pub threads: Vec<ThreadState>,
}

pub struct ReviewState {
    pub state: String,
    pub post: usize,
    pub commit: String,
}

#[derive(Default)]
pub struct ThreadState {
    /// The post of the review that began it.
    pub review: Option<usize>,
    pub start_line: Option<u32>,
    pub path: String,
    pub line: u32,
    pub hunk: String,
    pub resolved: bool,
    pub comments: Vec<usize>,
}

/// Times are finer than GitHub's seconds, so that a test can tell before from after without waiting.
#[derive(Default)]
pub struct Post {
    pub repo: usize,
    pub number: u32,
    pub kind: Kind,
    pub author: String,
    pub body: Option<String>,
    pub created_at: DateTime<Utc>,
    pub edited_at: Option<DateTime<Utc>>,
    pub edits: usize,
    pub minimised: bool,
    pub deleted: bool,
    /// Each one's author and content.
    pub reactions: BTreeSet<(String, String)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Opening,
    Comment,
    Review,
    /// With the place of its thread.
    ReviewComment(usize),
}

impl Post {
    pub fn edit(&mut self, text: &str) {
        self.body = Some(text.into());
        self.edited_at = Some(Utc::now());
        self.edits += 1;
    }

    pub fn updated_at(&self) -> DateTime<Utc> {
        self.edited_at.unwrap_or(self.created_at)
    }
}

impl State {
    pub fn shared(url: String) -> Shared {
        let permissions = [
            ("actions", "read"),
            ("checks", "write"),
            ("contents", "write"),
            ("issues", "write"),
            ("metadata", "read"),
            ("pull_requests", "write"),
            ("statuses", "read"),
        ];
        let state = Self {
            url,
            folder: TempDir::new().unwrap(),
            repos: vec![],
            posts: vec![],
            permissions: permissions
                .map(|(name, level)| (name.into(), level.into()))
                .into(),
            events: [
                "check_run",
                "issue_comment",
                "issues",
                "pull_request",
                "pull_request_review",
                "pull_request_review_comment",
                "status",
            ]
            .map(Into::into)
            .into(),
            tokens: vec![],
            sign_ins: SignIns {
                person: Some(LOGIN.into()),
                ..Default::default()
            },
            manifests: BTreeMap::new(),
            members: BTreeMap::new(),
            faults: vec![],
            holds: vec![],
            requests: vec![],
            fork_delay: 0,
            token_lag: TimeDelta::zero(),
            app_owner: "acme".into(),
            attachments: BTreeMap::new(),
            has_webhook: true,
            hook: None,
            attempts: vec![],
        };
        Shared(Arc::new(Mutex::new(state)))
    }

    /// As on GitHub, case does not matter and former names still work.
    pub fn find_repo(&self, name: &str) -> Option<usize> {
        self.repos.iter().position(|repo| {
            !repo.deleted
                && repo
                    .former_names
                    .iter()
                    .chain([&repo.name])
                    .any(|it| it.eq_ignore_ascii_case(name))
        })
    }

    pub fn issue_url(&self, repo: usize, number: u32) -> String {
        let repo = &self.repos[repo];
        let kind = if repo.issues[&number].pull.is_some() {
            "pull"
        } else {
            "issues"
        };
        format!("{}/{}/{kind}/{number}", self.url, repo.name)
    }

    pub fn updated_at(&self, issue: &IssueState) -> DateTime<Utc> {
        let posts = issue
            .comments
            .iter()
            .chain([&issue.opening])
            .map(|id| self.posts[*id].updated_at());
        posts.chain(issue.touched_at).max().unwrap()
    }

    /// Makes a post, and adds a comment to its issue or review thread.
    pub fn post(
        &mut self,
        repo: usize,
        number: u32,
        kind: Kind,
        author: &str,
        body: Option<&str>,
    ) -> usize {
        let id = self.posts.len();
        let author = author.into();
        let body = body.map(Into::into);
        self.posts.push(Post {
            repo,
            number,
            kind,
            author,
            body,
            created_at: Utc::now(),
            ..Default::default()
        });
        if let Some(comments) = self.siblings(id) {
            comments.push(id);
        }
        id
    }

    pub fn delete(&mut self, id: usize) {
        self.posts[id].deleted = true;
        self.siblings(id)
            .expect("a review cannot be deleted")
            .retain(|other| *other != id);
    }

    /// The list that a comment belongs in.
    pub fn siblings(&mut self, id: usize) -> Option<&mut Vec<usize>> {
        let Post {
            repo, number, kind, ..
        } = self.posts[id];
        let issue = self.repos[repo].issues.get_mut(&number)?;
        match kind {
            Kind::Comment => Some(&mut issue.comments),
            Kind::ReviewComment(thread) => Some(&mut issue.pull.as_mut()?.threads[thread].comments),
            Kind::Opening | Kind::Review => None,
        }
    }

    pub fn open(
        &mut self,
        repo: usize,
        number: u32,
        title: &str,
        opening: usize,
        pull: Option<PullState>,
    ) {
        let head_repo = pull.as_ref().map(|pull| pull.head_repo);
        let issue = IssueState {
            title: title.into(),
            opening,
            pull,
            ..Default::default()
        };
        assert!(
            self.repos[repo].issues.insert(number, issue).is_none(),
            "#{number} is taken"
        );
        if let Some(head_repo) = head_repo {
            self.update_pull_refs(head_repo);
        }
    }

    pub fn add_repo(&mut self, name: &str, default_branch: &str) -> usize {
        let id = self.repos.len();
        let path = self.folder.path().join(format!("{id}.git"));
        std::fs::create_dir_all(path.join("hooks")).unwrap();
        git::run(
            &path,
            &[
                "init",
                "--bare",
                "--template=",
                "--initial-branch",
                default_branch,
            ],
        );
        git::write_hook(&path, "update", include_str!("update-hook.sh"));
        let name = name.into();
        let default_branch = default_branch.into();
        self.repos.push(RepoState {
            name,
            path,
            default_branch,
            installed: true,
            ..Default::default()
        });
        id
    }

    pub fn add_fork(&mut self, parent: usize, name: &str) -> usize {
        let id = self.add_repo(name, &self.repos[parent].default_branch.clone());
        let from = self.repos[parent].path.to_str().unwrap();
        git::run(
            &self.repos[id].path,
            &["fetch", from, "refs/heads/*:refs/heads/*"],
        );
        // As on GitHub, a new fork has its parent's time of the last push.
        let pushed_at = self.repos[parent].pushed_at;
        let fork = &mut self.repos[id];
        fork.parent = Some(parent);
        fork.installed = false;
        fork.pushed_at = pushed_at;
        fork.tips = fork.read_tips();
        id
    }

    /// Does what GitHub does after a push.
    pub fn pushed(&mut self, repo: usize) {
        self.repos[repo].update_pushed_at();
        self.update_pull_refs(repo);
    }

    /// Points `refs/pull/N/head` of each open pull request from `head_repo` at its branch, if that moved.
    fn update_pull_refs(&mut self, head_repo: usize) {
        let from = self.repos[head_repo].path.clone();
        let tips = self.repos[head_repo].read_tips();
        for repo in self.repos.iter_mut().filter(|repo| !repo.heads_lag) {
            for (number, issue) in repo.issues.iter_mut().filter(|(_, issue)| !issue.closed) {
                let Some(pull) = issue
                    .pull
                    .as_mut()
                    .filter(|pull| pull.head_repo == head_repo)
                else {
                    continue;
                };
                let Some(tip) = tips.get(&*pull.head).filter(|tip| **tip != pull.sha) else {
                    continue;
                };
                let name = format!("refs/pull/{number}/head");
                if repo.path == from {
                    git::run(&from, &["update-ref", &name, tip]);
                } else {
                    let refspec = format!("+{tip}:{name}");
                    git::run(
                        &repo.path,
                        &[
                            "fetch",
                            "--no-auto-gc",
                            "--no-tags",
                            from.to_str().unwrap(),
                            &refspec,
                        ],
                    );
                }
                pull.sha = tip.to_string();
            }
        }
    }
}

impl RepoState {
    pub fn owner(&self) -> &str {
        self.name.split_once('/').unwrap().0
    }

    /// `name` lacks the owner.
    pub fn is_called(&self, name: &str) -> bool {
        self.name
            .eq_ignore_ascii_case(&format!("{}/{name}", self.owner()))
    }

    /// `admin`, `write`, `read` or `none`, which is how GitHub sums up the roles.
    pub fn permission(&self, login: &str) -> &str {
        match self.collaborators.get(login).map(String::as_str) {
            Some("maintain") => "write",
            Some("triage") => "read",
            Some(role) if role != "none" => role,
            None if login == self.owner() || login == LOGIN && self.parent.is_none() => "admin",
            _ if self.private => "none",
            _ => "read",
        }
    }

    /// Counts one request for its commits.
    pub fn is_ready(&mut self) -> bool {
        let was_ready = self.unready_for == 0;
        self.unready_for = self.unready_for.saturating_sub(1);
        was_ready
    }

    pub fn pull_mut(&mut self, number: u32) -> Option<&mut PullState> {
        self.issues.get_mut(&number)?.pull.as_mut()
    }

    pub fn pulls(&self) -> impl Iterator<Item = (u32, &IssueState, &PullState)> {
        self.issues
            .iter()
            .filter_map(|(number, issue)| Some((*number, issue, issue.pull.as_ref()?)))
    }

    /// Sets `pushed_at` if a branch has changed, which a refused push does not do.
    pub fn update_pushed_at(&mut self) {
        let tips = self.read_tips();
        if tips != self.tips {
            self.tips = tips;
            self.pushed_at = Some(Utc::now());
        }
    }

    /// Each branch's present commit.
    fn read_tips(&self) -> BTreeMap<String, String> {
        let format = "--format=%(refname:lstrip=2) %(objectname)";
        git::run(&self.path, &["for-each-ref", format, "refs/heads"])
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(branch, commit)| (branch.into(), commit.into()))
            .collect()
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        git::try_run(
            &self.path,
            &[
                "show-ref",
                "--verify",
                "--hash",
                &format!("refs/heads/{branch}"),
            ],
            b"",
        )
        .ok()
    }
}
