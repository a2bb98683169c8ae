//! An HTTP proxy in the host: a sandbox's only way out.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::{Stream, StreamExt};
use http_body_util::{Either, Empty, Full};
use hyper::{
    Method, Request, Response, StatusCode, Uri,
    body::{Body, Bytes, Incoming},
    client::conn::http1 as client,
    header,
    server::conn::http1 as server,
    service::service_fn,
    upgrade,
};
use hyper_util::{client::proxy::matcher::Intercept, rt::TokioIo};
use tokio::{
    io::{AsyncRead, AsyncWrite, copy_bidirectional},
    net::{TcpStream, lookup_host},
    sync::Semaphore,
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Network, Reach,
    rules::{canonical, is_public},
};

const MAX_CONNECTIONS: usize = 128;
const MAX_REFUSALS: usize = 10;
const CONNECT_TIME: Duration = Duration::from_secs(20);

type Reply = Response<Either<Incoming, Full<Bytes>>>;

/// Serves one sandbox, until it is dropped.
pub struct Proxy {
    gate: Arc<Gate>,
    _running: DropGuard,
}

struct Gate {
    network: Network,
    refusals: Mutex<BTreeSet<String>>,
    closed: CancellationToken,
}

impl Proxy {
    pub fn start<C>(network: &Network, connections: impl Stream<Item = C> + Send + 'static) -> Self
    where
        C: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let closed = CancellationToken::new();
        let gate = Arc::new(Gate {
            network: network.clone(),
            refusals: Mutex::default(),
            closed: closed.clone(),
        });
        let accept = {
            let (gate, slots) = (gate.clone(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
            async move {
                let (mut connections, mut served) = (std::pin::pin!(connections), JoinSet::new());
                while let (Ok(slot), Some(connection)) = (
                    slots.clone().acquire_owned().await,
                    connections.next().await,
                ) {
                    while served.try_join_next().is_some() {}
                    let (gate, slot) = (gate.clone(), Arc::new(slot));
                    let service =
                        service_fn(move |request| gate.clone().answer(request, slot.clone()));
                    served.spawn(
                        server::Builder::new()
                            .serve_connection(TokioIo::new(connection), service)
                            .with_upgrades(),
                    );
                }
            }
        };
        tokio::spawn(closed.clone().run_until_cancelled_owned(accept));
        Self {
            gate,
            _running: closed.drop_guard(),
        }
    }

    /// Since the last call. Most programs do not show a proxy's words, so whoever ran them should.
    pub fn take_refusals(&self) -> Vec<String> {
        Vec::from_iter(std::mem::take(
            &mut *self
                .gate
                .refusals
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        ))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("The network policy refused {0}: {1}. The operator can add it to [sandbox] allow_hosts.")]
struct Refused(String, &'static str);

impl Gate {
    /// A tunnel keeps `slot` for as long as it is open.
    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        slot: impl Send + 'static,
    ) -> Result<Reply, Infallible> {
        Ok(self.forward(request, slot).await.unwrap_or_else(|error| {
            let mut refusals = self.refusals.lock().unwrap_or_else(PoisonError::into_inner);
            if error.is::<Refused>() && refusals.len() < MAX_REFUSALS {
                refusals.insert(error.to_string());
            }
            let mut reply = Response::new(Either::Right(format!("{error:#}\n").into()));
            *reply.status_mut() = if error.is::<Refused>() {
                StatusCode::FORBIDDEN
            } else {
                StatusCode::BAD_GATEWAY
            };
            reply
        }))
    }

    async fn forward(
        &self,
        mut request: Request<Incoming>,
        slot: impl Send + 'static,
    ) -> Result<Reply> {
        let is_tunnel = request.method() == Method::CONNECT;
        ensure!(
            is_tunnel || request.uri().scheme_str() == Some("http"),
            "This is a proxy for http:// and CONNECT."
        );
        let host = request
            .uri()
            .host()
            .and_then(canonical)
            .filter(|host| host.len() < 256)
            .context("A bad host.")?;
        let port = request.uri().port_u16().unwrap_or(80);
        let target: Uri = format!(
            "{}://{host}:{port}",
            if is_tunnel { "https" } else { "http" }
        )
        .parse()?;
        let upstream = self.network.upstream.matcher().intercept(&target);
        let connecting = timeout(CONNECT_TIME, self.connect(&host, port, upstream.as_ref())).await;
        let stream = connecting.unwrap_or_else(|_| Err(anyhow!("{host} did not answer.")))?;
        stream.set_nodelay(true)?;

        if !is_tunnel {
            let authority = if port == 80 {
                host
            } else {
                format!("{host}:{port}")
            };
            let path = request
                .uri()
                .path_and_query()
                .map_or("/", |path| path.as_str());
            let uri = if upstream.is_some() {
                format!("http://{authority}{path}")
            } else {
                path.into()
            };
            *request.uri_mut() = uri.parse()?;
            request
                .headers_mut()
                .insert(header::HOST, authority.parse()?);
            request.headers_mut().remove("proxy-connection");
            return Ok(self
                .send(stream, request, upstream.as_ref())
                .await?
                .map(Either::Left));
        }
        let mut far: Box<dyn crate::Connection> = match &upstream {
            None => Box::new(stream),
            Some(upstream) => {
                let place = format!("{host}:{port}");
                let connect = Request::connect(&place)
                    .header(header::HOST, &place)
                    .body(Empty::<Bytes>::new())?;
                let reply = self.send(stream, connect, Some(upstream)).await?;
                ensure!(
                    reply.status().is_success(),
                    "The operator's proxy answered {}.",
                    reply.status()
                );
                Box::new(TokioIo::new(upgrade::on(reply).await?))
            }
        };
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(async move {
            let _slot = slot;
            anyhow::Ok(
                copy_bidirectional(&mut TokioIo::new(upgrade::on(request).await?), &mut far)
                    .await?,
            )
        }));
        Ok(Response::new(Either::Right(Full::default())))
    }

    /// Connects to the very addresses that were judged, so a second look-up cannot answer differently.
    async fn connect(
        &self,
        host: &str,
        port: u16,
        upstream: Option<&Intercept>,
    ) -> Result<TcpStream> {
        let (place, is_listed) = (format!("{host}:{port}"), self.network.lists(host, port));
        ensure!(
            is_listed || self.network.reach == Reach::Public,
            Refused(place, "[sandbox] network is \"listed\"")
        );
        let addresses = match lookup_host(&place).await {
            Ok(addresses) => Vec::<SocketAddr>::from_iter(addresses),
            // Behind a proxy, the internet's names are often known to it alone.
            Err(_)
                if upstream.is_some()
                    && (is_listed || host.contains('.') && !host.ends_with(".localhost")) =>
            {
                Vec::new()
            }
            Err(error) => bail!("Cannot find {host}: {error}"),
        };
        let is_allowed = is_listed || addresses.iter().all(|address| is_public(address.ip()));
        ensure!(is_allowed, Refused(place, "its address is not public"));
        match upstream.map(Intercept::uri) {
            Some(proxy) if proxy.scheme_str() == Some("http") => {
                let address = format!(
                    "{}:{}",
                    proxy.host().unwrap_or_default(),
                    proxy.port_u16().unwrap_or(80)
                );
                TcpStream::connect(address)
                    .await
                    .context("Cannot reach the operator's proxy")
            }
            Some(_) => bail!("The operator's proxy must be an http:// one."),
            None => TcpStream::connect(&addresses[..])
                .await
                .with_context(|| format!("Cannot reach {place}")),
        }
    }

    async fn send<B>(
        &self,
        stream: TcpStream,
        mut request: Request<B>,
        upstream: Option<&Intercept>,
    ) -> Result<Response<Incoming>>
    where
        B: Body<Data: Send, Error: std::error::Error + Send + Sync> + Send + 'static,
    {
        request.headers_mut().remove(header::PROXY_AUTHORIZATION);
        let login = upstream.and_then(Intercept::basic_auth);
        // TRACE would echo the operator's password for their proxy.
        ensure!(request.method() != Method::TRACE, "TRACE is not forwarded.");
        request
            .headers_mut()
            .extend(login.map(|login| (header::PROXY_AUTHORIZATION, login.clone())));
        let (mut sender, connection) = client::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(
            self.closed
                .clone()
                .run_until_cancelled_owned(connection.with_upgrades()),
        );
        Ok(sender.send_request(request).await?)
    }
}
