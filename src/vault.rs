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

#[derive(Clone)]
pub struct Vault {
    store: Store,
    key: Arc<RandomizedNonceKey>,
}

impl Vault {
    pub fn new(store: Store, secret: &SecretString) -> Result<Self> {
        let key = RandomizedNonceKey::new(
            &AES_256_GCM,
            digest(&SHA256, secret.expose_secret().as_bytes()).as_ref(),
        )?;
        Ok(Self {
            store,
            key: Arc::new(key),
        })
    }

    pub async fn put(
        &self,
        name: &str,
        value: &impl Serialize,
        life: Option<TimeDelta>,
    ) -> Result<()> {
        Ok(self
            .store
            .put_sealed(name, &self.seal(name, value)?, life)
            .await?)
    }

    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let wrong_key = || {
            Misuse("The stored secrets were encrypted with another key. Restore PULLWRIGHT_SECRET_KEY or secret.key.".into())
        };
        self.store
            .sealed(name)
            .await?
            .map(|sealed| self.open(name, sealed).with_context(wrong_key))
            .transpose()
    }

    /// Where two processes make one at once, both get the same.
    pub async fn get_or_make<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        new: T,
    ) -> Result<T> {
        self.store.add_sealed(name, &self.seal(name, &new)?).await?;
        Ok(self.get(name).await?.unwrap_or(new))
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub async fn remove(&self, name: &str) -> Result<()> {
        Ok(self.store.remove_sealed(name).await?)
    }

    /// For a cookie, which its holder can neither read nor change.
    pub fn seal_text(&self, name: &str, value: &impl Serialize) -> Result<String> {
        Ok(BASE64_URL_SAFE_NO_PAD.encode(self.seal(name, value)?))
    }

    pub fn open_text<T: DeserializeOwned>(&self, name: &str, text: &str) -> Option<T> {
        self.open(name, BASE64_URL_SAFE_NO_PAD.decode(text).ok()?)
    }

    /// The name is sealed in, so that a value cannot be moved to another.
    fn seal(&self, name: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        let mut sealed = serde_json::to_vec(value)?;
        let nonce = self
            .key
            .seal_in_place_append_tag(Aad::from(name), &mut sealed)?;
        Ok([nonce.as_ref(), &sealed[..]].concat())
    }

    fn open<T: DeserializeOwned>(&self, name: &str, mut sealed: Vec<u8>) -> Option<T> {
        let (nonce, rest) = sealed.split_at_mut_checked(NONCE_LEN)?;
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        serde_json::from_slice(self.key.open_in_place(nonce, Aad::from(name), rest).ok()?).ok()
    }
}

pub fn random_token() -> Result<String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes)
        .map_err(|_| anyhow!("The system has no source of randomness."))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// Stands for a token where the token itself must not be kept. Comparing two reveals nothing of either.
pub fn fingerprint(token: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, token.as_bytes()))
}

pub fn make_key_file(path: &Path) -> Result<()> {
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path);
    let mut file = file.with_context(|| format!("Cannot make {}", path.display()))?;
    file.write_all(random_token()?.as_bytes())?;
    Ok(file.sync_all()?)
}
