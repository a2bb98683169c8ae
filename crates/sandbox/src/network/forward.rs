//! Checks one request to the proxy against the policy, and passes it on.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use http_body_util::{Either, Empty, Full};
use hyper::{
    Method, Request, Uri,
    body::{Body, Bytes, Incoming},
    client::conn::http1,
    header, upgrade,
};
use hyper_util::{client::proxy::matcher::Intercept, rt::TokioIo};
use tokio::{
    io::copy_bidirectional,
    net::{TcpStream, lookup_host},
    sync::OwnedSemaphorePermit,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    Network, Reach,
    rules::{canonical, is_public},
};
use crate::Connection;

const CONNECT_TIME: Duration = Duration::from_secs(20);

/// The proxy's answer: the target's body, or one of our own.
pub type Response = hyper::Response<Either<Incoming, Full<Bytes>>>;

/// A connection's place among those that may be open. A tunnel keeps it for as long as it lasts.
pub type Slot = Arc<OwnedSemaphorePermit>;

/// The error of a request that the policy forbids.
#[derive(Debug, thiserror::Error)]
#[error(
    "The network policy refused {address}: {reason}. The operator can add it to [sandbox] allow_hosts."
)]
pub struct Refused {
    address: String,
    reason: &'static str,
}

/// Where a request wants to go.
struct Target {
    /// In its canonical spelling.
    host: String,
    port: u16,
    /// The operator's proxy, if the way there leads through one.
    upstream: Option<Intercept>,
}

impl Target {
    fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    fn refused(&self, reason: &'static str) -> Refused {
        Refused {
            address: self.address(),
            reason,
        }
    }
}

/// The proxy's outgoing side.
pub struct Forwarder {
    pub network: Network,
    /// Cancelled with the proxy, or as it goes offline, which ends every connection.
    pub closed: CancellationToken,
}

impl Forwarder {
    pub async fn forward(&self, request: Request<Incoming>, slot: Slot) -> Result<Response> {
        let is_tunnel = request.method() == Method::CONNECT;
        ensure!(
            is_tunnel || request.uri().scheme_str() == Some("http"),
            "This is a proxy for http:// and CONNECT."
        );
        let target = self.target(request.uri(), is_tunnel)?;
        let Ok(connected) = timeout(CONNECT_TIME, self.connect(&target)).await else {
            bail!("{} did not answer.", target.host);
        };
        let stream = connected?;
        stream.set_nodelay(true)?;
        if is_tunnel {
            self.tunnel(request, stream, &target, slot).await
        } else {
            self.forward_plain(request, stream, &target).await
        }
    }

    fn target(&self, uri: &Uri, is_tunnel: bool) -> Result<Target> {
        let host = uri
            .host()
            .and_then(canonical)
            .filter(|host| host.len() < 256)
            .context("A bad host.")?;
        let port = uri.port_u16().unwrap_or(80);
        let scheme = if is_tunnel { "https" } else { "http" };
        let url: Uri = format!("{scheme}://{host}:{port}").parse()?;
        let upstream = self.network.upstream.matcher().intercept(&url);
        Ok(Target {
            host,
            port,
            upstream,
        })
    }

    /// Connects to the very addresses that were judged, so a second look-up cannot answer
    /// differently.
    async fn connect(&self, target: &Target) -> Result<TcpStream> {
        let addresses = self.allowed_addresses(target).await?;
        match &target.upstream {
            Some(upstream) => connect_to_upstream(upstream.uri()).await,
            None => TcpStream::connect(&addresses[..])
                .await
                .with_context(|| format!("Cannot reach {}", target.address())),
        }
    }

    /// The target's addresses, or [`Refused`].
    async fn allowed_addresses(&self, target: &Target) -> Result<Vec<SocketAddr>> {
        let host = &target.host;
        let is_listed = self.network.lists(host, target.port);
        if !is_listed && self.network.reach != Reach::Public {
            bail!(target.refused("[sandbox] network is \"listed\""));
        }
        let looks_public = host.contains('.') && !host.ends_with(".localhost");
        let addresses: Vec<SocketAddr> = match lookup_host(target.address()).await {
            Ok(addresses) => addresses.collect(),
            // Behind a proxy, the internet's names are often known to it alone.
            Err(_) if target.upstream.is_some() && (is_listed || looks_public) => Vec::new(),
            Err(error) => bail!("Cannot find {host}: {error}"),
        };
        if !is_listed && !addresses.iter().all(|address| is_public(address.ip())) {
            bail!(target.refused("its address is not public"));
        }
        Ok(addresses)
    }

    /// Passes on an `http://` request, addressed to the host that was judged.
    async fn forward_plain(
        &self,
        mut request: Request<Incoming>,
        stream: TcpStream,
        target: &Target,
    ) -> Result<Response> {
        let authority = if target.port == 80 {
            target.host.clone()
        } else {
            target.address()
        };
        let path = request
            .uri()
            .path_and_query()
            .map_or("/", |path| path.as_str());
        let uri = if target.upstream.is_some() {
            format!("http://{authority}{path}")
        } else {
            path.into()
        };
        *request.uri_mut() = uri.parse()?;
        let headers = request.headers_mut();
        headers.insert(header::HOST, authority.parse()?);
        headers.remove("proxy-connection");
        let response = self.send(stream, request, target).await?;
        Ok(response.map(Either::Left))
    }

    /// Accepts a `CONNECT`, and from then on copies bytes both ways.
    async fn tunnel(
        &self,
        request: Request<Incoming>,
        stream: TcpStream,
        target: &Target,
        slot: Slot,
    ) -> Result<Response> {
        let mut server: Box<dyn Connection> = match target.upstream {
            Some(_) => self.tunnel_through_upstream(stream, target).await?,
            None => Box::new(stream),
        };
        let copying = async move {
            let _slot = slot;
            let mut client = TokioIo::new(upgrade::on(request).await?);
            copy_bidirectional(&mut client, &mut server).await?;
            anyhow::Ok(())
        };
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(copying));
        Ok(Response::new(Either::Right(Full::default())))
    }

    async fn tunnel_through_upstream(
        &self,
        stream: TcpStream,
        target: &Target,
    ) -> Result<Box<dyn Connection>> {
        let address = target.address();
        let request = Request::connect(&address)
            .header(header::HOST, &address)
            .body(Empty::<Bytes>::new())?;
        let response = self.send(stream, request, target).await?;
        let status = response.status();
        ensure!(
            status.is_success(),
            "The operator's proxy answered {status}."
        );
        Ok(Box::new(TokioIo::new(upgrade::on(response).await?)))
    }

    /// Sends a request on `stream`, with the operator's login if that leads to their proxy.
    async fn send<B>(
        &self,
        stream: TcpStream,
        mut request: Request<B>,
        target: &Target,
    ) -> Result<hyper::Response<Incoming>>
    where
        B: Body<Data: Send, Error: std::error::Error + Send + Sync> + Send + 'static,
    {
        // TRACE would echo the operator's password for their proxy.
        ensure!(request.method() != Method::TRACE, "TRACE is not forwarded.");
        let headers = request.headers_mut();
        headers.remove(header::PROXY_AUTHORIZATION);
        if let Some(login) = target.upstream.as_ref().and_then(Intercept::basic_auth) {
            headers.insert(header::PROXY_AUTHORIZATION, login.clone());
        }
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        let driving = connection.with_upgrades();
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(driving));
        Ok(sender.send_request(request).await?)
    }
}

async fn connect_to_upstream(proxy: &Uri) -> Result<TcpStream> {
    ensure!(
        proxy.scheme_str() == Some("http"),
        "The operator's proxy must be an http:// one."
    );
    let host = proxy.host().unwrap_or_default();
    let port = proxy.port_u16().unwrap_or(80);
    TcpStream::connect(format!("{host}:{port}"))
        .await
        .context("Cannot reach the operator's proxy")
}
