//! The App's key, and the JWTs that are signed with it.

use std::sync::LazyLock;

use aws_lc_rs::{
    encoding::AsDer,
    rsa::KeySize,
    signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey},
};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::Utc;
use serde_json::Value;

use crate::APP_ID;

static KEY: LazyLock<RsaKeyPair> =
    LazyLock::new(|| RsaKeyPair::generate(KeySize::Rsa2048).unwrap());

/// The value for `GITHUB_PRIVATE_KEY`: PKCS#1, as GitHub hands it out. Each process has its own.
pub fn app_key() -> String {
    const PKCS8_HEADER: usize = 26;
    let text = BASE64_STANDARD.encode(&KEY.as_der().unwrap().as_ref()[PKCS8_HEADER..]);
    let lines: Vec<_> = text
        .as_bytes()
        .chunks(64)
        .map(String::from_utf8_lossy)
        .collect();
    let label = "RSA PRIVATE KEY";
    format!(
        "-----BEGIN {label}-----\n{}\n-----END {label}-----\n",
        lines.join("\n")
    )
}

pub fn accepts_jwt(jwt: &str) -> bool {
    let now = Utc::now().timestamp();
    verified_claims(jwt).is_some_and(|claims| {
        claims["iss"].to_string().trim_matches('"') == APP_ID
            && claims["iat"].as_i64().is_some_and(|issued| issued <= now)
            && claims["exp"]
                .as_i64()
                .is_some_and(|expires| now < expires && expires <= now + 600)
    })
}

fn verified_claims(jwt: &str) -> Option<Value> {
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
    let json = |part| serde_json::from_slice::<Value>(&decode(part)?).ok();
    let (signed, signature) = jwt.rsplit_once('.')?;
    let (header, claims) = signed.split_once('.')?;
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, KEY.public_key());
    key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
    json(claims).filter(|_| json(header).is_some_and(|header| header["alg"] == "RS256"))
}
