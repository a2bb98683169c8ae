//! Takes HTTP connections, within limits on their number and on how long they may do nothing.

use std::{collections::VecDeque, pin::pin, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};
use tokio_util::{io::InspectReader, sync::CancellationToken, task::TaskTracker};
use tower_http::timeout::RequestBodyTimeoutLayer;

/// How long a client may take over a request's headers, or stay idle between two requests.
const HEADER_TIME: Duration = Duration::from_secs(20);
/// How long it may neither send more of a body nor take more of a response.
const STALL_TIME: Duration = Duration::from_secs(30);
/// How long a request that is under way may go on, once its connection is to close.
const GRACE: Duration = Duration::from_secs(5);
/// The limit on open files that is asked for, where the system allows it.
const WANTED_FILES: u64 = 16_384;

/// Serves `routes` until `stopping`, then waits a little for open requests.
pub async fn serve(listener: TcpListener, routes: Router, stopping: CancellationToken) {
    let routes = routes.layer(RequestBodyTimeoutLayer::new(STALL_TIME));
    let mut places = Places::new();
    let connections = TaskTracker::new();
    let accept = async {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                // Such as a lack of descriptors, which passes.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let closing = stopping.child_token();
            let place = places.take(closing.clone()).await;
            connections.spawn(answer(socket, place, routes.clone(), closing));
        }
    };
    stopping.run_until_cancelled(accept).await;
    drop(listener);
    connections.close();
    connections.wait().await;
}

/// The room for connections: half of the files that this process may open, so that runs have the rest.
struct Places {
    free: Arc<Semaphore>,
    /// What closes each connection, the oldest first. A WebSocket is not among them.
    open: VecDeque<CancellationToken>,
}

impl Places {
    fn new() -> Self {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = maximum.unwrap_or(WANTED_FILES).min(WANTED_FILES);
        if current.is_some_and(|current| current < wanted) {
            let current = Some(wanted);
            // Where this is refused, there are only fewer places.
            let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
        }
        let files = getrlimit(Resource::Nofile).current.unwrap_or(WANTED_FILES);
        Self {
            free: Arc::new(Semaphore::new(files.min(WANTED_FILES) as usize / 2)),
            open: VecDeque::new(),
        }
    }

    /// A place for a new connection. Where none is free, the oldest connections are closed until one is.
    async fn take(&mut self, closing: CancellationToken) -> OwnedSemaphorePermit {
        if self.open.len() == self.open.capacity() {
            self.open.retain(|it| !it.is_cancelled());
            self.open.reserve(self.open.len());
        }
        loop {
            if let Ok(place) = self.free.clone().try_acquire_owned() {
                self.open.push_back(closing);
                return place;
            }
            while let Some(oldest) = self.open.pop_front() {
                if !oldest.is_cancelled() {
                    oldest.cancel();
                    break;
                }
            }
            sleep(Duration::from_millis(1)).await;
        }
    }
}

/// Answers one connection's requests. Once it is `closing`, it ends at once if it is idle.
async fn answer(
    socket: TcpStream,
    place: OwnedSemaphorePermit,
    routes: Router,
    closing: CancellationToken,
) {
    let _ended = closing.drop_guard_ref();
    // A connection on which these fail is only slower to answer, or to end.
    let _ = socket.set_nodelay(true);
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_user_timeout(&socket, STALL_TIME.as_millis() as u32);
    // The socket itself holds the place, since a WebSocket outlives this function.
    let socket = InspectReader::new(socket, move |_| {
        let _held = &place;
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIME)
            .serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes))
            .with_upgrades()
    );
    if closing.run_until_cancelled(&mut connection).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(GRACE, connection).await;
    }
}
