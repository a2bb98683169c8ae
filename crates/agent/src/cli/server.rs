//! The host's one door for a CLI: a port inside the sandbox, open to one placeholder.

use std::convert::Infallible;

use anyhow::{Error, Result, anyhow};
use futures::{FutureExt, StreamExt, future::BoxFuture};
use http_body_util::{BodyExt, Full, Limited, combinators::UnsyncBoxBody};
use hyper::{
    Method, Request, StatusCode,
    body::{Bytes, Incoming},
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use pullwright_sandbox::{
    Gone,
    tunnel::{self, Connections},
};
use serde_json::json;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::Work;

const MAX_BODY_BYTES: usize = 64 << 20;
/// Bounds the memory that requests from a sandbox can take.
const MAX_REQUESTS: usize = 8;

pub type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;
/// A request for the model, and where its answer goes.
pub type Asked = (Request<Bytes>, oneshot::Sender<Response>);

pub struct Server<'a> {
    pub port: u16,
    pub placeholder: String,
    work: &'a Work<'a>,
    broker: mpsc::Sender<Asked>,
    room: Semaphore,
}

impl<'a> Server<'a> {
    pub async fn open(
        work: &'a Work<'a>,
        broker: mpsc::Sender<Asked>,
    ) -> Result<(Self, Connections<'a>)> {
        let mut tries = 0;
        loop {
            let mut random = [0; 18];
            aws_lc_rs::rand::fill(&mut random)
                .map_err(|_| anyhow!("The system gives no random numbers."))?;
            // Any port may be the repository's own, and these are below the ones that the kernel hands out.
            let port = 20_000 + u16::from_le_bytes([random[0], random[1]]) % 7000;
            let placeholder = format!("placeholder-{}", hex::encode(&random[2..]));
            match tunnel::listen(work.sandbox, port).await {
                Ok(connections) => {
                    let room = Semaphore::new(MAX_REQUESTS);
                    return Ok((
                        Self {
                            port,
                            placeholder,
                            work,
                            broker,
                            room,
                        },
                        connections,
                    ));
                }
                Err(error) if error.is::<Gone>() => return Err(error),
                Err(_) if tries < 3 => tries += 1,
                Err(error) => {
                    return Err(error.context(
                        "The key cannot be kept out of a sandbox without perl. Install it",
                    ));
                }
            }
        }
    }

    /// Ends only with the sandbox.
    pub async fn serve(&self, connections: Connections<'_>) -> Error {
        let serve = |connection| {
            let service =
                service_fn(|request| async { Ok::<_, Infallible>(self.answer(request).await) });
            let served = http1::Builder::new().serve_connection(TokioIo::new(connection), service);
            FutureExt::boxed(async { drop(served.await) })
        };
        FutureExt::boxed(connections.for_each_concurrent(None, serve)).await;
        Gone.into()
    }

    async fn answer(&self, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let shown =
            ["x-api-key", "authorization"].map(|name| head.headers.get(name)?.to_str().ok());
        if !shown
            .iter()
            .flatten()
            .any(|shown| shown.trim_start_matches("Bearer ") == self.placeholder)
        {
            return refuse(401, "This placeholder is not good here.");
        }
        let is_model =
            head.uri.path().strip_prefix("/v1/") == Some(self.work.cli.client.relayed_route());
        if !is_model && head.uri.path() != "/mcp" {
            return refuse(404, "This route is not passed on.");
        } else if head.method != Method::POST {
            return refuse(405, "Only POST is served.");
        }
        let _room = self.room.acquire().await;
        let Some(body) = read(body).await else {
            return refuse(413, "The request is too large.");
        };
        if !is_model {
            return self.work.answer_mcp(&body).await;
        }
        let (sender, answer) = oneshot::channel();
        let _ = self
            .broker
            .send((Request::from_parts(head, body), sender))
            .await;
        answer
            .await
            .unwrap_or_else(|_| refuse(self.work.cli.vendor.final_status, "The work has ended."))
    }
}

fn read(body: Incoming) -> BoxFuture<'static, Option<Bytes>> {
    Box::pin(FutureExt::map(
        Limited::new(body, MAX_BODY_BYTES).collect(),
        |body| Some(body.ok()?.to_bytes()),
    ))
}

pub fn respond(status: u16, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()).boxed_unsync());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// In a shape that both CLIs read.
pub fn refuse(status: u16, message: &str) -> Response {
    respond(
        status,
        json!({"type": "error", "error": {"type": "refused", "message": message}}).to_string(),
    )
}
