//! One try of one request.

use std::{error::Error, time::Duration};

use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    header::{self, HeaderMap},
};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::failure::{Auth, Failure};

const API_VERSION: &str = "2022-11-28";

/// How many requests a chain of redirects may take.
const MOST_HOPS: usize = 4;

/// An HTTP client that follows redirects by hand, so that it decides where a token goes.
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

    /// The JSON of the reply to an API request.
    pub async fn send(
        &self,
        token: Option<&SecretString>,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Value, Failure> {
        let (_, reply) = self.exchange(token, method, url, body).await?;
        Ok(reply)
    }

    /// The headers and the JSON of the reply to an API request. A renamed repository redirects, which
    /// is followed on the same server alone.
    pub async fn exchange(
        &self,
        token: Option<&SecretString>,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<(HeaderMap, Value), Failure> {
        let mut url = Url::parse(url).map_err(|error| Failure::Unexpected(error.to_string()))?;
        for _ in 0..MOST_HOPS {
            let request = self.api_request(token, method, &url, body);
            let response = request
                .send()
                .await
                .map_err(|error| unreachable(&url, &error))?;
            if let Some(target) = redirect_target(&url, &response)
                && target.origin() == url.origin()
            {
                url = target;
                continue;
            }
            let status = response.status();
            let headers = response.headers().clone();
            let text = response
                .text()
                .await
                .map_err(|error| unreachable(&url, &error))?;
            let reply = serde_json::from_str(&text).unwrap_or_default();
            return match Failure::in_reply(self.auth, status, &headers, &reply) {
                Some(failure) => Err(failure),
                None => Ok((headers, reply)),
            };
        }
        Err(Failure::Unexpected("it redirects without end".into()))
    }

    fn api_request(
        &self,
        token: Option<&SecretString>,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
    ) -> RequestBuilder {
        let mut request = self
            .http
            .request(method.clone(), url.clone())
            .header(header::ACCEPT, self.accept)
            .header("x-github-api-version", API_VERSION);
        if let Some(token) = token {
            request = request.bearer_auth(token.expose_secret());
        }
        match body {
            Some(body) => request.json(body),
            // GitHub wants a length on every write.
            None if method != Method::GET => request.header(header::CONTENT_LENGTH, 0),
            None => request,
        }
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
        for _ in 0..MOST_HOPS {
            let mut request = self.http.get(url.clone()).timeout(limit);
            if let Some(token) = token {
                request = request.bearer_auth(token.expose_secret());
            }
            let response = request
                .send()
                .await
                .map_err(|error| unreachable(&url, &error))?;
            let Some(target) = redirect_target(&url, &response).filter(&may_follow) else {
                return Ok(response);
            };
            let is_rename = response.status() == StatusCode::MOVED_PERMANENTLY
                && target.origin() == url.origin();
            if !is_rename {
                token = None;
            }
            url = target;
        }
        Err(Failure::Unexpected("it redirects without end".into()))
    }
}

/// Where the response from `url` redirects to, if it does.
fn redirect_target(url: &Url, response: &Response) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    url.join(location).ok()
}

/// A reply as a `T`. One of another shape is a failure.
pub fn parse<T: DeserializeOwned>(value: Value) -> Result<T, Failure> {
    serde_json::from_value(value).map_err(|error| Failure::Unexpected(error.to_string()))
}

/// The value at a JSON pointer. What is absent reads as null.
pub fn field<T: DeserializeOwned>(value: &Value, pointer: &str) -> Result<T, Failure> {
    parse(value.pointer(pointer).cloned().unwrap_or_default())
}

/// The failure for a broken connection. It names only the server, since the rest of a download's URL
/// is a secret.
pub fn unreachable(url: &Url, error: &dyn Error) -> Failure {
    Failure::Unreachable {
        server: url.origin().ascii_serialization(),
        cause: root_cause(error),
    }
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
