//! A whole run with no key: a small repository, and a model that plays a recording.

mod recording;

use std::{path::Path, sync::Arc};

use anyhow::Result;
use pullwright_agent::{ModelChoice, model::Provider};
use pullwright_protocol::{Identity, api::DemoTask};
use pullwright_run::Runner;

use self::recording::Recording;
use crate::config::Settings;

/// The name under which the recording is shown as a model.
const MODEL: &str = "recorded replies";

/// The name and content of each file in the repository.
const FILES: [(&str, &str); 3] = [
    (".pullwright.toml", "test = \"bash test_version.sh\"\n"),
    ("version.sh", include_str!("repository/version.sh")),
    (
        "test_version.sh",
        include_str!("repository/test_version.sh"),
    ),
];

/// Makes `runner` play the recording. Returns the task that it answers, and the model to ask for.
pub async fn stage(settings: &Settings, runner: &mut Runner) -> Result<(DemoTask, ModelChoice)> {
    let recording = Recording::load()?;
    let folder = settings.home.join("demo");
    if !folder.exists() {
        make_repository(settings, &folder).await?;
    }
    let task = DemoTask {
        repo_url: folder.to_string_lossy().into(),
        task: recording.task.clone(),
    };
    let model = ModelChoice {
        provider: Provider::OpenaiCompatible,
        model: MODEL.into(),
        effort: None,
    };
    runner.engines.stand_in = Some(Arc::new(recording));
    Ok((task, model))
}

/// Makes the demo's repository. It is moved to `folder` last, so that half of one is never there.
async fn make_repository(settings: &Settings, folder: &Path) -> Result<()> {
    let draft = tempfile::tempdir_in(&settings.home)?;
    for (name, content) in FILES {
        std::fs::write(draft.path().join(name), content)?;
    }
    let author = Identity::ours();
    let git = settings
        .git
        .at(draft.path())
        .config("user.name", &author.name)
        .config("user.email", &author.email)
        .config("core.hooksPath", "/dev/null")
        .config("commit.gpgSign", "false");
    git.text(&["init", "--template="]).await?;
    git.text(&["add", "--force", "."]).await?;
    git.text(&["commit", "-m", "Compare versions"]).await?;
    std::fs::rename(draft.keep(), folder)?;
    Ok(())
}
