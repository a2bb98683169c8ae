//! Calls to envd, E2B's agent inside a sandbox.

use anyhow::{Context, Result};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    Config,
    control::{DOMAIN, SandboxInfo},
    events::{self, Events},
    http::{self, Refusal},
};
use crate::Gone;

const PORT: u16 = 49983;

/// A client of one sandbox's envd.
pub(super) struct Envd {
    client: Client,
    url: String,
    id: String,
    token: Option<String>,
    /// Cancelled once the sandbox has ended, or is to.
    pub gone: CancellationToken,
}

impl Envd {
    pub fn new(config: &Config, client: Client, sandbox: &SandboxInfo) -> Self {
        let own_domain = sandbox
            .domain
            .as_deref()
            .filter(|domain| !domain.is_empty());
        let domain = own_domain.or(config.domain.as_deref()).unwrap_or(DOMAIN);
        let url = match &config.sandbox_url {
            Some(url) => url.as_str().trim_end_matches('/').into(),
            None if domain == DOMAIN => format!("https://sandbox.{DOMAIN}"),
            None => format!("https://{PORT}-{}.{domain}", sandbox.id),
        };
        Self {
            client,
            url,
            id: sandbox.id.clone(),
            token: sandbox.token.clone(),
            gone: Default::default(),
        }
    }

    /// Starts a process as `user`, or as the template's ordinary user, and returns its events.
    pub async fn start(&self, message: &Value, user: Option<&str>) -> Result<Events> {
        let mut request = self
            .request(Method::POST, "process.Process/Start")
            .header("Content-Type", "application/connect+json")
            .header("Keepalive-Ping-Interval", events::PING_SECONDS)
            .body(events::frame(message));
        if let Some(user) = user {
            request = request.basic_auth(user, None::<&str>);
        }
        // The request's own timeout would cut the stream too.
        let response = tokio::time::timeout(2 * http::TIMEOUT, self.send(request))
            .await
            .context("E2B did not start a command in time. Try again")??;
        Ok(Events::new(response))
    }

    /// Calls a method of the process service. There is no timeout, since input waits until its
    /// process reads.
    pub async fn call(&self, method: &str, message: Value) -> Result<()> {
        let request = self.request(Method::POST, &format!("process.Process/{method}"));
        self.send(request.json(&message)).await?;
        Ok(())
    }

    /// [`Gone`] if the sandbox has ended, and else `error`. A stream that breaks does not say
    /// which.
    pub async fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let health = self.request(Method::GET, "health").timeout(http::TIMEOUT);
        match self.send(health).await {
            Err(gone) if gone.is::<Gone>() => gone,
            _ => error,
        }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self
            .client
            .request(method, format!("{}/{path}", self.url))
            .header("E2b-Sandbox-Id", &self.id)
            .header("E2b-Sandbox-Port", PORT)
            .header("Connect-Protocol-Version", 1);
        match &self.token {
            Some(token) => request.header("X-Access-Token", token),
            None => request,
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let is_gone =
            |refusal: &Refusal| refusal.status == 502 && refusal.message.contains("was not found");
        let sending = http::send(request, http::Repeat::Unsafe);
        let sent = self.gone.run_until_cancelled(sending).await.ok_or(Gone)?;
        match sent {
            Err(error) if error.downcast_ref().is_some_and(is_gone) => {
                self.gone.cancel();
                Err(Gone.into())
            }
            sent => sent,
        }
    }
}
