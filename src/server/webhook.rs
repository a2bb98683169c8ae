//! `POST /webhook`: check the signature, store, and only then answer.

use std::{
    io::{Read, Seek, Write},
    time::Duration,
};

use anyhow::Result;
use axum::{
    body::{Body, BodyDataStream},
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use pullwright_github::webhook::{self, Signature};
use tempfile::SpooledTempFile;
use tokio::time::timeout;
use tracing::{error, warn};

use super::{Server, Shared};

/// The size of the largest body. GitHub sends nothing larger.
const MAX_BYTES: usize = 25 << 20;

/// How much of a body is held in memory. Until its signature is checked, the rest waits on disk.
const IN_MEMORY_BYTES: usize = 256 << 10;

/// How long a whole delivery may take.
const MAX_TIME: Duration = Duration::from_secs(30);

/// How long storing a delivery may take. GitHub waits ten seconds for its answer.
const MAX_STORE_TIME: Duration = Duration::from_secs(8);

/// How long the rest of a refused body is read.
const MAX_DRAIN_TIME: Duration = Duration::from_secs(2);

/// What became of a delivery.
#[derive(Clone, Copy)]
enum Receipt {
    Stored,
    SeenBefore,
    Ignored,
    TooLarge,
    TooSlow,
    BrokenOff,
    BadSignature,
    MissingHeader,
    NotJson,
    NotStored,
}

impl Receipt {
    fn status(self) -> StatusCode {
        match self {
            Self::Stored => StatusCode::ACCEPTED,
            Self::SeenBefore | Self::Ignored => StatusCode::OK,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::BrokenOff | Self::MissingHeader | Self::NotJson => StatusCode::BAD_REQUEST,
            Self::BadSignature => StatusCode::UNAUTHORIZED,
            Self::NotStored => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn message(self) -> &'static str {
        match self {
            Self::Stored => "Stored.",
            Self::SeenBefore => "Seen before.",
            Self::Ignored => "Ignored.",
            Self::TooLarge => "The body is over 25 MB.",
            Self::TooSlow => "The body came too slowly.",
            Self::BrokenOff => "The body broke off.",
            Self::BadSignature => "The signature does not match GITHUB_WEBHOOK_SECRET.",
            Self::MissingHeader => "X-GitHub-Event or X-GitHub-Delivery is missing.",
            Self::NotJson => "The body is not JSON.",
            Self::NotStored => "The delivery was not stored.",
        }
    }
}

/// Answers one delivery from GitHub.
pub async fn receive(State(server): Shared, headers: HeaderMap, body: Body) -> Response {
    let mut body = body.into_data_stream();
    let receipt = match timeout(MAX_TIME, accept(&server, &headers, &mut body)).await {
        Ok(Ok(receipt)) => receipt,
        Ok(Err(error)) => {
            error!(
                error = pullwright_run::explain(&error),
                "cannot store a delivery"
            );
            Receipt::NotStored
        }
        Err(_) => Receipt::TooSlow,
    };
    let status = receipt.status();
    let message = receipt.message();
    if status.is_client_error() {
        warn!(
            status = status.as_u16(),
            reason = message,
            "refused a delivery"
        );
        // A sender that is cut off in mid-body would see a reset, and not the answer.
        tokio::spawn(timeout(MAX_DRAIN_TIME, drain(body)));
    }
    (status, message).into_response()
}

/// Reads the rest of a body, and discards it.
async fn drain(mut body: BodyDataStream) {
    while let Some(Ok(_)) = body.next().await {}
}

/// Reads a delivery's body, and stores the delivery if its signature matches.
async fn accept(
    server: &Server,
    headers: &HeaderMap,
    body: &mut BodyDataStream,
) -> Result<Receipt> {
    if let Some(length) = header(headers, "content-length")
        && let Ok(length) = length.parse::<usize>()
        && length > MAX_BYTES
    {
        return Ok(Receipt::TooLarge);
    }
    let app = server.credentials.app()?;
    let Some(secret) = app.and_then(|app| app.webhook_secret) else {
        return Ok(Receipt::BadSignature);
    };
    let Some(claimed_signature) = header(headers, "x-hub-signature-256") else {
        return Ok(Receipt::BadSignature);
    };

    let mut signature = Signature::new(&secret);
    let mut length = 0;
    let mut spool = SpooledTempFile::new(IN_MEMORY_BYTES);
    while let Some(piece) = body.next().await {
        let Ok(piece) = piece else {
            return Ok(Receipt::BrokenOff);
        };
        length += piece.len();
        if length > MAX_BYTES {
            return Ok(Receipt::TooLarge);
        }
        signature.update(&piece);
        spool.write_all(&piece)?;
    }
    if !signature.matches(claimed_signature) {
        return Ok(Receipt::BadSignature);
    }

    let mut json = Vec::with_capacity(length);
    spool.rewind()?;
    spool.read_to_end(&mut json)?;
    store(server, headers, &json).await
}

/// Stores a delivery whose signature matches, if it asks something of us.
async fn store(server: &Server, headers: &HeaderMap, json: &[u8]) -> Result<Receipt> {
    let Some(kind) = header(headers, "x-github-event") else {
        return Ok(Receipt::MissingHeader);
    };
    let Some(guid) = header(headers, "x-github-delivery") else {
        return Ok(Receipt::MissingHeader);
    };
    let Ok(events) = webhook::triggers(kind, json, &server.options.comments.keywords) else {
        return Ok(Receipt::NotJson);
    };
    if events.is_empty() {
        return Ok(Receipt::Ignored);
    }
    let is_new = timeout(MAX_STORE_TIME, server.bot.receive(guid, &events)).await??;
    if is_new {
        Ok(Receipt::Stored)
    } else {
        Ok(Receipt::SeenBefore)
    }
}

/// A header's value, if it is there and is text.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
