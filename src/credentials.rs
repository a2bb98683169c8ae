//! This process's credentials for GitHub. Each is looked at only when something needs it.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use pullwright_github::{Endpoints, GitHub, Grant, OAuth, SignedOut, Tokens, manifest::NewApp};
use pullwright_protocol::{Actor, Refusal, Refusal::Misuse, RepoName};
use pullwright_run::Accounts;
use pullwright_store::Role;
use secrecy::SecretString;
use tokio::sync::{Mutex, OnceCell};

use crate::vault::Vault;

const APP_VARIABLES: &str = "GITHUB_APP_ID, GITHUB_PRIVATE_KEY and GITHUB_WEBHOOK_SECRET";
const MADE_APP: &str = "app";

pub struct GitHubKeys {
    pub token: Option<SecretString>,
    pub app_id: Option<String>,
    pub private_key: Option<SecretString>,
    pub webhook_secret: Option<SecretString>,
    pub client_id: Option<String>,
    pub client_secret: Option<SecretString>,
}

pub struct Credentials {
    role: Role,
    endpoints: Endpoints,
    keys: GitHubKeys,
    /// A terminal has none until a server has made the secret key.
    vault: Option<Vault>,
    /// The App that the set-up page made. The environment's beats it.
    made_app: OnceLock<NewApp>,
    app: OnceLock<App>,
    operator: OnceCell<Option<GitHub>>,
    people: Mutex<HashMap<u64, GitHub>>,
}

pub struct App {
    pub github: GitHub,
    pub webhook_secret: Option<SecretString>,
}

impl Credentials {
    pub async fn load(
        role: Role,
        endpoints: Endpoints,
        keys: GitHubKeys,
        vault: Option<Vault>,
    ) -> Result<Self> {
        let (made_app, app, operator, people) = Default::default();
        let credentials = Self {
            role,
            endpoints,
            keys,
            vault,
            made_app,
            app,
            operator,
            people,
        };
        credentials.look_for_app().await.and(Ok(credentials))
    }

    /// Another server may have made it since this process started.
    pub async fn look_for_app(&self) -> Result<()> {
        if let (Some(vault), None, None) = (&self.vault, self.made_app.get(), self.app.get())
            && let Some(app) = vault.get(MADE_APP).await?
        {
            self.made_app.get_or_init(|| app);
        }
        Ok(())
    }

    /// With `GITHUB_TOKEN`, or in a terminal with the token of `gh`.
    pub async fn operator(&self) -> Result<Option<GitHub>> {
        let connect = async || {
            let token = match &self.keys.token {
                None if self.role == Role::Terminal => self.token_from_gh().await,
                token => token.clone(),
            };
            token
                .map(|token| GitHub::with_token(self.endpoints.clone(), token))
                .transpose()
        };
        self.operator
            .get_or_try_init(connect)
            .await
            .cloned()
            .map_err(Refusal::misuse)
    }

    async fn token_from_gh(&self) -> Option<SecretString> {
        let mut gh = tokio::process::Command::new("gh");
        let output = gh
            .args([
                "auth",
                "token",
                "--hostname",
                self.endpoints.server().authority(),
            ])
            .output()
            .await
            .ok()?;
        let token = String::from_utf8(output.stdout)
            .ok()
            .filter(|_| output.status.success())?;
        Some(token.trim().into())
    }

    pub fn app(&self) -> Result<Option<&App>> {
        let GitHubKeys {
            app_id,
            private_key,
            webhook_secret,
            ..
        } = &self.keys;
        let (id, key, webhook_secret) =
            match (app_id, private_key, webhook_secret, self.made_app.get()) {
                _ if self.app.get().is_some() => return Ok(self.app.get()),
                (Some(id), Some(key), Some(secret), _) => {
                    (id.clone(), key.clone(), Some(secret.clone()))
                }
                (None, None, None, Some(made)) => (
                    made.id.to_string(),
                    made.pem.as_str().into(),
                    made.webhook_secret.as_deref().map(Into::into),
                ),
                (None, None, None, None) => return Ok(None),
                _ => bail!(Misuse(format!(
                    "The App needs all three of {APP_VARIABLES}."
                ))),
            };
        let github = GitHub::as_app(self.endpoints.clone(), &id, key).map_err(Refusal::misuse)?;
        Ok(Some(self.app.get_or_init(|| App {
            github,
            webhook_secret,
        })))
    }

    pub fn made_app(&self) -> Option<&NewApp> {
        self.made_app.get()
    }

    pub async fn adopt(&self, app: NewApp) -> Result<()> {
        self.vault()?
            .put(MADE_APP, self.made_app.get_or_init(|| app), None)
            .await
    }

    pub fn oauth(&self) -> Result<Option<OAuth>> {
        let (id, secret) = match (
            &self.keys.client_id,
            &self.keys.client_secret,
            self.made_app.get(),
        ) {
            (Some(id), Some(secret), _) => (id.clone(), secret.clone()),
            (None, None, Some(made)) => {
                (made.client_id.clone(), made.client_secret.as_str().into())
            }
            (None, None, None) => return Ok(None),
            _ => bail!(Misuse(
                "Signing in needs both GITHUB_CLIENT_ID and GITHUB_CLIENT_SECRET.".into()
            )),
        };
        OAuth::new(self.endpoints.clone(), id, secret).map(Some)
    }

    pub async fn keep_grant(&self, person: u64, grant: &Grant) -> Result<()> {
        self.vault()?.put(&grant_name(person), grant, None).await
    }

    async fn person(&self, id: u64) -> Result<GitHub> {
        let mut people = self.people.lock().await;
        if let Some(github) = people.get(&id) {
            return Ok(github.clone());
        }
        let oauth = self.oauth()?.context(SignedOut)?;
        let tokens = Refreshing {
            name: grant_name(id),
            vault: self.vault()?.clone(),
            oauth,
            is_stale: false.into(),
        };
        Ok(people
            .entry(id)
            .or_insert(GitHub::with_tokens(
                self.endpoints.clone(),
                Arc::new(tokens),
            )?)
            .clone())
    }

    fn vault(&self) -> Result<&Vault> {
        self.vault
            .as_ref()
            .context("This needs the server's PULLWRIGHT_SECRET_KEY.")
    }
}

#[async_trait]
impl Accounts for Credentials {
    async fn impatient(&self, actor: &Actor) -> Result<GitHub> {
        match actor {
            Actor::Person(id) => self.person(*id).await,
            Actor::Operator if let Some(github) = self.operator().await? => Ok(github),
            _ if let Some(app) = self.app()? => Ok(app.github.clone()),
            Actor::App => bail!(Misuse(format!("This needs the App. Set {APP_VARIABLES}."))),
            Actor::Operator => {
                bail!(Misuse(
                    "This needs a GitHub token. Set GITHUB_TOKEN, or sign in with `gh auth login`."
                        .into()
                ))
            }
        }
    }

    async fn github(&self, actor: &Actor) -> Result<GitHub> {
        self.look_for_app().await?;
        let github = self.impatient(actor).await?;
        Ok(if self.role == Role::Server {
            github.patient()
        } else {
            github
        })
    }
}

fn grant_name(person: u64) -> String {
    format!("grant/{person}")
}

/// A signed-in person's token.
struct Refreshing {
    name: String,
    vault: Vault,
    oauth: OAuth,
    /// Held across a refresh, since that ends the tokens before it.
    is_stale: Mutex<bool>,
}

#[async_trait]
impl Tokens for Refreshing {
    async fn token(&self, _: Option<&RepoName>) -> Result<SecretString> {
        let mut is_stale = self.is_stale.lock().await;
        let mut grant: Grant = self.vault.get(&self.name).await?.context(SignedOut)?;
        let ends_soon = grant
            .expires_at
            .is_some_and(|end| end - Utc::now() < TimeDelta::minutes(10));
        if std::mem::take(&mut *is_stale) || ends_soon {
            let (oauth, vault, name) = (self.oauth.clone(), self.vault.clone(), self.name.clone());
            // A task of its own: a request that is dropped halfway must not lose the only valid token.
            let refresh = async move {
                let renew = async |_| {
                    let latest: Grant = vault.get(&name).await?.context(SignedOut)?;
                    if latest.access_token != grant.access_token {
                        // Another process was first.
                        return Ok(latest);
                    }
                    let renewed = oauth
                        .refresh(&latest.refresh_token.context(SignedOut)?)
                        .await?;
                    vault.put(&name, &renewed, None).await.map(|()| renewed)
                };
                vault.store().exclusively(&name, renew).await
            };
            grant = tokio::spawn(refresh).await??;
        }
        Ok(grant.access_token.into())
    }

    async fn forget(&self, _: Option<&RepoName>) -> bool {
        *self.is_stale.lock().await = true;
        true
    }
}
