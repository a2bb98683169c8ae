//! Gets a checkout ready for its tests: variables, submodules, dependencies, services.

mod cache;
pub mod infer;

use std::time::Duration;

use anyhow::Result;
use pullwright_protocol::{Oid, Repository};
use pullwright_sandbox::{
    Backend, Command, Gone, Sandbox,
    shell::{self, PROFILE, Ran},
};

pub use self::cache::remove_expired;
use self::cache::{CLEAR_TEMPORARY, Entry};
use crate::{Runner, git::Custody, repo_config::Service, run::Basis, workspace};

const SETUP_TIME: Duration = Duration::from_secs(20 * 60);
const SERVICE_TIME: Duration = Duration::from_secs(60);
const OUTPUT_BYTES: usize = 6000;

/// Besides the manifests, these decide what set-up installs.
const INPUTS: &str = "setup.cfg Pipfile Makefile Gemfile pom.xml build.gradle build.gradle.kts go.sum go.work .npmrc \
    pnpm-workspace.yaml rust-toolchain.toml .python-version .nvmrc .gitmodules";

const SUBMODULES: &str = "export GIT_TERMINAL_PROMPT=0
    update() { git -c url.https://github.com/.insteadOf=git@github.com: submodule --quiet update --init --recursive \"$@\"; }
    update --depth 1 2>/dev/null || update";

/// Others' code, and what Cargo rebuilds by file times. All else in the workspace may be built from old source.
const KEPT: &str = "-e node_modules -e /.venv -e /venv -e /target";
/// Says which commit a cached set-up saw.
const STAMP: &str = "~/.pullwright-commit";

#[derive(Default)]
pub struct Report {
    pub was_cached: bool,
    /// For the person and the model. The run goes on.
    pub failures: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Work,
    /// Of this tree, or else of the untouched base. The cache may save time, but set-up always runs.
    Proof(Option<&'a Oid>),
}

impl Report {
    fn check(&mut self, what: &str, ran: &Ran) -> bool {
        self.failures
            .extend((!ran.succeeded()).then(|| format!("{what} failed:\n{ran}")));
        ran.succeeded()
    }
}

pub async fn set_up(
    runner: &Runner,
    sandbox: &dyn Sandbox,
    custody: &Custody,
    basis: &Basis,
    occasion: Occasion<'_>,
) -> Result<Report> {
    let (config, mut report) = (&basis.config, Report::default());
    if config.setup_command().is_some() || config.env.is_some() {
        let variables = config
            .env
            .iter()
            .flatten()
            .map(|(name, value)| format!("export {}\n", quoted(&format!("{name}={value}"))));
        let path = "export PATH=/workspace/.venv/bin:$HOME/.tools/bin:$PATH CARGO_HOME=$HOME/.cargo GOPATH=$HOME/go\n".to_owned();
        sandbox
            .write(PROFILE, (path + &String::from_iter(variables)).as_bytes())
            .await?;
    }
    if basis.has_submodules {
        // A submodule's URL can be relative to the repository's own.
        let origin = match &basis.repository {
            Repository::Github(repo) => {
                format!(
                    "git config remote.origin.url {}; ",
                    quoted(&runner.endpoints.clone_url(repo))
                )
            }
            Repository::Local { .. } => String::new(),
        };
        let ran = shell::run(sandbox, &(origin + SUBMODULES), SETUP_TIME, OUTPUT_BYTES).await?;
        report.check("Fetching the submodules", &ran);
    }
    install(runner, sandbox, custody, basis, occasion, &mut report).await?;
    for Service { run, ready } in config.services.iter().flatten() {
        let ready = quoted(ready.as_deref().unwrap_or("true"));
        let start = format!(
            "bash -c {} & until bash -c {ready} >/dev/null 2>&1; do kill -0 $! 2>/dev/null || wait $! || exit; sleep 0.1; done",
            quoted(run)
        );
        report.check(
            &format!("The service `{run}`"),
            &shell::run(sandbox, &start, SERVICE_TIME, OUTPUT_BYTES).await?,
        );
    }
    if matches!(occasion, Occasion::Work)
        && (config.setup_command().is_some() || config.services.is_some())
    {
        let changed = sandbox
            .output(&Command::bash(include_str!("settle.sh")), b"", 1 << 20)
            .await?;
        let changed =
            Vec::from_iter(String::from_utf8_lossy(&changed).lines().map(String::from)).join(", ");
        report.notes.extend(
            (!changed.is_empty())
                .then(|| format!("Set-up's changes to tracked files were undone: {changed}")),
        );
    }
    Ok(report)
}

async fn install(
    runner: &Runner,
    sandbox: &dyn Sandbox,
    custody: &Custody,
    basis: &Basis,
    occasion: Occasion<'_>,
    report: &mut Report,
) -> Result<()> {
    let command = basis.config.setup_command();
    let entry = match command {
        Some(command) => entry(runner, custody, basis, command).await?,
        None => None,
    };
    let bash = async |script: String| {
        sandbox
            .output(&Command::bash(&script).arg(&basis.commit), b"", 1 << 20)
            .await
    };
    if let Some(entry) = &entry {
        report.was_cached = entry.restore(sandbox).await?;
    }
    if report.was_cached {
        let has_old_builds =
            format!("[[ $(<{STAMP}) == $1 ]] || git clean -ndx {KEPT} | head -n 1");
        if matches!(occasion, Occasion::Work) && bash(has_old_builds).await?.is_empty() {
            return Ok(());
        }
        bash(format!("{CLEAR_TEMPORARY}; git clean -dfxq {KEPT}")).await?;
    }
    let ran = loop {
        if let Occasion::Proof(Some(tree)) = occasion {
            workspace::restore(sandbox, custody, &basis.commit, tree).await?;
        }
        let Some(command) = command else {
            return Ok(());
        };
        let ran = shell::run(sandbox, command, SETUP_TIME, OUTPUT_BYTES).await?;
        if ran.succeeded() || !std::mem::take(&mut report.was_cached) {
            break ran;
        }
        // Not every command can run twice, and the cache must never change a result.
        cache::forget(sandbox).await?;
    };
    let command = command.unwrap_or_default();
    // Only the base branch's own code may make what other runs will use.
    let is_shareable = report.check(&format!("Set-up (`{command}`)"), &ran)
        && matches!(occasion, Occasion::Work)
        && basis.target.is_none();
    if let Some(entry) = entry.filter(|_| is_shareable) {
        bash(format!("echo $1 > {STAMP}")).await?;
        match entry.store(sandbox).await {
            Err(error) if !error.is::<Gone>() => report
                .notes
                .push(format!("Set-up is not cached: {error:#}.")),
            stored => stored?,
        }
    }
    Ok(())
}

/// `None` on E2B, where sending the result costs as much as making it.
async fn entry(
    runner: &Runner,
    custody: &Custody,
    basis: &Basis,
    command: &str,
) -> Result<Option<Entry>> {
    let environment = match &runner.sandboxes.backend {
        Backend::Local(config) => format!("{:?}", config.path),
        Backend::Container(config) => format!(
            "{:?}",
            basis.config.image.as_ref().or(config.image.as_ref())
        ),
        Backend::E2b(_) => return Ok(None),
    };
    let names = Vec::from_iter(
        [INPUTS, infer::MANIFESTS]
            .into_iter()
            .flat_map(str::split_whitespace),
    );
    let is_input = |path: &str| {
        let name = path.rsplit('/').next().unwrap_or(path);
        names.contains(&name)
            || name.ends_with(".lock")
            || path.contains("requirements")
            || path.starts_with("patches/")
            || command.contains(path)
    };
    let inputs = custody.mirror.entries(&basis.commit, is_input).await?;
    let name = custody.mirror.name_for((
        command,
        inputs,
        environment,
        &basis.config.env,
        &runner.sandboxes.policy.env,
    ));
    Ok(Some(Entry {
        path: runner.cache.join(cache::FOLDER).join(name),
        max_bytes: runner.setup_cache_bytes,
    }))
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
