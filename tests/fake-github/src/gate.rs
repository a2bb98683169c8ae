//! Holds a request, so that a test can act at that very moment.

use axum::{
    body::{Body, to_bytes},
    extract::Request,
    middleware::Next,
    response::Response,
};
use tokio::sync::{oneshot, watch};

use crate::server::Refusal;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    /// The fake has not acted yet.
    Before,
    /// The fake has acted, and withholds its reply.
    After,
}

/// Dropping it unopened answers 502, and a request that was held before acting is lost.
pub struct Gate {
    reached: watch::Receiver<bool>,
    open: oneshot::Sender<()>,
}

/// The fake's side of a gate.
pub struct Hold {
    when: When,
    reached: watch::Sender<bool>,
    open: oneshot::Receiver<()>,
}

impl Gate {
    pub(crate) fn new(when: When) -> (Self, Hold) {
        let reached = watch::channel(false);
        let open = oneshot::channel();
        (
            Self {
                reached: reached.1,
                open: open.0,
            },
            Hold {
                when,
                reached: reached.0,
                open: open.1,
            },
        )
    }

    pub async fn reached(&self) {
        self.reached
            .clone()
            .wait_for(|reached| *reached)
            .await
            .expect("the request arrives whole");
    }

    /// The request goes on, even if its sender has died meanwhile.
    pub fn open(self) {
        self.open.send(()).ok();
    }
}

impl Hold {
    pub async fn run(self, request: Request, next: Next) -> Response {
        let lost = || Refusal(502, "Bad Gateway").into();
        let (parts, body) = request.into_parts();
        let Ok(body) = to_bytes(body, usize::MAX).await else {
            return lost();
        };
        let act = next.run(Request::from_parts(parts, Body::from(body)));
        let is_opened = async move {
            self.reached.send_replace(true);
            self.open.await.is_ok()
        };
        // A task of its own outlives the connection.
        let reply = tokio::spawn(async move {
            match self.when {
                When::Before => {
                    if !is_opened.await {
                        return None;
                    }
                    Some(act.await)
                }
                When::After => {
                    let reply = act.await;
                    is_opened.await.then_some(reply)
                }
            }
        });
        reply.await.ok().flatten().unwrap_or_else(lost)
    }
}
