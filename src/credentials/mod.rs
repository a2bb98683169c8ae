//! This process's credentials for GitHub. Each is looked at only when something needs it.

mod person;

use std::{
    collections::HashMap,
    sync::{Arc, MutexGuard, PoisonError},
};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use pullwright_github::{Endpoints, GitHub, Grant, OAuth, SignedOut, manifest::NewApp};
use pullwright_protocol::{Actor, Refusal, Refusal::Misuse};
use pullwright_run::Accounts;
use pullwright_store::Role;
use secrecy::SecretString;
use tokio::sync::OnceCell;

use self::person::{PersonTokens, grant_name};
use crate::vault::Vault;

const APP_VARIABLES: &str = "GITHUB_APP_ID, GITHUB_PRIVATE_KEY and GITHUB_WEBHOOK_SECRET";
const NEEDS_TOKEN: &str =
    "This needs a GitHub token. Set GITHUB_TOKEN, or sign in with `gh auth login`.";
const SERVER_NEEDS_TOKEN: &str = "This needs a GitHub token. Set GITHUB_TOKEN for the server, or make the App on the set-up page.";

/// The vault's entry for the App that the set-up page made.
const MADE_APP: &str = "app";

/// The credentials for GitHub that the environment holds.
pub struct GitHubKeys {
    pub token: Option<SecretString>,
    pub app_id: Option<String>,
    pub private_key: Option<SecretString>,
    pub webhook_secret: Option<SecretString>,
    pub client_id: Option<String>,
    pub client_secret: Option<SecretString>,
}

/// The GitHub clients of the operator, the App and each signed-in person, made on first use.
pub struct Credentials {
    role: Role,
    endpoints: Endpoints,
    keys: GitHubKeys,
    /// The stored secrets. A terminal has none until a server has made the secret key.
    vault: Option<Vault>,
    apps: std::sync::Mutex<Apps>,
    operator: OnceCell<Option<GitHub>>,
}

/// All that changes when the operator replaces the App.
#[derive(Default)]
struct Apps {
    /// The App that the set-up page made. The environment's beats it.
    made: Option<NewApp>,
    in_use: Option<App>,
    /// The clients of signed-in people, by GitHub id.
    people: HashMap<u64, GitHub>,
}

/// The GitHub App: its client, and the secret that its webhooks are signed with.
#[derive(Clone)]
pub struct App {
    pub github: GitHub,
    pub webhook_secret: Option<SecretString>,
}

/// What it takes to act as an App, and to check its webhooks.
struct AppKeys {
    id: String,
    private_key: SecretString,
    webhook_secret: Option<SecretString>,
}

impl From<&NewApp> for AppKeys {
    fn from(app: &NewApp) -> Self {
        Self {
            id: app.id.to_string(),
            private_key: app.pem.as_str().into(),
            webhook_secret: app.webhook_secret.as_deref().map(SecretString::from),
        }
    }
}

impl Credentials {
    pub async fn load(
        role: Role,
        endpoints: Endpoints,
        keys: GitHubKeys,
        vault: Option<Vault>,
    ) -> Result<Self> {
        let credentials = Self {
            role,
            endpoints,
            keys,
            vault,
            apps: Default::default(),
            operator: OnceCell::new(),
        };
        credentials.look_for_app().await?;
        Ok(credentials)
    }

    /// Loads from the vault the App that the set-up page made. Another server may have made or replaced it
    /// since this process started.
    pub async fn look_for_app(&self) -> Result<()> {
        let Some(vault) = &self.vault else {
            return Ok(());
        };
        if self.has_app_in_environment() {
            return Ok(());
        }
        let Some(made) = vault.get::<NewApp>(MADE_APP).await? else {
            return Ok(());
        };
        let mut apps = self.apps();
        if apps.made.as_ref() != Some(&made) {
            *apps = Apps {
                made: Some(made),
                ..Apps::default()
            };
        }
        Ok(())
    }

    fn apps(&self) -> MutexGuard<'_, Apps> {
        self.apps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_app_in_environment(&self) -> bool {
        self.keys.app_id.is_some()
    }

    /// The operator's client. It uses `GITHUB_TOKEN`, or in a terminal the token of `gh`.
    pub async fn operator(&self) -> Result<Option<GitHub>> {
        let github = self
            .operator
            .get_or_try_init(|| self.connect_operator())
            .await
            .map_err(Refusal::misuse)?;
        Ok(github.clone())
    }

    async fn connect_operator(&self) -> Result<Option<GitHub>> {
        let mut token = self.keys.token.clone();
        if token.is_none() && self.role == Role::Terminal {
            token = self.token_from_gh().await;
        }
        let Some(token) = token else {
            return Ok(None);
        };
        let github = GitHub::with_token(self.endpoints.clone(), token)?;
        Ok(Some(github))
    }

    /// The token of GitHub's CLI, if that is installed and signed in.
    async fn token_from_gh(&self) -> Option<SecretString> {
        let host = self.endpoints.server().authority();
        let mut gh = tokio::process::Command::new("gh");
        gh.args(["auth", "token", "--hostname", host]);
        let output = gh.output().await.ok()?;
        if !output.status.success() {
            return None;
        }
        let token = String::from_utf8(output.stdout).ok()?;
        Some(token.trim().into())
    }

    /// The App, if there is one.
    pub fn app(&self) -> Result<Option<App>> {
        let mut apps = self.apps();
        if apps.in_use.is_none()
            && let Some(keys) = self.app_keys(apps.made.as_ref())?
        {
            let github = GitHub::as_app(self.endpoints.clone(), &keys.id, keys.private_key)
                .map_err(Refusal::misuse)?;
            apps.in_use = Some(App {
                github,
                webhook_secret: keys.webhook_secret,
            });
        }
        Ok(apps.in_use.clone())
    }

    /// The App's keys: the environment's, or else those of the one that was `made` on the set-up page.
    fn app_keys(&self, made: Option<&NewApp>) -> Result<Option<AppKeys>> {
        let keys = &self.keys;
        match (&keys.app_id, &keys.private_key, &keys.webhook_secret, made) {
            (Some(id), Some(private_key), Some(webhook_secret), _) => Ok(Some(AppKeys {
                id: id.clone(),
                private_key: private_key.clone(),
                webhook_secret: Some(webhook_secret.clone()),
            })),
            (None, None, None, made) => Ok(made.map(AppKeys::from)),
            // It has got its webhook since it was made.
            (None, None, Some(secret), Some(made)) => Ok(Some(AppKeys {
                webhook_secret: Some(secret.clone()),
                ..made.into()
            })),
            _ => bail!(Misuse(format!(
                "The App needs all three of {APP_VARIABLES}."
            ))),
        }
    }

    /// The App that the set-up page made, if it made one.
    pub fn made_app(&self) -> Option<NewApp> {
        self.apps().made.clone()
    }

    /// Stores the App that the set-up page has just made, and starts using it in place of any before.
    pub async fn store_app(&self, app: NewApp) -> Result<()> {
        self.vault()?.put(MADE_APP, &app, None).await?;
        self.look_for_app().await
    }

    /// The OAuth client that signs people in: the environment's, or else that of the App from the
    /// set-up page.
    pub fn oauth(&self) -> Result<Option<OAuth>> {
        let endpoints = self.endpoints.clone();
        let oauth = match (&self.keys.client_id, &self.keys.client_secret) {
            (Some(id), Some(secret)) => OAuth::new(endpoints, id.clone(), secret.clone())?,
            (None, None) => {
                let Some(app) = self.made_app() else {
                    return Ok(None);
                };
                let secret = app.client_secret.as_str().into();
                OAuth::new(endpoints, app.client_id, secret)?
            }
            _ => bail!(Misuse(
                "Signing in needs both GITHUB_CLIENT_ID and GITHUB_CLIENT_SECRET.".into()
            )),
        };
        Ok(Some(oauth))
    }

    /// Stores the tokens of a person who has signed in.
    pub async fn store_grant(&self, person: u64, grant: &Grant) -> Result<()> {
        self.vault()?.put(&grant_name(person), grant, None).await
    }

    /// The client that acts as the signed-in person with this GitHub id.
    fn person(&self, id: u64) -> Result<GitHub> {
        if let Some(github) = self.apps().people.get(&id) {
            return Ok(github.clone());
        }
        let oauth = self.oauth()?.context(SignedOut)?;
        let tokens = PersonTokens::new(id, self.vault()?.clone(), oauth);
        let github = GitHub::with_tokens(self.endpoints.clone(), Arc::new(tokens))?;
        Ok(self.apps().people.entry(id).or_insert(github).clone())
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
            Actor::Person(id) => self.person(*id),
            Actor::App => match self.app()? {
                Some(app) => Ok(app.github),
                None => bail!(Misuse(format!("This needs the App. Set {APP_VARIABLES}."))),
            },
            Actor::Operator => {
                if let Some(github) = self.operator().await? {
                    return Ok(github);
                }
                // An operator with no token acts as the App.
                match self.app()? {
                    Some(app) => Ok(app.github),
                    None if self.role == Role::Server => bail!(Misuse(SERVER_NEEDS_TOKEN.into())),
                    None => bail!(Misuse(NEEDS_TOKEN.into())),
                }
            }
        }
    }

    async fn github(&self, actor: &Actor) -> Result<GitHub> {
        self.look_for_app().await?;
        let github = self.impatient(actor).await?;
        if self.role == Role::Server {
            return Ok(github.patient());
        }
        Ok(github)
    }
}
