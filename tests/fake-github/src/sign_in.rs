//! OAuth through the App. The person answers at once, as the test has said.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    Json,
    extract::{Query, State},
    http::HeaderMap,
    response::{IntoResponse, Redirect, Response},
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    CLIENT_ID, CLIENT_SECRET,
    auth::{Caller, random},
    server::{NOT_FOUND, Refusal, header, redirect},
    state::{self, Shared},
};

#[derive(Default)]
pub struct SignIns {
    /// Who is at the browser. `None` denies the request.
    pub person: Option<String>,
    /// Each code's person and request.
    pub codes: HashMap<String, (String, Authorisation)>,
    /// Each refresh token's person and access token.
    pub refresh_tokens: HashMap<String, (String, String)>,
}

#[derive(Deserialize)]
pub struct Authorisation {
    client_id: String,
    redirect_uri: String,
    state: String,
    code_challenge: String,
    code_challenge_method: String,
}

pub async fn authorise(
    State(state): State<Shared>,
    Query(asked): Query<Authorisation>,
) -> Result<Redirect, Refusal> {
    if asked.client_id != CLIENT_ID {
        return Err(NOT_FOUND);
    }
    if asked.code_challenge_method != "S256" {
        return Err(Refusal(400, "The code challenge method must be S256"));
    }
    let sign_ins = &mut state.lock().sign_ins;
    let Some(person) = sign_ins.person.clone() else {
        return redirect(
            &asked.redirect_uri,
            [("error", "access_denied"), ("state", &asked.state)],
        );
    };
    let code = random();
    let back = redirect(
        &asked.redirect_uri,
        [("code", &code), ("state", &asked.state)],
    );
    sign_ins.codes.insert(code, (person, asked));
    back
}

pub async fn access_token(
    State(state): State<Shared>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    if header(&headers, "accept") != "application/json" {
        return "error=the+answer+is+a+form".into_response();
    }
    Json(grant(&mut state.lock(), &request).unwrap_or_else(|error| json!({ "error": error })))
        .into_response()
}

fn grant(state: &mut state::State, request: &Value) -> Result<Value, &'static str> {
    let text = |name: &str| request[name].as_str().unwrap_or_default();
    if (text("client_id"), text("client_secret")) != (CLIENT_ID, CLIENT_SECRET) {
        return Err("incorrect_client_credentials");
    }
    let person = if text("grant_type") == "refresh_token" {
        let (person, old) = state
            .sign_ins
            .refresh_tokens
            .remove(text("refresh_token"))
            .ok_or("bad_refresh_token")?;
        state.tokens.retain(|token| token.secret != old);
        person
    } else {
        let challenge =
            BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text("code_verifier").as_bytes()));
        let code = state
            .sign_ins
            .codes
            .remove(text("code"))
            .filter(|(_, asked)| asked.code_challenge == challenge);
        let (person, asked) = code.ok_or("bad_verification_code")?;
        (asked.redirect_uri == text("redirect_uri"))
            .then_some(person)
            .ok_or("redirect_uri_mismatch")?
    };
    let life = TimeDelta::hours(8);
    let access = state
        .issue_token("ghu_", Caller::Person(person.clone()), life)
        .secret
        .clone();
    let refresh = format!("ghr_{}", random());
    state
        .sign_ins
        .refresh_tokens
        .insert(refresh.clone(), (person, access.clone()));
    Ok(
        json!({ "access_token": access, "expires_in": life.num_seconds(), "refresh_token": refresh }),
    )
}
