//! The settings that are keys.

use anyhow::{Context, Result, bail};
use pullwright_run::{
    Misuse,
    store::{Role, Store},
};
use secrecy::SecretString;

use super::Settings;
use crate::{
    credentials::Credentials,
    vault::{Vault, make_key_file},
};

pub struct GitHubKeys {
    pub token: Option<SecretString>,
    pub app_id: Option<String>,
    pub private_key: Option<SecretString>,
    pub webhook_secret: Option<SecretString>,
    pub client_id: Option<String>,
    pub client_secret: Option<SecretString>,
}

impl Settings {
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

    /// A server makes the secret key at its first start. Until then there is no vault.
    pub fn vault(&self, store: &Store, role: Role) -> Result<Option<Vault>> {
        let path = self.home.join("secret.key");
        let secret = match self.env.secret("PULLWRIGHT_SECRET_KEY") {
            Some(secret) => secret,
            None if role == Role::Terminal && (store.machine().is_some() || !path.exists()) => return Ok(None),
 None if store.machine().is_some() => bail!(Misuse(
 "With PostgreSQL, set PULLWRIGHT_SECRET_KEY, the same on every machine. Make one with: openssl rand -hex 32".into())),
            None => {
                if !path.exists() {
                    make_key_file(&path)?;
                }
                let text = std::fs::read_to_string(&path)
                    .with_context(|| format!("Cannot read {}", path.display()))?;
                text.trim().into()
            }
        };
        Vault::new(store.clone(), &secret).map(Some)
    }
}
