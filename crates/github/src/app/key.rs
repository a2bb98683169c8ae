//! The App's private key, and the JWT that it signs.

use anyhow::{Context, anyhow, ensure};
use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::Utc;
use regex::regex;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

/// The App's credentials.
pub struct Key {
    /// The App's number, or its client id.
    issuer: Value,
    pair: RsaKeyPair,
}

impl Key {
    pub fn new(app_id: &str, pem: &SecretString) -> anyhow::Result<Self> {
        let app_id = app_id.trim().trim_matches(['"', '\'']);
        ensure!(
            regex!(r"^[[:alnum:].]+$").is_match(app_id),
            "GITHUB_APP_ID is not an App's id: copy the number from the App's settings on GitHub"
        );
        let pair = read_pem(pem.expose_secret()).context(
            "GITHUB_PRIVATE_KEY is not an RSA private key: give the whole text of the .pem file \
             that GitHub generates in the App's settings",
        )?;
        let issuer = match app_id.parse::<u64>() {
            Ok(number) => json!(number),
            Err(_) => json!(app_id),
        };
        Ok(Self { issuer, pair })
    }

    /// A token that stands for the App itself, for the next five minutes.
    pub fn jwt(&self) -> anyhow::Result<SecretString> {
        // GitHub's clock may differ from ours, and it refuses more than ten minutes.
        let now = Utc::now().timestamp();
        let claims = json!({ "iss": self.issuer, "iat": now - 60, "exp": now + 300 });
        let header = json!({ "alg": "RS256", "typ": "JWT" });
        let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
        let signed = format!("{}.{}", encode(header), encode(claims));
        let mut signature = vec![0; self.pair.public_modulus_len()];
        self.pair
            .sign(
                &RSA_PKCS1_SHA256,
                &SystemRandom::new(),
                signed.as_bytes(),
                &mut signature,
            )
            .map_err(|_| anyhow!("cannot sign with GITHUB_PRIVATE_KEY: generate a new key"))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)).into())
    }
}

/// The key in a PEM text, read leniently: on its way through an environment variable, a key's line
/// breaks turn into all sorts of things.
fn read_pem(pem: &str) -> Option<RsaKeyPair> {
    let body = regex!(r"-----BEGIN [A-Z ]+-----([^-]+)-----END").captures(pem)?;
    let base64 = regex!(r"\\+[nr]|\s").replace_all(&body[1], "");
    let der = BASE64_STANDARD.decode(base64.as_bytes()).ok()?;
    RsaKeyPair::from_der(&der)
        .or_else(|_| RsaKeyPair::from_pkcs8(&der))
        .ok()
}
