//! A scripted model on the loopback interface that speaks Anthropic Messages, OpenAI Responses and
//! Chat Completions. It streams in small pieces, and refuses what the real services refuse.
//!
//! ```text
//! let model = FakeModel::start().await;
//! model.script([call("read_file", json!({"path": "a.txt"})), say("It says hello.")]);
//! // Point a client at `model.url()`, with `KEY`.
//! assert_eq!(model.requests()[1].last_result(), "hello");
//! model.assert_finished();
//! ```

mod anthropic;
mod cache;
mod chat;
mod image;
mod request;
mod responses;
mod server;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub use request::Request;
use server::Shared;
pub use turn::{Turn, call, hang, rate_limited, raw, refusal, say, spending_cap, status};

/// The only key that is accepted. Chat Completions also accepts none, as local servers do.
pub const KEY: &str = "sk-invented-for-tests-0123456789";

pub struct FakeModel {
    url: String,
    state: Shared,
    server: JoinHandle<()>,
}

impl FakeModel {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|socket| {
            let _ = socket.set_nodelay(true);
        });
        let state = Shared::default();
        let routes = server::routes(state.clone());
        let server = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, state, server }
    }

    /// Without `/v1`.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Appends turns. Each request that is not refused takes one.
    pub fn script(&self, turns: impl IntoIterator<Item = Turn>) {
        self.state.lock().unwrap().script.extend(turns);
    }

    /// Answers whenever the script is empty, so that runs side by side each get replies of their own.
    pub fn respond(&self, responder: impl Fn(&Request) -> Turn + Send + Sync + 'static) {
        self.state.lock().unwrap().responder = Some(Arc::new(responder));
    }

    /// Refuses longer prompts, at four bytes of request for a token, and 1,000 tokens for an image.
    pub fn context(&self, tokens: u64) {
        self.state.lock().unwrap().context = Some(tokens);
    }

    /// Refuses every request that holds an image. That, like a broken image, fails no test by itself.
    pub fn blind(&self) {
        self.state.lock().unwrap().is_blind = true;
    }

    /// Answers longer prompts, but reports having read only this much, as Ollama does.
    pub fn silently_truncate(&self, tokens: u64) {
        self.state.lock().unwrap().truncate_at = Some(tokens);
    }

    /// Reports what a provider's prompt cache would serve.
    pub fn cache(&self) {
        self.state.lock().unwrap().cache = Some(Default::default());
    }

    /// Refuses a request that asks for a longer reply.
    pub fn limit_output(&self, tokens: u64) {
        self.state.lock().unwrap().output_limit = Some(tokens);
    }

    /// Names these in its list of models.
    pub fn list(&self, models: &[&'static str]) {
        self.state.lock().unwrap().models = models.to_vec();
    }

    /// The values of a header in the latest request for a reply.
    pub fn header(&self, name: &str) -> Vec<String> {
        let state = self.state.lock().unwrap();
        let values = state.headers.get_all(name).into_iter();
        values.map(|value| value.to_str().unwrap().into()).collect()
    }

    /// The latest 1,000 requests for a reply, refused ones included.
    pub fn requests(&self) -> Vec<Request> {
        let kept = self.state.lock().unwrap().requests.clone();
        kept.into_iter()
            .map(|(protocol, raw)| protocol.read(raw.to_string(), None).0)
            .collect()
    }

    /// Of all requests so far.
    pub fn request_count(&self) -> usize {
        self.state.lock().unwrap().count
    }

    pub async fn wait_for_requests(&self, count: usize) {
        let arrived = async {
            while self.request_count() < count {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let in_time = tokio::time::timeout(Duration::from_secs(60), arrived)
            .await
            .is_ok();
        assert!(
            in_time,
            "only {} of {count} requests arrived",
            self.request_count()
        );
    }

    /// The script is used up, and no request was malformed or came after its end.
    #[track_caller]
    pub fn assert_finished(&self) {
        let state = self.state.lock().unwrap();
        let refused = state.refused.clone();
        let left = state.script.clone();
        drop(state);
        assert!(
            refused.is_empty(),
            "the model refused requests: {refused:#?}"
        );
        assert!(left.is_empty(), "turns were never asked for: {left:#?}");
    }
}

impl Drop for FakeModel {
    fn drop(&mut self) {
        self.server.abort();
    }
}
