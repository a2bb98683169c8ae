//! People and bots.

use axum::{
    Json,
    extract::{Path, State},
    http::HeaderMap,
};
use serde_json::json;

use super::shapes;
use crate::{
    auth::Caller,
    server::{NOT_FOUND, Refusal, Reply, header},
    state::Shared,
};

pub async fn own(caller: Caller) -> Reply {
    match caller {
        Caller::Person(login) => Ok(Json(shapes::user(&login))),
        _ => Err(Refusal(403, "Resource not accessible by integration")),
    }
}

/// Anyone may ask, but not with a bad token or a JWT.
pub async fn get(
    State(state): State<Shared>,
    Path(login): Path<String>,
    headers: HeaderMap,
) -> Reply {
    if let Some((_, secret)) = header(&headers, "authorization").split_once(' ') {
        state
            .lock()
            .caller(secret)
            .ok_or(Refusal(401, "Bad credentials"))?;
    }
    Ok(Json(shapes::user(&login)))
}

pub async fn membership(
    State(state): State<Shared>,
    caller: Caller,
    Path(organisation): Path<String>,
) -> Reply {
    let membership = state
        .lock()
        .members
        .get(&(organisation.to_lowercase(), caller.login().into()))
        .copied();
    Ok(Json(json!({ "state": membership.ok_or(NOT_FOUND)? })))
}
