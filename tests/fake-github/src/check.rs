//! A test's handle on a check run.

use axum::body::Bytes;
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::{BOT, Delivery, Repo, rest::shapes};

#[derive(Default)]
pub struct CheckState {
    pub name: String,
    pub commit: String,
    /// Its App's slug.
    pub app: String,
    pub suite: u64,
    pub workflow: u64,
    pub conclusion: Option<String>,
    pub completed_at: Option<DateTime<Utc>>,
    pub output: Value,
    pub annotations: Vec<Value>,
    pub log: Option<Bytes>,
    pub log_expired: bool,
    /// The request, where our App made it.
    pub posted: Option<Value>,
}

#[derive(Clone)]
pub struct Check {
    repo: Repo,
    index: usize,
}

impl Repo {
    /// Starts a job of GitHub Actions. A later one of the same name on that commit is its re-run.
    pub fn check(&self, commit: &str, name: &str) -> Check {
        let check = CheckState {
            name: name.into(),
            commit: commit.into(),
            app: "github-actions".into(),
            ..Default::default()
        };
        let index = self.with(|repo| {
            repo.checks.push(check);
            repo.checks.len() - 1
        });
        Check {
            repo: self.clone(),
            index,
        }
    }

    /// The latest of that name on a commit, whoever made it.
    pub fn find_check(&self, commit: &str, name: &str) -> Option<Check> {
        let index = self.with(|repo| {
            repo.checks
                .iter()
                .rposition(|it| it.commit == commit && it.name == name)
        })?;
        Some(Check {
            repo: self.clone(),
            index,
        })
    }
}

impl Check {
    pub fn pass(self) -> Self {
        self.conclude("success")
    }

    /// The log is served as it is given.
    pub fn fail(self, log: impl Into<Vec<u8>>) -> Self {
        self.with(|check| check.log = Some(log.into().into()))
            .conclude("failure")
    }

    /// Such as `timed_out`, `cancelled` or `skipped`.
    pub fn conclude(self, conclusion: &str) -> Self {
        self.with(|check| {
            check.conclusion = Some(conclusion.into());
            check.completed_at = Some(Utc::now());
        })
    }

    pub fn output(self, title: &str, summary: &str) -> Self {
        self.with(|check| check.output = json!({ "title": title, "summary": summary }))
    }

    pub fn annotate(self, path: &str, line: u32, message: &str) -> Self {
        self.with(|check| {
            check
                .annotations
                .push(json!({ "path": path, "start_line": line, "message": message }))
        })
    }

    /// Makes it the check of another service, whose log GitHub does not have.
    pub fn external(self) -> Self {
        self.with(|check| check.app = "other-ci".into())
    }

    /// Makes it part of another run of a workflow, as after an edit of the title.
    pub fn in_suite(self, suite: u64, workflow: u64) -> Self {
        self.with(|check| (check.suite, check.workflow) = (suite, workflow))
    }

    pub fn expire_log(self) -> Self {
        self.with(|check| check.log_expired = true)
    }

    /// That it was created, or completed. It lists the open pull requests whose branch has its commit.
    pub fn delivery(&self) -> Delivery {
        let state = self.repo.state.lock();
        let id = self.repo.id;
        let repo = &state.repos[id];
        let mut run = shapes::check(&state, id, self.index);
        let check = &repo.checks[self.index];
        let branches = crate::git::run(
            &repo.path,
            &[
                "branch",
                "--format=%(refname:lstrip=2)",
                "--contains",
                &check.commit,
            ],
        );
        let pulls = repo.pulls().filter(|(_, issue, pull)| {
            !issue.closed
                && pull.head_repo == id
                && branches.lines().any(|branch| branch == pull.head)
        });
        let side =
            |branch: &str, sha| json!({ "ref": branch, "sha": sha, "repo": { "id": id + 1 } });
        let pulls = pulls.map(|(number, _, pull)| {
            json!({ "number": number, "head": side(&pull.head, Some(pull.sha.clone())), "base": side(&pull.base, repo.tip(&pull.base)) })
        });
        run["pull_requests"] = pulls.collect();
        let action = if check.conclusion.is_some() {
            "completed"
        } else {
            "created"
        };
        let payload = json!({ "action": action, "check_run": run, "repository": shapes::repo(&state, id), "sender": shapes::user(BOT) });
        Delivery {
            fake: Some(self.repo.state.clone()),
            ..Delivery::new("check_run", payload.to_string())
        }
    }

    fn with(self, act: impl FnOnce(&mut CheckState)) -> Self {
        self.repo.with(|repo| act(&mut repo.checks[self.index]));
        self
    }
}
