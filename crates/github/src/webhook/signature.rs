//! Proof that a delivery comes from GitHub.

use aws_lc_rs::{constant_time, hmac};
use secrecy::{ExposeSecret, SecretString};

/// The HMAC of a delivery's body, taken as the body arrives.
pub struct Signature(hmac::Context);

impl Signature {
    pub fn new(secret: &SecretString) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.expose_secret().as_bytes());
        Self(hmac::Context::with_key(&key))
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Compares with the value of `X-Hub-Signature-256`, in constant time.
    pub fn matches(self, header: &str) -> bool {
        let Some(digits) = header.strip_prefix("sha256=") else {
            return false;
        };
        let Ok(given) = hex::decode(digits) else {
            return false;
        };
        constant_time::verify_slices_are_equal(self.0.sign().as_ref(), &given).is_ok()
    }
}
