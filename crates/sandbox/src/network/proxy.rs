//! An HTTP proxy in the host: a sandbox's only way out.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::{Stream, StreamExt};
use http_body_util::Either;
use hyper::{Request, StatusCode, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Semaphore,
    task::JoinSet,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Network,
    forward::{Forwarder, Refused, Response, Slot},
    loopback,
};
use crate::Connection;

pub(super) const MAX_CONNECTIONS: usize = 128;
const MAX_REFUSALS: usize = 10;
const OFFLINE: &str = "This sandbox has no network. Work with what is installed.";

/// One sandbox's proxy. It serves until it is dropped.
pub struct Proxy {
    server: Arc<Server>,
    _stop_on_drop: DropGuard,
}

/// What all connections of a proxy share.
struct Server {
    forwarder: Forwarder,
    refusals: Mutex<BTreeSet<String>>,
}

impl Proxy {
    pub fn start<C>(network: &Network, connections: impl Stream<Item = C> + Send + 'static) -> Self
    where
        C: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let closed = CancellationToken::new();
        let server = Arc::new(Server {
            forwarder: Forwarder {
                network: network.clone(),
                closed: closed.child_token(),
            },
            refusals: Mutex::default(),
        });
        let accepting = server.clone().accept(connections);
        tokio::spawn(closed.clone().run_until_cancelled_owned(accepting));
        Self {
            server,
            _stop_on_drop: closed.drop_guard(),
        }
    }

    /// Joins the connections to a port in the sandbox to the same port of the host's loopback interface.
    pub(crate) fn pass_on(
        &self,
        port: u16,
        connections: impl Stream<Item = impl Connection + 'static> + Send + 'static,
    ) {
        let closed = self.server.forwarder.closed.clone();
        tokio::spawn(closed.run_until_cancelled_owned(loopback::pass_on(port, connections)));
    }

    /// Ends every connection to the outside, and refuses any more.
    pub fn go_offline(&self) {
        self.server.forwarder.closed.cancel();
    }

    /// What was refused since the last call. Most programs do not show a proxy's words, so whoever
    /// ran them should.
    pub fn take_refusals(&self) -> Vec<String> {
        let refusals = std::mem::take(&mut *self.server.refusals());
        refusals.into_iter().collect()
    }
}

impl Server {
    /// Serves each connection in a task of its own, at most [`MAX_CONNECTIONS`] at once.
    async fn accept<C>(self: Arc<Self>, connections: impl Stream<Item = C>)
    where
        C: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let mut connections = pin!(connections);
        let mut tasks = JoinSet::new();
        while let Ok(permit) = slots.clone().acquire_owned().await
            && let Some(connection) = connections.next().await
        {
            // Forgets the tasks that have ended.
            while tasks.try_join_next().is_some() {}
            let server = self.clone();
            let slot = Arc::new(permit);
            let service = service_fn(move |request| server.clone().answer(request, slot.clone()));
            let serving = http1::Builder::new()
                .serve_connection(TokioIo::new(connection), service)
                .with_upgrades();
            tasks.spawn(serving);
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        slot: Slot,
    ) -> Result<Response, Infallible> {
        if self.forwarder.closed.is_cancelled() {
            self.note_refusal(OFFLINE.into());
            let mut response = Response::new(Either::Right(OFFLINE.into()));
            *response.status_mut() = StatusCode::FORBIDDEN;
            return Ok(response);
        }
        let error = match self.forwarder.forward(request, slot).await {
            Ok(response) => return Ok(response),
            Err(error) => error,
        };
        let mut response = Response::new(Either::Right(format!("{error:#}\n").into()));
        if error.is::<Refused>() {
            self.note_refusal(error.to_string());
            *response.status_mut() = StatusCode::FORBIDDEN;
        } else {
            *response.status_mut() = StatusCode::BAD_GATEWAY;
        }
        Ok(response)
    }

    fn note_refusal(&self, refusal: String) {
        let mut refusals = self.refusals();
        if refusals.len() < MAX_REFUSALS {
            refusals.insert(refusal);
        }
    }

    fn refusals(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.refusals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
