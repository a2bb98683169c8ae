//! Signing a person in through the App.

use anyhow::{Context, bail};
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
    transport::{Transport, field},
    waiting::Patience,
};

const WRONG_CLIENT: &str =
    "GitHub rejected the App's client: check GITHUB_CLIENT_ID and GITHUB_CLIENT_SECRET";

#[derive(Clone)]
pub struct OAuth {
    endpoints: Endpoints,
    transport: Transport,
    client_id: String,
    client_secret: SecretString,
}

/// It has no end and no refresh token where the App opts out of expiry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub access_token: String,
    pub expires_at: Option<DateTime<Utc>>,
    pub refresh_token: Option<String>,
}

impl OAuth {
    /// Needs a Tokio runtime.
    pub fn new(
        endpoints: Endpoints,
        client_id: String,
        client_secret: SecretString,
    ) -> anyhow::Result<Self> {
        let mut transport = Transport::new(Auth::App)?;
        // With any other, the answer is a form.
        transport.accept = "application/json";
        let (client_id, client_secret) = (
            client_id.trim().into(),
            client_secret.expose_secret().trim().into(),
        );
        Ok(Self {
            endpoints,
            transport,
            client_id,
            client_secret,
        })
    }

    /// Where the browser goes. The callback brings `state` back, and `exchange` needs `verifier`.
    pub fn begin(&self, redirect_uri: &Url, state: &str, verifier: &str) -> Url {
        let mut url = self.endpoints.page("/login/oauth/authorize");
        url.query_pairs_mut().extend_pairs([
            ("client_id", self.client_id.as_str()),
            ("redirect_uri", redirect_uri.as_str()),
            ("state", state),
            (
                "code_challenge",
                &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())),
            ),
            ("code_challenge_method", "S256"),
        ]);
        url
    }

    pub async fn exchange(
        &self,
        code: &str,
        verifier: &str,
        redirect_uri: &Url,
    ) -> anyhow::Result<Grant> {
        self.grant(json!({ "code": code, "code_verifier": verifier, "redirect_uri": redirect_uri }))
            .await
    }

    /// Ends both of the older tokens, so the new ones must be stored, and only one caller may do this.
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
        // Failures come under HTTP 200.
        match reply["error"].as_str() {
            None => {}
            Some("bad_refresh_token") => bail!(SignedOut),
            Some("bad_verification_code") => {
                bail!("this sign-in has expired or was already used: sign in again")
            }
            Some("incorrect_client_credentials") => bail!(WRONG_CLIENT),
            Some(error) => {
                let why = Untrusted::from(
                    reply["error_description"]
                        .as_str()
                        .unwrap_or(error)
                        .to_owned(),
                );
                bail!("GitHub refused the sign-in: {}", why.sanitise_line())
            }
        }
        let life = field::<Option<u32>>(&reply, "/expires_in")?;
        Ok(Grant {
            access_token: field(&reply, "/access_token")?,
            expires_at: life.map(|seconds| Utc::now() + TimeDelta::seconds(seconds.into())),
            refresh_token: field(&reply, "/refresh_token")?,
        })
    }
}
