//! One try of one request.

use std::{error::Error, time::Duration};

use reqwest::Response;
use reqwest::{
    Method,
    header::{self, HeaderMap},
};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::failure::{Auth, Failure};

const API_VERSION: &str = "2022-11-28";

#[derive(Clone)]
pub struct Transport {
    http: reqwest::Client,
    pub auth: Auth,
    pub accept: &'static str,
}

impl Transport {
    pub fn new(auth: Auth) -> anyhow::Result<Self> {
        let http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(30))
            .user_agent("pullwright")
            .redirect(reqwest::redirect::Policy::none())
            .build()?;
        Ok(Self {
            http,
            auth,
            accept: "application/vnd.github+json",
        })
    }

    pub async fn send(
        &self,
        token: Option<&SecretString>,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Value, Failure> {
        Ok(self.exchange(token, method, url, body).await?.1)
    }

    /// A renamed repository redirects, which is followed on the same server alone.
    pub async fn exchange(
        &self,
        token: Option<&SecretString>,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<(HeaderMap, Value), Failure> {
        let mut url = Url::parse(url).map_err(|error| Failure::Unexpected(error.to_string()))?;
        let first = url.clone();
        let unreachable = |error: reqwest::Error| unreachable(&first, &error);
        for _ in 0..4 {
            let request = self
                .http
                .request(method.clone(), url.clone())
                .header(header::ACCEPT, self.accept);
            let mut request = request.header("x-github-api-version", API_VERSION);
            if let Some(token) = token {
                request = request.bearer_auth(token.expose_secret());
            }
            request = match body {
                Some(body) => request.json(body),
                // GitHub wants a length on every write.
                None if method != Method::GET => request.header(header::CONTENT_LENGTH, 0),
                None => request,
            };
            let response = request.send().await.map_err(unreachable)?;
            let (status, headers) = (response.status(), response.headers().clone());
            let location = headers
                .get(header::LOCATION)
                .and_then(|to| url.join(to.to_str().ok()?).ok());
            if let Some(to) =
                location.filter(|to| status.is_redirection() && to.origin() == first.origin())
            {
                url = to;
                continue;
            }
            let text = response.text().await.map_err(unreachable)?;
            let reply = serde_json::from_str(&text).unwrap_or_default();
            return Failure::in_reply(self.auth, status, &headers, &reply)
                .map_or(Ok((headers, reply)), Err);
        }
        Err(Failure::Unexpected("it redirects without end".into()))
    }

    /// A reply of any status whose body is yet to be read, within `limit`. Only redirects that `may_follow`
    /// admits are followed, and the token goes no further than to a repository's new name.
    pub async fn download(
        &self,
        mut token: Option<&SecretString>,
        mut url: Url,
        limit: Duration,
        may_follow: impl Fn(&Url) -> bool,
    ) -> Result<Response, Failure> {
        for _ in 0..4 {
            let mut request = self.http.get(url.clone()).timeout(limit);
            if let Some(token) = token {
                request = request.bearer_auth(token.expose_secret());
            }
            let response = request
                .send()
                .await
                .map_err(|error| unreachable(&url, &error))?;
            let to = response
                .headers()
                .get(header::LOCATION)
                .and_then(|to| url.join(to.to_str().ok()?).ok());
            let Some(to) = to.filter(|to| response.status().is_redirection() && may_follow(to))
            else {
                return Ok(response);
            };
            token = token.filter(|_| response.status() == 301 && to.origin() == url.origin());
            url = to;
        }
        Err(Failure::Unexpected("it redirects without end".into()))
    }
}

pub fn parse<T: DeserializeOwned>(value: Value) -> Result<T, Failure> {
    serde_json::from_value(value).map_err(|error| Failure::Unexpected(error.to_string()))
}

/// The value at a JSON pointer. What is absent reads as null.
pub fn field<T: DeserializeOwned>(value: &Value, pointer: &str) -> Result<T, Failure> {
    parse(value.pointer(pointer).cloned().unwrap_or_default())
}

/// It names only the server, since the rest of a download's URL is a secret.
pub fn unreachable(url: &Url, error: &dyn Error) -> Failure {
    Failure::Unreachable {
        server: url.origin().ascii_serialization(),
        cause: root_cause(error),
    }
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
