//! A signed-in person's tokens, which are kept in the vault and refreshed before they expire.

use anyhow::{Context, Result};
use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use pullwright_github::{Grant, OAuth, SignedOut, Tokens};
use pullwright_protocol::RepoName;
use secrecy::SecretString;
use tokio::sync::Mutex;

use crate::vault::Vault;

/// How long before it expires a token is refreshed.
const REFRESH_MARGIN: TimeDelta = TimeDelta::minutes(10);

/// The name of the vault's entry for a person's grant.
pub fn grant_name(person: u64) -> String {
    format!("grant/{person}")
}

/// The source of one person's access tokens.
pub struct PersonTokens {
    stored: StoredGrant,
    /// Whether GitHub has refused the current token. The lock is held across a refresh, since that
    /// ends the tokens before it.
    is_stale: Mutex<bool>,
}

impl PersonTokens {
    pub fn new(person: u64, vault: Vault, oauth: OAuth) -> Self {
        let stored = StoredGrant {
            name: grant_name(person),
            vault,
            oauth,
        };
        Self {
            stored,
            is_stale: Mutex::new(false),
        }
    }
}

#[async_trait]
impl Tokens for PersonTokens {
    async fn token(&self, _: Option<&RepoName>) -> Result<SecretString> {
        let mut is_stale = self.is_stale.lock().await;
        let mut grant = self.stored.read().await?;
        if *is_stale || expires_soon(&grant) {
            *is_stale = false;
            // A task of its own: a request that is dropped halfway must not lose the only valid
            // token.
            let refresh = self.stored.clone().refresh(grant);
            grant = tokio::spawn(refresh).await??;
        }
        Ok(grant.access_token.into())
    }

    async fn forget(&self, _: Option<&RepoName>) -> bool {
        *self.is_stale.lock().await = true;
        true
    }
}

fn expires_soon(grant: &Grant) -> bool {
    grant
        .expires_at
        .is_some_and(|end| end - Utc::now() < REFRESH_MARGIN)
}

/// A person's entry in the vault, with the client that can refresh it.
#[derive(Clone)]
struct StoredGrant {
    name: String,
    vault: Vault,
    oauth: OAuth,
}

impl StoredGrant {
    async fn read(&self) -> Result<Grant> {
        self.vault.get(&self.name).await?.context(SignedOut)
    }

    /// Replaces `old` with a new grant. Processes take turns, since a refresh token works once.
    async fn refresh(self, old: Grant) -> Result<Grant> {
        let store = self.vault.store();
        store
            .exclusively(&self.name, |_| self.refresh_if_current(&old))
            .await
    }

    async fn refresh_if_current(&self, old: &Grant) -> Result<Grant> {
        let current = self.read().await?;
        if current.access_token != old.access_token {
            // Another process was first.
            return Ok(current);
        }
        let refresh_token = current.refresh_token.context(SignedOut)?;
        let new = self.oauth.refresh(&refresh_token).await?;
        self.vault.put(&self.name, &new, None).await?;
        Ok(new)
    }
}
