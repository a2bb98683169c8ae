//! The `Idempotency-Key` header, with which a client can send an order again after its reply was lost.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts};
use utoipa::{
    IntoParams, PartialSchema,
    openapi::{
        Required,
        path::{Parameter, ParameterBuilder, ParameterIn},
    },
};

use super::{
    Server,
    caller::Caller,
    problem::{Answer, ApiError},
};
use crate::vault::fingerprint;

/// A caller who gives an order, and the key that they sent with it.
pub struct Orderer {
    pub caller: Caller,
    /// It holds for this caller and this route alone.
    pub key: Option<String>,
}

impl From<Caller> for Orderer {
    fn from(caller: Caller) -> Self {
        Self { caller, key: None }
    }
}

impl FromRequestParts<Arc<Server>> for Orderer {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Answer<Self> {
        let caller = server.signed_in(&parts.headers).await?;
        let sent = parts.headers.get("idempotency-key");
        let Some(sent) = sent.filter(|key| !key.is_empty()) else {
            return Ok(caller.into());
        };
        let actor = serde_json::json!(caller.actor());
        let sent = String::from_utf8_lossy(sent.as_bytes());
        let key = Some(fingerprint(&format!("{actor} {} {sent}", parts.uri.path())));
        Ok(Self { caller, key })
    }
}

/// The header, for the API's description.
pub struct KeyHeader;

impl IntoParams for KeyHeader {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let header = ParameterBuilder::new()
            .name("Idempotency-Key")
            .parameter_in(ParameterIn::Header)
            .required(Required::False)
            .description(Some(
                "An order that is sent again with the same key, within a day, acts once.",
            ))
            .schema(Some(String::schema()));
        vec![header.build()]
    }
}
