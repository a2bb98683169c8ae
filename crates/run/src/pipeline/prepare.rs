//! Prepare: read the thread and the repository, start a sandbox on a checkout, and write the prompt.

use anyhow::{Result, bail, ensure};
use pullwright_agent::Instruction;
use pullwright_git::Remote;
use pullwright_github::{Thread, Untrusted};
use pullwright_proof::Survey;
use pullwright_protocol::{Base, Destination, Image, Origin, Purpose, Refusal::Misuse, Revision};
use pullwright_sandbox::Backend;
use pullwright_store::Write;

use super::{
    Candidate, Report, Tenure, attempts, bare_proof, brief, demands, init,
    locate::{correct_head, locate},
    notices::{announce, note_surprises, note_uncommitted},
    retry,
    revise::prepare_revision,
    update,
};
use crate::{
    machine::Input,
    memory,
    prompt::{self, Brief, Opening},
    repository::settle,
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
    revision: Option<&Revision>,
) -> Result<Report> {
    match revision {
        Some(revision) => prepare_revision(tenure, candidate, revision).await,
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
    let git = tenure.reader(&base).await?;
    let rules = HouseRules::read(&git, base.trusted_commit()).await?;
    add_settings(tenure, &mut base, &rules).await?;
    Ok(Report::of(Input::Located).with(Write::Base(base.into())))
}

async fn prepare_start(tenure: &Tenure<'_>, candidate: &mut Candidate) -> Result<Report> {
    let earlier_work = Box::pin(retry::earlier_work(tenure, candidate)).await?;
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
    let is_work_left_out = announced?;
    let (survey, mut context) = match begun? {
        (survey, Reading::Task(context)) => (survey, *context),
        (_, Reading::Needless(reason)) => return Ok(Report::of(Input::Needless(reason))),
    };
    context.brief.is_work_left_out = is_work_left_out;
    // Approving a plan would throw the files away.
    context.base.plans_first &= earlier_work.is_none() || tenure.run.is_plan_approved;
    let base = &context.base;
    let rules = &context.rules;
    let survey = match survey {
        Some(survey) => survey,
        None => start_sandbox(tenure, candidate, base.config.image.as_deref()).await?,
    };
    check_fitness(tenure, base, rules, &survey)?;
    note_uncommitted(tenure, base).await?;

    let mut ready = None;
    match tenure.spec().purpose {
        Purpose::Init => {
            let attempt = Box::pin(init::infer(tenure, candidate, base, rules)).await?;
            context.brief.attempt = Some(attempt.account);
            ready = attempt.report;
        }
        Purpose::Update => {
            let (conflicts, report) = Box::pin(update::merge(tenure, candidate, base)).await?;
            context.brief.conflicts = conflicts.iter().map(|path| prompt::line(path)).collect();
            ready = Some(report);
        }
        _ => {}
    }
    let mut first_writes = vec![Write::Base(base.clone().into())];
    if let Some(work) = earlier_work {
        let rebased = work.onto(tenure, base).await?;
        context.brief.has_earlier_work = true;
        context.brief.conflicts = rebased
            .conflicts
            .iter()
            .map(|path| prompt::line(path))
            .collect();
        candidate.begin_with(rebased.checkpoint.snapshot.clone());
        candidate.restore(tenure, base).await?;
        ready = Some(
            Report::of(Input::Prepared).with(Write::Rebased(candidate.id, rebased.checkpoint)),
        );
    } else if retry::is_retry(tenure) {
        first_writes.push(Write::Rebased(
            candidate.id,
            retry::untouched(tenure, base).await?,
        ));
    }
    let mut setup_trouble = None;
    if ready.is_none() {
        candidate
            .start_setup(tenure, tenure.project(base)?, None)
            .await?;
        note_surprises(tenure, base, rules).await?;
        if needs_setup_first(tenure) {
            candidate.finish_setup().await?;
            setup_trouble = candidate.tell_of_setup(tenure).await?;
        }
    }

    let mut report = ready.unwrap_or(Report::of(Input::Prepared));
    report.writes.splice(..0, first_writes);
    // Where a model was not needed, a person may yet ask it for changes.
    let Some(model) = &tenure.spec().model else {
        return Ok(report);
    };
    let opening = Opening {
        spec: tenure.spec(),
        needs_plan: base.plans_first && !tenure.run.is_plan_approved,
        thread: context.thread.as_ref(),
        base,
        rules,
        top: &context.top,
        tools: &survey.tools,
        setup_trouble,
        brief: &context.brief,
        images: context.images,
        context_tokens: tenure.runner.engines.context_tokens(model),
        has_whole_history: matches!(tenure.sandboxes()?.backend, Backend::Local(_)),
    };
    let instruction = if has_conversation(tenure, candidate).await? {
        Instruction::Continue(opening.sequel()?)
    } else {
        opening.instruction()?
    };
    let report = report.with(Write::Instruction(
        candidate.id,
        serde_json::to_value(instruction)?,
    ));
    Ok(attempts::fork_if_wanted(tenure, base, report))
}

/// Whether the run has taken a conversation over from an ended one.
async fn has_conversation(tenure: &Tenure<'_>, candidate: &Candidate) -> Result<bool> {
    let is_sequel = matches!(tenure.spec().origin, Some(Origin::Sequel(_)));
    Ok(is_sequel && !tenure.lease.conversation(candidate.id).await?.is_empty())
}

/// Starts the candidate's first sandbox, and sees what it has.
async fn start_sandbox(
    tenure: &Tenure<'_>,
    candidate: &mut Candidate,
    image: Option<&str>,
) -> Result<Survey> {
    let sandbox = candidate.start_sandbox(tenure, image).await?;
    Survey::of(&*sandbox).await
}

/// Refuses, before any money is spent, an image or a template that nobody chose and that cannot run the tests.
fn check_fitness(
    tenure: &Tenure<'_>,
    base: &Base,
    rules: &HouseRules,
    survey: &Survey,
) -> Result<()> {
    let inferred = &rules.inferred;
    let config = &base.config;
    let backend = &tenure.sandboxes()?.backend;
    let has_own_image =
        config.image != inferred.config.image && matches!(backend, Backend::Container(_));
    // A set-up of the repository's own may bring the toolchain.
    if has_own_image || config.setup != inferred.config.setup {
        return Ok(());
    }
    match survey.shortfall(backend, &inferred.programs) {
        Some(shortfall) => bail!(Misuse(shortfall)),
        None => Ok(()),
    }
}

/// Whether something runs in the sandbox from the start: a vendor's CLI, or an MCP server with a time to answer in.
pub fn needs_setup_first(tenure: &Tenure<'_>) -> bool {
    let is_cli = tenure
        .spec()
        .model
        .as_ref()
        .is_some_and(|model| model.provider != model.provider.api());
    is_cli
        || tenure
            .runner
            .mcp
            .iter()
            .any(|mcp| mcp.server.is_in_sandbox())
}

async fn read(tenure: &Tenure<'_>) -> Result<Reading> {
    let spec = tenure.spec();
    let mut thread = read_thread(tenure).await?;
    if let Some(thread) = &mut thread {
        memory::recall(&tenure.runner.store, &tenure.run, thread).await?;
    }
    if let Some(reason) = brief::needless(spec, thread.as_ref())? {
        return Ok(Reading::Needless(reason.into()));
    }
    let mut base = locate(tenure, thread.as_ref()).await?;
    if spec.purpose == Purpose::Update
        && let Some(reason) = update::needless(tenure, &base).await?
    {
        return Ok(Reading::Needless(reason));
    }
    let git = tenure.reader(&base).await?;
    let ((), demands, rules, top, mut brief, images) = tokio::try_join!(
        check_chosen_branch(tenure, &base),
        Box::pin(demands::read(tenure, &base)),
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

    base.demands = demands;
    base.mends_title = brief::may_mend_title(tenure, &brief).await?;
    add_settings(tenure, &mut base, &rules).await?;
    let is_wanted = base.config.plan == Some(true) && spec.policy.is_attended;
    base.plans_first = spec.purpose == Purpose::Change && (spec.plan_first || is_wanted);
    let retried = memory::of_retried(&tenure.runner.store, &tenure.run).await?;
    brief.retried = retried
        .into_iter()
        .map(|words| Untrusted::from(words).sanitise_code())
        .collect();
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
    let set = spec.overrides.clone().or(operators).or(rules.config()?);
    settle(base, set, rules, tenure.sandboxes()?);
    base.config.require = base
        .config
        .require
        .max(spec.policy.require)
        .max(tenure.runner.require);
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
    let mut thread = tenure
        .github()
        .await?
        .thread(issue, tenure.spec().frozen_at)
        .await?;
    tenure
        .lease
        .set_title(&headline(&thread.title.sanitise_line()))
        .await?;
    correct_head(tenure, &mut thread).await?;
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
