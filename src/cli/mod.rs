//! The terminal door.

mod arguments;
mod attend;
mod check;
mod history;
mod manual;
mod text;
mod view;

use std::{process::ExitCode, sync::Arc};

use anyhow::Result;
use console::style;
use pullwright_protocol::{
    Actor, Approval, Door, Identity, Purpose, Repository, Request, api::DemoTask,
};
use pullwright_run::{
    Misuse, RepoConfig, Rest, Runner, explain,
    store::{Role, Store},
};

pub use self::arguments::Arguments;
use self::{
    arguments::{Command, Fix, Publishing},
    attend::attend,
    text::{err, printable},
    view::Format,
};
use crate::{
    config::Settings,
    credentials::Credentials,
    demo, doctor,
    server::{self, Mode},
    service,
};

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
            Rest::Setback | Rest::Failed | Rest::HandedBack => Self::Failed,
            Rest::Misconfigured => Self::Misuse,
            Rest::Cancelled => Self::Cancelled,
        }
    }
}

pub fn report(error: &anyhow::Error) -> Exit {
    err(format_args!(
        "{} {}",
        style("error:").for_stderr().red().bold(),
        printable(&explain(error))
    ));
    if error.is::<Misuse>() {
        Exit::Misuse
    } else {
        Exit::Failed
    }
}

pub async fn run(
    Arguments {
        command,
        json,
        flags,
    }: Arguments,
) -> Result<Exit> {
    // These must work where the settings are broken, or absent, as when a package is built.
    match command {
        Command::Completions { shell } => return Ok(manual::completions(shell)),
        Command::Man => return manual::page(),
        _ => {}
    }
    let settings = Settings::read(flags)?;
    let format = if json { Format::Json } else { Format::Text };
    let store = || settings.store(Role::Terminal);
    match command {
        Command::Fix(fix) => start(&settings, fix, format).await,
        Command::Review {
            pull,
            task,
            yes,
            overrides,
        } => {
            let pull = settings
                .endpoints
                .parse_issue(&pull)
                .map_err(Misuse::caused_by)?;
            let request = Request::new(
                Door::Terminal,
                Repository::Github(pull.repo.clone()),
                Some(pull),
                task,
            );
            let (request, model) = (
                Request {
                    purpose: Purpose::Review,
                    ..request
                },
                settings.model()?,
            );
            let runner = Runner {
                overrides: overrides.into(),
                ..runner(&settings).await?
            };
            attend(
                &runner,
                &runner
                    .start(&request, model, yes, &Actor::Operator.into())
                    .await?,
                format,
            )
            .await
        }
        Command::Approve { run, publishing } => {
            let runner = runner(&settings).await?;
            runner
                .approve(
                    &run,
                    approval(&settings, publishing).await?,
                    &Actor::Operator.into(),
                )
                .await?;
            attend(&runner, &run, format).await
        }
        Command::Revise { run, text, yes } => {
            let runner = runner(&settings).await?;
            runner
                .revise(&run, &text, yes, &Actor::Operator.into())
                .await?;
            attend(&runner, &run, format).await
        }
        Command::Resume { run } => {
            let runner = runner(&settings).await?;
            runner.resume(&run, &Actor::Operator.into()).await?;
            attend(&runner, &run, format).await
        }
        Command::Cancel { run } => history::cancel(&store().await?, &run, format).await,
        Command::Runs { limit } => history::list(&store().await?, limit, format).await,
        Command::Show { run, diff: true } => history::patch(&store().await?, &run).await,
        Command::Show { run, diff: false } => history::show(&store().await?, &run, format).await,
        Command::Check { repo, overrides } => {
            let runner = Runner {
                overrides: overrides.into(),
                ..runner(&settings).await?
            };
            check::check(&settings, &runner, &repo, format).await
        }
        Command::Serve => server::serve(settings, Mode::Real)
            .await
            .map(|()| Exit::Done),
        Command::Worker => service::work(&settings).await.map(|()| Exit::Done),
        Command::Doctor => {
            let credentials = async { credentials(&settings, &store().await?).await }.await;
            let findings = match credentials {
                Ok(credentials) => {
                    doctor::examine(&settings, Role::Terminal, Ok(&credentials)).await
                }
                Err(error) => doctor::examine(&settings, Role::Terminal, Err(error)).await,
            };
            Ok(text::findings(&findings, format))
        }
        Command::Demo { web } => {
            err(
                "This is a demo: the model's replies are recorded. The sandbox, the tests and git are real.",
            );
            if web {
                return server::serve(settings, Mode::Demo)
                    .await
                    .map(|()| Exit::Done);
            }
            let mut runner = runner(&settings).await?;
            let (DemoTask { repo_url, task }, model) = demo::stage(&settings, &mut runner).await?;
            let repository = settings.git.repository(repo_url.as_ref()).await?;
            let mut request = Request::new(Door::Terminal, repository, None, Some(task));
            request.publish.author = Some(Identity::ours());
            let id = runner
                .start(&request, model, true, &Actor::Operator.into())
                .await?;
            let exit = attend(&runner, &id, format).await?;
            err(format_args!(
                "The demo's repository is {repo_url}. To work on your own, start with: pullwright doctor"
            ));
            Ok(exit)
        }
        Command::Completions { .. } | Command::Man => unreachable!("answered above"),
    }
}

async fn start(settings: &Settings, fix: Fix, format: Format) -> Result<Exit> {
    let issue = fix
        .issue
        .map(|text| settings.endpoints.parse_issue(&text))
        .transpose()
        .map_err(Misuse::caused_by)?;
    let model = settings.model()?;
    let repository = async {
        match issue.as_ref().filter(|_| !fix.local) {
            Some(issue) => Ok(Repository::Github(issue.repo.clone())),
            None => settings.git.repository(&std::env::current_dir()?).await,
        }
    };
    let (runner, repository, publish) = tokio::join!(
        runner(settings),
        repository,
        approval(settings, fix.publishing)
    );
    let runner = Runner {
        overrides: RepoConfig {
            require: fix.require,
            ..fix.overrides.into()
        },
        ..runner?
    };
    let sweeper = runner.clone();
    tokio::spawn(async move { sweeper.remove_orphans().await });

    let request = Request {
        publish: publish?,
        ..Request::new(Door::Terminal, repository?, issue, fix.task)
    };
    attend(
        &runner,
        &runner
            .start(&request, model, fix.yes, &Actor::Operator.into())
            .await?,
        format,
    )
    .await
}

async fn runner(settings: &Settings) -> Result<Runner> {
    let store = settings.store(Role::Terminal).await?;
    let credentials = credentials(settings, &store).await?;
    settings.runner(store, Arc::new(credentials))
}

async fn credentials(settings: &Settings, store: &Store) -> Result<Credentials> {
    settings
        .credentials(Role::Terminal, settings.vault(store).await?)
        .await
}

async fn approval(
    settings: &Settings,
    Publishing {
        branch,
        draft,
        no_draft,
        signoff,
    }: Publishing,
) -> Result<Approval> {
    let git = settings.git.at(&std::env::current_dir()?);
    let (author, signs) = tokio::join!(
        git.identity(),
        git.text(&["config", "--bool", "commit.gpgSign"])
    );
    if signs.is_ok_and(|signs| signs == "true") {
        err("note: commit.gpgSign is set, but Pullwright does not sign commits.");
    }
    let draft = (draft || no_draft).then_some(draft);
    Ok(Approval {
        branch,
        draft,
        signoff,
        author,
        ..Approval::default()
    })
}
