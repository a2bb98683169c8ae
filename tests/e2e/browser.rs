//! What a browser does, without one: cookies, requests and WebSockets.

use std::{collections::BTreeMap, time::Duration};

use fake_github::{Issue, Repo};
use futures::{SinkExt, StreamExt};
use reqwest::{Method, Response};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async,
    tungstenite::{Error, Message, client::IntoClientRequest},
};

use crate::{server::Server, world::*};

pub const OPERATOR_TOKEN: &str = "invented-operator-token";

impl World {
    /// People sign in with GitHub. `acme/widgets` is private: alice writes, bob reads, and mallory has no access.
    pub async fn with_sign_in() -> (Self, Repo, Issue) {
        let (mut world, repo, issue) = Self::with_app().await;
        world.set("PULLWRIGHT_TOKEN", OPERATOR_TOKEN);
        world.set("GITHUB_CLIENT_ID", fake_github::CLIENT_ID);
        world.set("GITHUB_CLIENT_SECRET", fake_github::CLIENT_SECRET);
        world.set("PULLWRIGHT_ALLOWED_USERS", "Alice, bob,mallory,acme");
        repo.make_private();
        repo.collaborator("bob", "read");
        (world, repo, issue)
    }
}

#[derive(Clone)]
pub struct Browser {
    pub url: String,
    pub cookies: BTreeMap<String, String>,
    pub origin: String,
}

impl Browser {
    pub fn new(server: &Server) -> Self {
        Self {
            url: server.url.clone(),
            cookies: BTreeMap::new(),
            origin: server.url.clone(),
        }
    }

    pub async fn operator(server: &Server) -> Self {
        let mut browser = Self::new(server);
        assert_eq!(
            browser
                .visit(&format!("/auth/token?token={OPERATOR_TOKEN}"))
                .await,
            "/"
        );
        browser
    }

    pub async fn person(world: &World, server: &Server, login: &str) -> Self {
        let mut browser = Self::new(server);
        assert_eq!(browser.sign_in(world, Some(login)).await, "/");
        browser
    }

    /// Returns where it lands.
    pub async fn sign_in(&mut self, world: &World, login: Option<&str>) -> String {
        let callback = self.go_to_github(world, login).await;
        self.visit(&callback).await
    }

    /// Returns the path that GitHub sends the browser back to.
    pub async fn go_to_github(&mut self, world: &World, login: Option<&str>) -> String {
        world.github.sign_in_as(login);
        let back = client()
            .get(self.visit("/auth/github/login").await)
            .send()
            .await
            .unwrap();
        back.headers()["location"]
            .to_str()
            .unwrap()
            .strip_prefix(&self.url)
            .unwrap()
            .into()
    }

    /// Keeps the cookies, and returns where it is redirected.
    pub async fn visit(&mut self, path: &str) -> String {
        let response = self.send(Method::GET, path, &Value::Null).await;
        self.keep_cookies(&response);
        response.headers()["location"].to_str().unwrap().into()
    }

    pub fn keep_cookies(&mut self, response: &Response) {
        for cookie in response
            .headers()
            .get_all("set-cookie")
            .iter()
            .map(|value| value.to_str().unwrap())
        {
            assert!(
                cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax"),
                "{cookie}"
            );
            let (name, value) = cookie.split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.into(), value.into());
        }
    }

    pub fn cookie_header(&self) -> String {
        Vec::from_iter(
            self.cookies
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        )
        .join("; ")
    }

    pub async fn send(&self, method: Method, path: &str, body: &Value) -> Response {
        let request = client().request(method, format!("{}{path}", self.url));
        let request = request
            .header("cookie", self.cookie_header())
            .header("origin", &self.origin);
        if body.is_null() {
            request
        } else {
            request.json(body)
        }
        .send()
        .await
        .unwrap()
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        let response = self.send(Method::GET, path, &Value::Null).await;
        (
            response.status().as_u16(),
            response.json().await.unwrap_or_default(),
        )
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        let response = self.send(Method::POST, path, &body).await;
        (
            response.status().as_u16(),
            response.json().await.unwrap_or_default(),
        )
    }

    /// The error is the status of a refused upgrade.
    pub async fn connect(&self, session: &str) -> Result<Socket, u16> {
        let mut request = format!("{}/ws/agent/{session}", self.url.replace("http", "ws"))
            .into_client_request()
            .unwrap();
        request
            .headers_mut()
            .insert("cookie", self.cookie_header().parse().unwrap());
        request
            .headers_mut()
            .insert("origin", self.origin.parse().unwrap());
        let mut socket = match connect_async(request).await {
            Ok((stream, _)) => Socket {
                stream,
                seen: Vec::new(),
            },
            Err(Error::Http(response)) => return Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        };
        assert_eq!(socket.next().await["type"], "connected");
        Ok(socket)
    }
}

pub struct Socket {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    /// The stored events so far.
    pub seen: Vec<Value>,
}

impl Socket {
    pub async fn say(&mut self, message: impl ToString) {
        self.stream
            .send(Message::text(message.to_string()))
            .await
            .unwrap();
    }

    pub async fn start_issue(&mut self) {
        self.say(json!({"type": "start", "repo_url": "acme/widgets", "issue": {"number": 7}}))
            .await;
    }

    async fn next(&mut self) -> Value {
        loop {
            let message = tokio::time::timeout(Duration::from_secs(60), self.stream.next()).await;
            if let Message::Text(text) = message
                .unwrap_or_else(|_| panic!("silence after {:?}", self.seen))
                .unwrap()
                .unwrap()
            {
                let event: Value = serde_json::from_str(&text).unwrap();
                self.seen.extend(event.get("seq").map(|_| event.clone()));
                return event;
            }
        }
    }

    /// Reads on to the next event of this type or step.
    pub async fn until(&mut self, kind: &str) -> Value {
        loop {
            let event = self.next().await;
            if event["type"] == kind || event["step"] == kind && kind != "done" {
                return event;
            }
            assert_ne!(event["type"], "error", "{event}");
        }
    }

    /// Sends a message, and returns why it was refused.
    pub async fn refused(&mut self, message: impl ToString) -> String {
        self.say(message).await;
        let error = self.until("error").await;
        assert_eq!(error.get("seq"), None, "{error}");
        error["message"].as_str().unwrap().into()
    }

    pub fn run_id(&self) -> String {
        self.seen[0]["run_id"].as_str().unwrap().into()
    }
}
