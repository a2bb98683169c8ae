//! What a workflow of GitHub Actions tells its steps.

use std::path::PathBuf;

use anyhow::{Result, bail};
use pullwright_protocol::Refusal::Misuse;

use super::Settings;

/// The run of a workflow that this process is a step of.
pub struct Workflow {
    pub event_name: String,
    /// The file that holds the event, as a webhook would bring it.
    pub event: PathBuf,
    pub outputs: Option<PathBuf>,
    pub summary: Option<PathBuf>,
    /// Where files for later steps go.
    pub scratch: PathBuf,
    /// Its page on GitHub.
    pub url: String,
}

impl Settings {
    pub fn workflow(&self) -> Result<Workflow> {
        let env = &self.env;
        let (Some(event_name), Some(event)) =
            (env.get("GITHUB_EVENT_NAME"), env.get("GITHUB_EVENT_PATH"))
        else {
            bail!(Misuse(
                "This command is a step of a GitHub workflow. Elsewhere, use `pullwright fix`."
                    .into()
            ));
        };
        let repository = env.get("GITHUB_REPOSITORY").unwrap_or_default();
        let run = env.get("GITHUB_RUN_ID").unwrap_or_default();
        let server = self.endpoints.server().as_str().trim_end_matches('/');
        Ok(Workflow {
            event_name: event_name.into(),
            event: event.into(),
            outputs: env.get("GITHUB_OUTPUT").map(PathBuf::from),
            summary: env.get("GITHUB_STEP_SUMMARY").map(PathBuf::from),
            scratch: env
                .get("RUNNER_TEMP")
                .map_or(self.home.clone(), PathBuf::from),
            url: format!("{server}/{repository}/actions/runs/{run}"),
        })
    }
}
