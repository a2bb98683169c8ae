//! The control plane: create, list, extend and kill.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, Query, Request, State},
    http::{HeaderMap, StatusCode, Uri},
    middleware::{self, Next},
    response::{AppendHeaders, IntoResponse},
    routing::{delete, post},
};
use serde_json::{Value, json};

use crate::{KEY, Machine, Refusal, Sandbox, Shared, header};

/// Far below E2B's, so that a few sandboxes need several pages.
const PAGE: usize = 2;

/// The memory that a template starts with.
const TEMPLATE_MIB: u64 = 512;

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/sandboxes", post(create))
        .route("/v2/sandboxes", post(create).get(list))
        .route("/sandboxes/{id}", delete(kill))
        .route("/sandboxes/{id}/timeout", post(set_timeout))
        .route_layer(middleware::from_fn(
            async |request: Request, next: Next| match header(request.headers(), "x-api-key") {
                KEY => Ok(next.run(request).await),
                _ => Err(Refusal(401, "Invalid API key".into())),
            },
        ))
}

async fn create(
    State(cloud): State<Shared>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Result<impl IntoResponse, Refusal> {
    let is_v2 = uri.path().starts_with("/v2");
    if is_v2 && cloud.lock().is_old {
        return Err(Refusal(405, "method not allowed".into()));
    }
    let key = header(&headers, "idempotency-key");
    if key.len() > 255
        || !key
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    {
        return Err(Refusal(400, "invalid Idempotency-Key".into()));
    }
    match body["templateID"].as_str() {
        Some("base" | "pullwright") => {}
        Some(other) => return Err(Refusal(404, format!("template '{other}' not found"))),
        None => return Err(Refusal(400, "templateID is required".into())),
    }
    check_network(&body["network"])?;
    let life = life(
        body["timeout"]
            .as_u64()
            .unwrap_or(if is_v2 { 300 } else { 15 }),
    )?;
    let memory_mib = body["memoryMB"].as_u64().unwrap_or(TEMPLATE_MIB);
    let most = if cloud.lock().has_fixed_memory {
        TEMPLATE_MIB
    } else {
        8192
    };
    if !(TEMPLATE_MIB..=most).contains(&memory_mib) || !memory_mib.is_multiple_of(128) {
        return Err(Refusal(
            400,
            "memoryMB is outside the template's range".into(),
        ));
    }
    let machine = Arc::new(Machine::start(&body["envVars"], memory_mib).await);

    let mut cloud = cloud.lock();
    let id = format!("i{:020}", cloud.created.len());
    let sandbox = Sandbox {
        machine,
        metadata: body["metadata"].clone(),
        ends: cloud.now() + life,
    };
    let mut answer = describe(&id, &sandbox);
    answer["envdAccessToken"] = format!("token-{id}").into();
    cloud.running.insert(id, sandbox);
    cloud.created.push(body);
    Ok((StatusCode::CREATED, Json(answer)))
}

fn check_network(network: &Value) -> Result<(), Refusal> {
    let rules = |name: &str| {
        network[name]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    };
    let is_domain = |rule: &str| rule.split('/').next().unwrap().parse::<IpAddr>().is_err();
    if rules("denyOut").any(is_domain)
        || rules("allowOut").any(|rule| is_domain(rule) && rule.contains(':'))
    {
        return Err(Refusal(
            400,
            "invalid address in the network's rules".into(),
        ));
    }
    if rules("allowOut").any(is_domain) && !rules("denyOut").any(|rule| rule == "0.0.0.0/0") {
        return Err(Refusal(
            400,
            "allowing a domain requires denying 0.0.0.0/0".into(),
        ));
    }
    Ok(())
}

fn life(seconds: u64) -> Result<Duration, Refusal> {
    if seconds > 3600 {
        return Err(Refusal(
            400,
            "Timeout cannot be greater than 1 hours".into(),
        ));
    }
    Ok(Duration::from_secs(seconds))
}

fn describe(id: &str, sandbox: &Sandbox) -> Value {
    json!({
        "sandboxID": id, "templateID": "base", "clientID": "fake", "envdVersion": "0.6.13",
        "metadata": sandbox.metadata,
    })
}

async fn list(
    State(cloud): State<Shared>,
    Query(query): Query<HashMap<String, String>>,
) -> impl IntoResponse {
    let wanted = query
        .get("metadata")
        .into_iter()
        .flat_map(|pairs| pairs.split('&'));
    let wanted: Vec<_> = wanted.filter_map(|pair| pair.split_once('=')).collect();
    let cloud = cloud.lock();
    let mut matching = (cloud
        .running
        .range(query.get("nextToken").cloned().unwrap_or_default()..))
    .filter(|(_, sandbox)| {
        wanted
            .iter()
            .all(|(name, value)| sandbox.metadata[name] == *value)
    });
    let page: Vec<_> = matching
        .by_ref()
        .take(PAGE)
        .map(|(id, sandbox)| describe(id, sandbox))
        .collect();
    (
        AppendHeaders(matching.next().map(|(id, _)| ("x-next-token", id.clone()))),
        Json(page),
    )
}

async fn set_timeout(
    State(cloud): State<Shared>,
    Path(id): Path<String>,
    Json(body): Json<Value>,
) -> Result<StatusCode, Refusal> {
    let life = life(
        body["timeout"]
            .as_u64()
            .ok_or(Refusal(400, "timeout is required".into()))?,
    )?;
    let mut cloud = cloud.lock();
    let ends = cloud.now() + life;
    cloud.running.get_mut(&id).ok_or_else(|| missing(&id))?.ends = ends;
    Ok(StatusCode::NO_CONTENT)
}

async fn kill(State(cloud): State<Shared>, Path(id): Path<String>) -> Result<StatusCode, Refusal> {
    cloud
        .lock()
        .running
        .remove(&id)
        .map(|_| StatusCode::NO_CONTENT)
        .ok_or_else(|| missing(&id))
}

fn missing(id: &str) -> Refusal {
    Refusal(404, format!("sandbox {id} does not exist"))
}
