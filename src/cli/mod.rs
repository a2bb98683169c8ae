//! The terminal door.

mod arguments;
mod ask;
mod attend;
mod check;
mod eval;
mod go_on;
mod history;
mod keyboard;
mod manual;
mod orders;
mod prove;
mod shown;
mod spinner;
mod text;
mod view;

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context, Result};
use console::style;
use pullwright_protocol::{End, Phase, RunId};
use pullwright_run::{Fault, Runner, explain};
use pullwright_store::{Role, Store};

pub use self::{arguments::Arguments, prove::exit_code as proof_exit_code};
use self::{
    arguments::Command,
    shown::Shown,
    text::{err, printable},
    view::Format,
};
use crate::{
    action,
    config::Settings,
    credentials::Credentials,
    doctor,
    server::{self, Mode},
    service,
};

/// The program's exit codes.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Misuse = 2,
    Waiting = 3,
    Cancelled = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<&Phase> for Exit {
    fn from(phase: &Phase) -> Self {
        match phase {
            Phase::Ended(End::Answered | End::Published) => Self::Done,
            Phase::Ended(End::Misconfigured) => Self::Misuse,
            Phase::Ended(End::Cancelled) => Self::Cancelled,
            Phase::Waiting {
                after_fault: false, ..
            } => Self::Waiting,
            Phase::Waiting { .. }
            | Phase::Ended(End::Failed)
            | Phase::Queued { .. }
            | Phase::Running { .. } => Self::Failed,
        }
    }
}

/// One command's settings, and how it prints.
pub struct Terminal {
    pub settings: Settings,
    format: Format,
    shown: Shown,
}

impl Terminal {
    pub async fn store(&self) -> Result<Store> {
        self.settings.store(Role::Terminal).await
    }

    pub async fn credentials(&self, store: &Store) -> Result<Credentials> {
        let vault = self.settings.vault(store).await?;
        self.settings.credentials(Role::Terminal, vault).await
    }

    async fn runner(&self) -> Result<Runner> {
        let store = self.store().await?;
        let credentials = self.credentials(&store).await?;
        self.settings.runner(store, Arc::new(credentials))
    }

    /// This terminal, with the operator's file that a run began with, unless another is named.
    async fn of_run(self, id: &RunId) -> Result<Self> {
        let run = self.store().await?.run(id).await?;
        let (Some(file), None) = (run.spec.config_file, &self.settings.named_file) else {
            return Ok(self);
        };
        let settings = self.settings.with_file(file).context(
            "The run began with a configuration file. Put it back, or name another with --config",
        )?;
        Ok(Self { settings, ..self })
    }

    async fn doctor(&self) -> Exit {
        let credentials = async { self.credentials(&self.store().await?).await };
        let findings = match credentials.await {
            Ok(credentials) => {
                doctor::examine(&self.settings, Role::Terminal, Ok(&credentials)).await
            }
            Err(error) => doctor::examine(&self.settings, Role::Terminal, Err(error)).await,
        };
        text::findings(&findings, self.format)
    }
}

/// Prints an error, and returns the exit code for it.
pub fn report(error: &anyhow::Error) -> Exit {
    let label = style("error:").for_stderr().red().bold();
    err(format_args!("{label} {}", printable(&explain(error))));
    match Fault::of(error) {
        Fault::Misuse | Fault::NoSuchRun => Exit::Misuse,
        _ => Exit::Failed,
    }
}

/// Carries out a command line.
pub async fn run(
    Arguments {
        command,
        json,
        flags,
    }: Arguments,
) -> Result<Exit> {
    let is_service = matches!(command, Command::Serve | Command::Worker);
    // Not every command reads the settings: a package is built where they are broken or absent.
    let terminal = || {
        let settings = Settings::read(flags)?;
        // A service has a log for them.
        if !is_service {
            for unused in settings.unused() {
                let label = style("warning:").for_stderr().yellow().bold();
                err(format_args!("{label} {}", printable(&unused)));
            }
        }
        anyhow::Ok(Terminal {
            format: if json { Format::Json } else { Format::Text },
            shown: Shown::new(&settings.home),
            settings,
        })
    };
    match command {
        Command::Fix(fix) => terminal()?.fix(fix).await,
        Command::Review(review) => terminal()?.review(review).await,
        Command::Prove(prove) => terminal()?.prove(prove).await,
        Command::Update(update) => terminal()?.update(update).await,
        Command::Action => action::run(&terminal()?).await,
        Command::Approve {
            run,
            tree,
            attempt,
            publishing,
        } => terminal()?.approve(run, tree, attempt, publishing).await,
        Command::Revise(revise) => terminal()?.of_run(&revise.run).await?.revise(revise).await,
        Command::Checkout {
            run,
            branch,
            attempt,
        } => terminal()?.check_out(&run, attempt, branch).await,
        Command::Retry { run, yes } => terminal()?.of_run(&run).await?.retry(&run, yes).await,
        Command::Resume { run } => terminal()?.of_run(&run).await?.resume(run).await,
        Command::Cancel { run } => terminal()?.cancel(&run).await,
        Command::Runs(runs) => terminal()?.list(runs).await,
        Command::Show {
            run,
            diff: true,
            attempt,
        } => terminal()?.show_patch(&run, attempt).await,
        Command::Show { run, attempt, .. } => terminal()?.show(&run, attempt).await,
        Command::Eval(eval) => terminal()?.eval(eval).await,
        Command::Check { repo, overrides } => terminal()?.check(&repo, overrides.into()).await,
        Command::Init { repo, publishing } => terminal()?.init(&repo, publishing).await,
        Command::Doctor => Ok(terminal()?.doctor().await),
        Command::Demo { web: false } => terminal()?.demo().await,
        Command::Demo { web: true } => {
            err(text::DEMO);
            server::serve(terminal()?.settings, Mode::Demo).await?;
            Ok(Exit::Done)
        }
        Command::Serve => {
            server::serve(terminal()?.settings, Mode::Real).await?;
            Ok(Exit::Done)
        }
        Command::Worker => {
            service::work(&terminal()?.settings).await?;
            Ok(Exit::Done)
        }
        Command::Completions { shell } => Ok(manual::completions(shell)),
        Command::Man => manual::page(),
    }
}
