//! A whole run with no key: a small repository, and a model that plays a recording.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use pullwright_agent::{
    ModelChoice,
    model::{
        Message, Model, ModelError, OnProgress, Price, Progress, Prompt, Provider, Reply, ToolCall,
    },
};
use pullwright_protocol::{Identity, api::DemoTask};
use pullwright_run::Runner;
use serde::Deserialize;
use serde_json::Value;

use crate::config::Settings;

const MODEL: &str = "recorded replies";
const FILES: [(&str, &str); 2] = [
    ("version.sh", include_str!("repository/version.sh")),
    (
        "test_version.sh",
        include_str!("repository/test_version.sh"),
    ),
];

/// Slow enough to follow.
const PAUSE_FOR_A_WORD: Duration = Duration::from_millis(40);

pub async fn stage(settings: &Settings, runner: &mut Runner) -> Result<(DemoTask, ModelChoice)> {
    let recording: Recording = toml::from_str(include_str!("recording.toml"))?;
    let author = Identity::ours();

    let folder = settings.home.join("demo");
    if !folder.exists() {
        let draft = tempfile::tempdir_in(&settings.home)?;
        for (name, content) in FILES {
            std::fs::write(draft.path().join(name), content)?;
        }
        let git = settings
            .git
            .at(draft.path())
            .config("user.name", &author.name)
            .config("user.email", &author.email);
        let git = git
            .config("core.hooksPath", "/dev/null")
            .config("commit.gpgSign", "false");
        for args in [
            &["init", "--template="][..],
            &["add", "--force", "."],
            &["commit", "-m", "Compare versions"],
        ] {
            git.text(args).await?;
        }
        std::fs::rename(draft.keep(), &folder)?;
    }
    let task = DemoTask {
        repo_url: folder.to_string_lossy().into(),
        task: recording.task.clone(),
    };
    runner.engines.stand_in = Some(Arc::new(recording));
    runner.engines.prices.insert(
        MODEL.into(),
        Price {
            input: 0.0,
            cached: 0.0,
            output: 0.0,
        },
    );
    Ok((
        task,
        ModelChoice {
            provider: Provider::OpenaiCompatible,
            model: MODEL.into(),
        },
    ))
}

#[derive(Deserialize)]
struct Recording {
    task: String,
    reply: Vec<RecordedReply>,
}

#[derive(Deserialize)]
struct RecordedReply {
    text: String,
    call: Vec<RecordedCall>,
}

#[derive(Deserialize)]
struct RecordedCall {
    name: String,
    input: Value,
}

#[async_trait]
impl Model for Recording {
    async fn reply(
        &self,
        prompt: Prompt<'_>,
        progress: &OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let turn = prompt
            .messages
            .iter()
            .filter(|message| matches!(message, Message::Assistant(_)))
            .count();
        let Some(RecordedReply { text, call }) = self.reply.get(turn) else {
            return Ok(Reply {
                text: "The recording ends here. A real model would go on.".into(),
                ..Reply::default()
            });
        };
        for word in text.split_inclusive(' ') {
            progress(Progress::Text(word.into()));
            tokio::time::sleep(PAUSE_FOR_A_WORD).await;
        }
        let calls = call
            .iter()
            .enumerate()
            .map(|(index, RecordedCall { name, input })| ToolCall {
                id: format!("call_{turn}_{index}"),
                name: name.clone(),
                input: input.clone(),
            });
        Ok(Reply {
            text: text.clone(),
            calls: calls.collect(),
            ..Reply::default()
        })
    }
}
