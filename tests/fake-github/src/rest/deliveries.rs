//! The log of the App's webhook.

use axum::{
    Json,
    extract::{Path, State},
    http::{StatusCode, header},
    response::{AppendHeaders, IntoResponse},
};
use serde_json::{Value, json};

use super::{Parameters, shapes::FIRST_ID};
use crate::{
    Delivery,
    auth::AsApp,
    server::{Created, NOT_FOUND, Refusal},
    state::Shared,
};

/// Newest first. A cursor is the number of attempts that are left.
pub async fn list(
    State(state): State<Shared>,
    _: AsApp,
    query: Parameters,
) -> Result<impl IntoResponse, Refusal> {
    let state = state.lock();
    if !state.has_webhook {
        return Err(NOT_FOUND);
    }
    let number = |name| {
        query
            .get(name)
            .and_then(|text: &String| text.trim_start_matches("v1_").parse().ok())
    };
    let size = number("per_page").unwrap_or(30).min(100);
    let end = number("cursor")
        .unwrap_or(usize::MAX)
        .min(state.attempts.len());
    let start = end.saturating_sub(size);
    let page = (start..end).rev().map(|id| {
        let it = &state.attempts[id];
        let action = serde_json::from_slice::<Value>(&it.delivery.body).unwrap_or_default().get("action").cloned();
        json!({ "id": FIRST_ID + id, "guid": it.delivery.guid, "event": it.delivery.event, "action": action, "delivered_at": it.at, "status_code": it.status })
    });
    let next = format!(
        "<{}/api/v3/app/hook/deliveries?per_page={size}&cursor=v1_{start}>; rel=\"next\"",
        state.url
    );
    Ok((
        AppendHeaders((start > 0).then_some((header::LINK, next))),
        Json(Value::from_iter(page)),
    ))
}

pub async fn redeliver(State(shared): State<Shared>, _: AsApp, Path(id): Path<usize>) -> Created {
    let state = shared.lock();
    let attempt = state
        .attempts
        .get(id.wrapping_sub(FIRST_ID))
        .ok_or(NOT_FOUND)?;
    let delivery = Delivery {
        fake: Some(shared.clone()),
        ..attempt.delivery.clone()
    };
    let hook = state.hook.clone();
    tokio::spawn(async move {
        match hook {
            Some(url) => _ = delivery.send(url).await,
            None => delivery.miss(),
        }
    });
    Ok((StatusCode::ACCEPTED, Json(json!({}))))
}
