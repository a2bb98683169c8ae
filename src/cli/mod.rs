//! The terminal door.

mod arguments;
mod attend;
mod history;
mod text;
mod view;

use std::process::ExitCode;

use anyhow::Result;
use console::style;
use pullwright_protocol::{Approval, Door, Repository, Request, RunId};
use pullwright_run::{Misuse, Rest, Runner, git::LocalRepository};

pub use self::arguments::Arguments;
use self::{
    arguments::{Command, Fix, Publishing},
    attend::attend,
    text::{err, printable},
    view::Format,
};
use crate::{config::Settings, demo, doctor};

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

impl From<Rest> for Exit {
    fn from(rest: Rest) -> Self {
        match rest {
            Rest::Done => Self::Done,
            Rest::Waiting => Self::Waiting,
            Rest::Setback | Rest::Failed => Self::Failed,
            Rest::Misconfigured => Self::Misuse,
            Rest::Cancelled => Self::Cancelled,
        }
    }
}

pub fn report(error: &anyhow::Error) -> Exit {
    err(format_args!("{} {}", style("error:").for_stderr().red().bold(), printable(&format!("{error:#}"))));
    if error.is::<Misuse>() { Exit::Misuse } else { Exit::Failed }
}

pub async fn run(Arguments { command, json, flags }: Arguments) -> Result<Exit> {
    let settings = Settings::read(flags)?;
    let format = if json { Format::Json } else { Format::Text };
    match command {
        Command::Fix(fix) => start(&settings, fix, format).await,
        Command::Approve { run, publishing } => {
            let runner = runner_for(&settings, &run).await?;
            let lease = runner.approve(&run, approval(&settings, publishing).await?).await?;
            attend(&runner, lease, format).await
        }
        Command::Revise { run, text, yes } => {
            let runner = runner_for(&settings, &run).await?;
            attend(&runner, runner.revise(&run, &text, yes).await?, format).await
        }
        Command::Cancel { run } => history::cancel(&settings.store().await?, &run, format).await,
        Command::Runs { limit } => history::list(&settings.store().await?, limit, format).await,
        Command::Show { run, diff: true } => history::patch(&settings.store().await?, &run).await,
        Command::Show { run, diff: false } => history::show(&settings.store().await?, &run, format).await,
        Command::Doctor => Ok(text::findings(&doctor::examine(&settings).await, format)),
        Command::Demo => {
            err("This is a demo: the model's replies are recorded. The sandbox, the tests and git are real.");
            let (runner, request, model) = demo::stage(&settings).await?;
            attend(&runner, runner.start(&request, model, true).await?, format).await
        }
    }
}

async fn start(settings: &Settings, fix: Fix, format: Format) -> Result<Exit> {
    let issue =
        fix.issue.map(|text| settings.endpoints.parse_issue(&text)).transpose().map_err(Misuse::caused_by)?;
    let model = settings.model()?;
    if let keys @ [_, ..] = &settings.file.idle_keys()[..] {
        err(format_args!("note: These settings have no effect yet: {}.", keys.join(", ")));
    }
    let repository = async {
        if let Some(issue) = issue.as_ref().filter(|_| !fix.local) {
            return Ok(Repository::Github(issue.repo.clone()));
        }
        let LocalRepository { path, head } =
            LocalRepository::find(&settings.git, &std::env::current_dir()?).await?;
        Ok(Repository::Local { path, head })
    };
    let github = async { if issue.is_some() { settings.github().await } else { Ok(None) } };
    let (repository, publish, github, store) =
        tokio::join!(repository, approval(settings, fix.publishing), github, settings.store());
    let repository: Result<_> = repository;

    let request =
        Request { door: Door::Terminal, repository: repository?, issue, task: fix.task, publish: publish? };
    let runner = settings.runner(store?, github?);
    attend(&runner, runner.start(&request, model, fix.yes).await?, format).await
}

/// GitHub's token is looked for only where the run needs it.
async fn runner_for(settings: &Settings, id: &RunId) -> Result<Runner> {
    let store = settings.store().await?;
    let github = match store.run(id).await?.request.repository {
        Repository::Github(_) => settings.github().await?,
        Repository::Local { .. } => None,
    };
    Ok(settings.runner(store, github))
}

async fn approval(
    settings: &Settings,
    Publishing { branch, draft, signoff }: Publishing,
) -> Result<Approval> {
    let author = settings.git.at(&std::env::current_dir()?).identity().await;
    Ok(Approval { branch, draft, signoff, author, ..Approval::default() })
}
