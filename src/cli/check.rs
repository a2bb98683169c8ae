//! `pullwright check`.

use std::path::Path;

use anyhow::{Context, Result};
use pullwright_protocol::{Refusal, RepoConfig, Repository};
use pullwright_run::Checked;

use super::{
    Exit, Terminal,
    text::{err, out, printable},
    view::Format,
};

impl Terminal {
    /// The repository at `place`, which is a folder or a name on GitHub.
    pub(super) async fn repository(&self, place: &str) -> Result<Repository> {
        if Path::new(place).is_dir() {
            return self
                .settings
                .git
                .repository(&std::path::absolute(place)?)
                .await;
        }
        let repo = self
            .settings
            .endpoints
            .parse_repo(place)
            .context("There is no such folder");
        Ok(Repository::Github(repo.map_err(Refusal::misuse)?))
    }

    pub(super) async fn check(&self, place: &str, overrides: RepoConfig) -> Result<Exit> {
        let runner = self.runner().await?;
        let repository = self.repository(place).await?;
        let stopping = runner.stopping.clone();
        tokio::spawn(async move {
            if tokio::signal::ctrl_c().await.is_ok() {
                stopping.cancel();
            }
        });

        let sandbox = runner.sandboxes.name();
        err(format_args!(
            "Checking the last commit of {repository}, in the {sandbox} sandbox."
        ));
        let progress = |command: &str| err(format_args!("$ {}", printable(command)));
        match runner.check(&repository, overrides, progress).await {
            Err(_) if runner.stopping.is_cancelled() => Ok(Exit::Cancelled),
            checked => print(&checked?, self.format),
        }
    }
}

fn print(checked: &Checked, format: Format) -> Result<Exit> {
    for text in checked
        .test_output
        .iter()
        .chain(&checked.notes)
        .chain(&checked.failures)
    {
        err(printable(text.trim_end()));
    }
    let works = checked.failures.is_empty();
    let seconds = checked.setup_seconds;
    let cached = if checked.was_cached {
        ", from the cache"
    } else {
        ""
    };
    let remedy = checked.remedy.as_deref().unwrap_or_default();
    let advice = match &checked.counts {
        _ if works => "The tests pass. Commit this as".into(),
        Some(counts) => format!(
            "The suite runs: {counts}. `pullwright init` tries to mend the rest. Or commit this as"
        ),
        None => {
            format!("It does not work yet. {remedy}\nRun `pullwright init`, or start from this")
        }
    };
    err(format_args!(
        "\nSet-up took {seconds:.2} s{cached}. {advice} .pullwright.toml:\n"
    ));
    match format {
        Format::Json => out(serde_json::to_string(checked)?),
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
