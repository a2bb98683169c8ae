//! A test's handle on a repository.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    Issue, git,
    state::{Kind, PullState, RepoState, Shared},
};

#[derive(Clone)]
pub struct Repo {
    pub(crate) state: Shared,
    pub(crate) id: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PullRequest {
    pub number: u32,
    pub url: String,
    pub author: String,
    pub title: String,
    pub body: String,
    pub head: String,
    pub base: String,
    pub draft: bool,
}

impl Repo {
    pub(crate) fn create(shared: &Shared, name: &str, default_branch: &str) -> Self {
        let mut state = shared.lock();
        let id = state.repos.len();
        let path = state.folder.path().join(format!("{id}.git"));
        fs::create_dir_all(path.join("hooks")).unwrap();
        git::run(&path, &["init", "--bare", "--template=", "--initial-branch", default_branch]);
        write_hook(&path, "update", include_str!("update-hook.sh"));
        let (name, default_branch) = (name.into(), default_branch.into());
        state.repos.push(RepoState { name, path, default_branch, installed: true, ..Default::default() });
        Self { state: shared.clone(), id }
    }

    pub(crate) fn with<T>(&self, act: impl FnOnce(&mut RepoState) -> T) -> T {
        act(&mut self.state.lock().repos[self.id])
    }

    /// The bare repository.
    pub fn path(&self) -> PathBuf {
        self.with(|repo| repo.path.clone())
    }

    /// Runs git in the bare repository, and returns its trimmed output.
    pub fn git(&self, args: &[&str]) -> String {
        git::run(&self.path(), args)
    }

    pub fn branches(&self) -> Vec<String> {
        self.git(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])
            .lines()
            .map(Into::into)
            .collect()
    }

    /// Writes `files` in a new commit, and returns its id. A new branch starts from the default one.
    pub fn commit(&self, branch: &str, subject: &str, files: &[(&str, &str)]) -> String {
        let data = |text: &str| format!("data {}\n{text}\n", text.len());
        let mut stream = format!("commit refs/heads/{branch}\ncommitter Alice <alice@example.com> now\n");
        stream += &data(&format!("{subject}\n"));
        if let Some(parent) = self.with(|repo| repo.tip(branch).or_else(|| repo.tip(&repo.default_branch))) {
            stream += &format!("from {parent}\n");
        }
        for (path, content) in files {
            stream += &format!("M 100644 inline {path}\n{}", data(content));
        }
        git::try_run(&self.path(), &["fast-import", "--quiet", "--date-format=now"], stream.as_bytes())
            .unwrap();
        self.state.lock().pushed(self.id);
        self.with(|repo| repo.tip(branch)).unwrap()
    }

    /// Makes every push fail with `message`, until it is called with `None`.
    pub fn refuse_pushes(&self, message: Option<&str>) {
        let refusal = message.map(|message| format!("cat >&2 <<'MESSAGE'\n{message}\nMESSAGE\nexit 1\n"));
        write_hook(&self.path(), "pre-receive", &format!("#!/bin/sh\n{}", refusal.unwrap_or_default()));
    }

    /// As a private repository on a free plan does.
    pub fn refuse_drafts(&self) {
        self.with(|repo| repo.refuses_drafts = true);
    }

    /// `role` is `admin`, `maintain`, `write`, `triage`, `read` or `none`.
    pub fn collaborator(&self, login: &str, role: &str) {
        self.with(|repo| repo.collaborators.insert(login.into(), role.into()));
    }

    pub fn make_private(&self) {
        self.with(|repo| repo.private = true);
    }

    pub fn archive(&self) {
        self.with(|repo| repo.archived = true);
    }

    /// Takes the App off this repository.
    pub fn uninstall(&self) {
        self.with(|repo| repo.installed = false);
    }

    pub fn rename(&self, name: &str) {
        self.with(|repo| repo.former_names.push(std::mem::replace(&mut repo.name, name.into())));
    }

    pub fn delete(&self) {
        self.with(|repo| repo.deleted = true);
    }

    pub fn fork(&self, name: &str) -> Repo {
        let fork = Self::create(&self.state, name, &self.with(|repo| repo.default_branch.clone()));
        fork.with(|repo| (repo.is_fork, repo.installed) = (true, false));
        fork.git(&["fetch", self.path().to_str().unwrap(), "refs/heads/*:refs/heads/*"]);
        fork
    }

    /// Here and elsewhere, the author `ghost` stands for a deleted account.
    pub fn issue(&self, number: u32, author: &str, title: &str, body: Option<&str>) -> Issue {
        self.open(number, author, title, body, None)
    }

    /// A pull request into the default branch.
    pub fn pull(&self, number: u32, author: &str, title: &str, head: &str) -> Issue {
        self.pull_from(self, number, author, title, head)
    }

    pub fn pull_from(&self, fork: &Repo, number: u32, author: &str, title: &str, head: &str) -> Issue {
        assert!(fork.with(|repo| repo.tip(head)).is_some(), "commit to {head} first");
        let base = self.with(|repo| repo.default_branch.clone());
        let pull = PullState { head_repo: fork.id, head: head.into(), base, ..Default::default() };
        self.open(number, author, title, None, Some(pull))
    }

    fn open(
        &self,
        number: u32,
        author: &str,
        title: &str,
        body: Option<&str>,
        pull: Option<PullState>,
    ) -> Issue {
        let mut state = self.state.lock();
        let opening = state.post(self.id, number, Kind::Opening, author, body);
        state.open(self.id, number, title, opening, pull);
        Issue { repo: self.clone(), number }
    }

    /// An issue or pull request, whoever opened it.
    pub fn get(&self, number: u32) -> Issue {
        assert!(self.with(|repo| repo.issues.contains_key(&number)), "there is no #{number}");
        Issue { repo: self.clone(), number }
    }

    /// Check runs, as they were posted.
    pub fn checks(&self) -> Vec<serde_json::Value> {
        self.with(|repo| repo.checks.clone())
    }

    /// Open and closed ones, by number.
    pub fn pulls(&self) -> Vec<PullRequest> {
        let state = self.state.lock();
        let pulls = state.repos[self.id].pulls().map(|(number, issue, pull)| PullRequest {
            number,
            url: state.issue_url(self.id, number),
            author: state.posts[issue.opening].author.clone(),
            title: issue.title.clone(),
            body: state.posts[issue.opening].body.clone().unwrap_or_default(),
            head: pull.head.clone(),
            base: pull.base.clone(),
            draft: pull.draft,
        });
        pulls.collect()
    }
}

fn write_hook(repo: &Path, name: &str, script: &str) {
    let hook = repo.join("hooks").join(name);
    fs::write(&hook, script).unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
}
