//! The settings that are keys.

use anyhow::{Context, Result, bail};
use pullwright_protocol::Refusal::Misuse;
use pullwright_store::{Role, Store};
use secrecy::SecretString;

use super::Settings;
use crate::{
    credentials::{Credentials, GitHubKeys},
    vault::{KEY_CHECK, Vault, make_key_file},
};

const NEEDS_KEY: &str = "With PostgreSQL, set PULLWRIGHT_SECRET_KEY, the same on every machine. \
    Make one with: openssl rand -hex 32";

impl Settings {
    /// The credentials for GitHub that the environment and the vault hold.
    pub async fn credentials(&self, role: Role, vault: Option<Vault>) -> Result<Credentials> {
        let keys = GitHubKeys {
            token: self.env.secret("GITHUB_TOKEN"),
            app_id: self.env.parse("GITHUB_APP_ID")?,
            private_key: self.env.secret("GITHUB_PRIVATE_KEY"),
            webhook_secret: self.env.secret("GITHUB_WEBHOOK_SECRET"),
            client_id: self.env.parse("GITHUB_CLIENT_ID")?,
            client_secret: self.env.secret("GITHUB_CLIENT_SECRET"),
        };
        Credentials::load(role, self.endpoints.clone(), keys, vault).await
    }

    /// Opens the vault. A server makes the secret key at its first start, and until then a terminal
    /// has no vault.
    pub async fn vault(&self, store: &Store) -> Result<Option<Vault>> {
        let Some(secret) = self.secret_key(store).await? else {
            return Ok(None);
        };
        let vault = Vault::new(store.clone(), &secret)?;
        Ok(Some(vault))
    }

    /// The key of the vault: from the environment, or else from the home folder.
    async fn secret_key(&self, store: &Store) -> Result<Option<SecretString>> {
        if let Some(secret) = self.env.secret("PULLWRIGHT_SECRET_KEY") {
            return Ok(Some(secret));
        }
        let path = self.home.join("secret.key");
        // Machines that share a database cannot each have a key file of their own.
        let is_shared = store.machine().is_some();
        if store.role() == Role::Terminal && (is_shared || !path.exists()) {
            return Ok(None);
        }
        if is_shared {
            bail!(Misuse(NEEDS_KEY.into()));
        }
        if !path.exists() {
            let had_key = store.sealed(KEY_CHECK).await?.is_some();
            if had_key {
                let path = path.display();
                bail!(Misuse(format!(
                    "{path} is missing. Restore it, or set PULLWRIGHT_SECRET_KEY."
                )));
            }
            make_key_file(&path)?;
        }
        let text = std::fs::read_to_string(&path)
            .with_context(|| format!("Cannot read {}", path.display()))?;
        Ok(Some(text.trim().into()))
    }
}
