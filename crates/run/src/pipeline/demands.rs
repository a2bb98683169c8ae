//! Reads what the repository's rulesets and the credential allow, before any money is spent.

use anyhow::{Result, bail, ensure};
use chrono::Utc;
use pullwright_git::{GitError, GitErrorKind};
use pullwright_github::{GitHub, Rule, RuleKind};
use pullwright_protocol::{
    Base, BranchForm, Demands, Destination, Refusal::Misuse, RepoName, Repository, TextRule,
};

use super::{Tenure, branch_names, fork};

/// How many names GitHub is asked about.
const MAX_NAMES: usize = 8;

const UNSIGNED: &str = "The repository takes only signed commits, and this one would have no signature. \
    In a terminal, set commit.gpgSign. In a comment, ask the App, whose commits GitHub signs.";

/// What a commit on `base` must meet. It fails where no commit of this run could be pushed.
pub async fn read(tenure: &Tenure<'_>, base: &Base) -> Result<Demands> {
    let mut demands = Demands::default();
    let (Repository::Github(repo), Some(base_branch)) = (&base.repository, base.base_branch())
    else {
        return Ok(demands);
    };
    let github = tenure.github().await?;
    let on_own_branch = match &base.destination {
        Destination::LocalBranch | Destination::Review { .. } => return Ok(demands),
        Destination::Pull { repo: theirs, .. } if theirs != repo => Vec::new(),
        Destination::Pull { branch, .. } => {
            check_credential(tenure, &github, base, branch).await?;
            github.rules(repo, branch).await?
        }
        Destination::NewPull { .. } if fork::needs_fork(tenure, base).await?.is_some() => {
            ensure!(
                github.can_fork(),
                Misuse(format!(
                    "You cannot push to {repo}, and a fine-grained token cannot open a pull request from a fork. \
                     Use a classic token or `gh auth login`, or work in a clone with --local."
                ))
            );
            Vec::new()
        }
        Destination::NewPull { .. } => {
            let usual = branch_names::usual(tenure);
            check_credential(tenure, &github, base, &usual.at(0)).await?;
            let (form, rules) = choose_name(tenure, &github, repo).await?;
            demands.branch = form.filter(|form| *form != usual);
            rules
        }
    };
    let on_base = github.rules(repo, base_branch).await?;

    for rule in on_own_branch.iter().chain(&on_base) {
        match &rule.kind {
            RuleKind::Message(text) if !demands.message.contains(text) => {
                demands.message.push(text.clone())
            }
            RuleKind::Signature => demands.signature = true,
            _ => {}
        }
    }
    let publish = &tenure.spec().publish;
    let is_signed = publish.signing.is_some() || github.is_app() && publish.author.is_none();
    if demands.signature && !is_signed {
        for rule in on_own_branch
            .iter()
            .filter(|it| it.kind == RuleKind::Signature)
        {
            ensure!(
                github.can_bypass(repo, rule).await?,
                Misuse(UNSIGNED.into())
            );
        }
        tenure
            .note(format!(
                "{UNSIGNED} Otherwise only its author can merge it, by squashing."
            ))
            .await?;
    }
    Ok(demands)
}

/// What GitHub says of a person's role can promise more than their token may do. Git's own answer does not.
async fn check_credential(
    tenure: &Tenure<'_>,
    github: &GitHub,
    base: &Base,
    branch: &str,
) -> Result<()> {
    if !github.may_be_narrowed() {
        return Ok(());
    }
    let remote = tenure.remote(&base.repository).await?;
    let tried = tenure
        .custody()?
        .try_push(&remote, &base.commit, branch)
        .await;
    let is_forbidden =
        tried.is_err_and(|error| GitError::kind_of(&error) == Some(GitErrorKind::Forbidden));
    ensure!(
        !is_forbidden,
        Misuse(format!(
            "This credential may not push to {}. Let the token write its contents, or if you signed in, install the App there.",
            base.repository
        ))
    );
    Ok(())
}

/// A form of name that can be pushed, with the rules for it. There is no form where a person has named the branch.
async fn choose_name(
    tenure: &Tenure<'_>,
    github: &GitHub,
    repo: &RepoName,
) -> Result<(Option<BranchForm>, Vec<Rule>)> {
    let now = Utc::now().timestamp();
    let existing = tenure.custody()?.mirror.branches().await?;
    let is_free = |form: &BranchForm| {
        !existing
            .iter()
            .any(|it| form.before.starts_with(&format!("{}/", it.name)))
    };
    let named = tenure.spec().publish.branch.as_ref();
    let usual = Some(branch_names::usual(tenure)).filter(is_free);
    let first = usual.unwrap_or_else(|| branch_names::flat(tenure));
    let name = named.cloned().unwrap_or_else(|| first.at(now));
    let rules = github.rules(repo, &name).await?;
    let first = named.is_none().then_some(first);
    if !rules.iter().any(|rule| forbids(rule, &name)) {
        return Ok((first, rules));
    }

    if named.is_none() {
        let mut others = branch_names::others(tenure, &name_rules(&rules), now);
        others.retain(is_free);
        for form in others.into_iter().take(MAX_NAMES) {
            let name = form.at(now);
            let rules = github.rules(repo, &name).await?;
            let is_valid = tenure.runner.git.check_branch_name(&name).await.is_ok();
            if is_valid && !rules.iter().any(|rule| forbids(rule, &name)) {
                return Ok((Some(form), rules));
            }
        }
    }
    for rule in rules.iter().filter(|rule| forbids(rule, &name)) {
        if !github.can_bypass(repo, rule).await? {
            let why = match &rule.kind {
                RuleKind::BranchName(text) => format!("a branch's name {text}"),
                _ => "they restrict who makes branches".into(),
            };
            bail!(Misuse(format!(
                "The rules of {repo} forbid the branch {name}: {why}. Choose another name or branch_prefix, \
                 or let this account bypass the rule."
            )));
        }
    }
    Ok((first, rules))
}

fn forbids(rule: &Rule, name: &str) -> bool {
    match &rule.kind {
        RuleKind::NoCreation => true,
        RuleKind::BranchName(text) => !text.allows(name),
        RuleKind::Message(_) | RuleKind::Signature => false,
    }
}

fn name_rules(rules: &[Rule]) -> Vec<&TextRule> {
    let mut texts = Vec::new();
    for rule in rules {
        if let RuleKind::BranchName(text) = &rule.kind {
            texts.push(text);
        }
    }
    texts
}

/// What the repository's rules hold against a commit's message, if anything.
pub fn objection(base: &Base, message: &str) -> Option<String> {
    let mut message = message.trim().to_owned();
    if base.config.signoff == Some(true) {
        message += "\n\nSigned-off-by: Name <name@example.com>";
    }
    let broken = base
        .demands
        .message
        .iter()
        .find(|rule| !rule.allows(&message))?;
    Some(format!(
        "By the repository's rules, the commit's message {broken}."
    ))
}
