//! Rulesets: which rules hold for a branch, what they refuse, and whether a pull request can merge.

use std::path::Path;

use serde_json::{Value, json};

use crate::{git, state::RepoState};

impl RepoState {
    /// The rules for a branch, each with its `ruleset_id`.
    pub fn rules(&self, branch: &str) -> Vec<Value> {
        let name = format!("refs/heads/{branch}");
        let matches = |pattern: &Value| match pattern.as_str().unwrap_or_default() {
            "~ALL" => true,
            "~DEFAULT_BRANCH" => branch == self.default_branch,
            pattern => pattern
                .strip_suffix('*')
                .map_or(name == pattern, |start| name.starts_with(start)),
        };
        let mut rules = Vec::new();
        for (id, ruleset) in self.rulesets.iter().enumerate() {
            if list(&ruleset["conditions"]["ref_name"]["include"]).any(matches) {
                for rule in list(&ruleset["rules"]) {
                    let mut rule = rule.clone();
                    rule["ruleset_id"] = json!(id);
                    rules.push(rule);
                }
            }
        }
        rules
    }

    /// Whether a rule refuses to have `branch` at `commit`.
    pub fn breaks_rule(&self, branch: &str, commit: &str) -> bool {
        let message = git::run(&self.path, &["log", "-1", "--format=%B", commit]);
        self.rules(branch)
            .iter()
            .any(|rule| match rule["type"].as_str().unwrap() {
                "creation" => self.tip(branch).is_none(),
                "branch_name_pattern" => !allows(&rule["parameters"], branch),
                "commit_message_pattern" => !allows(&rule["parameters"], &message),
                "required_signatures" => !is_signed(&self.path, commit),
                _ => false,
            })
    }

    /// A pull request's `mergeable_state`.
    pub fn mergeable_state(&self, base: &str, head: &str) -> &'static str {
        let git = |args: &[&str]| git::try_run(&self.path, args, b"");
        let tip = format!("refs/heads/{base}");
        if git(&["merge-tree", "--write-tree", &tip, head]).is_err() {
            return "dirty";
        }
        for rule in self.rules(base) {
            let parameters = &rule["parameters"];
            if parameters["strict_required_status_checks_policy"] == true
                && git(&["merge-base", "--is-ancestor", &tip, head]).is_err()
            {
                return "behind";
            }
            let commits = git(&["rev-list", head, "--not", &tip]).unwrap();
            let is_green = |check: &Value| {
                let latest = self
                    .statuses
                    .iter()
                    .rfind(|it| it["sha"] == head && it["context"] == check["context"]);
                latest.is_some_and(|status| status["state"] == "success")
            };
            let lacks_signature = rule["type"] == "required_signatures"
                && !commits.lines().all(|it| is_signed(&self.path, it));
            if lacks_signature || !list(&parameters["required_status_checks"]).all(is_green) {
                return "blocked";
            }
        }
        "clean"
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn allows(rule: &Value, text: &str) -> bool {
    let pattern = rule["pattern"].as_str().unwrap();
    let matches = match rule["operator"].as_str().unwrap() {
        "starts_with" => text.starts_with(pattern),
        "ends_with" => text.ends_with(pattern),
        "contains" => text.contains(pattern),
        _ => regex::Regex::new(pattern).unwrap().is_match(text),
    };
    matches != (rule["negate"] == true)
}

pub fn is_signed(repo: &Path, commit: &str) -> bool {
    git::run(repo, &["cat-file", "commit", commit]).contains("\ngpgsig ")
}
