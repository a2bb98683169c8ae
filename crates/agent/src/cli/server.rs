//! The host's only server for a CLI: a port inside the sandbox, open to one placeholder.

use std::convert::Infallible;

use anyhow::{Error, Result, anyhow};
use futures::{FutureExt, StreamExt, future::BoxFuture};
use http_body_util::{BodyExt, Full, Limited, combinators::UnsyncBoxBody};
use hyper::{
    Method, Request, StatusCode,
    body::{Bytes, Incoming},
    header::{CONTENT_TYPE, HeaderMap, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use pullwright_sandbox::{
    Gone, Sandbox,
    tunnel::{self, Connections},
};
use serde_json::json;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::{Invocation, broker::ModelRequest};

const MAX_BODY_BYTES: usize = 64 << 20;
/// The most bodies that are held at once, which bounds the memory that a sandbox can take.
const MAX_REQUESTS: usize = 8;

/// How many more ports are tried where one is taken.
const PORT_RETRIES: u32 = 3;

pub type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// The HTTP server that leads a CLI to the broker and to our tools.
pub struct Server<'a> {
    pub port: u16,
    /// The secret that a request has to show in place of a key.
    pub placeholder: String,
    invocation: &'a Invocation<'a>,
    broker: mpsc::Sender<ModelRequest>,
    slots: Semaphore,
}

impl<'a> Server<'a> {
    /// Listens on a random port in the sandbox. Its connections are for [`Self::serve`].
    pub async fn open(
        invocation: &'a Invocation<'a>,
        broker: mpsc::Sender<ModelRequest>,
    ) -> Result<(Self, Connections<'a>)> {
        let (port, connections) = listen(invocation.sandbox).await?;
        let server = Self {
            port,
            placeholder: format!("placeholder-{}", hex::encode(random::<16>()?)),
            invocation,
            broker,
            slots: Semaphore::new(MAX_REQUESTS),
        };
        Ok((server, connections))
    }

    /// Serves connections until the sandbox ends, and returns that as the error.
    pub async fn serve(&self, connections: Connections<'_>) -> Error {
        let serve = |connection| {
            let service =
                service_fn(|request| async { Ok::<_, Infallible>(self.answer(request).await) });
            let served = http1::Builder::new().serve_connection(TokioIo::new(connection), service);
            FutureExt::boxed(async {
                // A connection that breaks is the CLI's concern.
                let _ = served.await;
            })
        };
        FutureExt::boxed(connections.for_each_concurrent(None, serve)).await;
        Gone.into()
    }

    async fn answer(&self, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        if !self.has_placeholder(&head.headers) {
            return refuse(401, "This placeholder is not good here.");
        }
        let path = head.uri.path();
        let model_route = self.invocation.cli.client.relayed_route();
        let is_for_model = path.strip_prefix("/v1/") == Some(model_route);
        if !is_for_model && path != "/mcp" {
            return refuse(404, "This route is not passed on.");
        }
        if head.method != Method::POST {
            return refuse(405, "Only POST is served.");
        }
        let _slot = self.slots.acquire().await;
        let Some(body) = read(body).await else {
            return refuse(413, "The request is too large.");
        };
        if is_for_model {
            self.ask_broker(Request::from_parts(head, body)).await
        } else {
            self.invocation.answer_mcp(&body).await
        }
    }

    fn has_placeholder(&self, headers: &HeaderMap) -> bool {
        ["x-api-key", "authorization"]
            .into_iter()
            .filter_map(|name| headers.get(name)?.to_str().ok())
            .any(|value| value.trim_start_matches("Bearer ") == self.placeholder)
    }

    async fn ask_broker(&self, request: Request<Bytes>) -> Response {
        let (responder, response) = oneshot::channel();
        let _ = self.broker.send(ModelRequest { request, responder }).await;
        match response.await {
            Ok(response) => response,
            Err(_) => refuse(
                self.invocation.cli.vendor.final_status,
                "The work has ended.",
            ),
        }
    }
}

/// A request's body, or `None` if it is too large or breaks off.
fn read(body: Incoming) -> BoxFuture<'static, Option<Bytes>> {
    Box::pin(FutureExt::map(
        Limited::new(body, MAX_BODY_BYTES).collect(),
        |body| Some(body.ok()?.to_bytes()),
    ))
}

/// Listens on a free port in the sandbox.
async fn listen(sandbox: &dyn Sandbox) -> Result<(u16, Connections<'_>)> {
    let mut retries = 0;
    loop {
        // Any port may be the repository's own, and these are below the ones that the kernel hands
        // out.
        let port = 20_000 + u16::from_le_bytes(random()?) % 7000;
        match tunnel::listen(sandbox, port).await {
            Ok(connections) => return Ok((port, connections)),
            Err(error) if error.is::<Gone>() => return Err(error),
            Err(_) if retries < PORT_RETRIES => retries += 1,
            Err(error) => {
                let remedy = "The key cannot be kept out of a sandbox without perl. Install it";
                return Err(error.context(remedy));
            }
        }
    }
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes)
        .map_err(|_| anyhow!("The system gives no random numbers."))?;
    Ok(bytes)
}

/// A JSON response.
pub fn respond(status: u16, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()).boxed_unsync());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// An error response, in a shape that both CLIs read.
pub fn refuse(status: u16, message: &str) -> Response {
    respond(
        status,
        json!({"type": "error", "error": {"type": "refused", "message": message}}).to_string(),
    )
}
