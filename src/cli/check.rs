//! `pullwright check`.

use std::path::Path;

use anyhow::{Context, Result};
use pullwright_protocol::Repository;
use pullwright_run::{Misuse, Runner};

use super::{
    Exit,
    text::{err, out, printable},
    view::Format,
};
use crate::config::Settings;

pub async fn check(
    settings: &Settings,
    runner: &Runner,
    place: &str,
    format: Format,
) -> Result<Exit> {
    let repository = if Path::new(place).is_dir() {
        settings
            .git
            .repository(&std::path::absolute(place)?)
            .await?
    } else {
        let repo = settings
            .endpoints
            .parse_repo(place)
            .context("There is no such folder");
        Repository::Github(repo.map_err(Misuse::caused_by)?)
    };
    let stopping = runner.stopping.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| stopping.cancel()) });

    err(format_args!(
        "Checking the last commit of {repository}, in the {} sandbox.",
        runner.sandboxes.name()
    ));
    let checked = match runner
        .check(&repository, |command| {
            err(format_args!("$ {}", printable(command)))
        })
        .await
    {
        Err(_) if runner.stopping.is_cancelled() => return Ok(Exit::Cancelled),
        checked => checked?,
    };
    for text in checked
        .test_output
        .iter()
        .chain(&checked.notes)
        .chain(&checked.failures)
    {
        err(printable(text.trim_end()));
    }
    let (works, cached) = (
        checked.failures.is_empty(),
        if checked.was_cached {
            ", from the cache"
        } else {
            ""
        },
    );
    let verdict = if works {
        "The tests pass. Commit this as"
    } else {
        "It does not work yet. Start from this"
    };
    err(format_args!(
        "\nSet-up took {:.2} s{cached}. {verdict} .pullwright.toml:\n",
        checked.setup_seconds
    ));
    match format {
        Format::Json => out(serde_json::to_string(&checked)?),
        Format::Text => {
            let to_fill_in = if checked.config.test.is_none() {
                "# test = \"make test\"\n"
            } else {
                ""
            };
            out(format!("{to_fill_in}{}", toml::to_string(&checked.config)?).trim_end());
        }
    }
    Ok(if works { Exit::Done } else { Exit::Failed })
}
