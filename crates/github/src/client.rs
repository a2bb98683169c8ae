//! Authenticated requests. Octocrab carries them; we read the replies, since its errors drop the
//! headers that tell a rate limit from a missing permission.

use std::{error::Error, time::Duration};

use anyhow::{Context, ensure};
use backon::Retryable;
use http::{Method, header};
use octocrab::Octocrab;
use pullwright_protocol::RepoName;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use crate::{
    Endpoints,
    failure::{BACKOFF, Failure},
};

#[derive(Clone)]
pub struct GitHub {
    endpoints: Endpoints,
    octocrab: Octocrab,
    token: SecretString,
}

impl GitHub {
    /// Acts as the person who owns `token`. Needs a Tokio runtime.
    pub fn with_token(endpoints: Endpoints, token: SecretString) -> anyhow::Result<Self> {
        let token = token.expose_secret().trim();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "GITHUB_TOKEN is empty, or holds characters that no token has: copy it again"
        );
        let http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(30))
            .redirect(reqwest::redirect::Policy::none())
            .build()?;
        let octocrab = Octocrab::builder()
            .add_header(header::USER_AGENT, "pullwright".into())
            .build_with_reqwest(http)?;
        Ok(Self { endpoints, octocrab, token: token.into() })
    }

    pub fn endpoints(&self) -> &Endpoints {
        &self.endpoints
    }

    /// The token for everything that concerns `repo`: git's password, and the API's.
    pub async fn git_token(&self, _repo: &RepoName) -> anyhow::Result<SecretString> {
        Ok(self.token.clone())
    }

    /// Whose token this is.
    pub async fn login(&self) -> anyhow::Result<String> {
        let reply = self.read(&self.token, &format!("{}/user", self.endpoints.api), None).await;
        let user = reply.map_err(|failure| match failure {
            Failure::NoRepository => Failure::Unexpected("404 Not Found".into()),
            other => other,
        })?;
        Ok(parse(user["login"].clone())?)
    }

    /// The `data` of a query's reply.
    pub(crate) async fn graphql(
        &self,
        repo: &RepoName,
        query: &str,
        variables: &Value,
    ) -> anyhow::Result<Value> {
        let body = json!({ "query": query, "variables": variables });
        let mut reply = self.read(&self.git_token(repo).await?, &self.endpoints.graphql, Some(&body)).await?;
        reply.get_mut("data").map(Value::take).context(Failure::Unexpected("it has no data".into()))
    }

    /// A request that changes nothing, and so can be repeated.
    pub(crate) async fn read(
        &self,
        token: &SecretString,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Value, Failure> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        (|| self.send(token, &method, url, body)).retry(BACKOFF).adjust(Failure::delay).await
    }

    /// One try. A renamed repository redirects, which is followed on the same server alone.
    pub(crate) async fn send(
        &self,
        token: &SecretString,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Value, Failure> {
        let mut url = Url::parse(url).map_err(|error| Failure::Unexpected(error.to_string()))?;
        let origin = url.origin();
        let unreachable = |error: octocrab::Error| Failure::Unreachable {
            server: origin.ascii_serialization(),
            cause: root_cause(&error),
        };
        for _ in 0..4 {
            let request = http::Request::builder()
                .method(method)
                .uri(url.as_str())
                .header(header::ACCEPT, "application/vnd.github+json")
                .header(header::AUTHORIZATION, format!("Bearer {}", token.expose_secret()));
            let request = self.octocrab.build_request(request, body).map_err(unreachable)?;
            let response = self.octocrab.execute(request).await.map_err(unreachable)?;
            let (status, headers) = (response.status(), response.headers().clone());
            let location = headers.get(header::LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            if let Some(to) = location.filter(|to| status.is_redirection() && to.origin() == origin) {
                url = to;
                continue;
            }
            let text = self.octocrab.body_to_string(response).await.map_err(unreachable)?;
            let reply = serde_json::from_str(&text).unwrap_or_default();
            return Failure::in_reply(status, &headers, &reply).map_or(Ok(reply), Err);
        }
        Err(Failure::Unexpected("it redirects without end".into()))
    }
}

pub fn parse<T: DeserializeOwned>(value: Value) -> Result<T, Failure> {
    serde_json::from_value(value).map_err(|error| Failure::Unexpected(error.to_string()))
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
