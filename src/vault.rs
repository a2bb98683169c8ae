//! Encrypts what the server keeps: sessions, people's tokens, the App's keys.

use std::{fs::File, io::Write, os::unix::fs::OpenOptionsExt, path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow};
use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey},
    digest::{SHA256, digest},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::TimeDelta;
use pullwright_protocol::Refusal::Misuse;
use pullwright_store::Store;
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};

/// An entry that only shows which key the rest were stored with.
pub const KEY_CHECK: &str = "key-check";

const WRONG_KEY: &str = "The stored secrets were encrypted with another key. \
    Restore PULLWRIGHT_SECRET_KEY or secret.key.";

/// Named values in the database, each encrypted with the server's secret key.
#[derive(Clone)]
pub struct Vault {
    store: Store,
    key: Arc<RandomizedNonceKey>,
}

impl Vault {
    pub fn new(store: Store, secret: &SecretString) -> Result<Self> {
        let key_bytes = digest(&SHA256, secret.expose_secret().as_bytes());
        let key = RandomizedNonceKey::new(&AES_256_GCM, key_bytes.as_ref())?;
        Ok(Self {
            store,
            key: Arc::new(key),
        })
    }

    /// Stores `value` under `name`, in place of any other. With a `life`, it expires after that.
    pub async fn put(
        &self,
        name: &str,
        value: &impl Serialize,
        life: Option<TimeDelta>,
    ) -> Result<()> {
        let sealed = self.seal(name, value)?;
        self.store.put_sealed(name, &sealed, life).await?;
        Ok(())
    }

    /// The value under `name`. Fails if it was stored with another key.
    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let Some(sealed) = self.store.sealed(name).await? else {
            return Ok(None);
        };
        let value = self
            .open(name, sealed)
            .with_context(|| Misuse(WRONG_KEY.into()))?;
        Ok(Some(value))
    }

    /// The value under `name`, which becomes `new` if there is none. Where two processes make one
    /// at once, both get the same.
    pub async fn get_or_make<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        new: T,
    ) -> Result<T> {
        let sealed = self.seal(name, &new)?;
        self.store.add_sealed(name, &sealed).await?;
        let stored = self.get(name).await?;
        Ok(stored.unwrap_or(new))
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub async fn remove(&self, name: &str) -> Result<()> {
        Ok(self.store.remove_sealed(name).await?)
    }

    /// Encrypts `value` as text for a cookie, which its holder can neither read nor change.
    pub fn seal_text(&self, name: &str, value: &impl Serialize) -> Result<String> {
        let sealed = self.seal(name, value)?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode(sealed))
    }

    /// Decrypts what `seal_text` made under the same name. `None` for any other text.
    pub fn open_text<T: DeserializeOwned>(&self, name: &str, text: &str) -> Option<T> {
        let sealed = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        self.open(name, sealed)
    }

    /// Encrypts `value`, and puts the nonce before it. The name is authenticated too, so that a
    /// value cannot be moved to another.
    fn seal(&self, name: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        let mut sealed = serde_json::to_vec(value)?;
        let nonce = self
            .key
            .seal_in_place_append_tag(Aad::from(name), &mut sealed)?;
        Ok([nonce.as_ref(), &sealed[..]].concat())
    }

    /// Decrypts what `seal` made with the same key and name. `None` for any other bytes.
    fn open<T: DeserializeOwned>(&self, name: &str, mut sealed: Vec<u8>) -> Option<T> {
        let (nonce, ciphertext) = sealed.split_at_mut_checked(NONCE_LEN)?;
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        let json = self
            .key
            .open_in_place(nonce, Aad::from(name), ciphertext)
            .ok()?;
        serde_json::from_slice(json).ok()
    }
}

/// 256 random bits, as text that is safe in a URL.
pub fn random_token() -> Result<String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes)
        .map_err(|_| anyhow!("The system has no source of randomness."))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// A token's hash, for where the token itself must not be kept. Comparing two reveals nothing of
/// either.
pub fn fingerprint(token: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, token.as_bytes()))
}

/// Writes a new secret key to a file that only its owner can read. It never replaces a file.
pub fn make_key_file(path: &Path) -> Result<()> {
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
        .with_context(|| format!("Cannot make {}", path.display()))?;
    file.write_all(random_token()?.as_bytes())?;
    file.sync_all()?;
    Ok(())
}
