//! A test's handle on a repository.

use std::{path::PathBuf, time::Duration};

use chrono::Utc;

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
        Self {
            state: shared.clone(),
            id: shared.lock().add_repo(name, default_branch),
        }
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
        let output = git::run(&self.path(), args);
        self.with(RepoState::update_pushed_at);
        output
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
        let mut stream =
            format!("commit refs/heads/{branch}\ncommitter Alice <alice@example.com> now\n");
        stream += &data(&format!("{subject}\n"));
        if let Some(parent) =
            self.with(|repo| repo.tip(branch).or_else(|| repo.tip(&repo.default_branch)))
        {
            stream += &format!("from {parent}\n");
        }
        for (path, content) in files {
            stream += &format!("M 100644 inline {path}\n{}", data(content));
        }
        git::try_run(
            &self.path(),
            &["fast-import", "--quiet", "--date-format=now"],
            stream.as_bytes(),
        )
        .unwrap();
        self.state.lock().pushed(self.id);
        self.with(|repo| repo.tip(branch)).unwrap()
    }

    /// As [`Self::commit`], once the clock has reached its next second. `pushedAt` has whole seconds,
    /// so only then is it later than all that was said before.
    pub async fn commit_later(
        &self,
        branch: &str,
        subject: &str,
        files: &[(&str, &str)],
    ) -> String {
        let second = Utc::now().timestamp();
        while Utc::now().timestamp() == second {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        self.commit(branch, subject, files)
    }

    /// Makes every push fail with `message`, until it is called with `None`.
    pub fn refuse_pushes(&self, message: Option<&str>) {
        let refusal =
            message.map(|message| format!("cat >&2 <<'MESSAGE'\n{message}\nMESSAGE\nexit 1\n"));
        git::write_hook(
            &self.path(),
            "pre-receive",
            &format!("#!/bin/sh\n{}", refusal.unwrap_or_default()),
        );
    }

    /// Adds a ruleset for the branches that match `pattern`, such as `~ALL` or `swe/*`.
    pub fn ruleset(&self, pattern: &str, rules: serde_json::Value) {
        let include = if pattern.starts_with('~') {
            pattern.into()
        } else {
            format!("refs/heads/{pattern}")
        };
        let ruleset = serde_json::json!({ "conditions": { "ref_name": { "include": [include] } }, "rules": rules });
        self.with(|repo| repo.rulesets.push(ruleset));
    }

    /// From now on, what is said of a pull request's head stays as it is.
    pub fn let_heads_lag(&self) {
        self.with(|repo| repo.heads_lag = true);
    }

    /// Marks a pull request as merged, and moves no branch.
    pub fn merge(&self, number: u32) {
        self.with(|repo| repo.pull_mut(number).unwrap().merged = true);
        self.get(number).close();
    }

    /// Whether GitHub would show a commit as Verified.
    pub fn is_verified(&self, commit: &str) -> bool {
        crate::rules::is_signed(&self.path(), commit)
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
        self.with(|repo| {
            repo.former_names
                .push(std::mem::replace(&mut repo.name, name.into()))
        });
    }

    pub fn delete(&self) {
        self.with(|repo| repo.deleted = true);
    }

    pub fn fork(&self, name: &str) -> Repo {
        Self {
            state: self.state.clone(),
            id: self.state.lock().add_fork(self.id, name),
        }
    }

    pub fn forbid_forks(&self) {
        self.with(|repo| repo.forbids_forks = true);
    }

    /// Points a branch at any commit.
    pub fn force_push(&self, branch: &str, commit: &str) {
        self.git(&["update-ref", &format!("refs/heads/{branch}"), commit]);
        self.state.lock().pushed(self.id);
    }

    /// Here and elsewhere, the author `ghost` stands for a deleted account.
    pub fn issue(&self, number: u32, author: &str, title: &str, body: Option<&str>) -> Issue {
        self.open(number, author, title, body, None)
    }

    /// A pull request into the default branch.
    pub fn pull(&self, number: u32, author: &str, title: &str, head: &str) -> Issue {
        self.pull_from(self, number, author, title, head)
    }

    pub fn pull_from(
        &self,
        fork: &Repo,
        number: u32,
        author: &str,
        title: &str,
        head: &str,
    ) -> Issue {
        assert!(
            fork.with(|repo| repo.tip(head)).is_some(),
            "commit to {head} first"
        );
        let base = self.with(|repo| repo.default_branch.clone());
        let pull = PullState {
            head_repo: fork.id,
            head: head.into(),
            base,
            ..Default::default()
        };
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
        Issue {
            repo: self.clone(),
            number,
        }
    }

    /// An issue or pull request, whoever opened it.
    pub fn get(&self, number: u32) -> Issue {
        assert!(
            self.with(|repo| repo.issues.contains_key(&number)),
            "there is no #{number}"
        );
        Issue {
            repo: self.clone(),
            number,
        }
    }

    /// Closes the open pull request from `branch`, whoever opened it.
    pub fn close_pull_from(&self, branch: &str) {
        let number = self.with(|repo| {
            repo.pulls()
                .find(|(_, issue, pull)| !issue.closed && pull.head == branch)
                .map(|(number, ..)| number)
        });
        let number = number.unwrap_or_else(|| panic!("no pull request from {branch} is open"));
        self.get(number).close();
    }

    /// The check runs that the App made, as they were posted.
    pub fn checks(&self) -> Vec<serde_json::Value> {
        self.with(|repo| {
            repo.checks
                .iter()
                .filter_map(|check| check.posted.clone())
                .collect()
        })
    }

    /// Open and closed ones, by number.
    pub fn pulls(&self) -> Vec<PullRequest> {
        let state = self.state.lock();
        let pulls = state.repos[self.id]
            .pulls()
            .map(|(number, issue, pull)| PullRequest {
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
