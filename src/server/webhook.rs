//! `POST /webhook`: check the signature, store, and only then answer.

use std::{
    io::{Read, Seek, Write},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use axum::{
    body::{Body, BodyDataStream},
    extract::State,
    http::{HeaderMap, StatusCode},
};
use futures::StreamExt;
use pullwright_github::webhook::{self, Signature};
use tempfile::SpooledTempFile;
use tokio::time::timeout;
use tracing::{error, warn};

use super::Server;

/// GitHub sends nothing larger.
const MAX_BYTES: usize = 25 << 20;
/// Until its signature is checked, the rest of a body waits on disk.
const IN_MEMORY_BYTES: usize = 256 << 10;
const MAX_TIME: Duration = Duration::from_secs(30);

/// GitHub waits ten seconds for its answer.
const MAX_STORE_TIME: Duration = Duration::from_secs(8);

type Reply = (StatusCode, &'static str);

const TOO_LARGE: Reply = (StatusCode::PAYLOAD_TOO_LARGE, "The body is over 25 MB.");
const UNSIGNED: Reply = (
    StatusCode::UNAUTHORIZED,
    "The signature does not match GITHUB_WEBHOOK_SECRET.",
);

pub async fn receive(State(server): State<Arc<Server>>, headers: HeaderMap, body: Body) -> Reply {
    let mut body = body.into_data_stream();
    let answer = match timeout(MAX_TIME, accept(&server, &headers, &mut body)).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(error)) => {
            error!(
                error = pullwright_run::explain(&error),
                "cannot store a delivery"
            );
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "The delivery was not stored.",
            )
        }
        Err(_) => (StatusCode::REQUEST_TIMEOUT, "The body came too slowly."),
    };
    if answer.0.is_client_error() {
        warn!(
            status = answer.0.as_u16(),
            reason = answer.1,
            "refused a delivery"
        );
        // A sender that is cut off in mid-body would see a reset, and not the answer.
        tokio::spawn(timeout(
            Duration::from_secs(2),
            body.take_while(|piece| std::future::ready(piece.is_ok()))
                .count(),
        ));
    }
    answer
}

async fn accept(server: &Server, headers: &HeaderMap, body: &mut BodyDataStream) -> Result<Reply> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if header("content-length").and_then(|length| length.parse().ok()) > Some(MAX_BYTES) {
        return Ok(TOO_LARGE);
    }
    let secret = server
        .credentials
        .app()?
        .and_then(|app| app.webhook_secret.as_ref());
    let (Some(secret), Some(signed)) = (secret, header("x-hub-signature-256")) else {
        return Ok(UNSIGNED);
    };

    let (mut signature, mut length) = (Signature::new(secret), 0);
    let mut spool = SpooledTempFile::new(IN_MEMORY_BYTES);
    while let Some(piece) = body.next().await {
        let Ok(piece) = piece else {
            return Ok((StatusCode::BAD_REQUEST, "The body broke off."));
        };
        length += piece.len();
        if length > MAX_BYTES {
            return Ok(TOO_LARGE);
        }
        signature.update(&piece);
        spool.write_all(&piece)?;
    }
    if !signature.matches(signed) {
        return Ok(UNSIGNED);
    }

    let (Some(event), Some(guid)) = (header("x-github-event"), header("x-github-delivery")) else {
        return Ok((
            StatusCode::BAD_REQUEST,
            "X-GitHub-Event or X-GitHub-Delivery is missing.",
        ));
    };
    let mut json = Vec::with_capacity(length);
    spool.rewind()?;
    spool.read_to_end(&mut json)?;
    Ok(
        match webhook::trigger(event, &json, &server.options.keyword) {
            Err(_) => (StatusCode::BAD_REQUEST, "The body is not JSON."),
            Ok(None) => (StatusCode::OK, "Ignored."),
            Ok(Some(trigger)) => {
                match timeout(MAX_STORE_TIME, server.bot.receive(guid, &trigger)).await?? {
                    true => (StatusCode::ACCEPTED, "Stored."),
                    false => (StatusCode::OK, "Seen before."),
                }
            }
        },
    )
}
