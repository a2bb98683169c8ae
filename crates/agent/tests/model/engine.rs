//! The built-in engine at work, with a host that keeps what it is given.

use anyhow::{Result, bail};
use async_trait::async_trait;
use pullwright_agent::*;
use pullwright_protocol::{Event, Image, Usage};
use pullwright_sandbox::{Command, Process, Sandbox};

use super::*;

pub struct Run {
    pub model: FakeModel,
    pub window: u64,
    pub saved: Mutex<Vec<Value>>,
    events: Mutex<Vec<Value>>,
    provider: Provider,
    goal: Goal,
}

impl Run {
    pub async fn new(
        provider: Provider,
        goal: Goal,
        script: impl IntoIterator<Item = Turn>,
    ) -> Self {
        let model = FakeModel::start().await;
        model.script(script);
        Self {
            model,
            window: 100_000,
            saved: Mutex::default(),
            events: Mutex::default(),
            provider,
            goal,
        }
    }

    pub async fn start(&self, images: Vec<Image>) -> Outcome {
        self.work(Instruction::Start {
            system: "Be brief.".into(),
            task: "Fix it.".into(),
            images,
        })
        .await
    }

    pub async fn go_on(&self) -> Outcome {
        self.work(Instruction::Continue("Go on.".into())).await
    }

    pub async fn work(&self, instruction: Instruction) -> Outcome {
        let provider = self.provider;
        let url = base_url(provider, &self.model).parse().unwrap();
        let endpoints = vec![Endpoint::new(provider, url, Some(KEY.into()))];
        let engines = Engines {
            endpoints,
            catalog: with_window(self.window),
            ..Engines::default()
        };
        let choice = ModelChoice {
            provider,
            model: provider.default_model().unwrap_or("local").into(),
            effort: None,
        };
        let meter = &mut Meter::new(
            Limits {
                turns: 50,
                dollars: 50.0,
                minutes: 5.0,
            },
            None,
            Usage::default(),
            Default::default(),
        );
        let saved = self.saved.lock().unwrap().clone();
        let toolbox = &mcp::Toolbox::default();
        let job = Job {
            goal: self.goal,
            dialogue: Default::default(),
            instruction,
            saved,
            sandbox: self,
            host: self,
            toolbox,
            meter,
        };
        engines.engine(&choice).unwrap().work(job).await.unwrap()
    }

    pub fn events(&self) -> Vec<Value> {
        self.events.lock().unwrap().clone()
    }

    pub fn mentions(&self, words: &str) -> usize {
        self.events()
            .iter()
            .filter(|event| event.to_string().contains(words))
            .count()
    }
}

#[async_trait]
impl Host for Run {
    async fn objection(&self, _: &pullwright_protocol::Submission) -> Result<Option<String>> {
        Ok(None)
    }

    async fn note_written(&self, _: &str) -> Result<()> {
        Ok(())
    }

    async fn emit(&self, event: Event) -> Result<()> {
        self.events.lock().unwrap().push(json!(event));
        Ok(())
    }

    async fn save(&self, entries: Vec<Value>, _: Files) -> Result<()> {
        self.saved.lock().unwrap().extend(entries);
        Ok(())
    }

    async fn directive(&self) -> Result<Directive> {
        Ok(Directive::Continue)
    }
}

/// The tools that need a sandbox are tested end to end.
#[async_trait]
impl Sandbox for Run {
    async fn spawn(&self, _: &Command) -> Result<Process> {
        bail!("Nothing runs here.")
    }

    async fn close(&self) {}
}

#[tokio::test]
async fn runs_side_by_side_each_get_their_own_replies() {
    let model = FakeModel::start().await;
    model.respond(|request| match request.user_texts().concat() {
        task if task == "Wait." => {
            fake_model::say("Late.").after(std::time::Duration::from_secs(3600))
        }
        task => fake_model::say(task),
    });
    let client = client(Provider::Anthropic, &model.url(), KEY);
    let ask = async |task: &str| {
        let messages = &[Message::User(task.into())];
        let prompt = Prompt {
            system: "",
            tools: &[],
            images: &[],
            messages,
            cache: &RequestCache::default(),
        };
        client.reply(prompt, &|_| ()).await.unwrap().text
    };
    let others = async {
        model.wait_for_requests(1).await;
        futures::future::join_all(["One.", "Two."].map(&ask)).await
    };
    tokio::select! {
        late = ask("Wait.") => panic!("{late}"),
        replies = others => assert_eq!(replies, ["One.", "Two."]),
    }
}
