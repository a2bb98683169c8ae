//! Gets a checkout ready for its tests: variables, submodules, dependencies, services.

mod cache;
mod cause;
mod install;
mod profile;
mod reads;
mod supplied;
pub(crate) mod toolchains;

use std::time::Duration;

use anyhow::Result;
use pullwright_protocol::{Oid, Service};
use pullwright_sandbox::{
    Command, Sandbox,
    shell::{self, Ran},
};

use self::cause::OUTPUT_BYTES;
pub(crate) use self::{
    cache::Entry,
    cause::{how_to_supply, missing_program, remedy},
    profile::{assignment, profile},
};
pub use self::{cache::SetupCache, supplied::Supplied};
use crate::{Project, words::quoted, workspace};

const SETUP_TIME: Duration = Duration::from_secs(20 * 60);
const SERVICE_TIME: Duration = Duration::from_secs(60);

const FETCH_SUBMODULES: &str = "export GIT_TERMINAL_PROMPT=0
    update() { git -c url.https://github.com/.insteadOf=git@github.com: submodule --quiet update --init --recursive \"$@\"; }
    update --depth 1 2>/dev/null || update";

/// How set-up went.
#[derive(Default)]
pub struct Report {
    pub was_cached: bool,
    /// Whether the set-up command ran in this sandbox.
    pub has_run: bool,
    /// What could not be had, such as a submodule or a pinned version. Tests may well do without it.
    pub missing_parts: Vec<String>,
    /// The steps that failed, for the person and the model. The run goes on.
    pub failures: Vec<String>,
    pub notes: Vec<String>,
}

/// What a sandbox is set up for.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Work,
    /// To test this tree, or else the untouched base. Set-up runs again if it reads a file that differs.
    Proof(Option<&'a Oid>),
}

impl Report {
    /// All that failed, as one text.
    pub fn failure(&self) -> Option<String> {
        (!self.failures.is_empty()).then(|| self.failures.join("\n"))
    }

    /// Records a step, if it failed.
    fn add(&mut self, step: &str, ran: &Ran) {
        if !ran.succeeded() {
            self.failures
                .push(format!("{step} failed:\n{}", cause::cause(ran)));
        }
    }
}

/// Sets up the fresh checkout in `sandbox`.
pub async fn set_up(
    project: &Project,
    sandbox: &dyn Sandbox,
    occasion: Occasion<'_>,
) -> Result<Report> {
    let config = &project.config;
    let has_setup = config.setup_command().is_some();
    let mut report = Report::default();
    if project.has_submodules {
        let ran = fetch_submodules(project, sandbox).await?;
        if !ran.succeeded() {
            let cause = cause::cause(&ran);
            report
                .missing_parts
                .push(format!("Fetching the submodules failed:\n{cause}"));
        }
    }
    let choice = toolchains::choose(project, sandbox).await?;
    install::install(project, sandbox, occasion, &choice.versions, &mut report).await?;
    if project.is_sealed {
        sandbox.go_offline()?;
    }
    if let Some(supplied) = &project.supplied {
        supplied.run(sandbox, &mut report).await?;
    }
    report
        .missing_parts
        .extend(choice.mismatches(project, sandbox).await?);
    for service in config.services.iter().flatten() {
        let step = format!("The service `{}`", service.run);
        report.add(&step, &start_service(sandbox, service).await?);
    }
    if matches!(occasion, Occasion::Work) && (has_setup || config.services.is_some()) {
        let undone = undo_changes(sandbox).await?.join(", ");
        if !undone.is_empty() {
            report.notes.push(format!(
                "Set-up's changes to tracked files were undone: {undone}"
            ));
        }
    }
    Ok(report)
}

/// Fills the cache with the base's set-up, so that a proof's sandboxes need not each make their own.
pub async fn warm_up(project: &Project) -> Result<()> {
    if !install::lacks_cache(project).await? {
        return Ok(());
    }
    try_alone(project).await.map(drop)
}

/// Sets the base up in a sandbox of its own, which fills the cache, and says how that went.
pub async fn try_alone(project: &Project) -> Result<Report> {
    let sandbox = project.start_sandbox().await?;
    let prepare = async {
        workspace::check_out(project, &*sandbox).await?;
        set_up(project, &*sandbox, Occasion::Work).await
    };
    let outcome = Box::pin(prepare).await;
    sandbox.close().await;
    outcome
}

async fn fetch_submodules(project: &Project, sandbox: &dyn Sandbox) -> Result<Ran> {
    let script = match &project.url {
        Some(url) => format!(
            "git config remote.origin.url {}; {FETCH_SUBMODULES}",
            quoted(url)
        ),
        None => FETCH_SUBMODULES.into(),
    };
    shell::run(sandbox, &script, SETUP_TIME, OUTPUT_BYTES).await
}

/// Starts a service in the background, and waits until it is ready or has died.
async fn start_service(sandbox: &dyn Sandbox, service: &Service) -> Result<Ran> {
    let run = quoted(&service.run);
    let ready = quoted(service.ready.as_deref().unwrap_or("true"));
    let script = format!(
        "bash -c {run} & until bash -c {ready} >/dev/null 2>&1; do kill -0 $! 2>/dev/null || wait $! || exit; sleep 0.1; done"
    );
    shell::run(sandbox, &script, SERVICE_TIME, OUTPUT_BYTES).await
}

/// Keeps what set-up did from counting as the model's change. Returns the tracked files that it had changed.
async fn undo_changes(sandbox: &dyn Sandbox) -> Result<Vec<String>> {
    let script = Command::bash(include_str!("undo.sh"));
    let changed = sandbox.output(&script, b"", 1 << 20).await?;
    Ok(String::from_utf8_lossy(&changed)
        .lines()
        .map(String::from)
        .collect())
}
