//! The model clients, against a scripted server.

mod admission;
mod compatible;
mod concessions;
mod conversations;
mod engine;
mod facts;
mod faults;
mod goals;
mod images;
mod strictness;

use std::sync::Mutex;

use fake_model::{FakeModel, KEY, Turn, raw};
use pullwright_agent::model::*;
use serde_json::{Value, json};

/// A conversation with a scripted model.
struct Talk {
    model: FakeModel,
    client: Client,
    messages: Vec<Message>,
    progress: Mutex<Vec<Progress>>,
}

impl Talk {
    async fn start(provider: Provider, script: impl IntoIterator<Item = Turn>) -> Self {
        let model = FakeModel::start().await;
        model.script(script);
        let client = client(provider, &base_url(provider, &model), KEY);
        Self {
            model,
            client,
            messages: vec![Message::User("Fix it.".into())],
            progress: Mutex::default(),
        }
    }

    /// Asks for a reply, and answers each of its calls.
    async fn ask(&mut self) -> Result<Reply, ModelError> {
        let tool = |name: &str| ToolSpec {
            name: name.into(),
            description: "Does as it is named.".into(),
            parameters: json!({"type": "object"}),
        };
        let prompt = Prompt {
            system: "Be brief.",
            tools: &[tool("read"), tool("write")],
            images: &[],
            messages: &self.messages,
            cache: &RequestCache::default(),
        };
        let reply = self
            .client
            .reply(prompt, &|step| self.progress.lock().unwrap().push(step))
            .await?;
        self.messages.push(Message::Assistant(reply.clone()));
        if !reply.calls.is_empty() {
            let answer = |call: &ToolCall| ToolResult {
                id: call.id.clone(),
                output: format!("{} done", call.name),
                is_error: false,
                image: None,
            };
            self.messages
                .push(Message::Results(reply.calls.iter().map(answer).collect()));
        }
        // Conversations are stored between turns.
        self.messages =
            serde_json::from_str(&serde_json::to_string(&self.messages).unwrap()).unwrap();
        Ok(reply)
    }

    async fn reply(&mut self) -> Reply {
        self.ask().await.unwrap()
    }

    async fn failure(&mut self) -> String {
        self.ask().await.unwrap_err().to_string()
    }

    fn tell(&mut self, text: &str) {
        self.messages.push(Message::User(text.into()));
    }

    fn retries(&self) -> Vec<String> {
        let notice = |step: &Progress| {
            if let Progress::Retrying(why) = step {
                Some(why.clone())
            } else {
                None
            }
        };
        self.progress
            .lock()
            .unwrap()
            .iter()
            .filter_map(notice)
            .collect()
    }
}

fn base_url(provider: Provider, model: &FakeModel) -> String {
    model.url()
        + if provider == Provider::Anthropic {
            ""
        } else {
            "/v1"
        }
}

fn client(provider: Provider, url: &str, key: &str) -> Client {
    let endpoint = Endpoint::new(provider, url.parse().unwrap(), Some(key.into()));
    client_at(
        endpoint,
        provider.default_model().unwrap_or("local"),
        200_000,
    )
}

fn client_at(endpoint: Endpoint, model: &str, window: u64) -> Client {
    let choice = pullwright_agent::ModelChoice {
        provider: endpoint.provider,
        model: model.into(),
        effort: None,
    };
    Client::new(endpoint, &choice, with_window(window)).unwrap()
}

fn with_window(tokens: u64) -> Catalog {
    Catalog {
        context_tokens: tokens.try_into().ok(),
        ..Catalog::default()
    }
}

async fn on_each_protocol(test: impl AsyncFn(Provider)) {
    futures::future::join_all(Provider::APIS.map(|provider| test(provider))).await;
}

fn stream(events: impl IntoIterator<Item = Value>) -> Turn {
    let frames = events.into_iter().map(|event| format!("data: {event}\n\n"));
    raw(200, "text/event-stream", frames.collect::<String>())
}

fn calls(reply: &Reply) -> Vec<(&str, Value)> {
    reply
        .calls
        .iter()
        .map(|call| (call.name.as_str(), call.input.clone()))
        .collect()
}

#[track_caller]
fn assert_mentions(message: &str, words: &[&str]) {
    assert!(
        words.iter().all(|word| message.contains(word)),
        "expected {words:?} in: {message}"
    );
}
