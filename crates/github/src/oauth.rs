//! Signing a person in through the App.

use anyhow::{Context, anyhow};
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{DateTime, TimeDelta, Utc};
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::{
    Endpoints, SignedOut, Untrusted,
    client::found,
    failure::Auth,
    transport::{Transport, parse},
    waiting::Patience,
};

const WRONG_CLIENT: &str =
    "GitHub rejected the App's client: check GITHUB_CLIENT_ID and GITHUB_CLIENT_SECRET";

/// The App's OAuth client.
#[derive(Clone)]
pub struct OAuth {
    endpoints: Endpoints,
    transport: Transport,
    client_id: String,
    client_secret: SecretString,
}

/// The tokens of a person who signed in. There is no expiry and no refresh token where the App opts
/// out of expiry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub access_token: String,
    pub expires_at: Option<DateTime<Utc>>,
    pub refresh_token: Option<String>,
}

/// The answer to a request for tokens that succeeded.
#[derive(Deserialize)]
struct TokenReply {
    access_token: String,
    /// The access token's life in seconds.
    expires_in: Option<u32>,
    refresh_token: Option<String>,
}

/// The answer to a request for tokens that failed. It comes under HTTP 200.
#[derive(Deserialize)]
struct ErrorReply {
    error: String,
    error_description: Option<String>,
}

impl ErrorReply {
    fn into_error(self) -> anyhow::Error {
        match self.error.as_str() {
            "bad_refresh_token" => anyhow!(SignedOut),
            "bad_verification_code" => {
                anyhow!("this sign-in has expired or was already used: sign in again")
            }
            "incorrect_client_credentials" => anyhow!(WRONG_CLIENT),
            _ => {
                let why = Untrusted::from(self.error_description.unwrap_or(self.error));
                anyhow!("GitHub refused the sign-in: {}", why.sanitise_line())
            }
        }
    }
}

impl OAuth {
    /// Makes a client, which needs a Tokio runtime.
    pub fn new(
        endpoints: Endpoints,
        client_id: String,
        client_secret: SecretString,
    ) -> anyhow::Result<Self> {
        let mut transport = Transport::new(Auth::App)?;
        // With any other, the answer is a form.
        transport.accept = "application/json";
        Ok(Self {
            endpoints,
            transport,
            client_id: client_id.trim().into(),
            client_secret: client_secret.expose_secret().trim().into(),
        })
    }

    /// The page on which the person signs in. The callback brings `state` back, and `exchange` needs `verifier`.
    pub fn begin(&self, redirect_uri: &Url, state: &str, verifier: &str) -> Url {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
        let mut url = self.endpoints.page("/login/oauth/authorize");
        url.query_pairs_mut().extend_pairs([
            ("client_id", self.client_id.as_str()),
            ("redirect_uri", redirect_uri.as_str()),
            ("state", state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        url
    }

    /// Trades the code that the callback brings for tokens.
    pub async fn exchange(
        &self,
        code: &str,
        verifier: &str,
        redirect_uri: &Url,
    ) -> anyhow::Result<Grant> {
        self.grant(json!({ "code": code, "code_verifier": verifier, "redirect_uri": redirect_uri }))
            .await
    }

    /// Trades a refresh token for new tokens. That ends both of the older ones, so the new ones must be
    /// stored, and only one caller may do this.
    pub async fn refresh(&self, refresh_token: &str) -> anyhow::Result<Grant> {
        self.grant(json!({ "grant_type": "refresh_token", "refresh_token": refresh_token }))
            .await
    }

    async fn grant(&self, mut request: Value) -> anyhow::Result<Grant> {
        request["client_id"] = self.client_id.as_str().into();
        request["client_secret"] = self.client_secret.expose_secret().into();
        let url = self.endpoints.page("/login/oauth/access_token");
        let send = || async {
            Ok(self
                .transport
                .send(None, &Method::POST, url.as_str(), Some(&request))
                .await?)
        };
        let reply = found(Patience::BRIEF.retry(send).await)?.context(WRONG_CLIENT)?;
        if let Ok(refusal) = ErrorReply::deserialize(&reply) {
            return Err(refusal.into_error());
        }
        let tokens: TokenReply = parse(reply)?;
        let life = tokens
            .expires_in
            .map(|seconds| TimeDelta::seconds(seconds.into()));
        Ok(Grant {
            access_token: tokens.access_token,
            expires_at: life.map(|life| Utc::now() + life),
            refresh_token: tokens.refresh_token,
        })
    }
}
