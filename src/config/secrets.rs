//! The settings that are keys.

use anyhow::{Context, Result, bail, ensure};
use pullwright_protocol::Refusal::Misuse;
use pullwright_store::{Role, Store};

use super::Settings;
use crate::{
    credentials::{Credentials, GitHubKeys},
    vault::{KEY_CHECK, Vault, make_key_file},
};

const NEEDS_KEY: &str = "With PostgreSQL, set PULLWRIGHT_SECRET_KEY, the same on every machine. Make one with: \
    openssl rand -hex 32";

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
    pub async fn vault(&self, store: &Store) -> Result<Option<Vault>> {
        let (path, is_shared) = (self.home.join("secret.key"), store.machine().is_some());
        let secret = match self.env.secret("PULLWRIGHT_SECRET_KEY") {
            Some(secret) => secret,
            None if store.role() == Role::Terminal && (is_shared || !path.exists()) => {
                return Ok(None);
            }
            None if is_shared => bail!(Misuse(NEEDS_KEY.into())),
            None => {
                if !path.exists() {
                    let is_lost = format!(
                        "{} is missing. Restore it, or set PULLWRIGHT_SECRET_KEY.",
                        path.display()
                    );
                    ensure!(store.sealed(KEY_CHECK).await?.is_none(), Misuse(is_lost));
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
