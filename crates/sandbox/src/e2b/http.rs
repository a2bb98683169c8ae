//! One request to E2B, with retries, and its refusal as an error.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use backon::{ExponentialBuilder, Retryable};
use reqwest::{RequestBuilder, Response};

pub(super) const TIMEOUT: Duration = Duration::from_secs(60);

const RETRIES: usize = 5;

/// An answer with an error status.
#[derive(Debug, thiserror::Error)]
#[error("E2B answered {status}: {message}")]
pub(super) struct Refusal {
    pub status: u16,
    pub message: String,
    retry_after: Option<Duration>,
}

/// The HTTP status of an error that is a [`Refusal`].
pub(super) fn status(error: &anyhow::Error) -> Option<u16> {
    error
        .downcast_ref::<Refusal>()
        .map(|refusal| refusal.status)
}

/// Whether it is safe for a request to take effect twice.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    Safe,
    /// It is sent again only when E2B has surely not acted on it.
    Unsafe,
}

fn may_retry(error: &anyhow::Error, repeat: Repeat) -> bool {
    if let Some(error) = error.downcast_ref::<reqwest::Error>() {
        return repeat == Repeat::Safe || error.is_connect();
    }
    match status(error) {
        Some(429 | 503) => true,
        Some(502 | 504) => repeat == Repeat::Safe,
        _ => false,
    }
}

/// Sends a request, and tries again after transient errors.
pub(super) async fn send(request: RequestBuilder, repeat: Repeat) -> Result<Response> {
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(500))
        .with_jitter();
    let sent = (|| send_once(&request))
        .retry(pauses.with_max_times(RETRIES))
        .when(|error| may_retry(error, repeat))
        .adjust(|error, pause| {
            let asked = error
                .downcast_ref::<Refusal>()
                .and_then(|refusal| refusal.retry_after);
            pause.map(|pause| asked.unwrap_or(pause).min(TIMEOUT))
        })
        .await;
    sent.map_err(|error| match status(&error) {
        Some(429) => anyhow!(
            "E2B's rate limit still holds after {RETRIES} retries. Run fewer sandboxes at once, or raise \
             your plan's limit. {error}"
        ),
        _ => error,
    })
}

async fn send_once(request: &RequestBuilder) -> Result<Response> {
    let request = request
        .try_clone()
        .context("An E2B setting holds a character that HTTP cannot carry.")?;
    let response = request
        .send()
        .await
        .context("Cannot reach E2B. Check the network and E2B_DOMAIN")?;
    if response.status().is_success() {
        return Ok(response);
    }
    Err(read_refusal(response).await.into())
}

async fn read_refusal(mut response: Response) -> Refusal {
    let retry_after = response
        .headers()
        .get("retry-after")
        .and_then(|value| value.to_str().ok()?.parse().ok());
    // Part of this comes from inside the sandbox, so its size is not trusted.
    let mut body = Vec::new();
    while body.len() < 4096
        && let Ok(Some(piece)) = response.chunk().await
    {
        body.extend(piece);
    }
    let json: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let text = String::from_utf8_lossy(&body);
    let message = json["message"].as_str().unwrap_or(&text);
    Refusal {
        status: response.status().as_u16(),
        message: message.trim().chars().take(300).collect(),
        retry_after: retry_after.map(Duration::from_secs),
    }
}

/// Sixteen hexadecimal digits that will not come again. Not a secret.
pub(super) fn unique() -> String {
    format!("{:016x}", fastrand::u64(..))
}
