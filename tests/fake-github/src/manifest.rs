//! Creating an App from a manifest. It is always the fake's one App, with the manifest's settings.

use std::collections::{BTreeMap, HashMap};

use axum::{
    Form,
    extract::{Path, Query, State},
    response::Redirect,
};
use serde::Deserialize;
use serde_json::json;

use crate::{
    APP_ID, BOT, CLIENT_ID, CLIENT_SECRET, WEBHOOK_SECRET, app_key,
    auth::random,
    server::{Created, NOT_FOUND, Refusal, created, redirect},
    state::Shared,
};

#[derive(Deserialize)]
pub struct Manifest {
    redirect_url: String,
    hook_attributes: Option<HashMap<String, String>>,
    default_permissions: BTreeMap<String, String>,
    #[serde(default)]
    default_events: Vec<String>,
}

pub async fn submit(
    State(state): State<Shared>,
    Query(query): Query<HashMap<String, String>>,
    Form(form): Form<HashMap<String, String>>,
) -> Result<Redirect, Refusal> {
    let manifest = form
        .get("manifest")
        .and_then(|text| serde_json::from_str::<Manifest>(text).ok());
    let manifest = manifest.ok_or(Refusal(422, "Invalid GitHub App configuration"))?;
    let code = random();
    let back = redirect(
        &manifest.redirect_url,
        [
            ("code", &code),
            ("state", query.get("state").map_or("", |it| it)),
        ],
    );
    state.lock().manifests.insert(code, manifest);
    back
}

pub async fn convert(State(state): State<Shared>, Path(code): Path<String>) -> Created {
    let mut state = state.lock();
    let manifest = state.manifests.remove(&code).ok_or(NOT_FOUND)?;
    state.permissions = manifest.default_permissions;
    state.events = manifest.default_events;
    state.has_webhook = manifest.hook_attributes.is_some();
    let slug = BOT.trim_end_matches("[bot]");
    created(json!({
        "id": APP_ID.parse::<u64>().unwrap(),
        "slug": slug,
        "html_url": format!("{}/github-apps/{slug}", state.url),
        "pem": app_key(),
        "client_id": CLIENT_ID,
        "client_secret": CLIENT_SECRET,
        "webhook_secret": manifest.hook_attributes.map(|_| WEBHOOK_SECRET),
    }))
}
