//! Serves a folder over HTTP, and records what it is asked. It also stands in for an operator's proxy.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use axum::{Router, extract::Request, http::StatusCode};
use tokio::net::TcpListener;

pub struct FileServer {
    /// `host:port`.
    pub place: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl FileServer {
    pub async fn start(folder: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let place = listener.local_addr().unwrap().to_string();
        let log = requests.clone();
        let serve = async move |request: Request| {
            let login = request
                .headers()
                .get("proxy-authorization")
                .map_or("", |login| login.to_str().unwrap());
            log.lock().unwrap().push(
                format!("{} {} {login}", request.method(), request.uri())
                    .trim()
                    .into(),
            );
            std::fs::read(folder.join(request.uri().path().trim_start_matches('/')))
                .map_err(|_| StatusCode::NOT_FOUND)
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(serve)).into_future());
        Self { place, requests }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
