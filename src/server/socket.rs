//! `/ws/agent/{session_id}`. The socket only watches and passes orders on: the run never waits for
//! it.

use std::{future::pending, ops::ControlFlow, sync::Arc, time::Duration};

use anyhow::Result;
use axum::{
    body::Bytes,
    extract::{
        Path, State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    http::{HeaderMap, StatusCode},
    response::Response,
};
use chrono::TimeDelta;
use pullwright_protocol::{
    Record, RunId,
    api::{ClientMessage, Notice, Start},
};
use pullwright_store::Follower;
use serde::Serialize;
use tokio::time::{Instant, interval_at, timeout};

use super::{
    Server, Shared,
    api::After,
    caller::Caller,
    problem::{Answer, ApiError, MAX_MESSAGE_BYTES, Parameters, parse},
};
use crate::vault::fingerprint;

const PING_INTERVAL: Duration = Duration::from_secs(20);
/// How long a client may neither read nor answer before it is dropped. It can come back and replay.
const PATIENCE: Duration = Duration::from_secs(70);
/// How long a caller's own name for a run is remembered.
const NAME_LIFE: TimeDelta = TimeDelta::days(30);

/// Opens a WebSocket. If its name stands for a run, that run's events are sent from `after` on.
pub async fn upgrade(
    State(server): Shared,
    caller: Caller,
    headers: HeaderMap,
    Path(name): Path<String>,
    Parameters(After { after }): Parameters<After>,
    upgrade: WebSocketUpgrade,
) -> Answer<Response> {
    let mut connection = Connection {
        server,
        headers,
        name,
        run: None,
    };
    connection.attach(&caller, after.into()).await?;
    // Above the limit on a message, so that one a little over it gets an answer and the connection
    // goes on.
    let upgrade = upgrade
        .max_message_size(8 * MAX_MESSAGE_BYTES)
        .read_buffer_size(4096);
    Ok(upgrade.on_upgrade(async |mut socket| {
        // An error only ends the connection. The client can come back and replay.
        let _ = connection.serve(&mut socket).await;
    }))
}

/// The state of one client's WebSocket.
struct Connection {
    server: Arc<Server>,
    /// The request's headers, kept to ask again who this is: a sign-out must reach an open socket.
    headers: HeaderMap,
    /// The session's name, from the URL.
    name: String,
    run: Option<FollowedRun>,
}

/// The run whose events a connection sends.
struct FollowedRun {
    id: RunId,
    events: Follower,
}

impl Connection {
    /// Sends events and takes orders, until the client leaves or the server stops.
    async fn serve(mut self, socket: &mut WebSocket) -> Result<()> {
        let connected = Notice::Connected {
            session_id: self.name.clone(),
            run_id: self.run_id().cloned(),
        };
        send(socket, &connected).await?;

        let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
        let mut last_heard = Instant::now();
        let stopping = self.server.runner.stopping.clone();
        loop {
            let flow = tokio::select! {
                record = self.next_event() => {
                    send(socket, &record?).await?;
                    ControlFlow::Continue(())
                }
                received = socket.recv() => {
                    last_heard = Instant::now();
                    self.on_received(socket, received).await?
                }
                _ = pings.tick() => self.on_ping_due(socket, last_heard).await?,
                () = stopping.cancelled() => ControlFlow::Break(()),
            };
            if flow.is_break() {
                return Ok(());
            }
        }
    }

    /// The next event of the run that is followed. With no run, it never comes.
    async fn next_event(&mut self) -> Result<Record> {
        match &mut self.run {
            Some(run) => Ok(run.events.next().await?),
            None => pending().await,
        }
    }

    /// Handles what the socket received, and says whether the connection goes on.
    async fn on_received(
        &mut self,
        socket: &mut WebSocket,
        received: Option<Result<Message, axum::Error>>,
    ) -> Result<ControlFlow<()>> {
        match received {
            None | Some(Ok(Message::Close(_))) => Ok(ControlFlow::Break(())),
            Some(Err(_)) => {
                send_error(socket, ApiError::too_large()).await?;
                Ok(ControlFlow::Break(()))
            }
            Some(Ok(Message::Ping(_) | Message::Pong(_))) => Ok(ControlFlow::Continue(())),
            Some(Ok(message)) => {
                match self.act(&message.into_data()).await {
                    Ok(Some(reply)) => send(socket, &reply).await?,
                    Ok(None) => {}
                    Err(error) => send_error(socket, error).await?,
                }
                Ok(ControlFlow::Continue(()))
            }
        }
    }

    /// Pings the client, unless it may no longer watch or has gone silent. Says whether the
    /// connection goes on.
    async fn on_ping_due(
        &mut self,
        socket: &mut WebSocket,
        last_heard: Instant,
    ) -> Result<ControlFlow<()>> {
        // A fault of the server's own is no reason to drop the client.
        if let Err(error) = self.authorise().await
            && error.status.is_client_error()
        {
            send_error(socket, error).await?;
            return Ok(ControlFlow::Break(()));
        }
        if last_heard.elapsed() >= PATIENCE {
            return Ok(ControlFlow::Break(()));
        }
        send_frame(socket, Message::Ping(Bytes::new())).await?;
        Ok(ControlFlow::Continue(()))
    }

    /// Carries out one message from the client, and returns any reply to it.
    async fn act(&mut self, json: &[u8]) -> Answer<Option<Notice>> {
        match parse(json)? {
            ClientMessage::Ping => return Ok(Some(Notice::Pong)),
            ClientMessage::Start(start) => {
                let caller = self.authorise().await?;
                self.start(&caller, start).await?;
            }
            ClientMessage::Confirm(confirm) => {
                let orderer = self.authorise().await?.into();
                let id = self.require_run()?;
                self.server.confirm(orderer, id, confirm).await?;
            }
            ClientMessage::Message(message) => {
                let caller = self.authorise().await?;
                let id = self.require_run()?;
                let heard_by = self
                    .server
                    .message(caller.clone().into(), id, message)
                    .await?;
                if heard_by.as_str() != id {
                    self.adopt(&caller, heard_by).await?;
                }
            }
            ClientMessage::Cancel => {
                let orderer = self.authorise().await?.into();
                let id = self.require_run()?;
                self.server.cancel(orderer, id).await?;
            }
        }
        Ok(None)
    }

    /// Starts a run under this session's name, and follows it.
    async fn start(&mut self, caller: &Caller, start: Start) -> Answer<()> {
        if let Some(id) = self.run_id() {
            let (run, _) = self.server.readable_run(caller, id.as_str()).await?;
            if !run.state().has_ended() {
                return Err(out_of_turn(
                    "This session's run has not ended. Cancel it, or use another session.",
                ));
            }
        }
        let id = self.server.start(caller.clone().into(), start).await?;
        self.adopt(caller, id).await
    }

    /// Makes a new run the one that this session's name stands for.
    async fn adopt(&mut self, caller: &Caller, id: RunId) -> Answer<()> {
        let name = self.private_name(caller);
        self.server.vault.put(&name, &id, Some(NAME_LIFE)).await?;
        self.follow(id, 0);
        Ok(())
    }

    /// The caller, if they may still watch.
    async fn authorise(&mut self) -> Answer<Caller> {
        let caller = self.server.signed_in(&self.headers).await?;
        match self.run_id() {
            Some(id) => {
                self.server.readable_run(&caller, id.as_str()).await?;
            }
            // Another connection may have started one under this name.
            None => self.attach(&caller, 0).await?,
        }
        Ok(caller)
    }

    /// Follows the run that the session's name stands for, if there is one. The name is a run's id,
    /// or else the caller's own name for a run.
    async fn attach(&mut self, caller: &Caller, after: i64) -> Answer<()> {
        let id = match self.server.find_run(&self.name).await? {
            Some(run) => Some(run.id),
            None => self.server.vault.get(&self.private_name(caller)).await?,
        };
        if let Some(id) = id {
            self.server.readable_run(caller, id.as_str()).await?;
            self.follow(id, after);
        }
        Ok(())
    }

    fn follow(&mut self, id: RunId, after: i64) {
        let events = self.server.runner.store.follow(&id, after);
        self.run = Some(FollowedRun { id, events });
    }

    fn run_id(&self) -> Option<&RunId> {
        self.run.as_ref().map(|run| &run.id)
    }

    /// The id of the run that is followed, for a message that needs one.
    fn require_run(&self) -> Answer<&str> {
        match self.run_id() {
            Some(id) => Ok(id.as_str()),
            None => Err(out_of_turn("This session has no run. Send `start` first.")),
        }
    }

    /// The name of the vault's entry for this session's run. Each caller has names of their own.
    fn private_name(&self, caller: &Caller) -> String {
        let owner = match caller {
            Caller::Person { user, .. } => user.id.to_string(),
            Caller::Operator { .. } => "operator".into(),
        };
        format!("socket/{owner}/{}", fingerprint(&self.name))
    }
}

fn out_of_turn(message: &str) -> ApiError {
    ApiError::new(StatusCode::CONFLICT, message)
}

async fn send_error(socket: &mut WebSocket, error: ApiError) -> Result<()> {
    let notice = Notice::Error {
        message: error.message,
    };
    send(socket, &notice).await
}

/// Sends `value` as JSON.
async fn send(socket: &mut WebSocket, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value)?;
    send_frame(socket, Message::text(json)).await
}

/// Sends one frame. Fails if the client does not read it in time.
async fn send_frame(socket: &mut WebSocket, frame: Message) -> Result<()> {
    timeout(PATIENCE, socket.send(frame)).await??;
    Ok(())
}
