//! Fills the templates in `prompts/`.

use std::collections::HashMap;

use anyhow::Result;
use minijinja::{Environment, Value, context};
use pullwright_agent::Instruction;
use pullwright_github::{Thread, Untrusted};
use pullwright_protocol::{Door, Image, Oid, Proof, Purpose, Repository, Request};
use serde::Serialize;

use crate::{
    RepoConfig, decode,
    git::Git,
    repo_config,
    run::Basis,
    setup::{
        Report,
        infer::{MANIFESTS, REQUIREMENTS, infer},
    },
};

const INSTRUCTIONS: &str = "AGENTS.md CLAUDE.md .claude/CLAUDE.md";
const TEMPLATES: &str = ".github/pull_request_template.md .github/PULL_REQUEST_TEMPLATE.md pull_request_template.md \
    PULL_REQUEST_TEMPLATE.md docs/pull_request_template.md docs/PULL_REQUEST_TEMPLATE.md .github/PULL_REQUEST_TEMPLATE";
const GUIDES: &str = "CONTRIBUTING.md .github/CONTRIBUTING.md docs/CONTRIBUTING.md CONTRIBUTING.rst CONTRIBUTING \
    contributing.md docs/contributing.md docs/contributing.rst";
const MAX_RULE_BYTES: usize = 40_000;
const MAX_TOP_BYTES: usize = 1500;
const MAX_THREAD_BYTES: usize = 200_000;

pub fn render(template: &str, values: Value) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    Ok(templates.render_str(template, values)?.trim().into())
}

fn line(text: &str) -> String {
    Untrusted::from(text.to_owned()).sanitise_line()
}

/// What a repository says about itself, on its base branch.
pub struct HouseRules {
    files: HashMap<&'static str, Vec<u8>>,
    subjects: String,
}

impl HouseRules {
    pub async fn read(git: &Git, commit: &Oid) -> Result<Self> {
        let names = [
            INSTRUCTIONS,
            TEMPLATES,
            GUIDES,
            MANIFESTS,
            REQUIREMENTS,
            repo_config::FILE,
            ".gitattributes",
            ".gitmodules",
        ];
        let paths = Vec::from_iter(names.into_iter().flat_map(str::split_whitespace));
        let (files, subjects) = tokio::try_join!(git.files(commit, &paths), git.subjects(commit))?;
        Ok(Self {
            files,
            subjects: subjects
                .lines()
                .map(|subject| format!("- {}\n", line(subject)))
                .collect(),
        })
    }

    pub fn config(&self) -> Result<RepoConfig> {
        RepoConfig::read(self.files.get(repo_config::FILE).map_or(&[], Vec::as_slice))
    }

    pub fn inferred(&self) -> RepoConfig {
        infer(|name| self.files.get(name).map(|bytes| decode(bytes).into()))
    }

    pub fn has_submodules(&self) -> bool {
        self.files.contains_key(".gitmodules")
    }

    pub fn uses_lfs(&self) -> bool {
        self.files
            .get(".gitattributes")
            .is_some_and(|file| decode(file).contains("filter=lfs"))
    }

    fn first(&self, paths: &'static str) -> Option<&'static str> {
        paths
            .split_whitespace()
            .find(|path| self.files.contains_key(path))
    }

    fn quote(&self, paths: &'static str, room: usize) -> Option<Value> {
        let path = self.first(paths)?;
        let text = decode(&self.files[path]).replace("\r\n", "\n");
        let (shown, rest) = text.split_at(text.floor_char_boundary(room));
        let more = if rest.is_empty() {
            String::new()
        } else {
            format!("\n[Cut here. Read the rest in {path}.]")
        };
        Some(context!(path, text => shown.trim().to_owned() + &more))
    }
}

/// What a run on a pull request knows beyond the thread. All of it is sanitised.
#[derive(Default, Serialize)]
pub struct Brief {
    /// Of the runs that published to this pull request.
    pub summaries: Vec<String>,
    pub outside_threads: Vec<u64>,
    pub earlier_findings: String,
    /// The commit that the last review read, where the head still descends from it.
    pub last_reviewed: Option<String>,
    /// Each with its report, which may be empty.
    pub failed_checks: Vec<(String, String)>,
    pub failed_on_base: Vec<String>,
}

pub struct Opening<'a> {
    pub request: &'a Request,
    pub thread: Option<&'a Thread>,
    pub basis: &'a Basis,
    pub rules: &'a HouseRules,
    /// The names at the top of the workspace.
    pub top: &'a str,
    pub tools: &'a str,
    pub setup: &'a Report,
    pub brief: &'a Brief,
    pub images: Vec<Image>,
    pub context_tokens: u64,
}

impl Opening<'_> {
    pub fn instruction(self) -> Result<Instruction> {
        let Self {
            request,
            thread,
            rules,
            ..
        } = self;
        let review = request.purpose == Purpose::Review;
        // A byte for each token of the window is about a quarter of it.
        let room = self.context_tokens as usize;
        let house_rules = context!(
            instructions => rules.quote(INSTRUCTIONS, MAX_RULE_BYTES.min(room / 2)),
            template => rules.quote(TEMPLATES, MAX_RULE_BYTES.min(room / 4)).filter(|_| !review),
            contributing => rules.first(GUIDES),
            subjects => (!review).then_some(rules.subjects.trim()),
            test => self.basis.config.test.clone().or(rules.inferred().test),
            lfs => rules.uses_lfs(),
            submodules => rules.has_submodules(),
        );
        let repository = match (&request.issue, &request.repository) {
            (Some(issue), _) => issue.repo.to_string(),
            (None, Repository::Github(name)) => name.to_string(),
            (None, Repository::Local { path, .. }) => path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
        };
        // A comment is the whole instruction, and may be a question. A flag adds to it.
        let resolve = thread.is_some_and(|thread| {
            request.task.is_none() || thread.pull.is_none() && request.door != Door::App
        });
        let task = context!(
            thread => thread.map(|thread| thread.format(MAX_THREAD_BYTES.min(room)).trim().to_owned()),
            repository,
            setup => self.basis.config.setup,
            failures => Untrusted::from(self.setup.failures.join("\n")).sanitise_code(),
            top => line(&self.top[..self.top.floor_char_boundary(MAX_TOP_BYTES)]),
            tools => line(self.tools),
            number => request.issue.as_ref().map(|issue| issue.number),
            base_branch => self.basis.base_branch().map(line),
            is_pull => thread.is_some_and(|thread| thread.pull.is_some()),
            on_branch => self.basis.target.is_some(),
            purpose => request.purpose,
            brief => self.brief,
            threads => self.basis.threads,
            resolve,
            sender => request.sender.as_deref().map(line),
            task => request.task,
        );
        let system = render(
            include_str!("../prompts/system-prompt.md"),
            context!(purpose => request.purpose),
        )?;
        let house_rules = render(include_str!("../prompts/rules.md"), house_rules)?;
        Ok(Instruction::Start {
            system: format!("{system}\n\n{house_rules}"),
            images: self.images,
            task: render(include_str!("../prompts/task.md"), task)?,
        })
    }
}

pub fn revision(text: &str, review: bool, conflicts: Option<Vec<String>>) -> Result<Instruction> {
    Ok(Instruction::Continue(render(
        include_str!("../prompts/revision.md"),
        context!(text, review, conflicts),
    )?))
}

pub fn guidance<'a>(messages: impl Iterator<Item = &'a String>) -> Result<String> {
    render(
        include_str!("../prompts/guidance.md"),
        context!(messages => Vec::from_iter(messages)),
    )
}

pub fn repair(proof: &Proof) -> Result<Instruction> {
    Ok(Instruction::Continue(render(
        include_str!("../prompts/repair.md"),
        context!(proof),
    )?))
}
