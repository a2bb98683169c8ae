//! A model that plays recorded replies.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use pullwright_agent::model::{
    Message, Model, ModelError, OnProgress, Progress, Prompt, Reply, ToolCall,
};
use serde::Deserialize;
use serde_json::Value;

/// The pause after each streamed word, long enough for a person to follow.
const PAUSE_FOR_A_WORD: Duration = Duration::from_millis(40);

/// A task, and the model's reply at each turn of it.
#[derive(Deserialize)]
pub struct Recording {
    pub task: String,
    #[serde(rename = "reply")]
    replies: Vec<RecordedReply>,
}

/// One turn's text and tool calls.
#[derive(Deserialize)]
struct RecordedReply {
    text: String,
    #[serde(rename = "call")]
    calls: Vec<RecordedCall>,
}

/// A tool call without its id, which is made when it is played.
#[derive(Deserialize)]
struct RecordedCall {
    name: String,
    input: Value,
}

impl Recording {
    /// The recording that is built into the program.
    pub fn load() -> Result<Self> {
        Ok(toml::from_str(include_str!("recording.toml"))?)
    }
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
        let Some(recorded) = self.replies.get(turn) else {
            return Ok(Reply {
                text: "The recording ends here. A real model would go on.".into(),
                ..Reply::default()
            });
        };
        for word in recorded.text.split_inclusive(' ') {
            progress(Progress::Text(word.into()));
            tokio::time::sleep(PAUSE_FOR_A_WORD).await;
        }
        let mut calls = Vec::new();
        for (index, call) in recorded.calls.iter().enumerate() {
            calls.push(ToolCall {
                id: format!("call_{turn}_{index}"),
                name: call.name.clone(),
                input: call.input.clone(),
            });
        }
        Ok(Reply {
            text: recorded.text.clone(),
            calls,
            ..Reply::default()
        })
    }
}
