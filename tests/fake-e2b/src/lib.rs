//! A stand-in for E2B: its control plane and its agent, envd, on one loopback port.
//! Commands really run, each sandbox's in namespaces of their own.

mod control;
mod envd;
mod machine;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Json,
    extract::{DefaultBodyLimit, Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet, time::Instant};

use crate::machine::Machine;

pub const KEY: &str = "e2b_00112233445566778899aabbccddeeff00112233";

pub struct FakeE2b {
    url: String,
    cloud: Shared,
    _tasks: JoinSet<()>,
}

#[derive(Default)]
struct Cloud {
    running: BTreeMap<String, Sandbox>,
    created: Vec<Value>,
    requests: Vec<String>,
    rate_limited: usize,
    is_old: bool,
    has_fixed_memory: bool,
    skipped: Duration,
}

struct Sandbox {
    machine: Arc<Machine>,
    metadata: Value,
    ends: Instant,
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.machine.stop();
    }
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Cloud>>);

impl Shared {
    /// The state, without what has expired.
    fn lock(&self) -> MutexGuard<'_, Cloud> {
        let mut cloud = self.0.lock().unwrap();
        let now = cloud.now();
        cloud.running.retain(|_, sandbox| sandbox.ends > now);
        cloud
    }
}

impl Cloud {
    fn now(&self) -> Instant {
        Instant::now() + self.skipped
    }
}

impl FakeE2b {
    pub async fn start() -> Self {
        let cloud = Shared::default();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = control::routes()
            .merge(envd::routes(&cloud))
            .layer(DefaultBodyLimit::disable())
            .layer(middleware::from_fn_with_state(cloud.clone(), record))
            .with_state(cloud.clone());
        let listener = axum::serve::ListenerExt::tap_io(listener, |socket| {
            let _ = socket.set_nodelay(true);
        });
        let mut tasks = JoinSet::new();
        let expiring = cloud.clone();
        tasks.spawn(async move { axum::serve(listener, routes).await.unwrap() });
        tasks.spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_millis(100)).await;
                // Taking the lock ends the sandboxes whose time is up.
                drop(expiring.lock());
            }
        });
        Self {
            url,
            cloud,
            _tasks: tasks,
        }
    }

    /// For both `E2B_API_URL` and `E2B_SANDBOX_URL`.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// From now on, templates accept only their own size.
    pub fn fix_memory(&self) {
        self.cloud.lock().has_fixed_memory = true;
    }

    pub fn running(&self) -> usize {
        self.cloud.lock().running.len()
    }

    /// The body of each request that made a sandbox.
    pub fn created(&self) -> Vec<Value> {
        self.cloud.lock().created.clone()
    }

    /// Each as `METHOD /path`.
    pub fn requests(&self) -> Vec<String> {
        self.cloud.lock().requests.clone()
    }

    pub fn expire_all(&self) {
        self.cloud.lock().running.clear();
    }

    /// Moves the clock that sandboxes expire by.
    pub fn skip(&self, time: Duration) {
        self.cloud.lock().skipped += time;
    }

    /// Answers that many requests, of any kind, with 429.
    pub fn rate_limit_next(&self, requests: usize) {
        self.cloud.lock().rate_limited = requests;
    }

    /// Acts as a self-hosted installation from before `POST /v2/sandboxes`.
    pub fn act_old(&self) {
        self.cloud.lock().is_old = true;
    }
}

impl Drop for FakeE2b {
    fn drop(&mut self) {
        self.expire_all();
    }
}

async fn record(State(cloud): State<Shared>, request: Request, next: Next) -> Response {
    {
        let mut cloud = cloud.lock();
        cloud
            .requests
            .push(format!("{} {}", request.method(), request.uri().path()));
        if cloud.rate_limited > 0 {
            cloud.rate_limited -= 1;
            return (
                [("retry-after", "0")],
                Refusal(429, "Rate limit exceeded".into()),
            )
                .into_response();
        }
    }
    next.run(request).await
}

struct Refusal(u16, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json!({"code": self.0, "message": self.1});
        (StatusCode::from_u16(self.0).unwrap(), Json(body)).into_response()
    }
}

fn header<'a>(headers: &'a axum::http::HeaderMap, name: &str) -> &'a str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}
