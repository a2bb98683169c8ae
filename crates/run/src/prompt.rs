//! What the model is told: fills the templates in `prompts/`.

use anyhow::Result;
use minijinja::{Value, context};
use pullwright_agent::{Goal, Instruction};
use pullwright_github::{Thread, Untrusted};
use pullwright_proof::setup::Report;
use pullwright_protocol::{Base, Image, Proof, Purpose, Repository, RunSpec, Verdict};
use pullwright_store::Guidance;
use serde::Serialize;

use crate::{
    instructions::{Quote, fit},
    render,
    rules::{GUIDES, HouseRules, PULL_TEMPLATES},
    wording::listed,
};

const MAX_RULE_BYTES: usize = 40_000;
const MAX_TOP_BYTES: usize = 1500;
const MAX_NAMED_TESTS: usize = 50;
const MAX_THREAD_BYTES: usize = 200_000;

/// What a run on a pull request knows beyond the thread. All of it is sanitised.
#[derive(Default, Serialize)]
pub struct Brief {
    /// The summaries of the runs that published to this pull request.
    pub summaries: Vec<String>,
    /// The open threads in which no maintainer has spoken.
    pub outside_threads: Vec<u64>,
    pub earlier_findings: String,
    /// The commit that the last review read, where the head still descends from it.
    pub last_reviewed: Option<String>,
    /// For a review, what the tests show of the pull request.
    pub proof: Option<String>,
    /// For an `init`, the settings that were tried, and what came of them.
    pub attempt: Option<String>,
    /// For a retry, what was said in the runs before it.
    pub retried: Vec<String>,
    /// Whether the files are those that the run before it left.
    pub has_earlier_work: bool,
    /// Whether the person's folder has uncommitted work that the sandbox lacks.
    pub is_work_left_out: bool,
    /// For an update or a retry, the files in conflict.
    pub conflicts: Vec<String>,
    pub failed_checks: Vec<FailedCheck>,
    /// The names of the checks that also fail on the base branch.
    pub failed_on_base: Vec<String>,
}

/// A check that failed on the pull request.
#[derive(Serialize)]
pub struct FailedCheck {
    pub name: String,
    /// Empty where it is like another's, or there is no room for it.
    pub report: String,
}

/// All that goes into a run's first instruction.
pub struct Opening<'a> {
    pub spec: &'a RunSpec,
    /// Whether the work is to end with a plan.
    pub needs_plan: bool,
    pub thread: Option<&'a Thread>,
    pub base: &'a Base,
    pub rules: &'a HouseRules,
    /// The names at the top of the workspace.
    pub top: &'a [String],
    /// The programs that the sandbox has.
    pub tools: &'a [String],
    /// What went wrong in set-up, where that has ended already.
    pub setup_trouble: Option<String>,
    pub brief: &'a Brief,
    pub images: Vec<Image>,
    pub context_tokens: u64,
    /// Otherwise the sandbox has only the latest commits.
    pub has_whole_history: bool,
}

impl Opening<'_> {
    pub fn instruction(self) -> Result<Instruction> {
        let purpose = self.spec.purpose;
        let role = render(
            include_str!("../prompts/system-prompt.md"),
            context!(
                purpose,
                has_whole_history => self.has_whole_history,
                may_ask => self.spec.may_ask(),
                is_sealed => self.spec.policy.is_sealed,
            ),
        )?;
        Ok(Instruction::Start {
            system: format!("{role}\n\n{}", self.house_rules()?),
            task: self.task()?,
            images: self.images,
        })
    }

    /// What a conversation that has ended is told, as a new run goes on with it.
    pub fn sequel(&self) -> Result<String> {
        let values = context!(
            commit => self.base.commit,
            review => self.spec.purpose == Purpose::Review,
            setup_trouble => self.setup_trouble,
            task => self.spec.task,
        );
        render(include_str!("../prompts/sequel.md"), values)
    }

    /// The bytes that one part of the prompt may take. A byte for each token of the window is about a quarter of it.
    fn room(&self) -> usize {
        self.context_tokens as usize
    }

    fn house_rules(&self) -> Result<String> {
        let rules = self.rules;
        let commits = self.spec.purpose != Purpose::Review;
        let subjects = Vec::from_iter(
            rules
                .subjects
                .iter()
                .map(|subject| format!("- {}", line(subject))),
        );
        let values = context!(
            instructions => fit(&rules.instructions.general, MAX_RULE_BYTES.min(self.room() / 2)),
            template => rules.quote(PULL_TEMPLATES, MAX_RULE_BYTES.min(self.room() / 4)).filter(|_| commits),
            contributing => rules.first(GUIDES),
            subjects => commits.then(|| subjects.join("\n")),
            test => self.base.config.suite_command(),
            lint => self.base.config.lint_command(),
            messages => Vec::from_iter(self.base.demands.message.iter().map(|rule| line(&rule.to_string()))),
            lfs => rules.uses_lfs(),
            submodules => rules.has_submodules(),
        );
        render(include_str!("../prompts/rules.md"), values)
    }

    fn task(&self) -> Result<String> {
        let Self {
            spec, thread, base, ..
        } = *self;
        let repository = match (&spec.issue, &spec.repository) {
            (Some(issue), _) => issue.repo.to_string(),
            (None, Repository::Github(name)) => name.to_string(),
            (None, Repository::Local { path, .. }) => path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
        };
        let is_pull = thread.is_some_and(|thread| thread.pull.is_some());
        let task_is_all = spec.task.is_some() && (is_pull || spec.policy.task_stands_alone);
        let top = self.top.join(" ");
        let values = context!(
            thread => thread.map(|thread| thread.format(MAX_THREAD_BYTES.min(self.room())).trim().to_owned()),
            repository,
            setup => base.config.setup_command(),
            setup_trouble => self.setup_trouble,
            top => line(&top[..top.floor_char_boundary(MAX_TOP_BYTES)]),
            tools => line(&self.tools.join(" ")),
            number => spec.issue.as_ref().map(|issue| issue.number),
            base_branch => base.base_branch().map(line),
            is_pull,
            on_branch => base.target.is_some(),
            backport => thread.and_then(|it| it.pull.as_ref()).filter(|_| base.is_backport).map(|pull| &pull.head),
            has_branches => base.base_branch().is_some() || spec.base.is_some(),
            mends_title => base.mends_title,
            purpose => spec.purpose,
            brief => self.brief,
            threads => base.threads,
            resolve => thread.is_some() && !task_is_all,
            sender => spec.sender.as_deref().map(line),
            task => spec.task,
            needs_plan => self.needs_plan,
            uncommitted => spec.uncommitted,
            has_own_words => thread.is_some_and(Thread::has_own_words),
        );
        render(include_str!("../prompts/task.md"), values)
    }
}

/// Outside text as one line of a prompt.
pub fn line(text: &str) -> String {
    Untrusted::from(text.to_owned()).sanitise_line()
}

/// What sends a model back to work.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    /// These three ask for changes to what it has offered.
    Change,
    Review,
    Plan,
    PlanApproved,
    Answer,
    ByHand,
}

/// What a person has said to a waiting run.
#[derive(Serialize)]
pub struct Revision<'a> {
    pub occasion: Occasion,
    pub text: Option<&'a str>,
    /// Set where the work was carried onto newer commits.
    pub conflicts: Option<Vec<String>>,
    /// The base branch, where the work conflicts with it and has a branch of its own.
    pub must_merge: Option<String>,
}

pub fn revision(revision: &Revision<'_>) -> Result<String> {
    render(
        include_str!("../prompts/revision.md"),
        Value::from_serialize(revision),
    )
}

/// What went wrong in set-up, if anything did.
pub fn setup_trouble(report: &Report, purpose: Purpose) -> Result<Option<String>> {
    let values = context!(
        failures => report.failure(),
        missing => report.missing_parts.join("\n"),
        purpose,
    );
    let text = render(include_str!("../prompts/setup.md"), values)?;
    Ok((!text.is_empty()).then(|| Untrusted::from(text).sanitise_code()))
}

/// The settings in `file`, and the proof of how they did.
pub fn attempt(file: &str, proof: &Proof) -> Result<String> {
    let failed = proof.after.as_ref().filter(|run| !run.passed);
    let values =
        context!(file, verdict => self::proof(proof)?, output => failed.map(|run| &run.output));
    let text = render(include_str!("../prompts/attempt.md"), values)?;
    Ok(Untrusted::from(text).sanitise_code())
}

/// What a person has said while the model worked.
pub fn guidance(guidance: &[Guidance]) -> Result<String> {
    let messages = Vec::from_iter(guidance.iter().map(|it| &it.text));
    render(include_str!("../prompts/guidance.md"), context!(messages))
}

/// A proof's verdict, lists and warnings. Tests are named by whoever wrote them, so all is sanitised.
pub fn proof(proof: &Proof) -> Result<String> {
    let values = context!(
        headline => proof.headline(),
        lists => listed(proof, MAX_NAMED_TESTS),
        warnings => proof.warnings,
    );
    let text = render(include_str!("../prompts/verdict.md"), values)?;
    Ok(Untrusted::from(text).sanitise_code())
}

/// A proof that failed, or whose tests could not start.
pub fn repair(proof: &Proof, purpose: Purpose) -> Result<Instruction> {
    let with_the_change = [&proof.after, &proof.suite, &proof.lint]
        .into_iter()
        .flatten();
    let failed = Vec::from_iter(with_the_change.filter(|run| !run.passed));
    let values = context!(verdict => self::proof(proof)?, failed, purpose, could_start => proof.verdict != Verdict::Untested);
    let words = render(include_str!("../prompts/repair.md"), values)?;
    Ok(Instruction::Continue(words))
}

/// What the model is told where a checkpoint has failed for `cause`, or files that it wrote are left out.
pub fn unsaved(cause: Option<&str>, unpublished: &[String]) -> Result<String> {
    render(
        include_str!("../prompts/unsaved.md"),
        context!(cause, unpublished),
    )
}

/// The instructions for a part of the repository that the model has just reached.
pub fn instructions(quotes: &[Quote], context_tokens: u64) -> Result<String> {
    let instructions = fit(quotes, MAX_RULE_BYTES.min(context_tokens as usize / 4));
    render(
        include_str!("../prompts/instructions.md"),
        context!(instructions),
    )
}

/// What a model is told that has stopped with `open_items` in its plan, or with changes that it has not submitted.
pub fn reminder(open_items: &[String], goal: Goal) -> Result<String> {
    let values = context!(open_items, submit => goal.last_tool());
    render(include_str!("../prompts/reminder.md"), values)
}
