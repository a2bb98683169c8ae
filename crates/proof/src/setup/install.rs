//! Runs the set-up command, or takes its result from the cache.

use anyhow::Result;
use pullwright_sandbox::{Backend, Command, Gone, Sandbox, shell};

use super::{
    OUTPUT_BYTES, Occasion, Report, SETUP_TIME,
    cache::{self, CLEAR_TEMPORARY, Entry},
    reads::{self, STAMP},
};
use crate::{Project, infer::is_manifest, workspace};

/// What `git clean` spares: others' code, and what Cargo rebuilds by file times. All else in the workspace
/// may have been built from old source.
const KEPT: &str = "-e node_modules -e /.venv -e /venv $([[ ! -f Cargo.toml ]] || echo -e/target)";

/// The file that says with which versions of the pinned toolchains a cached set-up was made.
const VERSIONS: &str = "~/.pullwright-versions";

/// Installs the dependencies. For a proof, it first lays the tree under test over the checkout.
pub async fn install(
    project: &Project,
    sandbox: &dyn Sandbox,
    occasion: Occasion<'_>,
    versions: &str,
    report: &mut Report,
) -> Result<()> {
    let lay_tree = async || match occasion {
        Occasion::Proof(Some(tree)) => workspace::restore(project, sandbox, tree).await,
        _ => Ok(()),
    };
    let Some(command) = project.config.setup_command() else {
        return lay_tree().await;
    };
    let bash = async |script: String| {
        let script = Command::bash(&script).arg(&project.commit).arg(versions);
        sandbox.output(&script, b"", 1 << 20).await
    };
    let is_for_work = matches!(occasion, Occasion::Work);

    let entry = cache_entry(project, command).await?;
    if let Some(entry) = &entry {
        report.was_cached = entry.restore(sandbox).await?;
    }
    let print_if_other = format!(r#"[[ $(<{VERSIONS}) == "$2" ]] || echo other"#);
    if report.was_cached && !versions.is_empty() && !bash(print_if_other).await?.is_empty() {
        report.was_cached = false;
        cache::forget(sandbox).await?;
    }
    if report.was_cached {
        let list_old_builds =
            format!("[[ $(<{STAMP}) == $1 ]] || git clean -ndx {KEPT} | head -n 1");
        let is_current = match occasion {
            Occasion::Work => bash(list_old_builds).await?.is_empty(),
            Occasion::Proof(tree) => {
                reads::is_current(project, sandbox, tree.unwrap_or(&project.commit)).await?
            }
        };
        if is_current {
            return lay_tree().await;
        }
        bash(format!("{CLEAR_TEMPORARY}; git clean -dfxq {KEPT}")).await?;
    }

    lay_tree().await?;
    report.has_run = true;
    // As in a step of CI, any line that fails makes it fail.
    let script = format!("set -e; {command}");
    let mut ran = shell::run(sandbox, &script, SETUP_TIME, OUTPUT_BYTES).await?;
    if !ran.succeeded() && report.was_cached {
        // Not every command can run twice, and the cache must never change a result.
        report.was_cached = false;
        cache::forget(sandbox).await?;
        lay_tree().await?;
        ran = shell::run(sandbox, &script, SETUP_TIME, OUTPUT_BYTES).await?;
    }
    report.add("Set-up", &ran);

    // Only the base branch's own code may make what other runs will use.
    let is_shareable = ran.succeeded() && is_for_work && project.target.is_none();
    if is_shareable && let Some(entry) = entry {
        reads::record(project, sandbox).await?;
        bash(format!(r#"echo "$2" >{VERSIONS}"#)).await?;
        match entry.store(sandbox).await {
            Ok(()) => {}
            Err(error) if error.is::<Gone>() => return Err(error),
            Err(error) => report
                .notes
                .push(format!("Set-up is not cached: {error:#}.")),
        }
    }
    Ok(())
}

/// The place in the cache for what `command` makes. `None` on E2B, where sending that costs as much as making it.
async fn cache_entry(project: &Project, command: &str) -> Result<Option<Entry>> {
    if matches!(project.sandboxes.backend, Backend::E2b(_)) {
        return Ok(None);
    }
    let is_input = |path: &str| is_manifest(path) || command.contains(path);
    let inputs = project.mirror().entries(&project.commit, is_input).await?;
    Ok(Some(project.cache_entry((command, inputs))))
}

/// Whether set-up would be cached, and is not yet.
pub async fn lacks_cache(project: &Project) -> Result<bool> {
    let Some(command) = project.config.setup_command() else {
        return Ok(false);
    };
    let entry = cache_entry(project, command).await?;
    Ok(project.target.is_none() && entry.is_some_and(|entry| entry.open().is_none()))
}
