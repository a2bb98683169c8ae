//! Prepare: read the thread and the repository, start a sandbox on a checkout, and write the prompt.

use anyhow::{Result, bail, ensure};
use pullwright_git::Remote;
use pullwright_github::Thread;
use pullwright_proof::workspace;
use pullwright_protocol::{Base, Destination, Image, Purpose, Refusal::Misuse, Repository, Step};
use pullwright_sandbox::Backend;
use pullwright_store::Write;

use super::{
    Candidate, Report, Tenure, bare_proof, brief, fork, locate::locate, revise::prepare_revision,
};
use crate::{
    machine::Input,
    prompt::{self, Brief, Opening},
    repository::configure,
    rules::HouseRules,
    wording::headline,
};

/// What is known of a task before any sandbox is needed.
struct Context {
    thread: Option<Thread>,
    base: Base,
    rules: HouseRules,
    /// The names at the top of the repository.
    top: Vec<String>,
    brief: Brief,
    images: Vec<Image>,
}

/// What reading the thread and the repository comes to.
enum Reading {
    Task(Box<Context>),
    /// There is nothing to do, for this reason.
    Needless(String),
}

/// Prepares the run's start, or else the revision that asks for this.
pub async fn prepare(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    revision: Option<&str>,
) -> Result<Report> {
    match revision {
        Some(text) => prepare_revision(tenure, candidate, text).await,
        None if tenure.is_proof() => prepare_proof(tenure).await,
        None => prepare_start(tenure, candidate).await,
    }
}

/// Finds the commits and the settings of a change that is only to be proved.
async fn prepare_proof(tenure: &Tenure<'_>) -> Result<Report> {
    announce(tenure).await?;
    let thread = read_thread(tenure).await?;
    if let Some(reason) = brief::needless(tenure.spec(), thread.as_ref())? {
        return Ok(Report::of(Input::Needless(reason.into())));
    }
    let mut base = locate(tenure, thread.as_ref()).await?;
    base.target = base.target.or(tenure.spec().proof.base.clone());
    let git = tenure
        .runner
        .reader(&tenure.custody()?.mirror, &base.repository);
    let rules = HouseRules::read(&git, base.trusted_commit()).await?;
    add_settings(tenure, &mut base, &rules).await?;
    Ok(Report::of(Input::Located).with(Write::Base(base.into())))
}

async fn prepare_start(tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Report> {
    let start_early = async {
        // A container waits for the repository's image, and E2B would be paid for during the clone.
        match tenure.sandboxes()?.backend {
            Backend::Local(_) => start_sandbox(tenure, candidate, None).await.map(Some),
            _ => Ok(None),
        }
    };
    let start_and_read = async { tokio::try_join!(start_early, read(tenure)) };
    // The first status is stored even where the rest fails at once.
    let (announced, begun) = tokio::join!(announce(tenure), start_and_read);
    announced?;
    let (tools, context) = match begun? {
        (tools, Reading::Task(context)) => (tools, *context),
        (_, Reading::Needless(reason)) => return Ok(Report::of(Input::Needless(reason))),
    };
    let base = &context.base;
    let rules = &context.rules;
    let tools = match tools {
        Some(tools) => tools,
        None => start_sandbox(tenure, candidate, base.config.image.as_deref()).await?,
    };
    let project = tenure.project(base)?;
    tokio::try_join!(
        candidate.check_out(tenure, &project),
        note_surprises(tenure, base, rules)
    )?;
    let setup = candidate.set_up(tenure, &project, Step::Cloning).await?;

    let opening = Opening {
        spec: tenure.spec(),
        thread: context.thread.as_ref(),
        base,
        rules,
        top: &context.top,
        tools: &tools,
        setup: &setup,
        brief: &context.brief,
        images: context.images,
        context_tokens: tenure.runner.engines.context_tokens(tenure.spec().model()?),
    };
    let instruction = serde_json::to_value(opening.instruction()?)?;
    Ok(Report::of(Input::Prepared)
        .with(Write::Base(context.base.into()))
        .with(Write::Instruction(candidate.id, instruction)))
}

/// Starts the candidate's first sandbox, and returns the tools that it has.
async fn start_sandbox(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    image: Option<&str>,
) -> Result<Vec<String>> {
    let sandbox = candidate.start_sandbox(tenure, image).await?;
    workspace::tools(&*sandbox).await
}

async fn read(tenure: &Tenure<'_>) -> Result<Reading> {
    let spec = tenure.spec();
    let thread = read_thread(tenure).await?;
    if let Some(reason) = brief::needless(spec, thread.as_ref())? {
        return Ok(Reading::Needless(reason.into()));
    }
    let mut base = locate(tenure, thread.as_ref()).await?;
    let git = tenure
        .runner
        .reader(&tenure.custody()?.mirror, &base.repository);
    let ((), rules, top, mut brief, images) = tokio::try_join!(
        check_chosen_branch(tenure, &base),
        HouseRules::read(&git, base.trusted_commit()),
        git.top_names(&base.commit),
        brief::brief(tenure, &base, thread.as_ref()),
        images(tenure, thread.as_ref())
    )?;
    if spec.purpose == Purpose::Repair && brief.failed_checks.is_empty() {
        return Ok(Reading::Needless(
            "No check of this pull request's own fails any more.".into(),
        ));
    }

    add_settings(tenure, &mut base, &rules).await?;
    if tenure.is_review() {
        brief.proof = proof_for_review(tenure, &base).await;
    }
    Ok(Reading::Task(Box::new(Context {
        thread,
        base,
        rules,
        top,
        brief,
        images,
    })))
}

/// Works out the settings that hold for `base`.
async fn add_settings(tenure: &Tenure<'_>, base: &mut Base, rules: &HouseRules) -> Result<()> {
    let spec = tenure.spec();
    // The repository may have been renamed, and the operator's file may know it by its new name.
    let operators = tenure
        .runner
        .operators_config(&base.repository, spec.issue.as_ref())
        .await;
    base.config = configure(
        spec.overrides.clone().or(operators),
        rules,
        tenure.sandboxes()?,
    )?;
    base.config.require = base
        .config
        .require
        .max(spec.policy.require)
        .max(tenure.runner.require);
    base.has_submodules = rules.has_submodules();
    Ok(())
}

/// What the tests show of the pull request. A review can do without that.
async fn proof_for_review(tenure: &Tenure<'_>, base: &Base) -> Option<String> {
    let proof = bare_proof::prove_head(tenure, base).await.ok()?;
    proof.command.as_ref()?;
    prompt::proof(&proof).ok()
}

async fn read_thread(tenure: &Tenure<'_>) -> Result<Option<Thread>> {
    let Some(issue) = &tenure.spec().issue else {
        return Ok(None);
    };
    let thread = tenure
        .github()
        .await?
        .thread(issue, tenure.spec().frozen_at)
        .await?;
    tenure
        .lease
        .set_title(&headline(&thread.title.sanitise_line()))
        .await?;
    Ok(Some(thread))
}

async fn images(tenure: &Tenure<'_>, thread: Option<&Thread>) -> Result<Vec<Image>> {
    let Some(thread) = thread else {
        return Ok(Vec::new());
    };
    let (images, notes) = tenure.github().await?.images(thread).await;
    for note in notes {
        tenure.note(note).await?;
    }
    Ok(images)
}

/// Refuses a `--branch` that cannot be used, before any money is spent. The push checks again.
async fn check_chosen_branch(tenure: &Tenure<'_>, base: &Base) -> Result<()> {
    let Some(branch) = &tenure.spec().publish.branch else {
        return Ok(());
    };
    if let Destination::Pull { url, .. } = &base.destination {
        bail!(Misuse(format!(
            "The commit goes on the branch of {url}. Leave out --branch."
        )));
    }
    let exists = match tenure.remote(&base.repository).await? {
        Remote::Folder(path) => tenure.runner.git.at(&path).has_branch(branch).await,
        remote => tenure.custody()?.tip(&remote, branch).await?.is_some(),
    };
    ensure!(
        !exists,
        Misuse(format!(
            "The branch {branch} exists already. Choose another name with --branch."
        ))
    );
    Ok(())
}

/// Says that the run has begun, with what a person may not expect of a run on their own folder.
async fn announce(tenure: &Tenure<'_>) -> Result<()> {
    let spec = tenure.spec();
    tenure
        .status(Step::Cloning, format!("Preparing {}", spec.repository))
        .await?;
    let Repository::Local { path, .. } = &spec.repository else {
        return Ok(());
    };
    let git = tenure.runner.git.at(path);
    if git.has_uncommitted_work().await {
        tenure
            .note("Your uncommitted work is left out: the run starts from HEAD.")
            .await?;
    }
    if let Some(issue) = &spec.issue
        && let Some(origin) = git.origin().await
        && !origin.name().eq_ignore_ascii_case(issue.repo.name())
    {
        tenure
            .note(format!(
                "The issue is in {}, but this repository's origin is {origin}.",
                issue.repo
            ))
            .await?;
    }
    Ok(())
}

/// Says what a person may not expect of this repository.
async fn note_surprises(tenure: &Tenure<'_>, base: &Base, rules: &HouseRules) -> Result<()> {
    if let Some(repo) = fork::needs_fork(tenure, base).await? {
        tenure
            .note(format!(
                "You cannot push to {repo}, so approval pushes to your fork of it."
            ))
            .await?;
    }
    if rules.uses_lfs() {
        tenure
            .note("Git LFS files stay pointers in the sandbox.")
            .await?;
    }
    Ok(())
}
