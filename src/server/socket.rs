//! `/ws/agent/{session_id}`. The socket only watches and passes orders on: the run never waits for it.

use std::{future::pending, sync::Arc, time::Duration};

use anyhow::Result;
use axum::{
    extract::{
        Path, Query, State, WebSocketUpgrade,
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
    problem::{Answer, ApiError, MAX_MESSAGE_BYTES, parse},
};
use crate::vault::fingerprint;

const PING: Duration = Duration::from_secs(20);
/// A client that neither reads nor answers for this long is dropped. It can come back and replay.
const PATIENCE: Duration = Duration::from_secs(70);
const NAME_LIFE: TimeDelta = TimeDelta::days(30);

pub async fn upgrade(
    State(server): Shared,
    caller: Caller,
    headers: HeaderMap,
    Path(name): Path<String>,
    Query(After { after }): Query<After>,
    upgrade: WebSocketUpgrade,
) -> Answer<Response> {
    let mut watch = Watch {
        server,
        headers,
        name,
        run: None,
    };
    watch.attach(&caller, after.into()).await?;
    // Above the limit on a message, so that one a little over it gets an answer and the connection goes on.
    let upgrade = upgrade
        .max_message_size(8 * MAX_MESSAGE_BYTES)
        .read_buffer_size(4096);
    Ok(upgrade.on_upgrade(async |mut socket| drop(watch.serve(&mut socket).await)))
}

struct Watch {
    server: Arc<Server>,
    /// Kept to ask again who this is: a sign-out must reach an open socket.
    headers: HeaderMap,
    name: String,
    run: Option<(RunId, Follower)>,
}

impl Watch {
    async fn serve(mut self, socket: &mut WebSocket) -> Result<()> {
        let run_id = self.run.as_ref().map(|(id, _)| id.clone());
        send(
            socket,
            &Notice::Connected {
                session_id: self.name.clone(),
                run_id,
            },
        )
        .await?;
        let (mut pings, mut heard) = (interval_at(Instant::now() + PING, PING), Instant::now());
        let stopping = self.server.runner.stopping.clone();
        loop {
            let refusal = tokio::select! {
                record = next(&mut self.run) => send(socket, &record?).await.map(|()| None)?,
                message = socket.recv() => {
                    heard = Instant::now();
                    match message {
                        None | Some(Ok(Message::Close(_))) => return Ok(()),
                        Some(Err(_)) => return send(socket, &Notice::Error { message: ApiError::too_large().message }).await,
                        Some(Ok(Message::Ping(_) | Message::Pong(_))) => None,
                        Some(Ok(message)) => self.act(&message.into_data()).await.err(),
                    }
                }
                _ = pings.tick() => {
                    let lost_right = self.check().await.err().filter(|refusal| refusal.status.is_client_error());
                    if let Some(ApiError { message, .. }) = lost_right {
                        return send(socket, &Notice::Error { message }).await;
                    }
                    anyhow::ensure!(heard.elapsed() < PATIENCE);
                    timeout(PATIENCE, socket.send(Message::Ping(Default::default()))).await?.map(|()| None)?
                }
                () = stopping.cancelled() => return Ok(()),
            };
            if let Some(ApiError { message, .. }) = refusal {
                send(socket, &Notice::Error { message }).await?;
            }
        }
    }

    /// Carries out one message from the client.
    async fn act(&mut self, json: &[u8]) -> Answer<()> {
        let message = parse(json)?;
        let caller = self.check().await?;
        let server = self.server.clone();
        let id = self.run.as_ref().map(|(id, _)| id.as_str());
        match (message, id) {
            (ClientMessage::Start(start), _) => return self.start(&caller, start).await,
            (_, None) => return Err(out_of_turn("This session has no run. Send `start` first.")),
            (ClientMessage::Confirm(confirm), Some(id)) => {
                server.confirm(&caller, id, confirm).await?
            }
            (ClientMessage::Message(message), Some(id)) => {
                server.message(&caller, id, message.content).await?
            }
            (ClientMessage::Cancel, Some(id)) => server.cancel(&caller, id).await?,
        };
        Ok(())
    }

    /// Starts a run under this session's name, and follows it.
    async fn start(&mut self, caller: &Caller, start: Start) -> Answer<()> {
        let server = &self.server;
        if let Some((id, _)) = &self.run {
            let (run, _) = server.readable_run(caller, id.as_str()).await?;
            if !run.state().has_ended() {
                return Err(out_of_turn(
                    "This session's run has not ended. Cancel it, or use another session.",
                ));
            }
        }
        let id = server.start(caller, start).await?;
        server
            .vault
            .put(&self.private_name(caller), &id, Some(NAME_LIFE))
            .await?;
        self.run = Some((id.clone(), server.runner.store.follow(&id, 0)));
        Ok(())
    }

    /// The caller, if they may still watch.
    async fn check(&mut self) -> Answer<Caller> {
        let caller = self.server.signed_in(&self.headers).await?;
        match &self.run {
            Some((id, _)) => {
                self.server.readable_run(&caller, id.as_str()).await?;
            }
            // Another connection may have started one under this name.
            None => self.attach(&caller, 0).await?,
        }
        Ok(caller)
    }

    /// The name is a run's id, or else the caller's own name for a run.
    async fn attach(&mut self, caller: &Caller, after: i64) -> Answer<()> {
        let id = match self.server.find_run(&self.name).await? {
            Some(run) => Some(run.id),
            None => self.server.vault.get(&self.private_name(caller)).await?,
        };
        if let Some(id) = id {
            self.server.readable_run(caller, id.as_str()).await?;
            self.run = Some((id.clone(), self.server.runner.store.follow(&id, after)));
        }
        Ok(())
    }

    fn private_name(&self, caller: &Caller) -> String {
        let owner = if let Caller::Person { user, .. } = caller {
            user.id.to_string()
        } else {
            "operator".into()
        };
        format!("socket/{owner}/{}", fingerprint(&self.name))
    }
}

fn out_of_turn(message: &str) -> ApiError {
    ApiError::new(StatusCode::CONFLICT, message)
}

/// The next event of the run that is followed. With none, it never comes.
async fn next(run: &mut Option<(RunId, Follower)>) -> Result<Record> {
    match run {
        Some((_, events)) => Ok(events.next().await?),
        None => pending().await,
    }
}

async fn send(socket: &mut WebSocket, value: &impl Serialize) -> Result<()> {
    Ok(timeout(
        PATIENCE,
        socket.send(Message::text(serde_json::to_string(value)?)),
    )
    .await??)
}
